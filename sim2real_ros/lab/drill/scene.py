"""A rehearsal on a private graph, and the steps that every graph drill takes on it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.policies import load_policies, policies_digest
from sim2real_ros.gates.peers import Peers
from sim2real_ros.lab.drill import posture_breaches
from sim2real_ros.lab.drill.rehearsal import Rehearsal, prepare
from sim2real_ros.lab.drill.relay import REMAPS, Relay
from sim2real_ros.lab.drill.result import DrillResult, add_witness_findings, judge_response, lies_down
from sim2real_ros.lab.drill.rig import AFTERMATH, LONGEST_WATCH, WARM_UP, is_safe
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import Sandbox, sandbox
from sim2real_ros.nodes.bringup.stack import Launch, launch
from sim2real_ros.nodes.clients.operator import Unreachable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.member import STATUS_PERIOD
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault, Response
from sim2real_ros.sim.witness import Sight, Witness

DEADMAN = "driver's deadman"
ORDINARY = "ordinary stop"
SIGNALS = (signal.SIGSTOP, signal.SIGKILL)  # each process is brought down once by each
_DISCOVERY_TIME = 10.0  # s
# A process that takes over a killed one's shared-memory port may never hear the others: Fast DDS leaves them
# writing to the old one. A participant id that nobody has had gives it ports of its own.
_FIRST_UNUSED_ID = 12
_PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<participant profile_name="revived" is_default_profile="true"><rtps><participantID>{}</participantID></rtps>
</participant></profiles>"""


