"""Which parts of each log are fitted, which are held out, and which are long enough to simulate."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.quantities import Array

SHORTEST_STRETCH = 1.0  # s
FEWEST_SAMPLES = 24
LONGEST_STRETCH = 86_400.0  # s; past this, the stamps are surely not in seconds
LONGEST_PERIOD = 0.5  # s
_PIECE = 15.0  # s: the longest span
_SETTLING = 0.5  # s at the start of a span that are not scored
_FASTEST = 400.0  # Hz: faster logs are thinned to about this


@dataclass(frozen=True, eq=False)
class Part:
    """A log, and the times at which it is held out from the fit or left out altogether."""

    log: Recording
    held_out: Array  # sorted starts and ends, alternating
    excluded: Array = field(default_factory=lambda: np.zeros(0))

    def is_held_out(self, time: Array) -> NDArray[np.bool_]:
        """Return whether each time is held out, and not excluded."""
        return _inside(self.held_out, time) & ~_inside(self.excluded, time)

    def is_excluded(self, time: Array) -> NDArray[np.bool_]:
        """Return whether each time is left out altogether."""
        return _inside(self.excluded, time)

    def excluding(self, edges: Array) -> Part:
        """Return the part with these times left out too. `edges` are starts and ends, alternating."""
        return replace(self, excluded=merged(np.append(self.excluded, edges)))

    def is_fitted(self, time: Array) -> NDArray[np.bool_]:
        """Return whether each time is neither held out nor excluded."""
        return ~_inside(self.held_out, time) & ~_inside(self.excluded, time)


@dataclass(frozen=True, eq=False)
class Span:
    """A piece of a log that is simulated in one go, from its measured state."""

    part: Part
    start: float
    end: float


def interleaved(log: Recording) -> Part:
    """Return the log with every third block held out, so that both sides see each phase of a long routine."""
    count = 3 * max(3, round((log.end - log.start) / 15))
    edges = np.linspace(log.start, log.end, count + 1)
    return Part(log, np.column_stack([edges[1::3], edges[2::3]]).ravel())


def tail(log: Recording, share: float) -> Part:
    """Return the log with its last `share` held out: 0 for none of it, 1 for all."""
    if share == 0:
        start = math.inf
    elif share == 1:
        start = -math.inf
    else:
        start = log.end - share * (log.end - log.start)
    return Part(log, np.array([start, math.inf]))


def stretches(log: Recording, joints: Sequence[str]) -> list[tuple[float, float]]:
    """Return the start and end of each stretch between the log's holes in which every joint is measured."""
    logged = [log.series(joint, "position") for joint in joints]
    positions = {id(series.time): series for series in logged}.values()  # one for each set of stamps
    start = max(float(series.time[0]) for series in positions)
    end = min(float(series.time[-1]) for series in positions)
    period = max(series.period for series in positions)
    if period > LONGEST_PERIOD or end - start > LONGEST_STRETCH:
        raise Where(log.source).error(
            f"lasts {end - start:g} s with a sample every {period:g} s. The limits are a day and "
            f"{LONGEST_PERIOD:g} s. If its stamps are not in seconds, give --time-unit."
        )
    for joint in joints:
        command = log.get(joint, "command")
        if not command:
            continue
        if command.time[0] >= end or (len(command) > 1 and command.time[-1] <= start):
            raise Where(log.source, joint).error(
                f"its commands ({command.time[0]:g} s to {command.time[-1]:g} s) and positions "
                f"({start:g} s to {end:g} s) do not overlap. They seem to be stamped by different clocks."
            )
        start = max(start, float(command.time[0]))
    holes = [(end, end)]
    for series in positions:
        at = np.flatnonzero(np.diff(series.time) > max(0.25, 5 * period))
        holes += zip(series.time[at].tolist(), series.time[at + 1].tolist(), strict=True)
    found = []
    for before, after in sorted(holes):
        if min(before, end) - start >= max(SHORTEST_STRETCH, FEWEST_SAMPLES * period):
            found.append((start, min(before, end)))
        start = max(start, after)
    if not found or math.isnan(period):
        raise Where(log.source).error(
            f"is too short: it needs {SHORTEST_STRETCH:g} s and {FEWEST_SAMPLES} samples without a hole"
        )
    return found


def choose_spans(parts: Sequence[Part], joints: Sequence[str], seconds: float, held_out: bool) -> list[Span]:
    """Return evenly spread spans, about `seconds` long in all. Unless `held_out`, a held-out tail is dropped."""
    spans = []
    for part in parts:
        last = math.inf
        if not held_out and part.held_out[-1] == math.inf:
            last = part.held_out[-2]  # where the held-out tail starts
        for start, end in stretches(part.log, joints):
            length = min(end, last) - start
            if length >= SHORTEST_STRETCH:
                edges = np.linspace(start, start + length, math.ceil(length / _PIECE) + 1).tolist()
                spans += [Span(part, *pair) for pair in itertools.pairwise(edges)]
    total = sum(span.end - span.start for span in spans)
    if total > seconds:
        count = math.ceil(len(spans) * seconds / total)
        spans = [spans[int((k + 0.5) * len(spans) / count)] for k in range(count)]
    return spans


def log_offsets(spans: Sequence[Span]) -> dict[Part, float]:
    """Return when each part's log begins, in s, on a clock on which the logs follow one another from zero."""
    offsets = {}
    now = 0.0
    for part in dict.fromkeys(span.part for span in spans):
        offsets[part] = now
        now += part.log.end - part.log.start + 1.0
    return offsets


def without_times(parts: Sequence[Part], spans: Sequence[Span], edges: Array) -> list[Part]:
    """Return the parts with these times left out. `edges` are starts and ends on the spans' `log_offsets` clock."""
    offsets = log_offsets(spans)
    return [
        part.excluding(edges - offsets[part] + part.log.start) if part in offsets else part for part in parts
    ]


def span_offsets(spans: Sequence[Span]) -> list[float]:
    """Return when each span begins, on the clock of `log_offsets`."""
    offsets = log_offsets(spans)
    return [offsets[span.part] + span.start - span.part.log.start for span in spans]


def settling(span: Span) -> float:
    """Return for how many seconds at its start a span is not scored."""
    return min(_SETTLING, 0.15 * (span.end - span.start))


def scored_samples(span: Span, joint: str) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Return a joint's samples in a span: seconds into it, raw positions, and whether each is held out.

    The transient at the span's start is skipped.
    """
    series = span.part.log.series(joint, "position")
    settled = span.start + settling(span)
    first, last = np.searchsorted(series.time, (settled, span.end))
    stride = max(1, round((last - first) / (span.end - settled) / _FASTEST))
    near = Series(series.time[first:last:stride], series.values[first:last:stride])
    near = near.distinct() if len(near) else near
    held_out = span.part.is_held_out(near.time)
    used = held_out | span.part.is_fitted(near.time)
    return near.time[used] - span.start, near.values[used], held_out[used]


def merged(edges: Array) -> Array:
    """Return alternating starts and ends in order, with windows that overlap joined."""
    joined: list[float] = []
    for start, end in sorted(np.reshape(edges, (-1, 2)).tolist()):
        if joined and start <= joined[-1]:
            joined[-1] = max(joined[-1], end)
        else:
            joined += [start, end]
    return np.array(joined)


def _inside(edges: Array, time: Array) -> NDArray[np.bool_]:
    return np.searchsorted(edges, time, "right") % 2 == 1
