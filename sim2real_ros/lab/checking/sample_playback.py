"""Feed reference samples through the runtime, one step of the pipeline at a time.

Each step is given the trainer's own input, so that a mistake shows where it is made and nowhere after.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from sim2real_ros.lab.checking.sample_frames import show_frames
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import Samples
from sim2real_ros.robot.quantities import Array

BY_JOINT = (
    "position",
    "velocity",
    "effort",
    "current",
    "temperature",
)  # state fields with a column per joint


class Playback:
    """Holds the trainer's `observation`, `action` and `target`. Its methods compute ours, row for row."""

    def __init__(self, runner: PolicyRunner, settings: PolicySettings, samples: Samples) -> None:
        self._runner = runner
        self._samples = samples
        self._resets = samples.resets
        self._policy_sees = bool(settings.images)
        self._terms_see = bool(settings.stages) or any(term.term == "image" for term in settings.observations)
        inputs = runner.inputs
        listed = len(samples.header.joints)
        rows = len(samples.resets)
        self.observation = samples.column("observation", runner.builder.size)
        self.action = samples.column("action", runner.actions.size)
        self.target = samples.column("target", listed)[:, samples.order(settings.driven)]
        self._states = np.full((rows, inputs.state.layout.size), np.nan)
        self.state = inputs.state.layout.split(self._states)
        for name in sorted(runner.builder.needs | {"position"}):
            if name in BY_JOINT:
                self.state[name][:] = samples.column(name, listed)[:, samples.order(settings.joints)]
            else:  # a simulator has one orientation, where a robot has the IMU's and odometry's
                own = "orientation" if name == "base_orientation" and name not in samples.columns else name
                self.state[name][:] = samples.column(own, self.state[name].shape[1])
                if name in ("orientation", "base_orientation"):
                    self.state[name][:] = samples.as_wxyz(self.state[name])
        self._given = []  # each of the runner's inputs, and its values in every row
        if settings.goal is not None:
            goals = samples.column("goal", inputs.goal.size)
            if settings.goal.type == "pose":
                goals = np.hstack([goals[:, :3], samples.as_wxyz(goals[:, 3:])])
            self._given.append((inputs.goal, goals))
        for topic, values in inputs.arrays.items():
            self._given.append((values, samples.column(f"arrays.{topic}", values.size)))
        inputs.in_trainer = True

    def our_observation(self, builder: ObservationBuilder) -> Array:
        """Return our observations, from the trainer's states and its earlier actions."""
        runner = self._runner
        ours = np.zeros_like(self.observation)
        for row in self._rows(with_frames=self._terms_see):
            if self._resets[row]:
                builder.reset()
            runner.run_stages()
            builder.write(runner.inputs, ours[row])
            if runner.feedback:  # a stage reads the policy's outputs at the next step
                runner.observation[:] = self.observation[row]
                runner.infer()
            runner.actions.apply(self.action[row], runner.inputs.state.position, runner.inputs.last_action)
        return ours

    def our_action(self) -> Array:
        """Return our actions, from the trainer's observations."""
        runner = self._runner
        ours = np.zeros_like(self.action)
        for row in self._rows(with_frames=self._policy_sees):
            runner.observation[:] = self.observation[row]
            runner.infer()
            ours[row] = runner.action if runner.network.sound else np.nan
        return ours

    def outputs(self, columns: Sequence[int]) -> Iterator[tuple[Array, Array]]:
        """Yield our values and the trainer's that depend on the cameras, row by row.

        They are these `columns` of the observation, and the action if the policy's own network takes images.
        """
        runner = self._runner
        observation = np.zeros(runner.builder.size)
        for row in self._rows(with_frames=True):
            if columns:
                runner.run_stages()
                runner.builder.write(runner.inputs, observation)
            ours = observation[columns]
            theirs = self.observation[row, columns]
            if self._policy_sees or runner.feedback:
                runner.observation[:] = self.observation[row]
                runner.infer()
            if self._policy_sees:
                ours = np.concatenate([ours, runner.action])
                theirs = np.concatenate([theirs, self.action[row]])
            runner.actions.apply(self.action[row], runner.inputs.state.position, runner.inputs.last_action)
            yield ours, theirs

    def our_target(self) -> tuple[Array, Array]:
        """Return our targets from the trainer's actions, and what they would be at an action of zero."""
        actions = self._runner.actions
        inputs = self._runner.inputs
        ours = np.zeros_like(self.target)
        rest = np.zeros_like(self.target)
        for row in self._rows():
            rest[row] = actions.start(inputs.state.position) + actions.offset
            actions.apply(self.action[row], inputs.state.position, inputs.last_action)
            ours[row] = actions.request.take(actions.places)
            actions.request.put(actions.places, self.target[row])
        return ours, rest

    def _rows(self, with_frames: bool = False) -> Iterator[int]:
        """Load each row's state and inputs into the runner, and yield the row's index."""
        runner = self._runner
        inputs = self._runner.inputs
        for row, reset in enumerate(self._resets):
            inputs.state.values[:] = self._states[row]
            if reset:
                runner.reset()
                runner.actions.hold(inputs.state.position)
            for target, values in self._given:
                target[:] = values[row]
            if with_frames:
                show_frames(self._samples, row, inputs.cameras)
                for feed in inputs.cameras.values():
                    feed.advance()
            yield row
            inputs.tick += 1
