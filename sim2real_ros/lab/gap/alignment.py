"""Put two runs of the same commands on one clock."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.quantities import Array

_COMMAND_RESOLUTION = 1e-4  # rad: commands that round alike are the same command
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_CORRELATION_SAMPLES = 1 << 18


@dataclass(frozen=True)
class Alignment:
    """Pairs of instants that correspond on two runs' clocks, in seconds.

    Between the pairs, time stretches evenly. Beyond them it only shifts.
    """

    method: Literal["same clock", "command by command", "correlation of commands", "start"]
    reference: Array
    other: Array

    def to_other(self, time: Array) -> Array:
        """Convert times on the reference's clock to the other run's clock."""
        return time + np.interp(time, self.reference, self.other - self.reference)

    def to_reference(self, time: Array) -> Array:
        """Convert times on the other run's clock to the reference's clock."""
        return time + np.interp(time, self.other, self.reference - self.other)


def find_alignment(reference: Recording, other: Recording) -> Alignment:
    """Return how the two runs' clocks correspond.

    Only commands are compared: aligning on the response would hide the robot's delay.
    """
    names = [name for name in reference.columns if name.endswith(".command") and name in other.columns]
    ours = [reference.columns[name] for name in names]
    theirs = [other.columns[name] for name in names]
    if not names:
        shared = min(reference.end, other.end) - max(reference.start, other.start)
        if shared >= 0.9 * min(reference.end - reference.start, other.end - other.start):
            return _shift("same clock", reference.start, reference.start)
        return _shift("start", reference.start, other.start)
    if all(_same(a, b) for a, b in zip(ours, theirs, strict=True)):
        return _shift("same clock", reference.start, reference.start)
    return _by_command(ours, theirs) or _by_correlation(ours, theirs)


def align(reference: Recording, other: Recording) -> Recording:
    """Return `other` with its stamps on the clock of `reference`. Its values are untouched."""
    alignment = find_alignment(reference, other)
    clocks = {id(series.time): series.time for series in other.columns.values()}
    moved = {key: alignment.to_reference(time) for key, time in clocks.items()}
    columns = {name: Series(moved[id(series.time)], series.values) for name, series in other.columns.items()}
    return replace(other, columns=columns, metadata={**other.metadata, "alignment": alignment.method})


def _shift(
    method: Literal["same clock", "correlation of commands", "start"], ours: float, theirs: float
) -> Alignment:
    return Alignment(method, np.array([ours]), np.array([theirs]))


def _same(a: Series, b: Series) -> bool:
    """Return whether the longer holds the shorter's values at its stamps, as a replay of part of a log does."""
    shorter, longer = sorted((a, b), key=len)
    shorter = shorter.distinct()
    inside = (shorter.time >= longer.time[0]) & (shorter.time <= longer.time[-1])
    if not inside.mean() > 0.9:
        return False
    difference = longer.held(shorter.time[inside]) - shorter.values[inside]
    return bool(np.abs(difference).max() < 1e-9)


def _changes(commands: list[Series]) -> tuple[Array, np.ndarray]:
    """Return the times at which the command changed, and a hash of what it became."""
    clocks = {id(series.time): series.time for series in commands}  # columns often share their stamps
    time = np.unique(np.concatenate(list(clocks.values())))
    digest = np.zeros(len(time), dtype=np.uint64)
    for series in commands:
        # The odd offset keeps round commands away from the boundaries of rounding.
        scaled = np.clip(series.held(time), -1e9, 1e9) / _COMMAND_RESOLUTION + 0.123
        rounded = np.rint(scaled).astype(np.int64)
        digest = digest * _HASH_MULTIPLIER + rounded.view(np.uint64)
    changed = np.flatnonzero(digest[1:] != digest[:-1]) + 1
    return time[changed], digest[changed]


