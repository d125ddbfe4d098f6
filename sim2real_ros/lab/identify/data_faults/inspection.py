"""Look at a log's samples, clocks and wiring, and mend them, before any mechanics is fitted."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.identify.bench import Bench, Drive, is_commanded, make_bench
from sim2real_ros.lab.identify.commands import gains
from sim2real_ros.lab.identify.data_faults.clock_error import ClockError
from sim2real_ros.lab.identify.data_faults.clocks import far_clock_error, refined_clock_error
from sim2real_ros.lab.identify.data_faults.crossed_signals import wiring_from_signals
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.data_faults.other_signals import (
    common_stretch,
    velocity_ratios,
    with_true_efforts,
    with_true_velocities,
)
from sim2real_ros.lab.identify.data_faults.repeats import without_repeats
from sim2real_ros.lab.identify.data_faults.stamps import with_true_stamps
from sim2real_ros.lab.identify.data_faults.tracking import track
from sim2real_ros.lab.identify.data_faults.wiring import Wiring
from sim2real_ros.lab.identify.data_faults.with_model import Verdict, check_with_model
from sim2real_ros.lab.identify.spans import stretches
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot

_LEAST_STRETCH = 0.2  # a driver's velocity may be off by less: a real Go2's is up to 14% high


@dataclass(frozen=True)
class Inspection:
    """The faults of a log, and the log with them mended or their samples left out."""

    log: Recording
    faults: tuple[DataFault, ...] = ()
    mendable: bool = True  # False if nothing sound is left to fit; `log` is then as it was given

    @property
    def hides_delay(self) -> bool:
        """Return whether a clock was set by the motion itself, so that the robot's own delay is unknown."""
        return any(fault.kind in ("clock_offset", "bunched_stamps") for fault in self.faults)


def inspect_log(
    log: Recording,
    robot: Robot | None = None,
    drive: Drive | None = None,
    calibration: Calibration | None = None,
) -> Inspection:
    """Return the faults of the log's samples, clocks and wiring, and the mended log.

    Without a `robot`, only the checks that need no model are made. Give none for a robot that walks.
    A log that cannot be used at all is returned as it is, for the fit to refuse with its own message.
    """
    if not _is_usable(log, robot):
        return Inspection(log)
    mended, faults = without_repeats(log)
    mended, found = with_true_stamps(mended)
    faults += found
    if not _is_usable(mended, robot):
        return Inspection(log, tuple(faults), mendable=False)
    ratios = velocity_ratios(mended)
    verdict = _check_signals(mended, common_stretch(ratios))
    on_one_clock = verdict.clock.mend(mended)
    if not _is_usable(on_one_clock, robot):
        return Inspection(log, (*faults, *verdict.faults), mendable=False)
    if bench := _bench(on_one_clock, robot, drive, calibration):
        verdict = check_with_model(bench, mended, verdict)
    faults += verdict.faults
    if verdict.faults:
        mended = verdict.wiring.mend(verdict.clock.mend(mended))
        ratios = velocity_ratios(mended)
    mended, found = with_true_velocities(mended, ratios)
    faults += found
    mended, found = with_true_efforts(mended, verdict.stiffness)
    faults += found
    if not faults:
        return Inspection(log)
    mendable = _is_usable(mended, robot)
    return Inspection(mended if mendable else log, tuple(faults), mendable)


def _check_signals(log: Recording, stretch: float | None) -> Verdict:
    """Return the clock error and the wiring that commands and readings show without a model.

    `stretch` is the seconds that the readings' stamps count in a true one, where the velocities tell.
    """
    clock = ClockError(log.start)
    wiring = Wiring.straight(log.joints)
    if tracking := track(log):
        far = far_clock_error(log, tracking)
        tracking = (far and track(far.mend(log))) or tracking
        wiring = wiring_from_signals(tracking, log.joints)
        clock = far or clock
        clock = refined_clock_error(wiring.mend(log), clock)
    if stretch and abs(stretch / clock.rate - 1) > _LEAST_STRETCH:
        clock = dataclasses.replace(clock, stretch=stretch / clock.rate)
    return Verdict(clock, wiring, [*clock.faults(log.start), *wiring.faults(side_is_known=False)], {})


def _bench(
    log: Recording, robot: Robot | None, drive: Drive | None, calibration: Calibration | None
) -> Bench | None:
    """Return the bench for the log, or None if there is no model, or the log's commands cannot be replayed on it."""
    if robot is None or not is_commanded(log):
        return None
    try:
        bench = make_bench(robot, [log], drive, calibration)
        for joint in range(len(bench.joints)):
            gains(bench, log, joint)  # raises if a gain is unknown
    except InputError:
        return None
    return bench


def _is_usable(log: Recording, robot: Robot | None) -> bool:
    """Return whether the log has a stretch that is long enough to fit, in which every joint is measured."""
    joints = [joint for joint in log.joints if log.get(joint, "position")]
    if robot is not None:
        joints = [joint for joint in joints if joint in robot.joints]
    try:
        return bool(joints and stretches(log, joints))
    except InputError:
        return False
