"""A rehearsal on a private graph, and the steps that every graph drill takes on it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sim2real_ros.lab.drill.rehearsal import Rehearsal, prepare
from sim2real_ros.lab.drill.relay import REMAPS, Relay
from sim2real_ros.lab.drill.result import DrillResult, judged, witnessed
from sim2real_ros.lab.drill.rig import AFTERMATH, LONGEST_WATCH, WARM_UP, is_safe
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import Sandbox, sandbox
from sim2real_ros.nodes.clients.operator import Unreachable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.member import STATUS_PERIOD
from sim2real_ros.sim.witness import Witness

DEADMAN = "driver's deadman"
ORDINARY = "ordinary stop"
SIGNALS = (signal.SIGSTOP, signal.SIGKILL)  # each process is brought down once by each
# A process that takes over a killed one's shared-memory port may never hear the others: Fast DDS leaves them
# writing to the old one. A participant id that nobody has had gives it ports of its own.
_FIRST_UNUSED_ID = 12
_PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<participant profile_name="revived" is_default_profile="true"><rtps><participantID>{}</participantID></rtps>
</participant></profiles>"""


class Scene:
    def __init__(self, box: Sandbox, relay: Relay, clocks: list[Graph]) -> None:
        """Each time that the simulator is down, one of `clocks` is used up to stand in for it."""
        self.box = box
        self.stack = box.stack
        self.relay = relay
        self.limits = box.stack.deployment.limits
        self._warm = 0.0  # when the run is past its blend
        self._healthy = self._killed = False
        self._ids = itertools.count(_FIRST_UNUSED_ID)
        self._clocks = clocks

    def begin(self) -> None:
        """A healthy tethered run, past its blend."""
        relay = self.relay
        policy = self.stack.deployment.settings.policy
        reply = relay.start("tethered", support_confirmed=True)
        if not reply.ok:
            raise Unreachable(reply.text)
        relay.witness = Witness(self.stack.deployment)  # the robot has been put back, which is no travel
        self._warm = relay.time + policy.start_delay + self.limits.settings.blend_time + WARM_UP

    def inject(self, fault: Callable[[], object]) -> None:
        """Within a turn, once the run is warm."""
        relay = self.relay

        def when_warm() -> bool:
            if relay.time >= self._warm:
                relay.commands.clear()
                self._healthy = relay.statuses["supervisor"]["activity"] == "armed"
                fault()
            return relay.time >= self._warm

        relay.until(when_warm)

    def down(self, role: str, number: signal.Signals) -> None:
        self.stack.children[role].send_signal(number)
        self._killed = number == signal.SIGKILL
        self.relay.absent.add(role)
        self.relay.excuse()

    def expect_stop(self, name: str, expected: str, bound: float, fault: Callable[[], object]) -> DrillResult:
        """`expected` is a fault's label, or one of the two constants above."""
        relay = self.relay
        found = list[str]()

        times: list[float] = []
        marks: list[int] = []  # the witness's, from the fault to when a guard acted

        def stopped() -> bool:
            supervisor = relay.statuses["supervisor"]
            if "supervisor" in relay.absent:
                found.extend([DEADMAN] * relay.statuses["robot"]["deadman"])
            elif supervisor["activity"] == "off":
                found.extend(supervisor["latched_faults"] or [ORDINARY])
            if not found and supervisor["activity"] == "armed":
                marks.append(relay.witness.mark())
            return bool(found)

        def begin() -> None:
            marks.append(relay.witness.mark())
            fault()
            relay.watch(stopped, 2 * bound + 1, times)

        self.inject(begin)
        if not self._healthy:
            return judged(
                name,
                expected,
                f"tripped before the drill: {' '.join(relay.statuses['supervisor']['latched'])}",
            )
        with contextlib.ExitStack() as meanwhile:
            if "robot" in relay.absent:
                others = set(self.stack.children) - {"robot"}
                meanwhile.enter_context(relay.conducting(self._clocks.pop(), others))
            relay.until(lambda: len(times) == 2)
            relay.pass_time(AFTERMATH)
        seen = "robot" not in relay.absent  # a simulator that is down has no physics to judge
        if seen:
            relay.until(lambda: relay.witness.at_rest, LONGEST_WATCH)
        actual = expected if expected in found else ", ".join(found) or "no stop"
        if (
            found
            and expected != DEADMAN
            and not (relay.commands and is_safe(relay.commands[-1][1], self.limits))
        ):
            actual = "the motors are not in the safe state"
        # The relay hears of it one tick later.
        result = judged(name, expected, actual, times[1] - times[0], bound + self.limits.command_period)
        return witnessed(result, relay.witness.travel(marks[0]), relay.witness.breaches()) if seen else result

    def moves(self) -> bool:
        """Whether, a little later, the policy has the motors."""
        self.relay.pass_time(AFTERMATH)
        return bool(self.relay.statuses["supervisor"]["activity"] == "armed")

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
            for _ in range(2):  # the first statuses may have been on their way since before
                self._await_everyone(role, gone)
            relay.pass_time(2 * STATUS_PERIOD)
        relay.wait_until_ready()

    def _start_anew(self, role: str) -> None:
        assert self.stack.bringup.home is not None
        number = next(self._ids)
        profile = self.stack.bringup.home / f"participant-{number}.xml"
        profile.write_text(_PROFILE.format(number))
        self.stack.start(role, {"FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)})

    def _await_everyone(self, revived: str, gone: str | None) -> None:
        """Judged within a turn: a woken process works through old turns, and its status changes as it does."""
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

    def _problems(self, gone: str | None) -> Iterator[str]:
        for role in sorted(set(self.stack.children) - {"gates"}):
            status = self.relay.statuses.get(role)
            if status is None or status["instance"] == gone:
                yield f"The {role} process is silent."
            elif status["problem"]:
                yield f"The {role} process says: {status['problem']}"

    def recover(self) -> None:
        """Back to idle, with every process up and nothing latched."""
        relay = self.relay
        self.revive()
        relay.second_button = None
        relay.call(names.STOP)
        relay.pass_time(0.05)
        relay.call(names.STAND_UP)
        for _ in range(100):
            relay.pass_time(0.1)
            reply = relay.call(names.RESET)
            if reply.ok:
                return
        raise Unreachable(reply.text)


@contextlib.contextmanager
def open_scene(bringup: Bringup, goal: Sequence[float] | None) -> Iterator[Scene]:
    with tempfile.TemporaryDirectory() as home:
        rehearsal = Rehearsal(
            **vars(dataclasses.replace(bringup, home=Path(home), lockstep=True, namespace=""))
        )
        with sandbox(rehearsal, start=False, hands=Relay) as box:
            relay = box.operator
            assert isinstance(relay, Relay)
            prepare(box.stack)
            box.stack.commands["supervisor"] += REMAPS
            box.stack.start()
            relay.deployment = box.stack.deployment
            relay.goal = goal
            relay.heartbeat = True
            relay.join()
            relay.wait_until_ready()
            # They join before anything is killed, so that they take over no dead process's ports.
            clocks = [Graph("stand_in_clock", domain=box.domain, waits=True) for _ in SIGNALS]
            try:
                yield Scene(box, relay, clocks)
            finally:
                for unused in clocks:
                    unused.close()
