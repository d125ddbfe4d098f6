"""Run one case of a study, and judge it. A case's result depends on nothing that ran before it."""

from __future__ import annotations

import dataclasses
import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.gates.task_error import reach_error, velocity_error
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.randomize.camera_values import drawn_look
from sim2real_ros.lab.randomize.parameters import ONLY_IN_MUJOCO, Values, split
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.randomize.sampler import Sampler
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.lab.reports.campaign_trial import idle_failure, read_trial, why_no_trial
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.lab.trials.link import LinkedRobot
from sim2real_ros.record.estimate_error import rms_error
from sim2real_ros.record.reader import read_run
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import tilt, unrotate
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.cameras.mujoco_imager import MujocoImager
from sim2real_ros.sim.cameras.recorded import refuse_recorded_frames
from sim2real_ros.sim.goals import check_goal, drawn_goal
from sim2real_ros.sim.mujoco.physics import Diverged

FALLEN_TILT = 1.0  # rad
FALLEN_HEIGHT = 0.4  # as a share of the height at the start
FELL = "The robot fell."
_DIVERGED = "The simulation diverged."
_GOAL_STREAM = 5  # keeps the draw of the goal apart from the other draws of its seed


@dataclass(frozen=True)
class Study:
    """What all cases share."""

    deployment: Deployment
    randomization: Randomization
    seconds: float = 10.0
    goal: tuple[float, ...] | None = None  # default: each case draws its own
    mode: Mode = Mode.POWERED
    measured: bool = False  # each result is a MeasuredResult, which costs a log


@dataclass(frozen=True)
class Case:
    """One run of a study. The seed sets the goal, the start pose, the noise and the draw."""

    seed: int
    drawn: tuple[str, ...] | None = None  # the parameters to draw, with the rest nominal; default: all
    fixed: Values = field(default_factory=dict)  # these beat the draw
    width: float = 1.0  # of the ranges that are drawn
    goal: tuple[float, ...] | None = None  # beats the study's, and the seed's
    start: tuple[float, ...] | None = None  # the joints' positions; beats the seed's


@dataclass(frozen=True)
class CaseResult:
    """How one case went."""

    seconds: float  # for which the policy had the robot
    error: float | None  # of the task, in m or m/s, by the simulator's truth
    failure: str  # empty if the supervisor never stopped it, it stayed up, and it met its task
    estimate_error: tuple[float, ...] | None = None  # m/s RMS along x, y and z, if the velocity is estimated

    @property
    def passed(self) -> bool:
        """Whether the case ran to its end and met its task."""
        return not self.failure


@dataclass(frozen=True)
class MeasuredResult(CaseResult):
    """How one case went, with the figures that a campaign takes from its log."""

    figures: dict[str, float] = field(default_factory=dict)  # empty if it diverged, or never began