class Scene:
    """The real processes in lockstep, with the means to break them and to bring them back."""

    def __init__(self, box: Sandbox, relay: Relay, clocks: list[Graph]) -> None:
        """Each time that the simulator is down, one of `clocks` is used up to stand in for it."""
        self.box = box
        self.stack = box.stack
        self.relay = relay
        self.limits = box.stack.deployment.limits
        self._warm_at = 0.0  # when the run is past its blend
        self._healthy = False
        self._killed = False
        self._fingerprint = fingerprint(box.stack.deployment).value
        self._policies_digest = policies_digest(load_policies(box.stack.deployment))
        self._ids = itertools.count(_FIRST_UNUSED_ID)
        self._clocks = clocks

    def begin(self) -> None:
        """Start a healthy tethered run, and note when it will be past its blend."""
        relay = self.relay
        policy = self.stack.deployment.settings.policy
        relay.until(
            lambda: not self.sees_a_competitor(), _DISCOVERY_TIME
        )  # DDS may yet have to name a newcomer
        with relay.hurrying():
            reply = relay.start("tethered", support_confirmed=True)
        if not reply.ok:
            raise Unreachable(reply.text)
        relay.witness = Witness(self.stack.deployment)  # the robot has been put back, which is no travel
        self._warm_at = relay.time + policy.first_action_time + self.limits.settings.blend_time + WARM_UP

    def inject(self, fault: Callable[[], object], during: str = "armed") -> None:
        """Call `fault` within a turn of the lockstep, once the run is past its blend.

        `during` is what the supervisor should be doing then.
        """
        relay = self.relay

        def when_warm() -> bool:
            if relay.time >= self._warm_at:
                relay.commands.clear()
                self._healthy = relay.statuses["supervisor"]["activity"] == during
                fault()
            return relay.time >= self._warm_at

        relay.until(when_warm)

    def down(self, role: str, number: signal.Signals) -> None:
        """Send a signal to a role's process, and let the lockstep go on without it."""
        self.stack.children[role].send_signal(number)
        self._killed = number == signal.SIGKILL
        self.relay.absent.add(role)
        self.relay.announce_absent()

    def expect_stop(
        self, name: str, expected: str, bound: float, fault: Callable[[], object], during: str = "armed"
    ) -> DrillResult:
        """Inject `fault`, and judge whether the robot stops as `expected` within `bound` seconds.

        `expected` is a fault's label, DEADMAN or ORDINARY. `during` is as for `inject`.
        """
        relay = self.relay
        found = list[str]()

        times: list[float] = []
        marks: list[int] = []  # the witness's, from the fault to when a guard acted
        lying_down: list[Sight] = []

        def stopped() -> bool:
            supervisor = relay.statuses["supervisor"]
            if "supervisor" in relay.absent:
                if relay.statuses["robot"]["deadman"]:
                    found.append(DEADMAN)
            elif supervisor["activity"] == "off":
                found.extend(supervisor["latched_faults"] or [ORDINARY])
            if not found and supervisor["activity"] == "armed":
                marks.append(relay.witness.mark_start())
            if supervisor["activity"] == "lying_down":
                lying_down.append(relay.witness.latest)
            return bool(found)

        def begin() -> None:
            marks.append(relay.witness.mark_start())
            fault()
            relay.watch(stopped, 2 * bound + 1, times)

        self.inject(begin, during)
        if not self._healthy:
            return judge_response(
                name,
                expected,
                f"tripped before the drill: {' '.join(relay.statuses['supervisor']['latched'])}",
            )
        witnessing = "robot" not in relay.absent  # a simulator that is down has no physics to judge
        with relay.hurrying(), contextlib.ExitStack() as meanwhile:
            if not witnessing:
                others = set(self.stack.children) - {"robot"}
                meanwhile.enter_context(relay.conducting(self._clocks.pop(), others))
            relay.until(lambda: len(times) == 2)
            relay.pass_time(AFTERMATH)
            if witnessing:
                relay.until(lambda: relay.witness.at_rest, LONGEST_WATCH)
        if not found:
            actual = "no stop"
        elif expected != DEADMAN and not self._last_command_is_safe():
            actual = "the motors are not in the safe state"
        elif expected in found:
            actual = expected
        else:
            actual = ", ".join(found)
        injected_at, stopped_at = times
        # The relay learns of it one tick later.
        result = judge_response(
            name, expected, actual, stopped_at - injected_at, bound + self.limits.command_period
        )
        if not witnessing:
            return result
        breaches = relay.witness.breaches()
        if lies_down(self.limits) and _is_controlled(expected):
            sights = relay.witness.since(marks[0])
            breaches += posture_breaches.of_way_down(self.limits, Mode.TETHERED, sights, lying_down)
        return add_witness_findings(result, relay.witness.travel(marks[0]), breaches)

    def _last_command_is_safe(self) -> bool:
        if not self.relay.commands:
            return False
        _, command = self.relay.commands[-1]
        return is_safe(command, self.limits)

    def moves(self) -> bool:
        """Wait a little, and return whether the policy then has the motors."""
        with self.relay.hurrying():
            self.relay.pass_time(AFTERMATH)
        return bool(self.relay.statuses["supervisor"]["activity"] == "armed")

    def sees_a_competitor(self) -> bool:
        """Return whether the supervisor last reported another publisher on a topic that must have one owner."""
        faults = self.relay.statuses.get("supervisor", {}).get("faults", [])
        return any(label == Fault.COMPETING_PUBLISHER.label for label, *_ in faults)

    def last_run_passed(self) -> bool:
        """Return the gate manager's verdict on the last run."""
        with self.relay.hurrying():
            return bool(self.relay.status()["last_result"]["passed"])

    def revive(self) -> None:
        """Bring back what is down, and wait until it takes part again."""
        relay = self.relay
        roles = set(self.relay.absent)
        relay.absent.clear()
        relay.links.clear()
        for role in roles:
            child = self.stack.children[role]
            gone = relay.statuses.get(role, {}).get("instance")
            if self._killed or role == "robot":  # its clock would fight the one that stood in for it
                child.kill()
                child.wait()
                self._start_anew(role)
            else:
                child.send_signal(signal.SIGCONT)
                gone = None
            self._await_everyone(role, gone)
            with relay.hurrying():
                self._await_everyone(role, gone)  # the first statuses may have been on their way since before
                relay.pass_time(2 * STATUS_PERIOD)
        with relay.hurrying():
            relay.wait_until_ready()

    def _start_anew(self, role: str) -> None:
        assert self.stack.bringup.home is not None
        number = next(self._ids)
        profile = self.stack.bringup.home / f"participant-{number}.xml"
        profile.write_text(_PROFILE.format(number))
        self.stack.start(role, {"FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)})

    def _await_everyone(self, revived: str, gone: str | None) -> None:
        """Wait until every process reports with no problem, or raise Unreachable.

        This is judged within a turn: a woken process works through old turns, and its status changes as it
        does.
        """
        relay = self.relay
        deadline = time.monotonic() + relay.timeout
        problems: list[str] = []

        def is_over() -> bool:
            problems[:] = self._problems(gone)
            return not problems or time.monotonic() > deadline

        relay.in_thread(relay.statuses.clear)
        relay.until(is_over)
        if problems:
            raise Unreachable(
                f"The graph was not whole again after the {revived} process came back. {' '.join(problems)}"
            )

    def _problems(self, gone: str | None) -> Iterable[str]:
        """Return what the gate manager would say of the latest statuses, without that of the instance `gone`."""
        peers = Peers(sorted(set(self.stack.children) - {"gates"}), self._fingerprint, self._policies_digest)
        now = self.relay.time
        for status in self.relay.statuses.values():
            if status["instance"] != gone:
                peers.hear(status, now)
        return peers.problems(now).values()

    def recover(self) -> None:
        """Return to idle, with every process up and nothing latched. A robot that stands goes on standing."""
        relay = self.relay
        self.revive()
        relay.second_button = None
        with relay.hurrying():
            relay.call(names.STOP)
            relay.pass_time(0.05)
            relay.call(names.STAND_UP)
            for _ in range(100):
                relay.pass_time(0.1)
                reply = relay.call(names.RESET)
                if reply.ok:
                    return
        raise Unreachable(reply.text)


GraphDrill = Callable[[Scene], Iterator[DrillResult]]


def _is_controlled(expected: str) -> bool:
    if expected in (ORDINARY, DEADMAN):
        return expected == ORDINARY
    return Fault[expected.upper()].response == Response.CONTROLLED_STOP


@contextlib.contextmanager
def open_scene(bringup: Bringup, goal: Sequence[float] | None, launch: Launch = launch) -> Iterator[Scene]:
    """Start a rehearsal of `bringup` on a private graph with a scratch home, and yield its scene.

    `launch` starts each of its processes.
    """
    with tempfile.TemporaryDirectory() as home:
        rehearsal = Rehearsal(
            **vars(dataclasses.replace(bringup, home=Path(home), lockstep=True, namespace=""))
        )
        with sandbox(rehearsal, start=False, hands=Relay) as box:
            relay = box.operator
            assert isinstance(relay, Relay)
            prepare(box.stack)
            box.stack.commands["supervisor"] += REMAPS
            box.stack.launch = launch
            box.stack.start()
            relay.deployment = box.stack.deployment
            relay.goal = goal
            relay.heartbeat = True
            relay.join()
            relay.wait_until_ready()
            # They join before anything is killed, so that they take over no dead process's ports.
            clocks = [Graph("stand_in_clock", domain=box.domain) for _ in SIGNALS]
            try:
                yield Scene(box, relay, clocks)
            finally:
                for unused in clocks:
                    unused.close()
