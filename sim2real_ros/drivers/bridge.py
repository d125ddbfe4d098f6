"""Pass the supervisor's commands to a driver, through the run latch, the deadman and the unit conversion."""

from __future__ import annotations

import math
import time

import numpy as np

from sim2real_ros.deployment import driver_settings
from sim2real_ros.deployment.driver_settings import CONTROLLERS, FEETECH, UNITREE, DriverSettings, Output
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.bus import Bus
from sim2real_ros.drivers.course import Course, PlannedTargets
from sim2real_ros.drivers.feetech import FeetechDriver
from sim2real_ros.drivers.health import HealthReader
from sim2real_ros.drivers.interface import Driver, own_driver
from sim2real_ros.drivers.port import JOINT_STATE, Port
from sim2real_ros.drivers.ros2_control import TRAJECTORY, ControllerDriver
from sim2real_ros.drivers.run_latch import RunLatch
from sim2real_ros.drivers.single_interface import ARRAY, SingleInterfaceDriver
from sim2real_ros.drivers.smoothing import SmoothedTargets
from sim2real_ros.drivers.unitree import UnitreeDriver
from sim2real_ros.robot.band import all_finite
from sim2real_ros.robot.command import EFFORT, POSITION, nearest_turn, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.deadman import Deadman
from sim2real_ros.safety.limits import SafetyLimits

# In s. With no state, nothing corrects a constant effort, and after this long it could be driving the robot.
LONGEST_GAP = 0.5
_SAME_TARGET = 1e-9  # rad or m
_BUILT_IN: dict[str, type[Driver]] = {
    **dict.fromkeys(CONTROLLERS, ControllerDriver),
    driver_settings.JOINT_STATE: SingleInterfaceDriver,
    **dict.fromkeys(UNITREE, UnitreeDriver),
    FEETECH: FeetechDriver,
}


def command_type(settings: DriverSettings, output: Output | None = None) -> str:
    """Return the message type of a built-in driver's command topics, or of `output` among them."""
    if output is not None and output.kind == "trajectory":
        return TRAJECTORY
    if settings.type in CONTROLLERS:
        return ARRAY
    if settings.type == driver_settings.JOINT_STATE:
        return JOINT_STATE
    return f"{settings.type}/msg/LowCmd"


def driver_class(deployment: Deployment) -> type[Driver]:
    """Return the class of the driver that the deployment names, built in or the user's own."""
    settings = deployment.settings.robot.driver
    if settings is None:
        raise (deployment.where / "robot.driver").error("is required")
    if settings.type in _BUILT_IN:
        return _BUILT_IN[settings.type]
    return own_driver(settings.type, deployment.where / "robot.driver.type")


def _smoothed_targets(limits: SafetyLimits, bus: Bus) -> SmoothedTargets | None:
    if limits.smoothing is None:
        return None
    return PlannedTargets(limits, bus.stamp_now) if limits.smoothing.lead else SmoothedTargets(limits)


