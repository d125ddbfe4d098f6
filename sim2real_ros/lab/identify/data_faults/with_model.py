"""The checks that need a model: a regression suggests a wiring or a clock, and the real fit confirms it."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import typical_gains
from sim2real_ros.lab.identify.data_faults.clock_error import ClockError
from sim2real_ros.lab.identify.data_faults.fault import WIRING, DataFault
from sim2real_ros.lab.identify.data_faults.misfit import CLEAR_GAIN
from sim2real_ros.lab.identify.data_faults.model_clocks import clock_error_from_model
from sim2real_ros.lab.identify.data_faults.model_wiring import SPRINGIEST, Finding, wiring_from_model
from sim2real_ros.lab.identify.data_faults.regression import Regression
from sim2real_ros.lab.identify.data_faults.trial_fit import Trial, busiest_spans, try_wiring
from sim2real_ros.lab.identify.data_faults.wiring import Wiring
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.lab.identify.spans import Span
from sim2real_ros.logs.recording import Recording

_OVERWHELMING = 5 * CLEAR_GAIN
_QUICK = COMMON | {"mass", "center_of_mass"}
_REST_OF_A_SPRING = ("encoder_bias", "gain")  # with a ratio, these two imitate any spring exactly
_AGREEMENT = 1.5  # between a servo's stiffness as it was set and as the model's loads show it


@dataclass(frozen=True)
class Verdict:
    """A log's clock error and wiring, and the faults that they make."""

    clock: ClockError
    wiring: Wiring
    faults: list[DataFault]
    stiffness: dict[str, float]  # N·m/rad, of the servos whose gains the model's loads bear out


def check_with_model(bench: Bench, log: Recording, signals: Verdict) -> Verdict:
    """Return the verdict of the signals, with what the model's dynamics add to it."""
    spans = busiest_spans(bench, signals.clock.mend(log))
    regression = Regression(bench, spans)
    finding = wiring_from_model(regression, bench.robot, signals.wiring)
    shown = {fault.identity for fault in signals.faults}
    confirmed, mechanisms = _confirmed(bench, spans, regression, finding.wiring, signals.wiring)
    if confirmed != finding.wiring:
        finding = Finding(confirmed, ())
    if confirmed != signals.wiring:
        regression.find_delays(confirmed)
    wiring = finding.wiring
    clock = clock_error_from_model(bench, log, regression, wiring, signals.clock)
    faults = [
        *clock.faults(log.start),
        *(_with_rivals(fault, finding, regression) for fault in wiring.faults()),
    ]
    for place, fault in enumerate(faults):
        if fault.identity not in shown:
            rivals = dict.fromkeys([*fault.rivals, *(mechanisms if fault.kind in WIRING else ())])
            faults[place] = dataclasses.replace(fault, rivals=tuple(rivals), rests_on_model=True)
    stiffness = {}
    for place, joint in enumerate(bench.joints):
        if regression.moves(wiring.wires(joint)[0].logged):
            kp = float(typical_gains(bench, log, place)[0])
            if 1 / _AGREEMENT < kp * regression.compliance(wiring, joint) < _AGREEMENT:
                stiffness[joint] = kp
    return Verdict(clock, wiring, faults, stiffness)


def _confirmed(
    bench: Bench, spans: list[Span], regression: Regression, found: Wiring, shown: Wiring
) -> tuple[Wiring, list[str]]:
    """Return what the real fit bears out of the `found` wiring, and the mechanisms that fit as well in its place.

    What the signals have `shown` needs no confirmation.
    """
    trial = functools.cache(functools.partial(try_wiring, bench, spans))
    known = {fault.identity for fault in shown.faults()}
    for fault in found.faults():
        if fault.identity not in known and _rival(fault, found, regression):
            without = found.with_ratio(str(fault.joint), "both", 1.0)
            if _needs_less(trial(found, ()), trial(without, ())):
                known.add(fault.identity)
            else:
                found = without
    if all(fault.identity in known for fault in found.faults()):
        return found, []
    # The search is slowest on a log that nothing fits. Where the regression rules the rare mechanisms out,
    # they are first left out.
    plain_gain, wide_gain = (regression.misfit(shown).costs - regression.misfit(found).costs).sum(axis=1)
    is_overwhelming = plain_gain > _OVERWHELMING and wide_gain > CLEAR_GAIN
    for only in (_QUICK, ()) if is_overwhelming else ((),):
        if trial(found, only).beats(trial(shown, only)):
            return found, trial(found, only).rivals(trial(shown, only))
    return shown, []


def _needs_less(with_ratio: Trial, without: Trial) -> bool:
    """Return whether a ratio fits better with fewer mechanisms, and without those that would complete a spring."""
    if any(with_ratio.mechanisms.count(name) > without.mechanisms.count(name) for name in _REST_OF_A_SPRING):
        return False
    return len(with_ratio.mechanisms) < len(without.mechanisms) and with_ratio.beats(without)


def _rival(fault: DataFault, wiring: Wiring, regression: Regression) -> str:
    """Return the mechanism that the regression cannot tell from a ratio between reading and command, or ''."""
    if fault.kind != "gear_ratio" or fault.side == "both" or not 1 / SPRINGIEST < fault.value < SPRINGIEST:
        return ""
    without = regression.misfit(wiring.with_ratio(str(fault.joint), "both", 1.0))
    if (without.costs[1] - regression.misfit(wiring).costs[1]).sum() > CLEAR_GAIN:
        return ""
    falls_short = (fault.value < 1) == (fault.side == "reading")
    return "spring" if falls_short else "center_of_mass"


def _with_rivals(fault: DataFault, finding: Finding, regression: Regression) -> DataFault:
    """Return the fault with what fits as well in its place: its other side, another joint or a mechanism."""
    ours = {each.identity for each in finding.wiring.faults()}
    rivals = []
    side_is_known = fault.joint in regression.joints and regression.moves(str(fault.joint))
    for tie in finding.ties:
        theirs = {each.identity: each for each in tie.faults()}
        if fault.identity not in theirs:
            rivals += [f"{each.kind} of {each.joint}" for name, each in theirs.items() if name not in ours]
        elif theirs[fault.identity].side != fault.side:
            side_is_known = False
    if mechanism := _rival(fault, finding.wiring, regression):
        rivals.append(mechanism)
    described = finding.wiring.faults(side_is_known)
    fault = next(each for each in described if each.identity == fault.identity)
    return dataclasses.replace(fault, rivals=tuple(dict.fromkeys(rivals)))
