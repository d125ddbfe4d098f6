"""Latency on the real graph: state to command, and e-stop to safe command, beside bare rclpy hops."""

from __future__ import annotations

import bisect
import contextlib
import gc
import math
import random
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from std_srvs.srv import Trigger

from sim2real_ros.deployment.storage import Storage
from sim2real_ros.lab.bench.figure import Measurement, Spoiled
from sim2real_ros.lab.bench.probe import STAMP_ROUNDING, Probe, clock
from sim2real_ros.lab.bench.variants import PRESS, Timed
from sim2real_ros.lab.drill.rehearsal import prepare
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain, private_stack
from sim2real_ros.nodes.bringup.stack import Stack
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.large_messages import large_messages
from sim2real_ros.nodes.simulation import bare
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.timings import percentile
from sim2real_ros.safety.authority import Phase

OURS = ("policy", "supervisor", "logger")
BLOCKS = 5  # of each side, in turn, so that changes in the machine's load affect both
_SPARE_CYCLES = 5  # before and after those that are timed


def latencies(bringup: Bringup, goal: Sequence[float] | None, cycles: int, presses: int) -> list[Measurement]:
    """Time at least `cycles` policy cycles and `presses` e-stops on a private graph, beside the baseline."""
    loop: list[float] = []
    stops: list[float] = []
    bare_loop: list[float] = []
    bare_stops: list[float] = []
    with Bench.open(bringup, goal) as bench:
        for _ in range(BLOCKS):
            loop += bench.cycles(math.ceil(cycles / BLOCKS))
            stops += [bench.press() for _ in range(math.ceil(presses / BLOCKS))]
            with bench.frozen():
                bare_loop += bench.echoes(estop=False, count=len(loop) - len(bare_loop))
                bare_stops += bench.echoes(estop=True, count=len(stops) - len(bare_stops))

    what = "state published to command received, logger on"
    three = "three bare hops and inference"
    estop = "e-stop published to safe command, p99"
    return [
        _compare("loop_median", f"{what}, median", loop, three, bare_loop, share=0.5, target=1.5),
        _compare("loop_p99", f"{what}, p99", loop, three, bare_loop, share=0.99, target=2.0),
        _compare("estop_p99", estop, stops, "two bare hops", bare_stops, share=0.99, target=2.0),
    ]


def _compare(
    name: str,
    what: str,
    times: list[float],
    baseline: str,
    baseline_times: list[float],
    share: float,
    target: float,
) -> Measurement:
    """Return the percentile `share` of `times` beside that of the baseline."""
    ours = percentile(np.array(times), share)
    theirs = percentile(np.array(baseline_times), share)
    return Measurement(name, what, ours, baseline, theirs, target, len(times))


