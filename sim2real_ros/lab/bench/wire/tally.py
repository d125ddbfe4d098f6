"""Sum up one contender's turns at one rate."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.attribution import Answers
from sim2real_ros.record.timings import percentile


@dataclass(frozen=True)
class Turn:
    """The steady part of one turn, from `start` to `end` on the player's clock. Times are in s."""

    start: float
    end: float
    sent: Sequence[float]  # when each state of the whole turn left
    answers: Answers
    cpu: dict[str, float]  # used between `start` and `end`, by process
    memory: dict[str, float]  # MB at the end, by process

    def timed(self) -> list[int]:
        """Return the numbers of the states that left in the steady part and were answered, in order."""
        return sorted(number for number in self.answers if self.start <= self.sent[number] < self.end)

    def missed(self, period: float) -> int:
        """Return how many policy periods passed with no answer, by the gaps between the answered states."""
        times = [
            self.start - period / 2,
            *(self.sent[number] for number in self.timed()),
            self.end + period / 2,
        ]
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        return sum(max(round(gap / period) - 1, 0) for gap in gaps)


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
    times = np.array([turn.answers[number] - turn.sent[number] for turn in turns for number in turn.timed()])
    if not times.size:
        raise Spoiled(f"The {contender} answered no state at {rate:g} Hz.")
    seconds = sum(turn.end - turn.start for turn in turns)
    states = sum(turn.start <= sent < turn.end for turn in turns for sent in turn.sent)
    processes = {
        name: ProcessUse(
            cpu=sum(turn.cpu[name] for turn in turns) / seconds,
            memory=max(turn.memory[name] for turn in turns),
        )
        for name in turns[0].cpu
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