class Bridge:
    """Writes the supervisor's commands to a driver, and the safe state when they stop.

    Nothing is written before the first command. Call `tick` once in each period.
    """

    def __init__(self, deployment: Deployment, bus: Bus, publishes: bool = True) -> None:
        """Make the deployment's driver. A backstop sets `publishes` to False, and so sends no readings."""
        make_driver = driver_class(deployment)
        self._limits = deployment.limits
        self._has_continuous_joints = bool(deployment.limits.continuous.any())
        self._no_effort = np.zeros(len(deployment.joints))
        self._now = bus.now
        self.port = Port(deployment, bus, publishes)
        self.deadman = Deadman(deployment.limits)
        self.runs = RunLatch()
        self._run: int | None = None  # whose command is in force
        self._last_command: list[list[float]] = []  # the supervisor's
        self._written_at = -math.inf
        self._target = [math.inf] * len(deployment.joints)  # as last written
        self._target_moved_at = -math.inf
        self._hold_delivered = False  # the run is over, and its hold has reached the hardware
        self._smoothed = _smoothed_targets(deployment.limits, bus)
        self.driver = make_driver(self.port)

        settings = self.port.settings
        if publishes and settings.current is not None:
            HealthReader(self.port, "current", settings.current)
        if publishes and settings.temperature is not None:
            HealthReader(self.port, "temperature", settings.temperature)
        if any(output.interface in ("velocity", "effort") for output in settings.outputs):
            self.port.on_joints = self._write  # the loop is closed here, so it runs at the state's rate

    @property
    def engaged(self) -> bool:
        """Return whether this bridge has written to the motors since it last released them."""
        return self._written_at > -math.inf

    @property
    def under_way(self) -> bool:
        """Return whether smoothed targets have yet to reach the command in force."""
        return self._smoothed is not None and not (self._smoothed.at_rest or self.port.targets_withheld)

    def command(self, run: int, command: Array) -> None:
        """Write the supervisor's command, unless the deadman has ended `run` or a later run has begun."""
        self._step_deadman()  # a command that comes too late must find the deadman tripped
        if not self.runs.admits(run):
            return
        if all_finite(command):
            if run != self._run:
                self._run = run
                self.deadman.release()
            # A run that was refused at arming repeats the last run's hold, which needs no second delivery.
            rows = command.tolist()
            is_new = rows != self._last_command
            if is_new and not self.runs.run_ended:
                self._hold_delivered = False
            self._last_command = rows
        self.deadman.feed(command, self._now())
        if self._smoothed is None:  # smoothed targets keep to the beat of `tick`
            self._write()

    def make_safe(self) -> None:
        """End the run that has the motors, and put them in the safe state."""
        self.deadman.expire()
        self._write()

    def take_over(self, load: Array) -> None:
        """Put motors that another driver has left in the safe state. `load` is what they carried under it.

        It does nothing while a joint that must hold has no known position.
        """
        readings = self._last_readings()
        only_damps = self._limits.safe_kp == 0
        unknown = ~np.isfinite(readings[POSITION])
        readings[POSITION, only_damps & unknown] = 0.0  # with no spring, any target serves
        if not np.isfinite(readings[POSITION]).all():
            return
        self._hold_delivered = False
        self.deadman.take_over(self._now(), readings, load)
        self._write()

    def release(self) -> None:
        """Stop writing, and leave the motors to another process."""
        self.deadman.release()
        self._written_at = -math.inf
        if self._smoothed is not None:
            self._smoothed.pause(self._last_readings()[POSITION])

    def forget_targets(self) -> None:
        """Start the next smoothed targets from the measured position, since the last did not reach the hardware."""
        self._smoothed = _smoothed_targets(self._limits, self.port.bus)

    def tick(self) -> None:
        """Poll the driver, and write the command in force unless it has just been written."""
        self.driver.poll()
        now = self._now()
        is_due = now - self._written_at >= self.port.settings.period / 2
        if self._smoothed is not None:
            is_due = self._smoothed.is_due(now)
        if is_due:
            self._write()

    def close(self) -> None:
        """Put the motors in the safe state, and close the driver even if that fails."""
        try:
            if not self.deadman.tripped:
                self.make_safe()
            self._come_to_rest()
        finally:
            self.driver.close()

    @property
    def _writes_targets(self) -> bool:
        return not (self._hold_delivered or self.port.targets_withheld)

    def _last_readings(self) -> Array:
        """Return a copy of the latest readings, in the joints' units, however old they are."""
        return self.port.calibration.to_joints(self.port.readings)

    def _step_deadman(self) -> Array | None:
        """Step the deadman, and return what it lets through. If it has tripped, bar the run."""
        readings = self._last_readings()
        if not self.port.fresh:
            readings[:] = math.nan
        command = self.deadman.command(self._now(), readings, self.port.received, self.runs.run_ended)
        if self.deadman.tripped:
            self.runs.trip()
        return command

    def _write(self) -> None:
        command = self._step_deadman()
        if command is None:
            return
        self._note_if_hold_delivered(command[POSITION].tolist())
        if self._smoothed is not None:
            command = self._smooth(self._smoothed, command)
        if command is not None:
            self._send(command)

    def _smooth(self, smoothed: SmoothedTargets, command: Array) -> Array | None:
        """Return `command` with smoothed targets, or None while there is no reading to start them from."""
        measured = self._last_readings()[POSITION]
        if not self._writes_targets:
            smoothed.pause(measured)
            return command
        if not self.port.fresh:
            measured[:] = math.nan
        return smoothed.smoothed(self._now(), command, measured, self.runs.mode)

    def _send(self, command: Array) -> None:
        self._written_at = self._now()
        self.port.standing_effort = self._no_effort if self.port.fresh else self._standing_effort()
        turns = np.zeros(1)
        if self._has_continuous_joints:
            in_turn = self._in_the_hardwares_turn(command)
            turns = in_turn[POSITION] - command[POSITION]
            command = in_turn
        if isinstance(self._smoothed, PlannedTargets) and self._writes_targets:
            self.port.course = self._in_the_hardwares_units(self._smoothed.course(), turns)
        hardware_command = self.port.calibration.to_hardware(command)
        if self._hold_delivered:
            self.driver.keep_safe(hardware_command)
        else:
            self.driver.write(hardware_command)

    def _in_the_hardwares_units(self, course: Course, turns: Array) -> Course:
        positions, velocities = self.port.calibration.motion_to_hardware(
            course.positions + turns, course.velocities
        )
        return course._replace(positions=positions, velocities=velocities)

    def _come_to_rest(self) -> None:
        """Brake the smoothed targets within their limits. No timer runs any more, so this keeps its own time."""
        command = self._step_deadman()
        smoothed = self._smoothed
        if command is None or smoothed is None or smoothed.smoother is None or not self.under_way:
            return
        if isinstance(smoothed, PlannedTargets):  # the controller has the way to rest already
            return
        smoothed.smoother.brake()
        while not smoothed.at_rest:
            time.sleep(smoothed.smoother.period)
            smoothed.smoother.step()
            self._send(smoothed.with_targets(command))

    def _in_the_hardwares_turn(self, command: Array) -> Array:
        """Move each continuous joint's target to the turn of its reading: the hardware may not count turns."""
        measured = self._last_readings()[POSITION]
        wraps = (self._limits.continuous > 0) & np.isfinite(measured)
        command = command.copy()
        command[POSITION] = np.where(wraps, nearest_turn(command[POSITION], measured), command[POSITION])
        return command

    def _note_if_hold_delivered(self, target: list[float]) -> None:
        """Count the hold as delivered once the run is over and its target has stood for the deadman's timeout."""
        has_moved = any(abs(new - old) > _SAME_TARGET for new, old in zip(target, self._target, strict=True))
        if has_moved or self.under_way:
            self._target = target
            self._target_moved_at = self._now()
        run_is_over = self.runs.run_ended or self.deadman.tripped
        if run_is_over and self._now() - self._target_moved_at > self.deadman.timeout:
            self._hold_delivered = True

    def _standing_effort(self) -> Array:
        """Return the effort that carries the robot through a short gap in its states, in the hardware's units."""
        command = new_command(len(self._target))
        safe = self.deadman.safe
        in_short_gap = self.port.age < LONGEST_GAP
        # A moving servo's load estimate is mostly its tracking lag. Sending that would keep it moving.
        if in_short_gap and (safe.loads.at_rest or safe.carries_the_weight):
            command[EFFORT] = safe.load if self.deadman.tripped else safe.loads.mean
        return self.port.calibration.to_hardware(command)[EFFORT]
