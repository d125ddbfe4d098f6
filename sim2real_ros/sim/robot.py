"""A simulated robot as a driver would present it: commands in, readings out, and a deadman."""

from __future__ import annotations

import dataclasses

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.deadman import Deadman
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.engines import open_physics
from sim2real_ros.sim.flaws import Flaw, setting_flaws
from sim2real_ros.sim.physics import state_period
from sim2real_ros.sim.sensors import Readings, Sensors
from sim2real_ros.sim.start_pose import driven_start
from sim2real_ros.sim.tether import Tether
from sim2real_ros.sim.twin.noise import SensorNoise
from sim2real_ros.sim.witness import Witness

_SEED_STRIDE = 1 << 32
_ARM_TETHER_MASS = 0.25  # of the whole robot's: a stiffer rope would ring on a light link


class SimulatedRobot:
    """A robot in a physics engine, with its motors, sensors, tether and deadman.

    After a reset it stays still, as on a stand or on its brakes, until the first command.
    """

    def __init__(self, deployment: Deployment, calibration: Calibration | None = None, seed: int = 0) -> None:
        """Start the simulator. `calibration` replaces the deployment's own, and `seed` sets noise and jitter."""
        self.calibration = calibration or deployment.settings.simulation.twin(
            deployment.robot, deployment.where
        )
        settings = dataclasses.replace(deployment.settings.simulation, calibration=self.calibration)
        deployment = dataclasses.replace(
            deployment, settings=dataclasses.replace(deployment.settings, simulation=settings)
        )
        self._deployment = deployment
        self.physics = open_physics(deployment)
        self.period = state_period(deployment)
        self.actuators = Actuators(deployment, self.physics)
        self.sensors = Sensors(deployment, self.physics, self.actuators)
        self.deadman = Deadman(deployment.limits)
        self.start_pose = driven_start(deployment)
        self.ticks = 0
        self._pushes: dict[str, Array] = {}
        self._seed = seed
        self.reset(tethered=False)

    def recalibrate(self, calibration: Calibration, seed: int = 0) -> None:
        """Change the calibration, between runs or during one: swap a payload, say, or the floor's friction."""
        calibration.check(self._deployment.robot, Where("the calibration"))
        self.physics.calibrate(calibration)
        self.calibration = calibration
        self._seed = seed
        self._calibrate_above_physics()

    @property
    def time(self) -> float:
        """Return the simulated time, in s. It runs on through a reset."""
        return self.ticks * self.period

    def reset(self, tethered: bool) -> None:
        """Put the robot at rest in its start pose, with no command or push, and with or without the tether."""
        robot = self._deployment.robot
        settings = self._deployment.settings.simulation.tether
        self.physics.reset(self.start_pose)
        self._steps = round(self.period / self.physics.step_size)
        self._calibrate_above_physics()  # Gazebo takes a calibration, and perhaps a finer step, only now
        self.actuators.reset()
        self.sensors.reset()
        self.deadman.release()
        self._pushes.clear()
        self._in_force: Array | None = None
        self.tether: Tether | None = None
        frame = settings.frame
        if not frame:
            frame = robot.base if robot.floating else None
        if tethered and frame is not None:
            mass = self.physics.mass * (1.0 if robot.floating else _ARM_TETHER_MASS)
            self.tether = Tether(settings, frame, self.physics, mass)

    def flaws(self) -> list[Flaw]:
        """Return how the robot differs from its description, and what is wrong with it. Call it after a reset."""
        return setting_flaws(self._deployment) + self.physics.flaws()

    def command(self, command: Array) -> None:
        """Give the motors a command of the shape (5, joints), through the deadman."""
        self.deadman.feed(command, self.time)

    def push(self, frame: str, force: Array) -> None:
        """Apply a world-frame force, in N, that lasts until the next push on this frame."""
        self._pushes[frame] = np.array(force, dtype=float)
        self.physics.set_wrench(frame, self._pushes[frame], np.zeros(3))

    def command_in_force(self) -> Array | None:
        """Return the command that the motors follow now: the last one, or the deadman's. None before the first."""
        readings = np.array([self.actuators.position, self.physics.velocity, self.actuators.effort])
        return self.deadman.command(self.time, readings)

    def advance(self) -> None:
        """Advance the simulation by one state period."""
        command = self.command_in_force()
        self.ticks += 1
        if command is None:
            return
        if command is not self._in_force:
            self._in_force = command
            self.actuators.set_command(command)
        if self.tether is None:
            self.actuators.run(self._steps)
            return
        for _ in range(self._steps):
            self._pull(self.tether)
            self.actuators.step()

    def read(self) -> Readings:
        """Return what the sensors report now."""
        return self.sensors.read(self.time)

    def show(self, witness: Witness) -> None:
        """Give `witness` the simulator's true state as it is now."""
        witness.record(self.physics, self.time, self.actuators.effort, self.actuators.temperature)

    def close(self) -> None:
        """Shut the simulator down."""
        self.physics.close()

    def _calibrate_above_physics(self) -> None:
        """Calibrate the motors and sensors. Each run gets other noise, and the same again for the same seed."""
        if self.calibration is not None:
            self.actuators.calibrate(self.calibration, self._seed)
            self.sensors.noise = SensorNoise.of(self.calibration, self._deployment.joints, self._seed)
            self._seed += _SEED_STRIDE

    def _pull(self, tether: Tether) -> None:
        was_taut = tether.tension > 0
        force, torque = tether.wrench()
        if was_taut or tether.tension > 0:
            self.physics.set_wrench(tether.frame, force + self._pushes.get(tether.frame, 0.0), torque)
