"""Put two runs of the same commands on one clock."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.quantities import Array

_GRAIN = 1e-4  # rad: commands that round alike are the same command
_CORRELATION_SAMPLES = 1 << 18


@dataclass(frozen=True)
class Alignment:
    """Instants that correspond. Between them time stretches evenly; beyond them it only shifts."""

    method: Literal["same clock", "command by command", "correlation of commands", "start"]
    reference: Array
    other: Array

    def to_other(self, time: Array) -> Array:
        return time + np.interp(time, self.reference, self.other - self.reference)

    def to_reference(self, time: Array) -> Array:
        return time + np.interp(time, self.other, self.reference - self.other)


def find_alignment(reference: Recording, other: Recording) -> Alignment:
    """Only commands are compared: aligning on the response would hide the robot's delay."""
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
    """`other` on the clock of `reference`. Its values are untouched."""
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
    """One holds the other's values at the other's stamps, as a replay of part of a log does."""
    a, b = (a, b) if len(a) <= len(b) else (b, a)
    a = a.distinct()
    inside = (a.time >= b.time[0]) & (a.time <= b.time[-1])
    return bool(inside.mean() > 0.9 and np.abs(b.held(a.time[inside]) - a.values[inside]).max() < 1e-9)


def _changes(commands: list[Series]) -> tuple[Array, np.ndarray]:
    """When the command changed, and a hash of what it became."""
    time = np.unique(np.concatenate(list({id(series.time): series.time for series in commands}.values())))
    digest = np.zeros(len(time), dtype=np.uint64)
    for series in commands:
        grains = np.rint(np.clip(series.held(time), -1e9, 1e9) / _GRAIN + 0.123).astype(np.int64)
        digest = digest * np.uint64(0x9E3779B97F4A7C15) + grains.view(np.uint64)
    changed = np.flatnonzero(digest[1:] != digest[:-1]) + 1
    return time[changed], digest[changed]


def _by_command(ours: list[Series], theirs: list[Series]) -> Alignment | None:
    """Pair the k-th use of a command with its k-th use in the other run, if both use it equally often."""
    (our_time, our_hash), (their_time, their_hash) = _changes(ours), _changes(theirs)
    (our_kinds, our_uses), (their_kinds, their_uses) = (
        np.unique(h, return_counts=True) for h in (our_hash, their_hash)
    )
    kinds, left, right = np.intersect1d(our_kinds, their_kinds, assume_unique=True, return_indices=True)
    kinds = kinds[our_uses[left] == their_uses[right]]
    first, second = (
        order[np.isin(h[order], kinds)]
        for h in (our_hash, their_hash)
        for order in [np.argsort(h, kind="stable")]
    )
    order = np.argsort(first)
    keep = order[_longest_rising(second[order])]
    if not len(keep) or 2 * len(keep) < min(len(our_time), len(their_time)):
        return None
    return Alignment("command by command", our_time[first[keep]], their_time[second[keep]])


def _longest_rising(values: np.ndarray) -> np.ndarray:
    """Indices of a longest increasing subsequence, by patience sorting."""
    if (np.diff(values) > 0).all():
        return np.arange(len(values))
    tops: list[int] = []
    piles = np.empty(len(values), dtype=int)
    for index, value in enumerate(values.tolist()):
        pile = piles[index] = bisect.bisect_left(tops, value)
        tops[pile : pile + 1] = [value]
    chosen = []
    wanted = len(tops) - 1
    for index in reversed(range(len(values))):
        if piles[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return np.array(chosen[::-1])


def _by_correlation(ours: list[Series], theirs: list[Series]) -> Alignment:
    """The shift of least squared difference, where it clearly beats starting together."""
    starts = [min(series.time[0] for series in side) for side in (ours, theirs)]
    spans = [
        max(s.time[-1] for s in side) - start for side, start in zip((ours, theirs), starts, strict=True)
    ]
    step = max(float(np.fmin(ours[0].period, theirs[0].period)) / 4, max(spans) / _CORRELATION_SAMPLES)
    if not min(spans) > step:
        return _shift("start", *starts)
    grids = [start + np.arange(0, span, step) for start, span in zip(starts, spans, strict=True)]
    size = 1 << (len(grids[0]) + len(grids[1])).bit_length()

    def spectrum(values: Array) -> np.ndarray:
        return np.fft.rfft(values, size)

    our_window = spectrum(np.ones(len(grids[0]))).conj()
    their_window = spectrum(np.ones(len(grids[1])))
    total = np.zeros(size // 2 + 1, dtype=complex)
    for one, two in zip(ours, theirs, strict=True):
        a = one.held(grids[0]) - one.values[0]
        b = two.held(grids[1]) - one.values[0]
        total += spectrum(a * a).conj() * their_window + our_window * spectrum(b * b)
        total -= 2 * spectrum(a).conj() * spectrum(b)
    overlap = np.fft.irfft(our_window * their_window, size)
    error = np.where(overlap >= min(map(len, grids)) / 2, np.fft.irfft(total, size) / overlap.clip(1), np.inf)
    lags = np.fft.fftfreq(size, 1 / size)
    # A periodic motion fits at every period: take the best fit in the dip that is nearest to no shift.
    near = np.flatnonzero(error <= 2 * max(error.min(), 0) + 1e-12)
    best = near[np.abs(lags[near]).argmin()]
    if best == 0 and error[0] > 1e-12 and abs(lags[error.argmin()]) > 8:
        return _shift("start", *starts)
    while (
        error[downhill := min(((best - 1) % size, (best + 1) % size), key=error.__getitem__)]
        < error[best] - 1e-15
    ):
        best = downhill
    return _shift("correlation of commands", starts[0], starts[1] + lags[best] * step)
