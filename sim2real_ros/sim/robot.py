"""A simulated robot as a driver would present it: commands in, readings out, and a deadman."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulation_settings import Start
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.deadman import Deadman
from sim2real_ros.safety.smoothing import Smoother
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.calibration_match import calibration_name, deployed_gains, refuse_mismatch
from sim2real_ros.sim.engines import open_cameras, open_physics
from sim2real_ros.sim.flaws import Flaw, setting_flaws
from sim2real_ros.sim.gantry import Gantry
from sim2real_ros.sim.physics import state_period
from sim2real_ros.sim.resting import check_start, settle
from sim2real_ros.sim.rig import Rig, RigStage
from sim2real_ros.sim.sensors import Readings, Sensors
from sim2real_ros.sim.start_pose import driven_start
from sim2real_ros.sim.tether import Tether
from sim2real_ros.sim.twin.noise import SensorNoise
from sim2real_ros.sim.witness import Witness

_SEED_STRIDE = 1 << 32


class SimulatedRobot:
    """A robot in a physics engine, with its motors, sensors, ropes and deadman.

    After a reset it stays still, as on a stand or on its brakes, until the first command.
    """

    def __init__(self, deployment: Deployment, calibration: Calibration | None = None, seed: int = 0) -> None:
        """Start the simulator. `calibration` replaces the deployment's own, and `seed` sets noise and jitter."""
        self.calibration = calibration or deployment.settings.simulation.twin(
            deployment.robot, deployment.where
        )
        if self.calibration is not None:
            name = "The calibration" if calibration else calibration_name(deployment)
            refuse_mismatch(self.calibration, name, deployment.robot, deployed_gains(deployment))
        settings = dataclasses.replace(deployment.settings.simulation, calibration=self.calibration)
        deployment = dataclasses.replace(
            deployment, settings=dataclasses.replace(deployment.settings, simulation=settings)
        )
        self._deployment = deployment
        self.physics = open_physics(deployment)
        try:
            self.cameras = open_cameras(deployment, self.physics, seed)
        except BaseException:
            self.physics.close()
            raise
        self.period = state_period(deployment)
        self.actuators = Actuators(deployment, self.physics)
        self.sensors = Sensors(deployment, self.physics, self.actuators, seed)
        self.deadman = Deadman(deployment.limits)
        self.start_pose = driven_start(deployment)
        self.start: Start = "standing"  # where the next `reset` puts it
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
    def ticks(self) -> int:
        """Return how many state periods have passed. Setting it sets `time` too."""
        return self._ticks

    @ticks.setter
    def ticks(self, count: int) -> None:
        self._ticks = count
        self.time = count * self.period  # s. It runs on through a reset.

    def reset(self, tethered: bool) -> None:
        """Put the robot at rest at its `start`, with no command or push, for a run with or without the tether."""
        deployment = self._deployment
        check_start(deployment, self.start)
        self._pushes.clear()
        self.physics.reset(self.start_pose)
        self._rig = Rig(deployment, self.physics, self._pushes)
        if self.start == "standing":
            self._rig.stand(tethered)
        else:
            postures = deployment.limits.postures
            if postures is not None and postures.lying is not None:
                self.physics.reset(postures.lying)
            self._rig.rest(tethered)
            settle(deployment, self.physics, self._rig)
        self._steps = round(self.period / self.physics.step_size)
        self._calibrate_above_physics()  # Gazebo takes a calibration, and perhaps a finer step, only now
        self.actuators.reset()
        self.sensors.reset()
        self.cameras.reset(self.time)
        self.deadman.release()
        self._in_force: Array | None = None
        self._smoother: Smoother | None = None
        if deployment.limits.smoothing is not None:
            self._smoother = Smoother(deployment.limits.smoothing, self.actuators.position)
        self._limit_speed(tethered)

    def carry_on(self, tethered: bool) -> None:
        """Begin a run with the robot where it is. The command in force and the deadman stay as they are."""
        self._rig.carry_on(tethered)
        self._limit_speed(tethered)

    def expect(self, mode: Mode) -> None:
        """Make ready for a run in `mode`. In shadow nothing moves, so exact sensors would look dead to the gate."""
        evidence = self._deployment.settings.gates.evidence
        self.sensors.set_flicker(mode == Mode.SHADOW and evidence is not None and evidence.live_sensors)

    def rig_for(self, stage: RigStage) -> None:
        """Work the tether and the gantry for this stage of a run. Without `postures`, it does nothing.

        A robot that was put on its feet is left alone until its policy has run. One whose policy lets go with
        no rope on it falls, and is hoisted only for the next run.
        """
        self._rig.work(stage)

    @property
    def rig_moving(self) -> bool:
        """Return whether the last `rig_for` is still under way, or the robot still sways from it."""
        return self._rig.moving

    @property
    def unsupported(self) -> bool:
        """Return whether the robot has a gantry that has not yet taken the weight from its policy."""
        return self.gantry is not None and (self._rig.stage != "supported" or self.rig_moving)

    @property
    def tether(self) -> Tether | None:
        """Return the tether, while it is on the robot."""
        return self._rig.tether

    @property
    def gantry(self) -> Gantry | None:
        """Return the gantry of a robot that rests on one."""
        return self._rig.gantry

    def flaws(self) -> list[Flaw]:
        """Return how the robot differs from its description, and what is wrong with it. Call it after a reset."""
        return setting_flaws(self._deployment) + self.physics.flaws() + self.cameras.flaws()

    def command(self, command: Array) -> None:
        """Give the motors a command of the shape (5, joints), through the deadman."""
        self.deadman.feed(command, self.time)

    def push(self, frame: str, force: Array) -> None:
        """Apply a world-frame force, in N, that lasts until the next push on this frame."""
        self._pushes[frame] = np.array(force, dtype=float)
        self.physics.set_wrench(frame, self._pushes[frame], np.zeros(3))

    def command_in_force(self) -> Array | None:
        """Return the command that the motors follow now: the last one, or the deadman's. None before the first."""
        return self.deadman.command(self.time, self.actuators.feedback())

    def advance(self) -> None:
        """Advance the simulation by one state period."""
        self._follow_deadman()
        self.ticks += 1
        self._simulate(self._steps)

    def read(self) -> Readings:
        """Return what the sensors report now."""
        return self.sensors.read(self.time)

    def show(self, witness: Witness) -> None:
        """Give `witness` the simulator's true state as it is now."""
        witness.record(self.physics, self.time, self.actuators.effort, self.actuators.temperature)

    def close(self) -> None:
        """Shut the simulator down."""
        self.cameras.close()
        self.physics.close()

    def _follow_deadman(self) -> None:
        """Give the motors the command in force."""
        command = self.command_in_force()
        if command is not self._in_force:
            self._in_force = command
            if command is not None:
                self.actuators.set_command(command)

    def _simulate(self, steps: int) -> None:
        """Make this number of physics steps, unless no command has come yet. The clock stays where it is."""
        if self._in_force is None:
            return
        smoother = self._smoother
        if smoother is not None:
            smoother.aim(self._in_force[POSITION])
        elif not self._rig.in_use:
            self.actuators.run(steps)
            return
        smoothed = self._deployment.limits.smoothed
        for _ in range(steps):
            if smoother is not None:
                self.actuators.move_targets(smoothed, smoother.advance(self.physics.step_size))
            if self._rig.in_use:
                self._rig.pull(self.physics.step_size)
            self.actuators.step()

    def _limit_speed(self, tethered: bool) -> None:
        if self._smoother is not None:
            mode = Mode.TETHERED if tethered else Mode.POWERED
            self._smoother.limit_speed(self._deployment.limits.target_speed(mode))

    @functools.cached_property
    def _described_weight(self) -> Callable[[Array], Array]:
        from sim2real_ros.sim.mujoco.weight import DescribedWeight  # nothing else needs MuJoCo beside Gazebo

        return DescribedWeight.of(self._deployment)

    def _calibrate_above_physics(self) -> None:
        """Calibrate the motors and sensors. Each run gets other noise, and the same again for the same seed."""
        if self.calibration is not None:
            self.actuators.calibrate(self.calibration, self._seed)
            twin = self.actuators.twin
            if twin is not None and twin.compensates_gravity:
                twin.weight = self._described_weight
            self.sensors.noise = SensorNoise.of(self.calibration, self._deployment.joints, self._seed)
            self._seed += _SEED_STRIDE
