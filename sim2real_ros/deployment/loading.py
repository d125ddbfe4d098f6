"""A deployment file, resolved: the one object that every process and command starts from."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.camera.steps import require_libraries
from sim2real_ros.deployment.arm_profile import with_arm_limits
from sim2real_ros.deployment.estimation import check_terms_without_odometry
from sim2real_ros.deployment.gate_settings import timing_defaults
from sim2real_ros.deployment.hardware_rules import (
    check_driver_joints,
    check_driver_settings,
    check_joystick_settings,
)
from sim2real_ros.deployment.joint_roles import find_named_grips, matching_joints
from sim2real_ros.deployment.policy_text import chosen_text
from sim2real_ros.deployment.robot_settings import resolve_robot
from sim2real_ros.deployment.safety_limits import resolve_limits
from sim2real_ros.deployment.servos import with_stiff_servos
from sim2real_ros.deployment.settings import DeploymentSettings, parse_settings
from sim2real_ros.deployment.unitree_profile import with_profile, with_profile_limits
from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.goal_frames import GoalFrames
from sim2real_ros.policy.models import new_builder
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.predictor import PredictingRunner
from sim2real_ros.policy.residual import new_runner
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.sensing import StateAssembler
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.posture_moves import longest_way_down

HARDWARE = "hardware"
SIMULATORS = ("mujoco", "gazebo")
_SLIDE_SHARE = 0.1  # m that count as much as 1 rad


@dataclass(frozen=True)
class Deployment:
    """A deployment's settings, with the robot, the observation and the limits that they resolve to."""

    path: Path
    text: str
    backend: str
    settings: DeploymentSettings
    robot: Robot
    setup: TermSetup
    builder: ObservationBuilder  # for its names, widths and terms; each runner has its own
    limits: SafetyLimits

    @property
    def joints(self) -> tuple[str, ...]:
        """Return the policy's joints, in the order that every per-joint array follows."""
        return self.settings.policy.joints

    @property
    def where(self) -> Where:
        """Return the deployment file as a place for errors."""
        return Where(self.path)

    @property
    def uses_sim_time(self) -> bool:
        """Return whether an outside simulator stands in for the hardware, and owns the clock."""
        return self.backend == HARDWARE and self.settings.runtime.use_sim_time

    @property
    def replayed_cameras(self) -> list[str]:
        """Return the simulated cameras that send recorded frames, which do not follow the robot."""
        cameras = {} if self.backend == HARDWARE else self.settings.simulation.cameras
        return [name for name, camera in cameras.items() if camera.replay is not None]

    @property
    def is_simulated(self) -> bool:
        """Return whether a simulator, ours or an outside one, stands in for the hardware."""
        return self.backend != HARDWARE or self.uses_sim_time

    @property
    def halt_time(self) -> float:
        """Return how long an ordinary stop first asks for zero velocity, in s.

        It is zero for a policy that takes no such goal.
        """
        goal = self.settings.policy.goal
        if goal is None or goal.type != "velocity":
            return 0.0
        excludes_zero = max(goal.min or [0]) > 0 or min(goal.max or [0]) < 0
        if excludes_zero:
            return 0.0
        return self.settings.safety.halt_time

    @property
    def has_gantry(self) -> bool:
        """Return whether the robot falls without its policy, and there is a gantry to hang it on."""
        postures = self.settings.postures
        is_there = self.backend == HARDWARE or self.settings.simulation.start == "hanging"
        return postures is not None and postures.gantry and is_there

    @property
    def stop_time(self) -> float:
        """Return the longest that the supervisor takes from a policy's last command to the safe state, in s."""
        return self.settings.safety.ramp_time + longest_way_down(self.limits)

    def criteria(self, mode: Mode) -> dict[str, Any]:
        """Return the bounds on a run in `mode`, as a log holds them."""
        settings = self.settings
        grips = find_named_grips(settings, self.where / "safety.safe_state.grip")
        squeezing = grips if settings.version > 1 else False  # version 1 makes no exception for a gripper
        criteria = getattr(settings.gates, mode.label)
        bounds = criteria.resolved(self.joints, squeezing)
        predictor = settings.policy.predictor
        if predictor is not None:
            bounds |= {"max_delay": predictor.delay, "twin_delay": predictor.twin_delay}
        return {**bounds, **timing_defaults(criteria, settings.policy), **self._evidence_criteria(mode)}

    def _evidence_criteria(self, mode: Mode) -> dict[str, Any]:
        """Return what `gates.evidence` adds to the bounds on a run in `mode`."""
        gates = self.settings.gates
        evidence = gates.evidence
        if evidence is None:
            return {}
        if mode == Mode.SHADOW:
            where = self.where / "gates.evidence.still_joints"
            exempt = matching_joints(evidence.still_joints, self.joints, where)
            return {"live_joints": (~exempt).tolist() if evidence.live_sensors else None}
        travel = None
        if evidence.min_motion is not None:
            slides = [self.robot.joints[name].kind == "prismatic" for name in self.joints]
            travel = [evidence.min_motion * (_SLIDE_SHARE if each else 1) for each in slides]
        return {
            "judge_task": mode >= gates.first_task_mode,
            "min_travel": travel,
            "min_speed": evidence.min_motion,
        }

    @property
    def feet(self) -> tuple[str, ...]:
        """Return the frames of the feet from which the base's velocity is estimated, or () if it is not."""
        estimator = self.limits.estimator
        return () if estimator is None else estimator.feet

    def without_odometry(self) -> Deployment:
        """Return this deployment with the base's velocity estimated from the IMU and the legs."""
        if self.limits.estimator is not None:
            return self
        odometry = dataclasses.replace(self.settings.robot.odometry, source="estimate")
        robot = dataclasses.replace(self.settings.robot, odometry=odometry)
        return resolve(dataclasses.replace(self.settings, robot=robot), self.path, self.text, self.backend)

    def with_inference_time(self, seconds: float) -> Deployment:
        """Return this deployment with models that take `seconds` in lockstep."""
        policy = dataclasses.replace(self.settings.policy, inference_time=seconds)
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, policy=policy))

    def without_predictor(self) -> Deployment:
        """Return this deployment with a policy that is given the measured state."""
        if self.settings.policy.predictor is None:
            return self
        policy = dataclasses.replace(self.settings.policy, predictor=None)
        return resolve(dataclasses.replace(self.settings, policy=policy), self.path, self.text, self.backend)

    def new_state(self) -> RobotState:
        """Return an empty state with this deployment's layout."""
        return RobotState(len(self.joints), len(self.feet))

    def new_assembler(self) -> StateAssembler:
        """Return an assembler, with an empty state, for this robot's sensor messages."""
        robot = self.settings.robot
        constant = self.limits.motors.torque_constant if robot.motors.current_from == "effort" else None
        return StateAssembler(
            self.robot,
            self.joints,
            robot.imu,
            robot.odometry,
            constant,
            self.where / "robot",
            self.feet,
            self.setup.default_pose,
        )

    def new_runner(self, state: RobotState) -> PolicyRunner:
        """Open the policy's models, and return a runner that reads `state`."""
        make = new_runner if self.settings.policy.predictor is None else PredictingRunner
        return make(self.settings.policy, self.setup, self.settings.runtime.inference, state)

    def goal_frames(self) -> GoalFrames:
        """Return the frames in which a goal may come."""
        return GoalFrames(self.robot, self.settings.topics.goal_frames, self.where / "topics.goal_frames")

    def task_chain(self) -> Chain | None:
        """Return the kinematic chain to the frame of a reach task, or None if there is no such task."""
        task = self.settings.gates.task
        if task is None or task.frame is None:
            return None
        return Chain(self.robot, task.frame, self.joints, self.where / "gates.task.frame")


