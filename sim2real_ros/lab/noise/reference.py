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
_MAD_TO_DEVIATION = 1.4826  # for a normal distribution
_OUTLIER = 4.0  # robust deviations from the median of the sample's range


@dataclass(frozen=True)
class RangeBin:
    """The sensor's error over one range of the reference."""

    reference: float  # its mean
    samples: int
    bias: float  # the median error
    deviation: float  # without outliers


@dataclass(frozen=True)
class SensorError:
    """Statistics of a sensor's error: the reading minus the reference, in the sensor's unit."""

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
    """Return the valid readings, the reference at their stamps, and the share of invalid readings.

    `invalid` is the value that the sensor reports for no reading. Readings outside the reference's time are
    dropped.
    """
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
    """Compare readings with the `truth` at the same instants. Too few readings are an error at `where`."""
    if len(readings) < MIN_PAIRS:
        raise where.error(
            f"has {len(readings)} valid readings while the reference runs, and needs {MIN_PAIRS}"
        )
    error = readings - truth
    bin_count = min(_BINS, len(truth) // MIN_PAIRS)
    edges = np.unique(np.quantile(truth, np.linspace(0, 1, bin_count + 1)[1:-1]))
    ranges = np.searchsorted(edges, truth)
    inliers = np.empty(len(error), dtype=bool)
    bins = []
    for index in np.unique(ranges):
        inside = ranges == index
        residual = _without_trend(truth[inside], error[inside])
        spread = _MAD_TO_DEVIATION * np.median(np.abs(residual))
        if not spread:  # coarse steps can make the median zero
            spread = residual.std()
        kept = np.abs(residual) <= _OUTLIER * spread + 1e-12 * np.abs(readings).max()
        inliers[inside] = kept
        bias = float(np.median(error[inside]))
        bins.append(RangeBin(float(truth[inside].mean()), len(residual), bias, float(residual[kept].std())))
    gain = None
    offset = None
    exponent = None
    if np.ptp(truth[inliers]) > 10 * np.median([one.deviation for one in bins]):
        gain, offset = _line(truth[inliers], readings[inliers])
        exponent = _deviation_exponent(bins)
    return SensorError(
        samples=len(error),
        dropouts=dropouts,
        bias=float(error.mean()),
        deviation=float(error.std(ddof=1)),
        rmse=float(np.sqrt(np.mean(error**2))),
        percentiles=dict(zip(PERCENTILES, np.percentile(error, PERCENTILES).tolist(), strict=True)),
        outliers=float(1 - inliers.mean()),
        gain=gain,
        offset=offset,
        deviation_exponent=exponent,
        by_range=bins,
    )


def _deviation_exponent(bins: list[RangeBin]) -> float | None:
    """Return p in deviation ∝ |reference|^p, or None if the bins span too little to show it."""
    size, noise = np.abs([[one.reference, one.deviation] for one in bins]).T
    if len(bins) > 2 and size.all() and noise.all() and size.max() > 1.5 * size.min():
        slope, _ = _line(np.log(size), np.log(noise))
        return slope
    return None


def _line(x: Array, y: Array) -> tuple[float, float]:
    """Return the slope and the intercept of the least-squares line."""
    centred = x - x.mean()
    slope = float(centred @ y / (centred @ centred))
    return slope, float(y.mean() - slope * x.mean())


def _without_trend(truth: Array, error: Array) -> Array:
    """Return the error minus a line through the medians of its two halves: a gain error is not noise."""
    upper = truth > np.median(truth)
    if upper.any():
        rise = np.median(error[upper]) - np.median(error[~upper])
        run = np.median(truth[upper]) - np.median(truth[~upper])
        error = error - rise / run * truth
    return error - np.median(error)
