"""The error of a depth or force sensor against a reference."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.quantities import Array

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)
MIN_PAIRS = 10
_BINS = 8
_OUTLIER = 4.0  # robust deviations from the median of the sample's range


@dataclass(frozen=True)
class RangeBin:
    reference: float  # its mean
    samples: int
    bias: float  # the median error
    deviation: float  # without outliers


@dataclass(frozen=True)
class SensorError:
    """Errors are the reading less the reference, in the sensor's unit."""

    samples: int
    dropouts: float  # the share of readings that are marked invalid
    bias: float
    deviation: float
    rmse: float
    percentiles: dict[int, float]
    outliers: float  # as a share of the valid readings
    gain: float | None  # reading ≈ gain × reference + offset, without outliers
    offset: float | None
    deviation_exponent: float | None  # deviation ∝ |reference|^exponent; a stereo camera's is about 2
    by_range: list[RangeBin]


def paired(sensor: Series, reference: Series | float, invalid: float | None) -> tuple[Series, Array, float]:
    """Valid readings, the reference at their stamps, and the share of invalid ones."""
    if isinstance(reference, Series):
        covered = (sensor.time >= reference.time[0]) & (sensor.time <= reference.time[-1])
        truth = reference.values if reference.time is sensor.time else reference.at(sensor.time)
    else:
        covered = np.full(len(sensor), True)
        truth = np.full(len(sensor), reference)
    valid = covered if invalid is None else covered & (sensor.values != invalid)
    dropouts = 1 - valid[covered].mean() if covered.any() else 0.0
    return Series(sensor.time[valid], sensor.values[valid]), truth[valid], float(dropouts)


def sensor_error(readings: Array, truth: Array, dropouts: float, where: Where) -> SensorError:
    if len(readings) < MIN_PAIRS:
        raise where.error(
            f"has {len(readings)} valid readings while the reference runs, and needs {MIN_PAIRS}"
        )
    error = readings - truth
    edges = np.unique(np.quantile(truth, np.linspace(0, 1, min(_BINS, len(truth) // MIN_PAIRS) + 1)[1:-1]))
    ranges = np.searchsorted(edges, truth)
    usual = np.empty(len(error), dtype=bool)
    bins = []
    for index in np.unique(ranges):
        inside = ranges == index
        rest = _without_trend(truth[inside], error[inside])
        spread = 1.4826 * np.median(np.abs(rest)) or rest.std()  # coarse steps can make the median zero
        usual[inside] = kept = np.abs(rest) <= _OUTLIER * spread + 1e-12 * np.abs(readings).max()
        bias = float(np.median(error[inside]))
        bins.append(RangeBin(float(truth[inside].mean()), len(rest), bias, float(rest[kept].std())))
    gain = offset = exponent = None
    if np.ptp(truth[usual]) > 10 * np.median([b.deviation for b in bins]):
        gain, offset = _line(truth[usual], readings[usual])
        size, noise = np.abs([[b.reference, b.deviation] for b in bins]).T
        if len(bins) > 2 and size.all() and noise.all() and size.max() > 1.5 * size.min():
            exponent = _line(np.log(size), np.log(noise))[0]
    return SensorError(
        samples=len(error),
        dropouts=dropouts,
        bias=float(error.mean()),
        deviation=float(error.std(ddof=1)),
        rmse=float(np.sqrt(np.mean(error**2))),
        percentiles=dict(zip(PERCENTILES, np.percentile(error, PERCENTILES).tolist(), strict=True)),
        outliers=float(1 - usual.mean()),
        gain=gain,
        offset=offset,
        deviation_exponent=exponent,
        by_range=bins,
    )


def _line(x: Array, y: Array) -> tuple[float, float]:
    centred = x - x.mean()
    slope = float(centred @ y / (centred @ centred))
    return slope, float(y.mean() - slope * x.mean())


def _without_trend(truth: Array, error: Array) -> Array:
    """Less a line through the medians of the two halves: a gain error is not noise."""
    upper = truth > np.median(truth)
    if upper.any():
        rise, run = (np.median(x[upper]) - np.median(x[~upper]) for x in (error, truth))
        error = error - rise / run * truth
    return error - np.median(error)
