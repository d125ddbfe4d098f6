"""The randomized twin and the supervisor as a Gymnasium environment. See docs/how-to/train.md."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim2real_ros.camera.feed import image_values
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.randomize.randomization import Randomization, load_randomization
from sim2real_ros.lab.train.recipe import LIMIT_SHARE, RISE_TIME, residual_limits
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.policy.residual import ComposedRunner, ResidualBounds
from sim2real_ros.robot.command import POSITION, ROWS, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.goals import check_goal
from sim2real_ros.sim.mujoco.physics import Diverged
from sim2real_ros.wire.commands import Tag

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium", "train")

Vector32 = NDArray[np.float32]
TRIP_PENALTY = 10.0
_LARGEST = float(np.finfo(np.float32).max)


class _Paused(RandomizedRun):
    """A run that, once begun, stops each cycle between the policy's step and the supervisor's."""

    pending: tuple[float, Tag] | None = None
    pausing = False

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        if self.pausing and self.policy.runner.inferred:
            self.pending = stamp, tag
        else:
            super().request(stamp, tag, command)

    def run_to_cycle(self) -> None:
        """Run until the policy's next request is pending, or the episode is over."""
        self.pausing = True
        self.pending = None
        while not self.over:
            self.previous_request = (
                self.policy.runner.actions.request.copy()
            )  # which an increment starts from
            self.step_policy()
            if self.pending is not None:
                return
            self.supervise()
            self.advance()

    def resume_with(self, command: Array) -> None:
        """Finish the paused tick, with `command` in place of the policy's request."""
        assert self.pending is not None
        super().request(*self.pending, command)
        self.supervise()
        self.advance()


