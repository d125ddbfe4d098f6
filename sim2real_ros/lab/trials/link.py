"""A simulated robot at the far end of a bad link: late and lost readings, and commands that are held."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.deadman import Deadman
from sim2real_ros.sim.mujoco.compiled_actuators import quick_actuators
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.sensors import Readings, Sensors

HOLD_CHANCE = 0.1  # that a command begins a hold


class LinkedRobot(SimulatedRobot):
    """Set `delay`, `dropout` and `hold` at any time.

    A reading is taken inside a period, so that it arrives `delay` later just as a cycle begins. The delay
    is thus as fine as the physics step, to which it is rounded up.
    """

    def __init__(self, deployment: Deployment, calibration: Calibration) -> None:
        super().__init__(deployment, calibration)
        self.home_pose = self.start_pose
        self._carried = dict(deployment.settings.simulation.payloads)
        self._clear(0)

    def _clear(self, seed: int) -> None:
        self.delay = 0.0
        self.dropout = 0.0
        self.hold = 0
        self._held = 0
        self._drops, self._holds = (np.random.default_rng([seed, stream]) for stream in (2, 3))
        self._on_the_way: list[tuple[int, float, Readings]] = []

    def renew(self, calibration: Calibration, seed: int) -> None:
        """Become a new robot, as if just made: nothing of an earlier episode may change this one."""
        deployment = self._deployment
        self.physics.set_damping(np.zeros(len(deployment.joints)))
        self.actuators = quick_actuators(deployment, self.physics)
        self.sensors = Sensors(deployment, self.physics, self.actuators)
        self.deadman = Deadman(deployment.limits)
        self.ticks = 0
        self.recalibrate(calibration, seed)
        self._clear(seed)

    def carry(self, masses: dict[str, float]) -> None:
        """These payloads, in kg by frame, and no others."""
        for frame in sorted({*masses, *self._carried}):
            if masses.get(frame, 0.0) != self._carried.get(frame, 0.0):
                self.physics.set_payload(frame, masses.get(frame, 0.0))
        self._carried = dict(masses)

    def command(self, command: Array) -> None:
        if self._held > 0:
            self._held -= 1
            return
        super().command(command)
        if self.hold and self._holds.random() < HOLD_CHANCE:
            self._held = self.hold

    def advance(self) -> None:
        whole = self._steps
        late = math.ceil(self.delay / self.physics.step_size - 1e-6)
        periods, rest = divmod(late, whole)
        self._run(whole - rest)
        stamp = self.time + self.period - rest * self.physics.step_size
        readings = self.sensors.read(stamp)
        if not (self.dropout and self._drops.random() < self.dropout):
            self._on_the_way.append((self.ticks + 1 + periods, stamp, readings))
        if rest:
            self._run(rest)
        self._steps, self.ticks = whole, self.ticks + 1

    def arrivals(self) -> list[tuple[float, Readings]]:
        """The readings that have arrived since the last call, each with the time that it was taken."""
        arrived = [(stamp, readings) for due, stamp, readings in self._on_the_way if due <= self.ticks]
        self._on_the_way = [entry for entry in self._on_the_way if entry[0] > self.ticks]
        return arrived

    def _run(self, steps: int) -> None:
        """A part of a period, which leaves the clock where it is."""
        self._steps = steps
        super().advance()
        self.ticks -= 1
