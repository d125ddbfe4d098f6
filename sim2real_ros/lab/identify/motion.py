"""Smooth joint motion on an even grid, from raw samples."""

from __future__ import annotations

import functools

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.quantities import Array

interpolate = require("scipy.interpolate", "analysis")
fft = require("scipy.fft", "analysis")

CUTOFF = 30.0  # Hz: above a robot's motion, below most of its noise


def smoothed(series: Series, start: float, nodes: Array, cutoff: float = CUTOFF) -> Array:
    """Return the signal at `nodes`, in seconds after `start`, low-passed at `cutoff` Hz without lag."""
    first, last = np.searchsorted(series.time, (start + nodes[0], start + nodes[-1]))
    window = slice(max(first - 1, 0), last + 1)
    near = Series(series.time[window] - start, series.values[window]).distinct()
    count = round((nodes[-1] - nodes[0]) / max(near.period, 5e-4)) + 1 if len(near) > 1 else 0
    even = np.linspace(nodes[0], nodes[-1], max(count, 4))
    filtered = low_pass(near.at(even), even[1] - even[0], cutoff)
    return interpolate.CubicSpline(even, filtered)(nodes)


def low_pass(values: Array, period: float, cutoff: float) -> Array:
    """Filter samples `period` seconds apart at `cutoff` Hz, like a fourth-order Butterworth run both ways.

    The ends are continued along their slope.
    """
    pad = min(len(values) - 1, round(4 / (cutoff * period)) + 1)
    padded = np.pad(values, pad, mode="reflect", reflect_type="odd")
    trend = np.linspace(padded[0], padded[-1], len(padded))
    size = fft.next_fast_len(len(padded), real=True)
    spectrum = fft.rfft(padded - trend, size)
    filtered = fft.irfft(spectrum * _response(size, period * cutoff), size)
    return (filtered[: len(padded)] + trend)[pad:-pad]


def derivatives(nodes: Array, position: Array) -> Array:
    """Return position, velocity and acceleration, stacked as (3, nodes, …), from a cubic spline."""
    spline = interpolate.CubicSpline(nodes, position, bc_type="natural")
    return np.array([position, spline(nodes, 1), spline(nodes, 2)])


@functools.lru_cache(maxsize=8)
def _response(size: int, cutoff: float) -> Array:
    return 1 / (1 + (fft.rfftfreq(size) / cutoff) ** 8)