class TwinEnv(gymnasium.Env[Vector32, Vector32]):
    """A Gymnasium environment in which each episode is a new randomized model behind the supervisor.

    With `control="policy"`, the observation and action are the contract's. With `"residual"`, the action runs
    from −1 to 1, and is added to the policy's. If the deployment has a residual, the observation and the bounds
    are that residual's, and the action replaces its network's output.

    With `positive_reward`, every step that does not end the episode earns more than 0, and a fall ends it too.
    So no episode gains by ending early.
    """

    def __init__(
        self,
        deployment: Deployment | Path | str,
        ranges: Randomization | Path | str | None = None,
        control: Literal["policy", "residual"] = "policy",
        seconds: float = 10.0,
        goal: Sequence[float] | None = None,
        mode: Literal["tethered", "powered"] = "powered",
        slew_penalty: float = 0.1,
        effort_penalty: float = 0.1,
        positive_reward: bool = False,
    ) -> None:
        if control not in ("policy", "residual") or mode not in ("tethered", "powered") or not seconds > 0:
            raise InputError(
                "control is policy or residual, mode is tethered or powered, and seconds is above 0."
            )
        if not isinstance(deployment, Deployment):
            deployment = load_deployment(example_path(str(deployment)))
        if not isinstance(ranges, Randomization):
            ranges = derive_ranges(deployment) if ranges is None else load_randomization(ranges)
        self._replaces_residual = control == "residual" and deployment.settings.policy.residual is not None
        if not self._replaces_residual:
            kind, limit = residual_limits(deployment, None, LIMIT_SHARE)
        fixed_goal = None if goal is None else tuple(goal)
        self._case_runner = CaseRunner(Study(deployment, ranges, seconds, fixed_goal, Mode[mode.upper()]))
        self._penalties = slew_penalty, effort_penalty
        self._positive_reward = positive_reward
        self._loop: _Paused | None = None
        joints = len(deployment.joints)
        policy = deployment.settings.policy
        self.bounds = None
        observation_size = deployment.builder.size
        action_size = len(policy.action_labels)
        action_limit = _LARGEST
        if self._replaces_residual:
            assert policy.residual is not None and deployment.builder.residual is not None
            self.bounds = ResidualBounds.of(policy.residual, deployment.joints, policy.period)
            observation_size = deployment.builder.residual.size
        elif control == "residual":
            self.bounds = ResidualBounds(ROWS.index(kind), limit, limit * policy.period / RISE_TIME)
            observation_size += 3 * joints  # velocity, the base's effort and the last residual
        if control == "residual":
            action_size = joints
            action_limit = 1.0
        elif isinstance(policy.action.clip, float):
            action_limit = policy.action.clip
        self.observation_space = gymnasium.spaces.Box(-_LARGEST, _LARGEST, (observation_size,), np.float32)
        self.action_space = gymnasium.spaces.Box(-action_limit, action_limit, (action_size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector32, dict[str, Any]]:
        """Begin an episode, and return its first observation and info.

        `options={"case": n}` draws the model that `sim2real stress --replay n` does. The option `mode` beats
        the environment's for this episode.
        """
        super().reset(seed=seed)
        options = options or {}
        case = options.get("case", int(self.np_random.integers(1 << 48)))
        mode = _mode_named(options["mode"]) if "mode" in options else None
        loop = self._case_runner.episode(Case(case), _Paused, mode=mode)
        self._start_height = self._case_runner.height(loop)
        assert isinstance(loop, _Paused)
        loop.run_to_cycle()
        if loop.pending is None:
            raise InputError(f"The episode ended before the policy's first step. {' '.join(loop.stops)}")
        self._loop = loop
        self._residual = np.zeros(len(loop.deployment.joints))
        return self._observation(loop), {**self._info(loop), "case": case, "values": dict(loop.values)}

    def step(self, action: ArrayLike) -> tuple[Vector32, float, bool, bool, dict[str, Any]]:
        """Apply an action for one policy period. The episode terminates if the supervisor stops the robot."""
        loop = self._loop
        if loop is None or loop.pending is None:
            raise gymnasium.error.ResetNeeded("Call reset() first, and again once an episode has ended.")
        if np.shape(action) != self.action_space.shape:
            raise InputError(f"The action has the shape {np.shape(action)}, not {self.action_space.shape}.")
        try:
            cost, limited = self._apply(loop, np.asarray(action, dtype=float))
            loop.run_to_cycle()
        except Diverged:
            if not self._positive_reward:
                raise
            loop.pending = None
            diverged = {**self._info(loop), "faults": ["The simulation diverged."]}
            return self._observation(loop), -TRIP_PENALTY, True, False, diverged
        info = {**self._info(loop), "limits": limited}
        terminated = not loop.armed or bool(loop.policy.halts_for)
        if (
            self._positive_reward
            and not terminated
            and self._case_runner.has_fallen(loop, self._start_height)
        ):
            terminated = True
            info["faults"] = ["The robot fell."]
            loop.pending = None
        reward = -TRIP_PENALTY if terminated else self._reward(loop, info["task_error"], cost)
        truncated = loop.pending is None and not terminated
        return self._observation(loop), reward, terminated, truncated, info

    def set_goal(self, goal: Sequence[float] | Array | None) -> None:
        """Send the policy another goal for the rest of this episode. It takes effect at the policy's next step."""
        if self._loop is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        check_goal(self._loop.deployment, None if goal is None else list(goal))
        self._loop.goal = goal

    def close(self) -> None:
        """Free the simulator."""
        self._case_runner.close()

    def _apply(self, loop: _Paused, action: Array) -> tuple[float, Any]:
        """Finish the paused tick with `action`. Return its penalties, and the limits that acted on each joint."""
        applied = loop.supervisor.applied
        envelope = loop.deployment.limits.envelope(loop.mode)
        before = applied[POSITION].copy()
        loop.resume_with(self._request(loop, action))
        slew = (applied[POSITION] - before) / (envelope.slew * loop.deployment.setup.period)
        effort = pd_effort(applied, *loop.state.motion) / envelope.effort
        slew_penalty, effort_penalty = self._penalties
        cost = (slew_penalty * (slew @ slew) + effort_penalty * (effort @ effort)) / len(slew)
        return float(cost), loop.supervisor.shaper.flags.copy()

    def _reward(self, loop: _Paused, error: float, cost: float) -> float:
        task = loop.deployment.settings.gates.measured_task
        earned = 1.0 if task is None else 1 / (1 + error / task.tolerance)
        return float(earned / (1 + cost) if self._positive_reward else earned - cost)

    def _request(self, loop: _Paused, action: Array) -> Array:
        runner = loop.policy.runner
        if self._replaces_residual:
            assert isinstance(runner, ComposedRunner)
            runner.revise_residual(action * runner.bounds.limit)
            return runner.request.copy()
        request = runner.request.copy()
        if self.bounds is not None:
            self._residual = self.bounds.apply(action * self.bounds.limit, self._residual)
            request[self.bounds.row] += self._residual
            return request
        request -= runner.actions.request  # which leaves any gravity compensation
        runner.actions.request[...] = loop.previous_request
        runner.actions.apply(action, loop.state.position, runner.inputs.last_action)
        return request + runner.actions.request

    def _observation(self, loop: _Paused) -> Vector32:
        runner = loop.policy.runner
        parts = [runner.observation]
        if self._replaces_residual:
            assert isinstance(runner, ComposedRunner) and runner.residual is not None
            parts = [runner.residual.observation]
        elif self.bounds is not None:
            effort = pd_effort(runner.request, *loop.state.motion) / loop.deployment.limits.powered.effort
            parts += [loop.state.velocity, effort, self._residual / self.bounds.limit]
        return np.nan_to_num(np.concatenate(parts).astype(np.float32))

    def _info(self, loop: _Paused) -> dict[str, Any]:
        task = loop.deployment.settings.gates.measured_task
        runner = loop.policy.runner
        error = 0.0
        if task is not None and task.type == "reach":
            error = self._case_runner.distance(loop)
        elif task is not None:
            vx, vy, _ = loop.state.reference_velocity
            goal_vx, goal_vy, goal_yaw_rate = runner.inputs.goal
            turning = (loop.state.angular_velocity[2] - goal_yaw_rate) * task.tolerance / task.yaw_tolerance
            error = math.hypot(vx - goal_vx, vy - goal_vy, turning)
        faults = loop.stops or [text for text in [loop.policy.halts_for] if text]
        info = {"task_error": error, "policy_action": runner.action.copy(), "faults": faults}
        if cameras := runner.inputs.cameras:
            info["images"] = {
                name: image_values(feed.settings, feed.view()) for name, feed in cameras.items()
            }
        return info


def _mode_named(name: str) -> Mode:
    if name not in ("tethered", "powered"):
        raise InputError(f"The option mode is tethered or powered, not {name!r}.")
    return Mode[name.upper()]


gymnasium.register("Sim2Real/Twin-v1", entry_point=f"{__name__}:TwinEnv")
gymnasium.register("Sim2Real/Twin-v2", entry_point=f"{__name__}:TwinEnv", kwargs={"positive_reward": True})