class CaseRunner:
    """Runs the cases of a study, one after another, on one simulator that each case resets."""

    def __init__(self, study: Study, source: Path | str = "the ranges") -> None:
        self.study = study
        deployment = study.deployment
        check_goal(deployment, study.goal)
        if study.mode == Mode.SHADOW:
            raise InputError("Nothing moves in shadow, so nothing can fail. Use --mode tethered or powered.")
        refuse_recorded_frames(deployment, "a trial")
        self.twin = TwinValues(deployment, study.randomization)
        self.twin.check(study.randomization, Where(source))
        self._robot: LinkedRobot | None = None
        self._chain = deployment.task_chain()

    def close(self) -> None:
        """Close the simulator."""
        if self._robot is not None:
            self._robot.close()
            self._robot = None

    def values(self, case: Case) -> tuple[Values, Sampler]:
        """Return the value of every parameter in `case`, and the sampler that drew them."""
        randomization = self.study.randomization
        ranges = randomization.widened(case.width).ranges
        drawn = {key: ranges[key] for key in ranges if _is_drawn(key, case)}
        sampler = Sampler(dataclasses.replace(randomization, ranges=drawn))
        values = randomization.nominal | sampler.episode(case.seed) | case.fixed
        if self.study.deployment.backend != "mujoco":
            values = {key: value for key, value in values.items() if key not in ONLY_IN_MUJOCO}
        return values, sampler

    def episode(
        self,
        case: Case,
        kind: type[RandomizedRun] = RandomizedRun,
        log: Path | None = None,
        mode: Mode | None = None,
    ) -> RandomizedRun:
        """Begin the run of `case`, and return it. It is already over if the supervisor refused to arm."""
        study = self.study
        values, sampler = self.values(case)
        if self._robot is None:
            self._robot = LinkedRobot(study.deployment, self.twin.calibration)
        steps = sampler.steps(case.seed)
        loop = kind(
            study.deployment, self._robot, self.twin, values, case.seed, study.seconds, steps, bool(log)
        )
        for imager in self._robot.cameras.imagers:
            if isinstance(imager, MujocoImager):
                imager.set_look(drawn_look(values, study.randomization.keep_look), case.seed)
        if case.start is not None:
            limits = study.deployment.limits
            self._robot.start_pose = np.clip(case.start, limits.lower, limits.upper)
        goal = case.goal or study.goal or goal_of_seed(study.deployment, case.seed)
        loop.begin(goal, study.mode if mode is None else mode, log)
        return loop

    def run(self, case: Case, log: Path | None = None) -> CaseResult:
        """Run `case` to its end, and judge it by the simulator's true state."""
        if self.study.measured and log is None:
            return self._run_measured(case)
        loop = None
        states = []
        turns = []
        estimated = self.study.deployment.limits.estimator is not None
        try:
            loop = self.episode(case, log=log)
            start_height = self.height(loop)
            state = loop.state
            while not loop.over:
                loop.tick()
                states.append(state.values.copy())
                if estimated:
                    turns.append(self._true_turn(loop))
        except Diverged:
            seconds = len(states) * loop.robot.period if loop else 0.0
            return CaseResult(seconds, None, _DIVERGED)
        fields = state.layout.split(np.reshape(states, (-1, state.layout.size)))
        linear = fields["linear_velocity"]
        angular = fields["angular_velocity"]
        estimate_error = None
        if estimated:
            linear = fields["odometry_velocity"]
            angular = np.reshape(turns, (-1, 3))
            by_axis = rms_error(fields["linear_velocity"], linear)
            estimate_error = tuple(by_axis) if by_axis else None
        error, task_failure = self._judge_task(loop, linear, angular)
        failure = self._early_end(loop, start_height) or task_failure
        if log is not None:
            loop.finish()
        if error is not None and not math.isfinite(error):
            error = None
        return CaseResult(round(len(states) * loop.robot.period, 9), error, failure, estimate_error)

    def _run_measured(self, case: Case) -> MeasuredResult:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "run.mcap"
            try:
                result = self.run(case, path)
            except Diverged:  # while it stopped
                return MeasuredResult(self.study.seconds, None, _DIVERGED)
            figures = {}
            if result.failure != _DIVERGED:
                log = read_run(path)
                if not why_no_trial(log):
                    figures = read_trial(log).figures
                    result = dataclasses.replace(result, failure=result.failure or idle_failure(log))
        return MeasuredResult(**vars(result), figures=figures)

    def distance(self, loop: RandomizedRun) -> float:
        """Return the true distance from the task's frame to its goal, in m."""
        assert self._chain is not None
        return reach_error(self._chain, loop.robot.physics.position, loop.policy.runner.inputs.goal)

    def _early_end(self, loop: RandomizedRun, start_height: float) -> str:
        """Return what ended the run before its task could count, or ''."""
        if loop.stops:
            return loop.stops[0]
        if loop.policy.halts_for:
            return loop.policy.halts_for
        if not loop.armed:
            return "The supervisor stopped."
        if self.has_fallen(loop, start_height):
            return FELL
        return " ".join(loop.robot.cameras.too_late())

    def _judge_task(self, loop: RandomizedRun, linear: Array, angular: Array) -> tuple[float | None, str]:
        """Return the task's error and any failure, from the base's true velocities at each tick, (ticks, 3)."""
        settings = self.study.deployment.settings
        period = loop.robot.period
        task = settings.gates.measured_task
        after_blend = slice(round(settings.safety.blend_time / period), None)
        ticks = len(linear[after_blend])
        if task is None or not ticks:
            return None, ""
        if task.type == "reach":
            distance = self.distance(loop)
            return distance, _failure("distance from the goal", distance, task.tolerance, "m")
        goal = loop.policy.runner.inputs.goal
        error = velocity_error(linear[after_blend], angular[after_blend], goal, ticks * period)
        linear_failure = _failure("velocity error", error.linear, task.tolerance, "m/s")
        yaw_failure = _failure("yaw rate error", error.yaw, task.yaw_tolerance, "rad/s")
        return error.linear, linear_failure or yaw_failure

    def _true_turn(self, loop: RandomizedRun) -> tuple[float, float, float]:
        """Return the base's angular velocity in its own frame, without the gyro's errors, in rad/s."""
        base = loop.robot.physics.frame(self.study.deployment.robot.base)
        return unrotate(base.orientation.tolist(), base.angular_velocity.tolist())

    def height(self, loop: RandomizedRun) -> float:
        """Return the height of a floating base, in m, or 0 for a fixed one."""
        robot = self.study.deployment.robot
        return float(loop.robot.physics.frame(robot.base).position[2]) if robot.floating else 0.0

    def has_fallen(self, loop: RandomizedRun, start_height: float) -> bool:
        """Return whether the base lies on the floor. With no tilt limit, the supervisor would not say."""
        robot = self.study.deployment.robot
        if not robot.floating:
            return False
        base = loop.robot.physics.frame(robot.base)
        return bool(tilt(*base.orientation) > FALLEN_TILT or base.position[2] < FALLEN_HEIGHT * start_height)


def goal_of_seed(deployment: Deployment, seed: int) -> Array | None:
    """Return the goal that a case with this seed draws, or None if the policy takes none."""
    return drawn_goal(deployment, np.random.default_rng([seed, _GOAL_STREAM]))


def _is_drawn(key: str, case: Case) -> bool:
    if key in case.fixed:
        return False
    parameter, _ = split(key)
    return case.drawn is None or parameter in case.drawn


def _failure(name: str, error: float, tolerance: float, unit: str) -> str:
    if error <= tolerance:
        return ""
    return f"The {name} is {error:.3g} {unit}, over its {tolerance:g} {unit} limit."
