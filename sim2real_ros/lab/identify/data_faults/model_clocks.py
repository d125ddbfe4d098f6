"""Faults of the clocks that hide among ordinary mechanics, and that the model's dynamics bring out."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import typical_gains
from sim2real_ros.lab.identify.data_faults.clock_error import ClockError
from sim2real_ros.lab.identify.data_faults.misfit import CLEAR_GAIN, best_value
from sim2real_ros.lab.identify.data_faults.regression import Regression, Timing
from sim2real_ros.lab.identify.data_faults.tracking import LONGEST_DELAY
from sim2real_ros.lab.identify.data_faults.trial_fit import busiest_spans, fitted_delays, try_log
from sim2real_ros.lab.identify.data_faults.wiring import Wiring
from sim2real_ros.logs.recording import Recording

_PROBE = 0.004  # s of change in the delay
_LEAST_CHANGE = 0.002  # s
_JUMP_PLACES = 16
_STRETCH_PROBE = 0.03
_LEAST_STRETCH = 1.04
_USUAL_GAINS = (0.8, 1.25)
_ROOM = 0.08  # s of delay that the log is given for a fit, so that the fitted delay is not at its bound
_LEAST_LEAD = 0.01  # s, beyond half a period of the commands, which is how far a ramp leads its samples


def clock_error_from_model(
    bench: Bench, log: Recording, regression: Regression, wiring: Wiring, known: ClockError
) -> ClockError:
    """Return the `known` error of the log's clocks, made more exact and with any that the model adds.

    `regression` is of the log with the known error mended, and `wiring` has yet to be undone in both.
    """
    moving = [joint for joint in bench.joints if regression.moves(wiring.wires(joint)[0].logged)]
    if not moving:
        return known
    log = wiring.mend(log)
    error = _with_changing_delay(bench, log, regression, wiring, known)
    if stretch := _stretch(bench, log, regression, wiring, moving):
        stretched = dataclasses.replace(error, stretch=error.stretch * stretch)
        if _fits_better(bench, log, stretched, error):
            error = stretched
    delays = [regression.delays[wiring.wires(joint)[1].logged] for joint in moving]
    least = -_LEAST_LEAD - np.nan_to_num(log.series(moving[0], "command").period) / 2
    if not known.offset and max(delays) > least / 2 and min(delays) < LONGEST_DELAY - 0.03:
        return error
    roomy = error.later_by(float(np.median(delays)) - _ROOM)
    fitted = roomy.offset + np.array(fitted_delays(bench, busiest_spans(bench, roomy.mend(log))))
    if not len(fitted):
        return error
    exact = dataclasses.replace(error, offset=float(fitted.min()))
    ordinary = dataclasses.replace(error, offset=0.0)
    if least <= fitted.max() and fitted.min() <= LONGEST_DELAY:
        return ordinary
    if not known.offset and fitted.min() - roomy.offset < _ROOM / 8:
        return ordinary  # the fit disagrees with the regression, and rests on its bound
    # The common mechanisms alone would take an integrator's lead for a clock's.
    return (
        exact if known.offset or exact.offset > 0 or _fits_better(bench, log, exact, ordinary) else ordinary
    )


def _with_changing_delay(
    bench: Bench, log: Recording, regression: Regression, wiring: Wiring, known: ClockError
) -> ClockError:
    """Return the `known` error with its drift or jump made exact, or with one that the regression finds."""
    first = float(regression.time[0])
    seconds = float(np.ptp(regression.time))

    def best_jump(time: float) -> Timing:
        size = best_value(
            lambda size: regression.misfit(wiring, Timing(jump=size, jump_time=time)), 0.0, _PROBE
        )
        return Timing(jump=size, jump_time=time)

    if known.jump:
        time = known.origin + (sum(known.jump_between) / 2 - known.origin) / known.rate - known.offset
        return dataclasses.replace(known, jump=known.jump + best_jump(time - known.jump / 2).jump)
    drift = best_value(lambda drift: regression.misfit(wiring, Timing(drift=drift)), 0.0, _PROBE / seconds)
    error = dataclasses.replace(known, rate=known.rate * (1 + drift))
    if known.rate != 1:
        return error
    if abs(drift) * seconds < _LEAST_CHANGE:
        return known
    jumps = [best_jump(first + seconds * place / _JUMP_PLACES) for place in range(1, _JUMP_PLACES)]
    timing = min([Timing(drift=drift), *jumps], key=lambda timing: regression.misfit(wiring, timing).cost)
    if timing.jump:
        time = timing.jump_time + known.offset
        between = (time - seconds / _JUMP_PLACES, time + seconds / _JUMP_PLACES)
        error = dataclasses.replace(known, jump=timing.jump, jump_between=between)
    is_clear = regression.misfit(wiring, timing).beats(regression.misfit(wiring))
    return error if is_clear and _fits_better(bench, log, error, known) else known


def _stretch(
    bench: Bench, log: Recording, regression: Regression, wiring: Wiring, moving: list[str]
) -> float:
    """Return the seconds that the stamps count for a true one, or zero if that is not clearly other than 1.

    Stretched time weakens inertia against gravity, as a heavier robot with stiffer servos would. So the servos
    must then come out as stiff as they were set.
    """
    logarithm = best_value(
        lambda value: regression.misfit(wiring, Timing(stretch=math.exp(value))), 0.0, _STRETCH_PROBE
    )
    stretch = math.exp(logarithm)
    if abs(logarithm) < math.log(_LEAST_STRETCH):
        return 0.0
    stretched = regression.misfit(wiring, Timing(stretch=stretch))
    witnesses = [regression.shows_load(wiring, joint) for joint in bench.joints]
    needs_no_more = (stretched.costs[0] - stretched.costs[1]).max() < CLEAR_GAIN
    if not (needs_no_more and stretched.beats(regression.misfit(wiring), witnesses)):
        return 0.0
    gains = [
        regression.compliance(wiring, joint, stretch)
        * typical_gains(bench, log, bench.joints.index(joint))[0]
        for joint in moving
    ]
    return stretch if _USUAL_GAINS[0] < np.median(gains) < _USUAL_GAINS[1] else 0.0


def _fits_better(bench: Bench, log: Recording, error: ClockError, other: ClockError) -> bool:
    first, second = (try_log(bench, busiest_spans(bench, each.mend(log))) for each in (error, other))
    return first.beats(second)
