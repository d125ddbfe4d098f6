"""One policy step: state and goal in, requested command out."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.chunks.blend import ChunkBlend
from sim2real_ros.policy.chunks.marks import ChunkMarks
from sim2real_ros.policy.chunks.planner import Planner, planner_inputs
from sim2real_ros.policy.chunks.queue import ChunkQueue
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.models import Models
from sim2real_ros.policy.models import new_builder as new_builder  # programs import it from here
from sim2real_ros.policy.network import InferenceSettings
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.policy.reference_range import reference_band
from sim2real_ros.policy.terms import TermInputs, TermSetup
from sim2real_ros.robot.command import POSITION, Queue
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState


def external_weights(settings: PolicySettings) -> list[Path]:
    """Return the files, besides the models themselves, that hold their weights."""
    models = [settings.model, *(stage.model for stage in settings.stages.values())]
    if settings.residual:
        models.append(settings.residual.model)
    if settings.predictor:
        models.append(settings.predictor.model)
    return [file for model in models for file in read_onnx(model).weights]


class PolicyRunner:
    """Steps a policy: it builds the observation, runs the networks and fills `request`.

    Its outputs depend only on the states, goals, arrays and frames since `reset`, and on the inputs among
    its `marks`, which makes replay exact.
    """

    def __init__(
        self, settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, state: RobotState
    ) -> None:
        where = setup.where
        goal_size = settings.goal.size if settings.goal else 0
        self.actions = ActionMapper(settings, setup)
        self.measured = state  # what logs keep. With a predictor, `inputs.state` is another.
        self.inputs = TermInputs(state, goal_size, self.actions.size)
        self.inputs.arrays = {topic: np.zeros(array.size) for topic, array in settings.arrays.items()}
        self.inputs.cameras = {name: CameraFeed(camera) for name, camera in settings.cameras.items()}
        chunk = settings.action.chunk
        own_inputs = planner_inputs(settings, self.inputs) if chunk.background else self.inputs
        # With background chunks these belong to the worker's thread, and a step touches none of them.
        self.models = Models(settings, setup, inference, own_inputs)
        self.builder = self.models.builder
        self.network = self.models.network
        self.stage_networks = self.models.stages
        self.feedback = self.models.feedback
        self.run_stages = self.models.run_stages
        self.views = self.models.views
        self.observation = self.network.observation
        self.marks = ChunkMarks(chunk.background) if chunk.length > 1 else None
        self.queue: ChunkQueue | None = None
        if chunk.background:
            self._open_queue(settings, setup)
        self.parts: dict[str, NDArray[Any]] = {}  # what else is logged and replayed at each cycle
        for name, stage in settings.stages.items():
            if stage.bound is not None:
                latents = self.inputs.outputs[name]
                self.parts |= {f"{name}.{output}": values for output, values in latents.items()}
        results = list(self.network.results.values())
        self._joined = results if len(results) > 1 else []  # outputs that are concatenated into the action
        output = np.concatenate(results) if self._joined else results[0]
        if output.size != self.actions.size * chunk.length:
            key = "action.joints" if settings.action.joints else "joints"
            chunks = f", in chunks of {chunk.length}" if chunk.length > 1 else ""
            if settings.action.groups:
                raise (where / "action").error(
                    f"takes {self.actions.size} values ({', '.join(self.actions.labels)}){chunks}, "
                    f"and {settings.model.name} gives {output.size}"
                )
            raise (where / key).error(
                f"lists {self.actions.size} joints{chunks}, "
                f"and {settings.model.name} gives {output.size} actions"
            )
        self._chunk: NDArray[Any] | None = None
        self.action = output
        if chunk.length > 1:
            self._chunk = output.reshape(chunk.length, -1)[: chunk.execute]
            self.action = self._chunk[0].copy()
        self.request = self.actions.request
        self._band = reference_band(settings, self.observation, where / "observation_range")
        self._waits_for_goal = settings.goal is not None and settings.goal.type != "velocity"
        self._delay_cycles = round(settings.start_delay / settings.period)
        self.reset()

    def reset(self) -> None:
        """Clear the history, the recurrent state and the counters, ready for a new run."""
        if self.queue is None:
            self.models.reset()
        else:
            self.queue.reset()
        if self.marks is not None:
            self.marks.reset()
        for feed in self.inputs.cameras.values():
            feed.reset()
        for values in self.parts.values():
            values[:] = 0
        self.observation[:] = 0
        self.action[:] = 0
        self.inputs.last_action[:] = 0
        self.inputs.goal[:] = 0
        self.inputs.tick = 0
        self._used = 0  # actions of the current chunk, in the foreground
        self.cycle = -1
        self.inferred = False  # the last step took an action from the network
        self.outside = -1  # the index of an observation that lay outside the reference range, or −1

    def step(self, goal: Array | None) -> None:
        """Run one cycle on the current state, and update `request`.

        With no goal, a velocity policy is given zero, and any other keeps its last target.
        """
        inputs = self.inputs
        actions = self.actions
        self.cycle += 1
        self.inferred = False
        self.outside = -1
        if self.marks is not None:
            self._begin_chunk_step(self.marks)
        if self.cycle < self._delay_cycles:
            actions.request[...] = actions.rest
            return
        if self.cycle == 0:
            actions.hold(inputs.state.position)
        if goal is None and self._waits_for_goal:
            actions.hold(actions.request[POSITION].copy())
            self._used = 0  # the rest of a chunk was planned for the old goal
            if self.queue is not None:
                self.queue.drop()
            return
        inputs.goal[...] = 0 if goal is None else goal
        for feed in inputs.cameras.values():
            feed.advance()
        if self.queue is not None:
            self._play(self.queue)
            return
        finite = self.run_stages() if self.stage_networks else True
        self.builder.write(inputs, self.observation)
        self.infer()
        actions.apply(self.action, inputs.state.position, inputs.last_action)
        inputs.tick += 1
        self.inferred = True
        if not self._band.holds(self.observation):  # no band holds a NaN or an infinity
            self.outside = self._band.outside()[0]
            finite = finite and bool(np.isfinite(self.observation).all())
        if not self.network.sound:
            self.outside = self.network.misfit
            finite = False
        if not finite:  # a ReLU or a clip in a graph can swallow NaN
            actions.request[POSITION] = math.nan

    @property
    def queue_state(self) -> Queue:
        """Return whether the last step had an action to play. Only background chunks can lack one."""
        if self.queue is None or self.cycle < self._delay_cycles:
            return Queue.PLAYING
        return self.queue.state

    @property
    def ran_network(self) -> bool:
        """Return whether the last step ran the policy's own network, and so took as long as inference does."""
        if self.marks is None:
            return self.inferred
        return self.queue is None and bool(self.marks.asked[0])

    def infer(self) -> None:
        """Compute `action` from `observation`. A network that gives chunks runs only when one is used up."""
        if self._used == 0:
            if self.network.images:
                self.network.show(self.views(self.network))
            self.network.run(self.inputs.tick)
        if self._joined:
            np.concatenate(self._joined, out=self.action)
        if self._chunk is not None:
            assert self.marks is not None
            self.marks.asked[0] = self._used == 0
            self.marks.source[0] = self.cycle - self._used
            self.action[...] = self._chunk[self._used]
            self._used = (self._used + 1) % len(self._chunk)

    def _open_queue(self, settings: PolicySettings, setup: TermSetup) -> None:
        """Make the queue, and the copies that show what the playing chunk was computed from."""
        assert self.marks is not None
        planner = Planner(settings, self.models)
        self.queue = ChunkQueue(settings, planner, ChunkBlend(settings, setup, self.actions), self.marks)
        self.observation = np.zeros_like(self.network.observation)
        for name, network in self.stage_networks.items():
            self.inputs.outputs[name] = {
                key: np.zeros_like(values) for key, values in network.results.items()
            }

    def _begin_chunk_step(self, marks: ChunkMarks) -> None:
        marks.begin(self.cycle)
        if self.queue is not None:
            self.queue.collect()
        elif marks.restart[0]:
            self._used = 0

    def _play(self, queue: ChunkQueue) -> None:
        """Request the queue's next action, or the last target if it has none."""
        inputs = self.inputs
        actions = self.actions
        action = queue.play(inputs, self.cycle)
        inputs.tick += 1
        if action is None:
            actions.hold(actions.request[POSITION].copy())
            return
        chunk = queue.chunk
        assert chunk is not None
        self.observation[...] = chunk.observation
        for name, outputs in chunk.outputs.items():
            for key, values in outputs.items():
                inputs.outputs[name][key][...] = values
        self.action[...] = action
        actions.apply(self.action, inputs.state.position, inputs.last_action)
        self.inferred = True
        if not self._band.holds(self.observation):
            self.outside = self._band.outside()[0]
        if chunk.misfit >= 0:
            self.outside = chunk.misfit
        if not chunk.sound:
            actions.request[POSITION] = math.nan
