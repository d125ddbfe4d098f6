"""Run one case of a study, and judge it. A case's result depends on nothing that ran before it."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.gates.verdict import VELOCITY_WINDOW
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.randomize.parameters import SWAPS, Values, split
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.randomize.sampler import Sampler
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.lab.trials.link import LinkedRobot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import tilt
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.goals import check_goal, drawn_goal
from sim2real_ros.sim.mujoco.physics import Diverged

FALLEN_TILT, FALLEN_HEIGHT = 1.0, 0.4  # rad, and a share of the height at the start


@dataclass(frozen=True)
class Study:
    """What all cases share."""

    deployment: Deployment
    randomization: Randomization
    seconds: float = 10.0
    goal: tuple[float, ...] | None = None  # default: each case draws its own
    mode: Mode = Mode.POWERED


@dataclass(frozen=True)
class Case:
    """The seed sets the goal, the start pose, the noise and the draw."""

    seed: int
    drawn: tuple[str, ...] | None = None  # the parameters to draw, with the rest nominal; default: all
    fixed: Values = field(default_factory=dict)  # these beat the draw
    width: float = 1.0  # of the ranges that are drawn


@dataclass(frozen=True)
class CaseResult:
    seconds: float  # for which the policy had the robot
    error: float | None  # of the task, in m or m/s, by the simulator's truth
    failure: str  # empty if the supervisor never stopped it, it stayed up, and it met its task

    @property
    def passed(self) -> bool:
        return not self.failure


class CaseRunner:
    """It keeps one simulator, which each case resets."""

    def __init__(self, study: Study, source: Path | str = "the ranges") -> None:
        self.study = study
        deployment = study.deployment
        check_goal(deployment, study.goal)
        if study.mode == Mode.SHADOW:
            raise InputError("Nothing moves in shadow, so nothing can fail. Use --mode tethered or powered.")
        self.twin = TwinValues(deployment, study.randomization)
        self.twin.check(study.randomization, Where(source))
        self._robot: LinkedRobot | None = None
        self._chain = deployment.task_chain()

    def close(self) -> None:
        if self._robot is not None:
            self._robot.close()
            self._robot = None

    def values(self, case: Case) -> tuple[Values, Sampler]:
        ranges = self.study.randomization
        drawn = {
            key: span
            for key, span in ranges.widened(case.width).ranges.items()
            if key not in case.fixed and (case.drawn is None or split(key)[0] in case.drawn)
        }
        sampler = Sampler(dataclasses.replace(ranges, ranges=drawn))
        values = ranges.nominal | sampler.episode(case.seed) | case.fixed
        if self.study.deployment.backend != "mujoco":  # no other simulator changes a body during a run
            values = {key: value for key, value in values.items() if split(key)[0] not in SWAPS}
        return values, sampler

    def episode(
        self,
        case: Case,
        kind: type[RandomizedRun] = RandomizedRun,
        log: Path | None = None,
        mode: Mode | None = None,
    ) -> RandomizedRun:
        """Begun, unless the supervisor refused to arm."""
        study, (values, sampler) = self.study, self.values(case)
        self._robot = self._robot or LinkedRobot(study.deployment, self.twin.calibration)
        steps = sampler.steps(case.seed)
        seconds = study.seconds
        loop = kind(study.deployment, self._robot, self.twin, values, case.seed, seconds, steps, bool(log))
        goal = study.goal or drawn_goal(study.deployment, np.random.default_rng([case.seed, 5]))
        loop.begin(goal, study.mode if mode is None else mode, log)
        return loop

    def run(self, case: Case, log: Path | None = None) -> CaseResult:
        loop = None
        rows = []
        try:
            loop = self.episode(case, log=log)
            height = self._height(loop)
            state = loop.state
            while not loop.over:
                loop.tick()
                rows.append(state.values.copy())
        except Diverged:
            return CaseResult(
                len(rows) * loop.robot.period if loop else 0.0, None, "The simulation diverged."
            )
        error_now, missed = self._task(loop, np.array(rows))
        fell = self._has_fallen(loop, height)
        stops = loop.stops or ["The supervisor stopped."] * (not loop.armed)
        failure = stops[0] if stops else "The robot fell." if fell else missed
        if log is not None:
            loop.finish()
        finite = error_now is not None and math.isfinite(error_now)
        return CaseResult(round(len(rows) * loop.robot.period, 9), error_now if finite else None, failure)

    def distance(self, loop: RandomizedRun) -> float:
        """From the task's frame to its goal, in m."""
        assert self._chain is not None
        reached = self._chain.point(loop.robot.physics.position)
        return float(np.linalg.norm(reached - loop.policy.runner.inputs.goal[:3]))

    def _task(self, loop: RandomizedRun, rows: Array) -> tuple[float | None, str]:
        """As the gates judge a powered run."""
        settings = self.study.deployment.settings
        period = loop.robot.period
        task = settings.gates.task
        rows = rows[round(settings.safety.blend_time / period) :]
        if task is None or not len(rows):
            return None, ""
        if task.type == "reach":
            error = self.distance(loop)
            return error, _missed("distance from the goal", error, task.tolerance, "m")
        columns = loop.state.layout.slices
        actual = np.column_stack(
            [rows[:, columns["linear_velocity"]][:, :2], rows[:, columns["angular_velocity"]][:, 2]]
        )
        windows = np.array_split(actual, max(int(len(rows) * period / VELOCITY_WINDOW), 1))
        errors = np.array([part.mean(axis=0) for part in windows]) - loop.policy.runner.inputs.goal
        error = float(np.hypot(errors[:, 0], errors[:, 1]).mean())
        yaw = float(np.abs(errors[:, 2]).mean())
        missed = _missed("velocity error", error, task.tolerance, "m/s")
        return error, missed or _missed("yaw rate error", yaw, task.yaw_tolerance, "rad/s")

    def _height(self, loop: RandomizedRun) -> float:
        robot = self.study.deployment.robot
        return float(loop.robot.physics.frame(robot.base).position[2]) if robot.floating else 0.0

    def _has_fallen(self, loop: RandomizedRun, height: float) -> bool:
        """A deployment with no tilt limit must not pass for lying still."""
        robot = self.study.deployment.robot
        if not robot.floating:
            return False
        base = loop.robot.physics.frame(robot.base)
        return bool(tilt(*base.orientation) > FALLEN_TILT or base.position[2] < FALLEN_HEIGHT * height)


def _missed(name: str, error: float, tolerance: float, unit: str) -> str:
    return (
        ""
        if error <= tolerance
        else f"The {name} is {error:.3g} {unit}, over its {tolerance:g} {unit} limit."
    )
