"""Faults of the two clocks that stamp commands and readings, as far as the signals alone show them."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.data_faults.clock_error import ClockError
from sim2real_ros.lab.identify.data_faults.tracking import (
    CLEAR_MATCH,
    CLEARLY_LESS,
    LONGEST_DELAY,
    ORDINARY_LAGS,
    STEP,
    Tracking,
    track,
)
from sim2real_ros.lab.identify.motion import fft
from sim2real_ros.lab.identify.problem import rms
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.quantities import Array

_USUAL_LAG = 0.04  # s: of a stiff servo's speed behind its command's
_LEAST_LEAD = 0.02  # s, beyond one period of the commands
_LATEST = LONGEST_DELAY + 0.06  # s
_SOUND = 0.1  # a mismatch below this needs no search over rates
_RATES = np.geomspace(1 / 2.6, 2.6, 193)  # 1% apart
_SEARCHED = 15.0  # s of motion on which rates are tried
_BUSIEST = 4  # joints that are used for that
_WINDOWS = (2.0, 20.0)  # s: the shortest and longest window in which a lag is measured
_WINDOW_REACH = 3.0  # s of lag on each side of the last window's
_WINDOW_MATCH = 0.72
_FEWEST_WINDOWS = 6
_FEWEST_REVERSALS = 8
_LEAST_CHANGE = 0.08  # s: friction and the motion's frequency change a servo's lag by nearly this


def far_clock_error(log: Recording, tracking: Tracking) -> ClockError | None:
    """Return the rate and offset under which the readings follow the commands, if they do not as logged."""
    before = tracking.mismatch()
    if before < _SOUND:
        return None
    rate, lag, origin = _best_alignment(tracking)
    lag -= (origin - log.start) * (1 - 1 / rate)  # as it was at the log's start
    error = ClockError(log.start, rate=rate, offset=lag - _USUAL_LAG)
    if rate == 1 and -_least_lead(log, tracking) < lag < _LATEST:
        return None
    after = track(error.mend(log))
    is_short_lead = rate == 1 and -_LATEST < lag < 0
    allowed = before * (CLEARLY_LESS if is_short_lead else 2 * CLEARLY_LESS)
    if after is None or after.mismatch() > min(allowed, 1 - CLEAR_MATCH**2):
        return None
    if after.reversals() < _FEWEST_REVERSALS:
        return None  # one stroke looks like another at some rate and offset
    if not is_short_lead and _servo_mismatch(after) > CLEARLY_LESS * _servo_mismatch(tracking):
        return None  # a slow or resonant servo moves like this
    return error


def refined_clock_error(log: Recording, known: ClockError) -> ClockError:
    """Return the `known` error, with any drift, jump or lead that the lag shows in a row of windows."""
    tracking = track(known.mend(log))
    windows = _windows(tracking) if tracking else []
    if tracking is None or len(windows) < _FEWEST_WINDOWS or tracking.reversals() < _FEWEST_REVERSALS:
        return known
    time = np.array([window.time for window in windows])
    lags = np.array([window.lag for window in windows])
    least = -_least_lead(log, tracking)
    fits = [_drift(time, lags, known)]
    if known.rate == 1:
        fits.append(_jump(time, lags, known))
    misses = [np.abs(lags - fitted).sum() for _, fitted in fits]
    error, fitted = fits[int(np.argmin(misses))]
    is_clear = min(misses) < 0.5 * max(misses) and _is_steady(windows)
    is_large = np.ptp(fitted) > max(_LEAST_CHANGE, 8 * _scatter(lags - fitted))
    is_impossible = fitted.min() < least or fitted.max() > 2 * _LATEST
    if known.rate != 1 or (is_large and (is_impossible or is_clear)):
        # The lag at the log's start says whether the clocks were also set apart.
        first = (
            float(fitted[0]) if error.jump else float(np.polyval(np.polyfit(time, fitted, 1), known.origin))
        )
        offset = known.offset + first
        error = dataclasses.replace(error, offset=0.0 if least < offset < _LATEST else offset - _USUAL_LAG)
        after = track(error.mend(log))
        if after is not None and after.mismatch() < (1.1 if known.rate != 1 else 0.9) * tracking.mismatch():
            return error
    if np.quantile(lags, 0.9) < least:
        return known.later_by(float(np.median(lags)) - _USUAL_LAG)
    return known


def _least_lead(log: Recording, tracking: Tracking) -> float:
    """Return the smallest lead that is a fault, in s. A command that copies the last reading leads by a period."""
    periods = [log.series(joint, "command").period for joint in tracking.joints[:1]]
    return _LEAST_LEAD + float(np.nan_to_num(periods[0]))


def _best_alignment(tracking: Tracking) -> tuple[float, float, float]:
    """Return the rate and the lag (s) that align a stretch of motion best, and the time at which that lag holds."""
    power = (tracking.reading_speed**2).sum(axis=1)
    first = int(np.argmax(power > 0.1 * power.mean()))
    last = (
        min(first + round(_SEARCHED / STEP), int(np.flatnonzero(power)[-1]) + 1) if power.any() else first + 1
    )
    joints = np.argsort(-tracking.reading_speed[first:last].std(axis=0))[:_BUSIEST]
    near = slice(max(first - round(4 * _SEARCHED / STEP), 0), last + round(4 * _SEARCHED / STEP))
    commands = tracking.command_speed[near][:, joints]
    best = (math.inf, 1.0, 0.0)
    for rate in (1.0, *_RATES):
        at = np.arange(first, last, rate)
        readings = np.transpose(
            [np.interp(at, np.arange(first, last), tracking.reading_speed[first:last, j]) for j in joints]
        )
        padded = np.pad(commands, ((len(at) // 2, len(at) // 2), (0, 0)))
        if len(padded) < len(at):
            continue
        mismatch = 1 - (_sliding_correlation(readings, padded) ** 2).mean(axis=1)
        lags = (first - near.start + len(at) // 2 - np.arange(len(mismatch))) * STEP
        # Of equal matches, as for a periodic motion, the nearest wins. Another rate must do clearly better.
        cost = (mismatch + 0.01) * (1 + 0.1 * np.log1p(np.abs(lags))) * (1.0 if rate == 1 else 1.5)
        best = min(best, (float(cost.min()), float(rate), float(lags[cost.argmin()])))
    return best[1], best[2], float(tracking.time[first])


def _sliding_correlation(readings: Array, commands: Array) -> Array:
    """Return the (places, joints) correlation of `readings` with each equally long stretch of `commands`."""
    count = len(readings)
    size = fft.next_fast_len(len(commands), real=True)
    spectrum = fft.rfft(commands, size, axis=0) * fft.rfft(readings, size, axis=0).conj()
    products = fft.irfft(spectrum, size, axis=0)[: len(commands) - count + 1]
    total = np.cumsum(np.pad(commands**2, ((1, 0), (0, 0))), axis=0)
    power = total[count:] - total[:-count] + 1e-6 * total[-1]
    return products / np.sqrt(power * (readings**2).sum(axis=0) + 1e-30)


def _servo_mismatch(tracking: Tracking) -> float:
    """Return the share of the commands' speed that no second-order servo with an ordinary delay accounts for."""
    shares = []
    for joint in range(len(tracking.joints)):
        speed = tracking.reading_speed[:, joint]
        acceleration = np.gradient(speed)
        terms = np.transpose([speed, acceleration, np.gradient(acceleration)])
        delayed = [
            np.roll(tracking.command_speed[:, joint], lag) for lag in range(round(LONGEST_DELAY / STEP) + 1)
        ]
        known = tracking.read[:, joint] & np.roll(tracking.commanded[:, joint], len(delayed))
        known &= tracking.commanded[:, joint]
        wanted = np.transpose(delayed)[known]
        left = wanted - terms[known] @ np.linalg.lstsq(terms[known], wanted)[0]
        shares.append(np.min((left**2).sum(axis=0) / ((wanted**2).sum(axis=0) + 1e-30)))
    return float(np.mean(shares))


