"""A simulated robot at the far end of a bad link: late and lost readings, and commands that are held."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.deadman import Deadman
from sim2real_ros.sim.mujoco.compiled_actuators import quick_actuators
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.sensors import Readings, Sensors

HOLD_CHANCE = 0.1  # that a command begins a hold
_DROPOUT_STREAM = 2  # each use of a case's seed has its own random stream
_HOLD_STREAM = 3


class LinkedRobot(SimulatedRobot):
    """A simulated robot whose readings are late or lost, and whose commands are held.

    Set `delay` (s), `dropout` (the share of readings lost) and `hold` (commands lost in a row) at any time.

    A reading is taken inside a period, so that it arrives `delay` later just as a cycle begins. The delay is
    thus as fine as the physics step, to which it is rounded up.
    """

    def __init__(self, deployment: Deployment, calibration: Calibration) -> None:
        super().__init__(deployment, calibration)
        self.home_pose = self.start_pose
        self._carried = dict(deployment.settings.simulation.payloads)
        self._reset_link(0)

    def _reset_link(self, seed: int) -> None:
        self.delay = 0.0
        self.dropout = 0.0
        self.hold = 0
        self._commands_to_drop = 0
        self._drops = _uniform_draws(seed, _DROPOUT_STREAM)
        self._holds = _uniform_draws(seed, _HOLD_STREAM)
        self._in_transit: list[tuple[int, float, Readings]] = []

    def renew(self, calibration: Calibration, seed: int) -> None:
        """Reset to a newly made robot with this calibration, so that no earlier episode can change the next."""
        deployment = self._deployment
        self.physics.set_damping(np.zeros(len(deployment.joints)))
        self.actuators = quick_actuators(deployment, self.physics)
        self.sensors = Sensors(deployment, self.physics, self.actuators, seed)
        self.cameras.renew(seed)
        self.deadman = Deadman(deployment.limits)
        self.ticks = 0
        self.recalibrate(calibration, seed)
        self._reset_link(seed)

    def carry(self, masses: dict[str, float]) -> None:
        """Set these payloads, in kg by frame, and remove all others."""
        for frame in sorted({*masses, *self._carried}):
            if masses.get(frame, 0.0) != self._carried.get(frame, 0.0):
                self.physics.set_payload(frame, masses.get(frame, 0.0))
        self._carried = dict(masses)

    def command(self, command: Array) -> None:
        """Pass a command to the motors, or drop it while a hold lasts."""
        if self._commands_to_drop > 0:
            self._commands_to_drop -= 1
            return
        super().command(command)
        if self.hold and next(self._holds) < HOLD_CHANCE:
            self._commands_to_drop = self.hold

    def advance(self) -> None:
        """Simulate one period, and queue the reading that is taken in it."""
        step_size = self.physics.step_size
        next_tick = self.ticks + 1
        delay_steps = math.ceil(self.delay / step_size - 1e-6)
        delay_periods, steps_after_reading = divmod(delay_steps, self._steps)
        self._follow_deadman()
        self._simulate(self._steps - steps_after_reading)
        stamp = self.time + self.period - steps_after_reading * step_size
        readings = self.sensors.read(stamp)
        dropped = self.dropout and next(self._drops) < self.dropout
        if not dropped:
            self._in_transit.append((next_tick + delay_periods, stamp, readings))
        if steps_after_reading:
            if self.deadman.tripped:  # its safe state follows the readings
                self._follow_deadman()
            self._simulate(steps_after_reading)
        self.ticks = next_tick

    def arrivals(self) -> list[tuple[float, Readings]]:
        """Return the readings that have arrived since the last call, each with the time that it was taken."""
        tick = self.ticks
        arrived = []
        still_in_transit = []
        for due, stamp, readings in self._in_transit:
            if due <= tick:
                arrived.append((stamp, readings))
            else:
                still_in_transit.append((due, stamp, readings))
        self._in_transit = still_in_transit
        return arrived


def _uniform_draws(seed: int, stream: int) -> Iterator[float]:
    """Yield numbers from 0 to 1 without end. Drawing many at once is quicker, and gives the same numbers."""
    random = np.random.default_rng([seed, stream])
    while True:
        yield from random.random(256).tolist()