def _by_command(ours: list[Series], theirs: list[Series]) -> Alignment | None:
    """Pair the k-th use of a command with its k-th use in the other run, if both use it equally often."""
    our_time, our_hash = _changes(ours)
    their_time, their_hash = _changes(theirs)
    our_kinds, our_uses = np.unique(our_hash, return_counts=True)
    their_kinds, their_uses = np.unique(their_hash, return_counts=True)
    kinds, left, right = np.intersect1d(our_kinds, their_kinds, assume_unique=True, return_indices=True)
    kinds = kinds[our_uses[left] == their_uses[right]]
    first = _uses_of(kinds, our_hash)
    second = _uses_of(kinds, their_hash)
    # Keep the most pairs that come in the same order in both runs.
    order = np.argsort(first)
    keep = order[_longest_rising(second[order])]
    if not len(keep) or 2 * len(keep) < min(len(our_time), len(their_time)):
        return None
    return Alignment("command by command", our_time[first[keep]], their_time[second[keep]])


def _uses_of(kinds: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return the indices of the `hashes` that are among `kinds`, ordered by hash and then by time."""
    order = np.argsort(hashes, kind="stable")
    return order[np.isin(hashes[order], kinds)]


def _longest_rising(values: np.ndarray) -> np.ndarray:
    """Return the indices of a longest increasing subsequence, found by patience sorting."""
    if (np.diff(values) > 0).all():
        return np.arange(len(values))
    tops: list[int] = []
    piles = np.empty(len(values), dtype=int)
    for index, value in enumerate(values.tolist()):
        pile = bisect.bisect_left(tops, value)
        piles[index] = pile
        tops[pile : pile + 1] = [value]
    chosen = []
    wanted = len(tops) - 1
    for index in reversed(range(len(values))):
        if piles[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return np.array(chosen[::-1])


def _by_correlation(ours: list[Series], theirs: list[Series]) -> Alignment:
    """Return the shift with the least squared difference of commands, if it clearly beats starting together."""
    starts = [min(series.time[0] for series in side) for side in (ours, theirs)]
    ends = [max(series.time[-1] for series in side) for side in (ours, theirs)]
    spans = [end - start for start, end in zip(starts, ends, strict=True)]
    period = float(np.fmin(ours[0].period, theirs[0].period))
    step = max(period / 4, max(spans) / _CORRELATION_SAMPLES)
    if not min(spans) > step:
        return _shift("start", *starts)
    our_grid = starts[0] + np.arange(0, spans[0], step)
    their_grid = starts[1] + np.arange(0, spans[1], step)
    error = _error_by_lag(ours, our_grid, theirs, their_grid)
    size = len(error)
    lags = np.fft.fftfreq(size, 1 / size)
    # A periodic motion fits at every period: take the best fit in the dip that is nearest to no shift.
    near = np.flatnonzero(error <= 2 * max(error.min(), 0) + 1e-12)
    best = near[np.abs(lags[near]).argmin()]
    if best == 0 and error[0] > 1e-12 and abs(lags[error.argmin()]) > 8:
        return _shift("start", *starts)
    while True:
        neighbours = ((best - 1) % size, (best + 1) % size)
        downhill = min(neighbours, key=lambda index: error[index])
        if not error[downhill] < error[best] - 1e-15:
            break
        best = downhill
    return _shift("correlation of commands", starts[0], starts[1] + lags[best] * step)


def _error_by_lag(ours: list[Series], our_grid: Array, theirs: list[Series], their_grid: Array) -> Array:
    """Return the commands' mean squared difference at each lag, in the order of an FFT's frequencies.

    Σ(a − b)² = Σa² + Σb² − 2·Σab, and each sum over the overlap is a correlation. The error is infinite
    where the runs overlap by less than half of the shorter.
    """
    size = 1 << (len(our_grid) + len(their_grid)).bit_length()

    def spectrum(values: Array) -> np.ndarray:
        return np.fft.rfft(values, size)

    our_window = spectrum(np.ones(len(our_grid))).conj()
    their_window = spectrum(np.ones(len(their_grid)))
    total = np.zeros(size // 2 + 1, dtype=complex)
    for our_command, their_command in zip(ours, theirs, strict=True):
        origin = our_command.values[0]
        a = our_command.held(our_grid) - origin
        b = their_command.held(their_grid) - origin
        total += spectrum(a * a).conj() * their_window + our_window * spectrum(b * b)
        total -= 2 * spectrum(a).conj() * spectrum(b)
    overlap = np.fft.irfft(our_window * their_window, size)
    mean_square = np.fft.irfft(total, size) / overlap.clip(1)
    return np.where(overlap >= min(len(our_grid), len(their_grid)) / 2, mean_square, np.inf)