class Bench:
    """The policy, the supervisor and the logger on a private graph, with a probe for all else."""

    def __init__(self, stack: Stack, probe: Probe) -> None:
        self._stack = stack
        self._probe = probe
        self._random = random.Random(0)
        self._reset = probe.graph.node.create_client(Trigger, names.SUPERVISOR_RESET)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, bringup: Bringup, goal: Sequence[float] | None, with_baseline: bool = True
    ) -> Iterator[Bench]:
        """Start the processes, and yield the bench once they are ready. `echoes` needs those of the baseline."""
        bare_roles = bare.ROLES if with_baseline else ()
        with contextlib.ExitStack() as undo:
            home = Path(undo.enter_context(tempfile.TemporaryDirectory()))
            domain = undo.enter_context(private_domain())
            timed = Timed(**{**vars(bringup), "home": home})
            stack, notice_crashes = undo.enter_context(private_stack(timed, domain))
            prepare(stack)
            for role in bare_roles:
                stack.commands[role] = [
                    role if word == "policy" else word for word in stack.commands["policy"]
                ]
            for role in (*OURS, *bare_roles):
                stack.start(role)
            with large_messages(
                [camera.topic for camera in stack.deployment.settings.policy.cameras.values()]
            ):
                graph = Graph("robot", domain=domain)  # the name that the supervisor expects of a simulator
            undo.callback(graph.close)
            probe = Probe(graph, stack.deployment, goal)
            undo.callback(probe.close)
            probe.watchdog = notice_crashes
            bench = cls(stack, probe)
            probe.tick_until(bench._ready, "the processes to start")
            if with_baseline:
                probe.tick_until(lambda: probe.echo(False, 0.2) and probe.echo(True, 0.2), "the baseline")
            gc.freeze()
            undo.callback(gc.unfreeze)
            yield bench

    def cycles(self, count: int) -> list[float]:
        """Return the time from state to command for `count` cycles of one run, in s.

        A state that got no answer of its own counts until the next command.
        """
        probe = self._probe
        self._start()
        blend_cycles = round(self._stack.deployment.settings.safety.blend_time / probe.period)
        for _ in range(blend_cycles + _SPARE_CYCLES):
            probe.tick()
        probe.states.clear()
        for _ in range(count + _SPARE_CYCLES):
            probe.tick()
        states = probe.states[:count]
        _, last_stamp = states[-1]
        probe.tick_until_answered(last_stamp)
        answered = {
            command.tag.cycle: command.received for command in reversed(probe.commands)
        }  # the first counts
        if latched := probe.statuses["supervisor"]["latched"]:
            raise Spoiled(f"The supervisor stopped: {latched[0]}")
        probe.enter(Phase.STOP)
        probe.tick_until(lambda: probe.statuses["supervisor"]["activity"] == "off", "the stop")
        probe.enter(Phase.CLOSE)
        probe.tick_until(lambda: not probe.statuses["logger"]["open"], "the log")
        self._finish()
        deployment = self._stack.deployment
        storage = Storage.of(self._stack.bringup.home, deployment.settings.name, deployment.backend)
        log = read_run(storage.log(probe.lease.run, probe.lease.mode.label))
        if log.losses:
            raise Spoiled(f"The logger lost records: {log.losses}")
        used = zip(log.policy["state.stamp"][:, 0].tolist(), log.policy.column("cycle").tolist(), strict=True)
        answers = [(stamp, answered[int(cycle)]) for stamp, cycle in used if cycle in answered]
        places = [bisect.bisect_left(answers, (stamp - STAMP_ROUNDING, 0.0)) for _, stamp in states]
        if places[-1] == len(answers):
            raise Spoiled("The log lacks the policy's last answer.")
        answered_at = [received for _, received in answers]
        return [answered_at[place] - sent for place, (sent, _) in zip(places, states, strict=True)]

    def press(self) -> float:
        """Return the time from an e-stop to the safe command, in s.

        It is pressed in a new run, at a random moment of the policy's period.
        """
        probe = self._probe
        pressed = []

        def act() -> None:
            probe.listen(clock() + self._random.uniform(0, probe.period))
            pressed.append(clock())
            probe.set_estop(True)
            probe.listen(pressed[0] + probe.period / 2)

        def stopped_at() -> list[float]:
            return [event["time"] for event in probe.events if event.get("fault") == "estop"]

        self._start()
        probe.tick(act)
        if refusals := [event["text"] for event in probe.events if event["kind"] == "refused"]:
            raise Spoiled(f"The run was refused: {refusals[0]}")
        probe.tick_until(stopped_at, "the e-stop")
        since = stopped_at()[0] + time.time() - clock()  # the step that saw it, on the stamps' clock
        probe.tick_until(lambda: probe.commands[-1].stamp >= since, "the safe command")
        safe = next(command.received for command in probe.commands if command.stamp >= since)
        self._finish()
        return safe - pressed[0]

    def echoes(self, estop: bool, count: int) -> list[float]:
        """Return the times of `count` round trips through the baseline, in s."""
        probe = self._probe
        found = []
        for _ in range(count):
            probe.listen(clock() + probe.period)
            seconds = probe.echo(estop)
            if seconds is None:
                raise Spoiled("The baseline stopped answering.")
            found.append(seconds)
        return found

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspend our processes, so that they do not slow the baseline down."""
        children = [self._stack.children[role] for role in OURS]
        try:
            for child in children:
                child.send_signal(signal.SIGSTOP)
            yield
        finally:
            for child in children:
                child.send_signal(signal.SIGCONT)

    def _ready(self) -> bool:
        statuses = self._probe.statuses
        run = self._probe.lease.run
        return (
            all(role in statuses and not statuses[role]["problem"] for role in OURS)
            and all(statuses[role]["run"] == run for role in OURS)
            and not statuses["supervisor"]["obstacles"]
            and self._reset.service_is_ready()
        )

    def _start(self) -> None:
        probe = self._probe
        probe.enter(Phase.PREPARE)
        # Frames come only while the probe ticks, so the cameras need some cycles to be sound again.
        for _ in range(_SPARE_CYCLES if probe.robot.cameras.by_name else 1):
            probe.tick()
        probe.tick_until(self._ready, "a run to be prepared")
        probe.commands.clear()
        probe.events.clear()
        probe.enter(Phase.RUN)
        run = probe.lease.run

        def commanded() -> bool:
            return any(command.tag.run == run and command.tag.cycle >= 0 for command in probe.commands)

        probe.tick_until(commanded, "a command")

    def _finish(self) -> None:
        probe = self._probe
        probe.set_estop(False)
        probe.enter(Phase.IDLE)
        probe.listen(clock() + PRESS)
        for _ in range(100):
            answer = self._reset.call_async(Trigger.Request())
            probe.tick_until(answer.done, "a reset")
            if answer.result().success:
                return
        raise Spoiled(f"The supervisor refuses a reset: {answer.result().message}")
