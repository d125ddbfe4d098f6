"""Prepare a run of another policy, to take over from the present one with no gap between them."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.starts import GatedPolicy, Run
from sim2real_ros.safety.authority import Mode

SWITCH_PATIENCE = 1.5  # s for the robot to be in a state from which the next policy may start
RETURN_PATIENCE = 3.0  # s for the same, when a finished policy goes back to its parent
_TAKING_PART = ("supervisor", "policy", "logger")  # the motors need not know of a switch


@dataclass(frozen=True)
class Switch:
    """A run that waits to take over, until `deadline` on the steady clock."""

    run: Run
    deadline: float

    def obstacles(self, peers: Peers, now: float) -> list[str]:
        """Return why the run cannot take over now."""
        number = self.run.lease.run
        unready = [
            f"The {name} process has not prepared run {number}."
            for name in _TAKING_PART
            if name in peers.expected and peers.status(name, now).get("next_run") != number
        ]
        stated = [
            text for name in _TAKING_PART for text in peers.status(name, now).get("switch_obstacles", [])
        ]
        return stated or unready


def takeover_problems(policies: dict[str, GatedPolicy], name: str, mode: Mode) -> list[str]:
    """Return why the policy `name` may not take over from any other in `mode`, however the robot stands."""
    policy = policies[name]
    if policy.recovery:
        return ["A recovery policy starts only from a stop. Use `sim2real start --use NAME`."]
    if mode == Mode.SHADOW:
        return ["A shadow run cannot take the motors over. Qualify the policy in runs of its own first."]
    if policy.parent is not None and policies[policy.parent].keeper.standing.clearance < mode:
        return [f"It ends by going back to {policy.parent}, which is not cleared for {mode.label}."]
    return []
