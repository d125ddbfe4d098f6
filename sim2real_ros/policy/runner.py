"""One policy step: state and goal in, requested command out."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.network import InferenceSettings, Network, open_session
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.terms import TermInputs, TermSetup
from sim2real_ros.robot.band import Band
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState


def new_builder(settings: PolicySettings, setup: TermSetup) -> ObservationBuilder:
    """The observation alone, which needs no ONNX session."""
    goal_size = settings.goal.size if settings.goal else 0
    return ObservationBuilder(settings, setup, goal_size, ActionMapper(settings, setup).size)


class PolicyRunner:
    """Its outputs depend only on the states and goals since `reset`, which is what makes replay exact."""

    def __init__(
        self, settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, state: RobotState
    ) -> None:
        where, goal_size = setup.where, settings.goal.size if settings.goal else 0
        self.actions = ActionMapper(settings, setup)
        self.builder = new_builder(settings, setup)
        session = open_session(settings.model, inference, Where(where.file, "runtime.inference"))
        self.network = Network(session, settings, self.builder.size, where)
        self.observation, self.action = self.network.observation, self.network.action
        if self.builder.size != self.observation.size:
            raise (where / "observations").error(
                f"builds {self.builder.size} values, and {settings.model.name} takes "
                f"{self.observation.size}. The terms' widths: {self.builder.describe()}."
            )
        if self.actions.size != self.action.size:
            raise (where / "joints").error(
                f"lists {self.actions.size} joints, and {settings.model.name} gives {self.action.size} actions"
            )
        self.inputs = TermInputs(state, goal_size, self.actions.size)
        self.request = self.actions.request
        self._band = _reference_band(settings, self.observation, where / "observation_range")
        self._waits_for_goal = settings.goal is not None and settings.goal.type != "velocity"
        self._delay_cycles = round(settings.start_delay / settings.period)
        self.reset()

    def reset(self) -> None:
        self.builder.reset()
        self.network.reset()
        self.observation[:] = self.action[:] = self.inputs.last_action[:] = self.inputs.goal[:] = 0
        self.inputs.tick = 0
        self.cycle = -1
        self.inferred = False  # the last step ran the network
        self.outside = -1  # an observation that lay outside the reference range

    def step(self, goal: Array | None) -> None:
        """With no goal, a velocity policy is told zero, and any other keeps its last target."""
        inputs, actions = self.inputs, self.actions
        self.cycle += 1
        self.inferred, self.outside = False, -1
        if self.cycle < self._delay_cycles:
            self.request[...] = actions.rest
            return
        if self.cycle == 0:
            actions.hold(inputs.state.position)
        if goal is None and self._waits_for_goal:
            actions.hold(self.request[POSITION].copy())
            return
        inputs.goal[:] = 0 if goal is None else goal
        self.builder.write(inputs, self.observation)
        self.network.run()
        actions.apply(self.action, inputs.state.position, inputs.last_action)
        inputs.tick += 1
        self.inferred = True
        if not self._band.holds(self.observation):
            self.outside = self._band.outside()[0]
            if not np.isfinite(self.observation).all():  # a ReLU or a clip in the graph can swallow NaN
                self.request[POSITION] = math.nan


def _reference_band(settings: PolicySettings, observation: Array, where: Where) -> Band:
    largest = np.full_like(observation, np.finfo(observation.dtype).max)
    bounds = settings.observation_range
    if bounds is None:
        return Band(-largest, largest)
    if not len(bounds.min) == len(bounds.max) == observation.size:
        raise where.error(f"min and max need {observation.size} values each, one per observation")
    if np.greater(bounds.min, bounds.max).any():
        raise where.error("min must not be above max")
    return Band(np.array(bounds.min, dtype=largest.dtype), np.array(bounds.max, dtype=largest.dtype))
