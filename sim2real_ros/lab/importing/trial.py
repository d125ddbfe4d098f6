"""The short simulated runs with which an import checks its own work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.goal import plain_goal
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.rollout import rollout

SECONDS = 4.0
LONGEST = 180.0  # s of a motion
WALKING_SPEED = 0.5  # m/s: the first thing that anyone asks of a walker


@dataclass(frozen=True)
class Trial:
    """How the imported policy did in simulation."""

    ran: bool
    passed: bool
    summary: str
    problems: list[str] = field(default_factory=list)


def trial_goal(deployment: Deployment) -> list[float] | None:
    """Return a goal from the middle of the policy's range, or for a walker a walk forward."""
    settings = deployment.settings.policy.goal
    if settings is None:
        return None
    if settings.type != "velocity":
        return list(plain_goal(settings))
    return [min(WALKING_SPEED, settings.max[0] if settings.max else WALKING_SPEED), 0.0, 0.0]


def played_seconds(motion_seconds: float | None) -> float:
    """Return how much of a motion an import simulates, or 0 if there is none."""
    return min(motion_seconds or 0, LONGEST)


def check_can_simulate(deployment: Deployment) -> None:
    """Raise InputError if the policy needs an input that a simulated run cannot give it."""
    policy = deployment.settings.policy
    if (
        policy.goal is not None
        and policy.goal.type != "velocity"
        and not (policy.goal.min and policy.goal.max)
    ):
        raise InputError("nothing says which goals the policy takes. Give policy.goal its `min` and `max`.")
    if policy.arrays:
        raise InputError(
            f"the policy reads a topic. Give policy.arrays.{min(policy.arrays)} a `simulated` value."
        )


def try_out(deployment: Deployment, motion_seconds: float | None, other_stops: Sequence[str]) -> Trial:
    """Simulate one run in each mode, and say what the robot did wrong. A powered run plays the whole motion.

    `other_stops` says why earlier runs, on other goals, were stopped.
    """
    goal = trial_goal(deployment)
    problems: list[str] = []
    for mode in reversed(Mode):
        least = deployment.criteria(mode)["min_duration"] + deployment.settings.policy.first_action_time
        seconds = max(least, SECONDS, played_seconds(motion_seconds) if mode is Mode.POWERED else 0)
        try:
            check_can_simulate(deployment)
            result = rollout(deployment, seconds, goal, mode)
        except InputError as error:
            return Trial(False, False, f"not simulated: {error}")
        assert result.verdict is not None
        problems += result.findings
        if result.verdict.failures:
            reasons = " ".join(result.faults or result.verdict.failures)
            problems.append(f"It would fail the {mode.label} gate. {reasons}")
        if result.findings or result.faults:
            break  # the other modes would only say the same
    given = "" if goal is None else f", with the goal {','.join(f'{value:.3g}' for value in goal)}"
    if not problems:
        case = "Over the whole motion" if motion_seconds else "With another goal from the policy's range"
        problems += [f"{case}, {stop}" for stop in other_stops]
    if problems and deployment.robot.floating and deployment.settings.simulation.armature is None:
        problems.append(
            f"No source gave training's armature. If {deployment.robot.path.name} lacks it, set simulation.armature."
        )
    if problems:
        return Trial(True, False, f"FAILED in simulation{given}", problems)
    played = ""
    if motion_seconds:
        played = f"played {played_seconds(motion_seconds):g} s of its {motion_seconds:g} s motion, and "
    return Trial(True, True, f"in simulation{given}, it {played}would pass each gate")
