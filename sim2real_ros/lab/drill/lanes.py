"""Play the drills on the graph in child processes, each with a stack of its own.

A stack in lockstep keeps about one core busy, and spends part of its time waiting for DDS or for a process to start.
Every drill leaves its stack as it found it, so any stack can play the next one.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.drill.result import DrillResult, broken_graph
from sim2real_ros.lab.drill.scene import GraphDrill, open_scene
from sim2real_ros.lab.drill.spares import Spares
from sim2real_ros.nodes.bringup.lifetime import signal_when_parent_dies
from sim2real_ros.nodes.bringup.processes import ENVIRONMENT, Bringup

_SPARES = 12  # a stack's five processes, and the seven that the drills start anew


class Lanes:
    """A context manager. The drills start at once, and are interrupted on exit if they are still running."""

    def __init__(
        self, bringup: Bringup, goal: Sequence[float] | None, drills: Sequence[GraphDrill], count: int
    ) -> None:
        """Each of `count` stacks takes the next of `drills` whenever it is free."""
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks of DDS and ONNX Runtime
        os.environ.update(ENVIRONMENT)  # the lane imports NumPy for its stack, and that reads it only then
        self._taken = context.Value("i", 0)  # how many drills have been begun
        self._lanes: dict[Connection, BaseProcess] = {}  # those that are still running, by their reports
        for cores in share_cores(sorted(os.sched_getaffinity(0)), min(count, len(drills))):
            reports, sender = context.Pipe(duplex=False)
            lane = context.Process(target=_play, args=(bringup, goal, drills, cores, self._taken, sender))
            lane.start()
            sender.close()
            self._lanes[reports] = lane

    def __enter__(self) -> Lanes:
        return self

    def __exit__(self, *_: object) -> None:
        for lane in self._lanes.values():
            lane.terminate()
        for reports, lane in self._lanes.items():
            lane.join()
            reports.close()

    def results(self) -> Iterator[DrillResult]:
        """Yield each result, in the order of the drills. A broken graph is a failed result, and the last."""
        played: dict[int, list[DrillResult]] = {}
        next_drill = 0
        failure = []
        try:
            for index, results in self._reports():
                played[index] = results
                while next_drill in played:
                    yield from played.pop(next_drill)
                    next_drill += 1
        except InputError as error:
            failure.append(broken_graph(str(error)))
        for index in sorted(played):
            yield from played[index]
        yield from failure

    def _reports(self) -> Iterator[tuple[int, list[DrillResult]]]:
        """Yield each drill's index and results as it ends. Raise InputError if a lane ends too early."""
        while self._lanes:
            for reports in multiprocessing.connection.wait(list(self._lanes)):
                assert isinstance(reports, Connection)
                try:
                    report = reports.recv()
                except EOFError:
                    self._retire(reports)
                    continue
                if isinstance(report, str):
                    raise InputError(report)
                yield report

    def _retire(self, reports: Connection) -> None:
        lane = self._lanes.pop(reports)
        lane.join()
        reports.close()
        if lane.exitcode:
            raise InputError(f"A process that played them ended with the code {lane.exitcode}.")


def share_cores(cores: list[int], count: int) -> list[list[int]]:
    """Return the cores of each of `count` lanes. Lanes share a core only if there are more lanes than cores."""
    return [cores[lane % len(cores) :: count] for lane in range(count)]


def _keep_to(cores: list[int]) -> None:
    """Keep this process and its children on `cores`, and have none interrupt another that wakes it.

    The processes of a stack wake each other a hundred times in a tick, which costs most across cores.
    """
    with contextlib.suppress(OSError):  # a container may forbid it, and the lane is then only slower
        os.sched_setaffinity(0, cores)
        if len(cores) == 1:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _play(
    bringup: Bringup,
    goal: Sequence[float] | None,
    drills: Sequence[GraphDrill],
    cores: list[int],
    taken: Any,
    reports: Connection,
) -> None:
    """Be one lane. Report each drill's index and results, or else the text of the error that broke the graph."""
    signal.signal(signal.SIGINT, lambda *_: None)  # the terminal's Ctrl-C is the parent's to pass on
    signal.signal(signal.SIGTERM, _leave)
    signal_when_parent_dies(signal.SIGTERM)
    _keep_to(cores)
    spares = Spares(_SPARES)
    with contextlib.suppress(BrokenPipeError):  # the parent has gone
        try:
            with open_scene(bringup, goal, spares.launch) as scene:
                while (index := _take(taken)) < len(drills):
                    results = []
                    try:
                        for result in drills[index](scene):
                            results.append(result)
                    finally:
                        reports.send((index, results))
        except InputError as error:
            reports.send(str(error))


def _take(taken: Any) -> int:
    """Return the index of the next drill that no lane has begun."""
    with taken.get_lock():
        taken.value += 1
        return int(taken.value) - 1


def _leave(number: int, _: object) -> None:
    """End the lane by an exception, so that its stack is stopped in order."""
    signal.signal(number, lambda *_: None)
    raise SystemExit(128 + number)
