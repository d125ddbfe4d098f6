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
from sim2real_ros.robot.command import POSITION, nearest_turn
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.deadman import Deadman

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
        kind, self._limits, self._now = driver_class(deployment), deployment.limits, bus.now
        self.port = port = ports.Port(deployment, bus, publishes)
        self.deadman = Deadman(deployment.limits)
        self.runs = RunLatch()
        self._written_at = -math.inf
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
        """Once the deadman has tripped, nothing more of that run or an earlier one is obeyed."""
        self._in_force(self._position())
        if self.runs.admits(run):
            self.deadman.feed(command, self._now())
            self._write()

    def make_safe(self) -> None:
        """Take the motors, and put them in the safe state. Holding needs a position to hold."""
        position = self._last_position()
        position = np.where(self._limits.safe_kp > 0, position, np.nan_to_num(position))
        self.deadman.feed(self._limits.safe_command(position), -math.inf)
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
            if self.engaged and not self.deadman.tripped and not self.runs.resting:
                self.make_safe()
        finally:
            self.driver.close()

    def _position(self) -> Array:
        """NaN unless it can be trusted."""
        return self._last_position() + (0.0 if self.port.fresh else math.nan)

    def _last_position(self) -> Array:
        return self.port.calibration.to_joints(self.port.readings[:1])[POSITION]

    def _in_force(self, position: Array) -> Array | None:
        # An arm that is held already keeps its target. One taken from its position would let it sag again.
        command = self.deadman.command(self._now(), position * math.nan if self.runs.resting else position)
        if self.deadman.tripped:
            self.runs.trip()
        return command

    def _write(self) -> None:
        position = self._position()
        command = self._in_force(position)
        if command is None:
            return
        if self._limits.continuous.any():  # the supervisor counts turns, and the hardware may not
            last = self._last_position()
            turns = (self._limits.continuous > 0) & np.isfinite(last)
            command = command.copy()
            command[POSITION] = np.where(turns, nearest_turn(command[POSITION], last), command[POSITION])
        self._written_at = self._now()
        self.driver.write(self.port.calibration.to_hardware(command))
