"""A rehearsal on a private graph, and the steps that every graph drill takes on it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sim2real_ros.drill.rehearsal import Rehearsal, prepare
from sim2real_ros.drill.result import Result, judged
from sim2real_ros.drill.rig import AFTERMATH, WARM_UP, is_safe
from sim2real_ros.drill.witness import REMAPS, Witness
from sim2real_ros.nodes import names
from sim2real_ros.nodes.graph import Graph
from sim2real_ros.nodes.member import STATUS_PERIOD
from sim2real_ros.nodes.operator import Unreachable
from sim2real_ros.nodes.processes import Bringup
from sim2real_ros.nodes.sandbox import Sandbox, sandbox

DEADMAN, ORDINARY = "driver's deadman", "ordinary stop"
# A process that takes over a killed one's shared-memory port may never hear the others: Fast DDS leaves them
# writing to the old one. A participant id that nobody has had gives it ports of its own.
_FIRST_UNUSED_ID = 12
_PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<participant profile_name="revived" is_default_profile="true"><rtps><participantID>{}</participantID></rtps>
</participant></profiles>"""


class Scene:
    def __init__(self, box: Sandbox, witness: Witness) -> None:
        self.box, self.stack, self.witness = box, box.stack, witness
        self.limits = box.stack.deployment.limits
        self._warm = 0.0  # when the run is past its blend
        self._healthy = self._killed = False
        self._ids = itertools.count(_FIRST_UNUSED_ID)
        self._clock: Graph | None = None

    def prepare_clock(self) -> None:
        """For when the simulator is down. It joins now, so as not to take over the dead one's ports."""
        self._clock = Graph("stand_in_clock", domain=self.box.domain, waits=True)

    def begin(self) -> None:
        """A healthy tethered run, past its blend."""
        witness, policy = self.witness, self.stack.deployment.settings.policy
        reply = witness.start("tethered", support_confirmed=True)
        if not reply.ok:
            raise Unreachable(reply.text)
        self._warm = witness.time + policy.start_delay + self.limits.settings.blend_time + WARM_UP

    def inject(self, fault: Callable[[], object]) -> None:
        """Within a turn, once the run is warm."""
        witness = self.witness

        def when_warm() -> bool:
            if witness.time >= self._warm:
                witness.commands.clear()
                self._healthy = witness.statuses["supervisor"]["activity"] == "armed"
                fault()
            return witness.time >= self._warm

        witness.until(when_warm)

    def down(self, role: str, number: signal.Signals) -> None:
        self.stack.children[role].send_signal(number)
        self._killed = number == signal.SIGKILL
        self.witness.absent.add(role)
        self.witness.excuse()

    def expect_stop(self, name: str, expected: str, bound: float, fault: Callable[[], object]) -> Result:
        """`expected` is a fault's label, or one of the two constants above."""
        witness, found = self.witness, list[str]()

        def stopped() -> bool:
            supervisor = witness.statuses["supervisor"]
            if "supervisor" in witness.absent:
                found.extend([DEADMAN] * witness.statuses["robot"]["deadman"])
            elif supervisor["activity"] == "off":
                found.extend(supervisor["latched_faults"] or [ORDINARY])
            return bool(found)

        times: list[float] = []
        self.inject(lambda: (fault(), witness.watch(stopped, 2 * bound + 1, times)))
        if not self._healthy:
            return judged(
                name,
                expected,
                f"tripped before the drill: {' '.join(witness.statuses['supervisor']['latched'])}",
            )
        with contextlib.ExitStack() as meanwhile:
            if "robot" in witness.absent:
                assert self._clock is not None
                meanwhile.enter_context(witness.conducting(self._clock, set(self.stack.children) - {"robot"}))
            witness.until(lambda: len(times) == 2)
            witness.pass_time(AFTERMATH)
        actual = expected if expected in found else ", ".join(found) or "no stop"
        if (
            found
            and expected != DEADMAN
            and not (witness.commands and is_safe(witness.commands[-1][1], self.limits))
        ):
            actual = "the motors are not in the safe state"
        # The witness hears of it one tick later.
        return judged(name, expected, actual, times[1] - times[0], bound + self.limits.command_period)

    def moves(self) -> bool:
        """Whether, a little later, the policy has the motors."""
        self.witness.pass_time(AFTERMATH)
        return bool(self.witness.statuses["supervisor"]["activity"] == "armed")

    def revive(self) -> None:
        """Bring back what is down, and wait until it takes part again."""
        witness, roles = self.witness, set(self.witness.absent)
        witness.absent.clear()
        witness.links.clear()
        for role in roles:
            child, gone = self.stack.children[role], witness.statuses.get(role, {}).get("instance")
            if self._killed or role == "robot":  # its clock would fight the one that stood in for it
                child.kill()
                child.wait()
                self._start_anew(role)
            else:
                child.send_signal(signal.SIGCONT)
                gone = None
            for _ in range(2):  # the first statuses may have been on their way since before
                witness.statuses.clear()
                witness.until(functools.partial(self._all_back, gone, time.monotonic() + witness.timeout))
                if not self._all_back(gone):
                    raise Unreachable(f"The graph was not whole again after the {role} process came back.")
            witness.pass_time(2 * STATUS_PERIOD)
        witness.wait_until_ready()

    def _start_anew(self, role: str) -> None:
        assert self.stack.bringup.home is not None
        number = next(self._ids)
        profile = self.stack.bringup.home / f"participant-{number}.xml"
        profile.write_text(_PROFILE.format(number))
        self.stack.start(role, {"FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)})

    def _all_back(self, gone: str | None, deadline: float = math.inf) -> bool:
        back = [
            name for name, s in self.witness.statuses.items() if s["instance"] != gone and not s["problem"]
        ]
        return {*back, "gates"} == set(self.stack.children) or time.monotonic() > deadline

    def recover(self) -> None:
        """Back to idle, with every process up and nothing latched."""
        witness = self.witness
        self.revive()
        witness.second_button = None
        witness.call(names.STOP)
        witness.pass_time(0.05)
        witness.call(names.STAND_UP)
        for _ in range(100):
            witness.pass_time(0.1)
            reply = witness.call(names.RESET)
            if reply.ok:
                return
        raise Unreachable(reply.text)


@contextlib.contextmanager
def open_scene(bringup: Bringup, goal: Sequence[float] | None) -> Iterator[Scene]:
    with tempfile.TemporaryDirectory() as home:
        rehearsal = Rehearsal(
            **vars(dataclasses.replace(bringup, home=Path(home), lockstep=True, namespace=""))
        )
        with sandbox(rehearsal, start=False, hands=Witness) as box:
            witness = box.operator
            assert isinstance(witness, Witness)
            prepare(box.stack)
            box.stack.commands["supervisor"] += REMAPS
            box.stack.start()
            witness.deployment, witness.goal, witness.heartbeat = box.stack.deployment, goal, True
            witness.join()
            witness.wait_until_ready()
            yield Scene(box, witness)
