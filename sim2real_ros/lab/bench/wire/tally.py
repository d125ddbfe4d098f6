"""Sum up one contender's turns at one rate."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.attribution import Answers
from sim2real_ros.record.timings import percentile

_JITTER = 0.25  # of a period
_LONGEST_STALL = 0.5  # s between two states. After more, the CPU times would be those of an idle process.


@dataclass(frozen=True)
class Window:
    """The steady part of a turn, from `start` to `end` in s on the player's clock, and what it used."""

    start: float
    end: float
    cpu: dict[str, float]  # s, by process
    memory: dict[str, float]  # MB at the end, by process

    def holds(self, moment: float) -> bool:
        """Return whether `moment` lies in it."""
        return self.start <= moment < self.end


@dataclass(frozen=True)
class Turn:
    """One turn of one contender. It raises Spoiled if in its window the states stood still, or had no answer."""

    window: Window
    sent: Sequence[float]  # when each state of the whole turn left
    answers: Answers

    def __post_init__(self) -> None:
        for earlier, later in itertools.pairwise(self.sent):
            is_in_window = earlier < self.window.end and later > self.window.start
            if is_in_window and later - earlier > _LONGEST_STALL:
                raise Spoiled(f"The machine stalled, and no state left for {later - earlier:.1f} s.")
        if not self._timed():
            raise Spoiled("No state was answered.")

    def latencies(self) -> list[float]:
        """Return the time from each answered state of the window to its answer, in s."""
        return [self.answers[number] - self.sent[number] for number in self._timed()]

    def missed(self, period: float) -> int:
        """Return how many policy periods of the window had no answer, by the gaps between the answered states."""
        times = [self.sent[number] for number in self._timed()]
        between = [
            max(round((later - earlier) / period) - 1, 0) for earlier, later in itertools.pairwise(times)
        ]
        # An edge may be a whole period from the nearest answer, and jitter adds to that.
        edges = (times[0] - self.window.start, self.window.end - times[-1])
        return sum(between) + sum(max(int(gap / period - _JITTER), 0) for gap in edges)

    def _timed(self) -> list[int]:
        return sorted(number for number in self.answers if self.window.holds(self.sent[number]))


@dataclass(frozen=True)
class ProcessUse:
    """What one process used."""

    cpu: float  # cores
    memory: float  # MB, resident


@dataclass(frozen=True)
class WireFigures:
    """One contender's figures at one rate. Times are in s."""

    contender: str
    rate: float  # Hz, as asked for
    played_rate: float  # Hz at which the states left
    seconds: float  # that were timed
    samples: int
    median: float
    p99: float
    missed: int  # policy periods with no command of their own
    cpu: float  # cores, of all of its processes
    memory: float  # MB, likewise
    processes: dict[str, ProcessUse]


def tally(contender: str, rate: float, turns: Sequence[Turn], period: float) -> WireFigures:
    """Return the figures of `turns`, in which a command was due every `period` seconds."""
    times = np.concatenate([turn.latencies() for turn in turns])
    windows = [turn.window for turn in turns]
    seconds = sum(window.end - window.start for window in windows)
    states = sum(turn.window.holds(sent) for turn in turns for sent in turn.sent)
    processes = {
        name: ProcessUse(
            cpu=sum(window.cpu[name] for window in windows) / seconds,
            memory=max(window.memory[name] for window in windows),
        )
        for name in windows[0].cpu
    }
    return WireFigures(
        contender=contender,
        rate=rate,
        played_rate=states / seconds,
        seconds=seconds,
        samples=len(times),
        median=percentile(times, 0.5),
        p99=percentile(times, 0.99),
        missed=sum(turn.missed(period) for turn in turns),
        cpu=sum(use.cpu for use in processes.values()),
        memory=sum(use.memory for use in processes.values()),
        processes=processes,
    )