@dataclass(frozen=True)
class _Window:
    """A stretch of the log in which the readings clearly follow the commands."""

    time: float  # s: its middle
    lag: float  # s
    speed: float  # RMS
    frequency: float  # rad/s


def _windows(tracking: Tracking) -> list[_Window]:
    """Return the lag in each of a row of half-overlapping windows, where it is clear."""
    seconds = np.clip(tracking.read.any(axis=1).sum() * STEP / 12, *_WINDOWS)
    length = round(seconds / STEP)
    margin = round((_WINDOW_REACH + 60) / STEP)
    commands = np.pad(tracking.command_speed, ((margin, margin), (0, 0)))
    reach = round(_WINDOW_REACH / STEP)
    usual_power = (tracking.reading_speed**2).mean(axis=0)
    expected = ORDINARY_LAGS[2]
    windows = []
    for first in range(0, len(tracking.time) - length + 1, length // 2):
        readings = tracking.reading_speed[first : first + length]
        weights = np.minimum((readings**2).mean(axis=0) / (usual_power.mean() + 1e-30), 1.0)
        if weights.sum() < 0.05 or abs(expected) + reach > margin:
            continue
        start = margin + first - expected - reach
        match = _sliding_correlation(readings, commands[start : start + length + 2 * reach])[::-1]
        place = _nearest_peak(match @ weights / weights.sum())
        if place is not None:
            lag = expected - reach + place
            expected = round(lag)
            frequency = rms(np.diff(readings, axis=0)) / STEP / rms(readings)
            middle = float(tracking.time[first + length // 2])
            windows.append(_Window(middle, lag * STEP, rms(readings), frequency))
    return windows


def _nearest_peak(match: Array) -> float | None:
    """Return the place of the peak nearest to the middle among those about as high as the highest, or None."""
    peaks = 1 + np.flatnonzero((match[1:-1] >= match[:-2]) & (match[1:-1] > match[2:]))
    peaks = peaks[(match[peaks] > _WINDOW_MATCH) & (1 - match[peaks] < (1.01 - match.max()) / CLEARLY_LESS)]
    if not len(peaks):
        return None
    peak = int(peaks[np.argmin(np.abs(peaks - len(match) // 2))])
    before, top, after = match[peak - 1 : peak + 2]
    return peak + float((after - before) / (2 * (2 * top - before - after)))  # the top of a parabola


def _drift(time: Array, lags: Array, known: ClockError) -> tuple[ClockError, Array]:
    """Return the rate that fits the lags, by Theil and Sen's median of slopes, and the lags that it gives."""
    first, second = np.triu_indices(len(time), len(time) // 3)
    slope = float(np.median((lags[second] - lags[first]) / (time[second] - time[first])))
    line = slope * (time - known.origin)
    return dataclasses.replace(known, rate=known.rate / (1 - slope)), line + np.median(lags - line)


def _jump(time: Array, lags: Array, known: ClockError) -> tuple[ClockError, Array]:
    """Return the one jump that fits the lags best, and the lags that it gives."""
    fits = [
        np.where(np.arange(len(lags)) < split, np.median(lags[:split]), np.median(lags[split:]))
        for split in range(2, len(lags) - 1)
    ]
    best = int(np.argmin([np.abs(lags - fitted).sum() for fitted in fits]))
    first, last = known.origin + (time[best + 1 : best + 3] + known.offset - known.origin) * known.rate
    fitted = fits[best]
    jump = float(fitted[-1] - fitted[0])
    return dataclasses.replace(known, jump=jump, jump_between=(float(first), float(last))), fitted


def _scatter(errors: Array) -> float:
    return float(np.quantile(np.abs(errors), 0.75))


def _is_steady(windows: list[_Window]) -> bool:
    """Return whether the motion is alike in both halves of the log, so that a servo would lag alike."""
    sizes = np.log([(window.speed, window.frequency) for window in windows])
    first, second = (half.mean(axis=0) for half in np.array_split(sizes, 2))
    return bool(np.abs(second - first).max() < math.log(1.3))
