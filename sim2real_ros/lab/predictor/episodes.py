"""Run the twin with a late state, and record what the predictor saw and how far the robot had moved on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.policy.predictor import DRIVE, PredictingRunner
from sim2real_ros.robot.command import EFFORT, KP, POSITION
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import gravity_direction, unrotate
from sim2real_ros.sim.goals import drawn_goal
from sim2real_ros.sim.mujoco.physics import Diverged
from sim2real_ros.wire.commands import Tag

GOAL_PERIOD = 1.6  # s between goals
HALT_SHARE = 0.15  # of a walker's goals, which are to stand still
SHAKE = 0.04  # of the effort limit: the standard deviation of the noise on a shaken run's requests


@dataclass(frozen=True)
class Episode:
    """One run, with a row for each policy step at which the predictor ran."""

    delay: float  # s
    history: Array  # (steps, history, frame), newest first
    change: Array  # the true state less the measured one
    predicted: Array  # the change that the running predictor gave
    inferred_delay: Array  # s


class ShakenRun(RandomizedRun):
    """A run with noise on its requests.

    A policy's requests follow from the states, so without noise a fit cannot tell what a request causes.
    """

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        """Add the noise in place, so that the predictor reads it too, and pass the request on."""
        if tag.cycle >= 0:
            limit = self.deployment.limits.powered.effort
            effort = SHAKE * limit * self._random.standard_normal(len(limit))
            stiff = command[KP] > 0
            command[POSITION, stiff] += effort[stiff] / command[KP, stiff]
            command[EFFORT, ~stiff] += effort[~stiff]
        super().request(stamp, tag, command)


def record_episode(loop: RandomizedRun, delay: float, goals: np.random.Generator) -> Episode:
    """Run a begun episode to its end. `goals` draws another goal every `GOAL_PERIOD`."""
    runner = loop.policy.runner
    assert isinstance(runner, PredictingRunner)
    predictor = runner.predictor
    goal_ticks = max(round(GOAL_PERIOD / loop.robot.period), 1)
    histories = []
    changes = []
    predictions = []
    delays = []
    cycle = runner.cycle
    try:
        while not loop.over:
            if loop.ticks % goal_ticks == goal_ticks - 1:
                loop.goal = _next_goal(loop, goals)
            loop.step_policy()
            if runner.cycle != cycle and predictor.is_ready:
                histories.append(predictor.history.copy())
                changes.append(true_change(loop))
                predictions.append(predictor.change.copy())
                delays.append(predictor.delay[0])
            cycle = runner.cycle
            loop.supervise()
            loop.advance()
    except Diverged:  # its last steps are no robot's
        histories = changes = predictions = delays = []
    return Episode(
        delay,
        np.reshape(histories, (-1, *predictor.history.shape)),
        np.reshape(changes, (-1, predictor.change.size)),
        np.reshape(predictions, (-1, predictor.change.size)),
        np.array(delays),
    )


def made_later(episode: Episode, periods: int, period: float, frame: Layout) -> Episode:
    """Return an episode as it would have looked with the same requests, and states this many `periods` later."""
    kept = max(len(episode.change) - periods, 0)
    state = slice(frame.slices[DRIVE].start)
    history = episode.history[periods:].copy()
    history[:, :, state] = episode.history[:kept, :, state]
    fresh = episode.history[periods:, 0, state]
    late = episode.history[:kept, 0, state]
    missed = fresh - late
    if "orientation" in frame.slices:
        gravity = frame.slices["orientation"]
        missed[:, gravity] = np.cross(fresh[:, gravity], late[:, gravity])
    delay = episode.delay + periods * period
    change = episode.change[periods:] + missed
    return Episode(delay, history, change, np.zeros_like(change), np.full(kept, np.nan))


def _next_goal(loop: RandomizedRun, random: np.random.Generator) -> Sequence[float] | Array | None:
    """Return a drawn goal, or the present one if none can be drawn. A predictor must serve every goal, and a halt."""
    if loop.deployment.halt_time and random.random() < HALT_SHARE:
        return np.zeros(3)
    try:
        return drawn_goal(loop.deployment, random)
    except InputError:
        return loop.goal


def true_change(loop: RandomizedRun) -> Array:
    """Return the `change` that would take the measured state to the simulator's present one."""
    settings = loop.deployment.settings.policy.predictor
    assert settings is not None
    state = loop.state
    position, velocity, _ = (
        loop.robot.actuators.feedback()
    )  # as the encoders have it: no model knows their bias
    base = loop.robot.physics.frame(loop.deployment.robot.base)
    orientation = base.orientation.tolist()
    changes = {
        "position": position - state.position,
        "velocity": velocity - state.velocity,
        # Only the tilt, since an IMU's heading drifts from the simulator's.
        "orientation": np.cross(
            gravity_direction(*orientation), gravity_direction(*state.orientation.tolist())
        ),
        "angular_velocity": unrotate(orientation, base.angular_velocity.tolist()) - state.angular_velocity,
        "linear_velocity": unrotate(orientation, base.velocity.tolist()) - state.linear_velocity,
    }
    return np.concatenate([changes[name] for name in settings.fields])
