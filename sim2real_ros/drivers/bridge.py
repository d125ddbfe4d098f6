"""Between the supervisor and any driver: the calibration, and the deadman."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.driver_settings import FORWARD, JOINT_STATE, UNITREE, DriverSettings
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers import port as ports
from sim2real_ros.drivers.health import HealthReader
from sim2real_ros.drivers.interface import Bus, Driver, own_driver
from sim2real_ros.drivers.run_latch import RunLatch
from sim2real_ros.drivers.single_interface import ARRAY, SingleInterfaceDriver
from sim2real_ros.drivers.unitree import UnitreeDriver
from sim2real_ros.robot.command import EFFORT, POSITION, nearest_turn, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.deadman import Deadman

# In s. With no state, nothing corrects a constant effort, and after this long it could be driving the robot.
LONGEST_GAP = 0.5
_BUILT_IN: dict[str, type[Driver]] = {
    **dict.fromkeys((FORWARD, JOINT_STATE), SingleInterfaceDriver),
    **dict.fromkeys(UNITREE, UnitreeDriver),
}


def command_type(settings: DriverSettings) -> str:
    """Of a built-in driver's command topics."""
    return {FORWARD: ARRAY, JOINT_STATE: ports.JOINT_STATE}.get(settings.type, f"{settings.type}/msg/LowCmd")


def driver_class(deployment: Deployment) -> type[Driver]:
    settings = deployment.settings.robot.driver
    if settings is None:
        raise (deployment.where / "robot.driver").error("is required")
    return _BUILT_IN.get(settings.type) or own_driver(settings.type, deployment.where / "robot.driver.type")


class Bridge:
    """The hardware hears nothing before the supervisor's first command. Call `tick` once per period."""

    def __init__(self, deployment: Deployment, bus: Bus, publishes: bool = True) -> None:
        """One that only stands by for another `publishes` no readings."""
        kind = driver_class(deployment)
        self._limits = deployment.limits
        self._now = bus.now
        self.port = port = ports.Port(deployment, bus, publishes)
        self.deadman = Deadman(deployment.limits)
        self.runs = RunLatch()
        self._run: int | None = None  # whose command is in force
        self._told = np.empty(0)  # the supervisor's last command
        self._written_at = -math.inf
        self._target = np.full(len(deployment.joints), math.nan)  # as last written
        self._target_moved_at = -math.inf
        self._parked = False  # the run is over, and its hold has reached the hardware
        self.driver = kind(port)
        for quantity in ("current", "temperature"):
            if publishes and (source := getattr(port.settings, quantity)) is not None:
                HealthReader(port, quantity, source)
        if any(output.interface in ("velocity", "effort") for output in port.settings.outputs):
            port.on_joints = self._write  # the loop is closed here, so it runs at the state's rate

    @property
    def engaged(self) -> bool:
        return self._written_at > -math.inf

    def command(self, run: int, command: Array) -> None:
        """Obey the supervisor. Once the deadman has tripped, nothing more of that run or an earlier one counts."""
        self._in_force()
        if not self.runs.admits(run):
            return
        if np.isfinite(command).all():
            if run != self._run:
                self._run = run
                self.deadman.release()
            # A run that is refused at arming only repeats the last one's hold.
            if not self.runs.resting and not np.array_equal(command, self._told):
                self._parked = False
            self._told = command.copy()
        self.deadman.feed(command, self._now())
        self._write()

    def make_safe(self) -> None:
        """End the run that has the motors, and put them in the safe state."""
        self.deadman.expire()
        self._write()

    def take_over(self, load: Array) -> None:
        """Put motors that another driver has left in the safe state. `load` is what they carried under it."""
        readings = self._last_readings()
        needless = (self._limits.safe_kp == 0) & ~np.isfinite(readings[0])
        readings[0, needless] = 0.0
        if np.isfinite(readings[0]).all():  # holding needs a position to hold
            self._parked = False
            self.deadman.take_over(self._now(), readings, load)
            self._write()

    def release(self) -> None:
        """Fall silent, and leave the motors to someone else."""
        self.deadman.release()
        self._written_at = -math.inf

    def tick(self) -> None:
        self.driver.poll()
        if self._now() - self._written_at >= self.port.settings.period / 2:
            self._write()

    def close(self) -> None:
        try:
            if not self.deadman.tripped:
                self.make_safe()
        finally:
            self.driver.close()

    def _last_readings(self) -> Array:
        return self.port.calibration.to_joints(self.port.readings)

    def _in_force(self) -> Array | None:
        readings = self._last_readings()
        if not self.port.fresh:
            readings[:] = math.nan
        command = self.deadman.command(self._now(), readings, self.port.received, self.runs.resting)
        if self.deadman.tripped:
            self.runs.trip()
        return command

    def _write(self) -> None:
        command = self._in_force()
        if command is None:
            return
        self._written_at = self._now()
        self._park_if_over(command[POSITION])
        self.port.standing_effort = self._standing_effort()
        if self._limits.continuous.any():  # the supervisor counts turns, and the hardware may not
            last = self._last_readings()[0]
            turns = (self._limits.continuous > 0) & np.isfinite(last)
            command = command.copy()
            command[POSITION] = np.where(turns, nearest_turn(command[POSITION], last), command[POSITION])
        send = self.driver.keep_safe if self._parked else self.driver.write
        send(self.port.calibration.to_hardware(command))

    def _park_if_over(self, target: Array) -> None:
        """A hold has been delivered once the run is over and its target has stood for the deadman's timeout."""
        if not np.allclose(target, self._target, rtol=0, atol=1e-9):
            self._target = target.copy()
            self._target_moved_at = self._now()
        over = self.runs.resting or self.deadman.tripped
        if over and self._now() - self._target_moved_at > self.deadman.timeout:
            self._parked = True

    def _standing_effort(self) -> Array:
        """What carries the robot through a short gap in its joint states, in the hardware's units."""
        rows = new_command(len(self._target))
        safe = self.deadman.safe
        in_gap = not self.port.fresh and self.port.age < LONGEST_GAP
        # What is asked of a moving servo is its lag, and would only keep it moving.
        if in_gap and (safe.loads.at_rest or safe.carries_the_weight):
            rows[EFFORT] = safe.load if self.deadman.tripped else safe.loads.mean
        return self.port.calibration.to_hardware(rows)[EFFORT]