def load_deployment(
    path: Path | str,
    policy: Path | str | None = None,
    robot: Path | str | None = None,
    backend: str = SIMULATORS[0],
    text: str | None = None,
    no_odometry: bool = False,
) -> Deployment:
    """Read and check a deployment file, or with `FILE:NAME` one of its further policies.

    `policy` and `robot` replace the files that it names. `text` stands in for the file's content.
    `no_odometry` turns the velocity estimator on, whatever the file says.
    """
    path = Path(path)
    if text is None:
        path, text = chosen_text(path)
    settings = parse_settings(text, path)
    if policy is not None:
        contract = dataclasses.replace(settings.policy, model=Path(policy))
        settings = dataclasses.replace(settings, policy=contract)
    if robot is not None:
        described = dataclasses.replace(settings.robot, description=Path(robot))
        settings = dataclasses.replace(settings, robot=described)
    deployment = resolve(settings, path, text, backend)
    return deployment.without_odometry() if no_odometry else deployment


def resolve(settings: DeploymentSettings, path: Path, text: str, backend: str) -> Deployment:
    """Open the files that the settings name, check the sections against each other, and return the deployment."""
    where = Where(path)
    contract = settings.policy
    files = {"policy.model": contract.model, "robot.description": settings.robot.description}
    for field, file in files.items():
        if not file.exists():
            flag = field.partition(".")[0]
            raise (where / field).error(f"{file} does not exist. Correct it, or pass --{flag} FILE.")
    if contract.cameras:
        require_libraries(where / "policy.cameras")
    robot = with_profile_limits(resolve_robot(settings.robot, contract.joints, path), settings)
    check_driver_joints(settings, robot, where)
    robot = with_arm_limits(robot, settings, where)
    settings = with_stiff_servos(with_profile(settings, robot), robot, where)
    contract = settings.policy
    default_pose = contract.default_pose.resolve(contract.joints)
    setup = TermSetup(robot, contract.joints, default_pose, contract.period, where / "policy")
    builder = new_builder(contract, setup)
    if contract.predictor is not None:  # so that the supervisor watches what it reads
        builder.needs |= frozenset(contract.predictor.fields)
    limits = resolve_limits(settings, robot, builder.needs, builder.names, where)
    if limits.estimator is not None:
        check_terms_without_odometry(builder, where)
    deployment = Deployment(path, text, backend, settings, robot, setup, builder, limits)
    task = settings.gates.measured_task
    if task is not None:
        kinds = {"velocity": ("velocity",), "reach": ("point", "pose")}[task.type]
        if contract.goal is None or contract.goal.type not in kinds:
            raise (where / "gates.task").error(
                f"a {task.type} task needs a policy.goal of the type {' or '.join(kinds)}"
            )
    # The results from here on are dropped: each call raises now what would otherwise fail during a run.
    for mode in Mode:
        deployment.criteria(mode)
    check_driver_settings(settings, where)
    check_joystick_settings(settings, where)
    deployment.task_chain()
    deployment.goal_frames()
    deployment.new_assembler()
    return deployment
