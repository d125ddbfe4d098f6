"""One policy step: state and goal in, requested command out."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import CameraFeed, View
from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.contract import PolicySettings, StageSettings
from sim2real_ros.policy.network import InferenceSettings, Network, check_carried, open_session
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.policy.reference_range import reference_band
from sim2real_ros.policy.terms import TermInputs, TermSetup
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState


def new_builder(settings: PolicySettings, setup: TermSetup) -> ObservationBuilder:
    """Return the builder of the policy's observation, with those of its stages and residual. No model is opened."""
    labels = ActionMapper(settings, setup).labels
    setup = dataclasses.replace(
        setup,
        goal_size=settings.goal.size if settings.goal else 0,
        arrays={topic: array.size for topic, array in settings.arrays.items()},
        action_size=len(labels),
        has_residual=settings.residual is not None,
        cameras=settings.cameras,
    )
    stages = {}
    for name, stage in settings.stages.items():
        own = dataclasses.replace(setup, where=setup.where / "stages" / name)
        stages[name] = ObservationBuilder(stage, own, labels)
        setup = dataclasses.replace(setup, outputs={**setup.outputs, name: stage.outputs})
    builder = ObservationBuilder(settings, setup, labels)
    for name, built in stages.items():
        builder.add_stage(name, built)
    if settings.residual is not None:
        own = dataclasses.replace(setup, where=setup.where / "residual")
        builder.add_residual(ObservationBuilder(settings.residual, own, labels))
    if settings.gravity is not None or settings.action.ik:
        builder.needs |= {"position"}
    return builder


def external_weights(settings: PolicySettings) -> list[Path]:
    """Return the files, besides the models themselves, that hold their weights."""
    models = [settings.model, *(stage.model for stage in settings.stages.values())]
    if settings.residual:
        models.append(settings.residual.model)
    return [file for model in models for file in read_onnx(model).weights]


class PolicyRunner:
    """Steps a policy: it builds the observation, runs the networks and fills `request`.

    Its outputs depend only on the states, goals, arrays and frames since `reset`, which makes replay exact.
    """

    def __init__(
        self, settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, state: RobotState
    ) -> None:
        where = setup.where
        goal_size = settings.goal.size if settings.goal else 0
        self.actions = ActionMapper(settings, setup)
        self.builder = new_builder(settings, setup)
        self.inputs = TermInputs(state, goal_size, self.actions.size)
        self.inputs.arrays = {topic: np.zeros(array.size) for topic, array in settings.arrays.items()}
        self.inputs.cameras = {name: CameraFeed(camera) for name, camera in settings.cameras.items()}
        self.stage_networks: dict[str, Network] = {}
        self.parts: dict[str, NDArray[Any]] = {}  # what else is logged and replayed at each cycle
        self._stages = []
        for name, stage in settings.stages.items():
            builder = self.builder.stages[name]
            network = _stage_network(
                stage, builder, inference, where / "stages" / name, _fed_back(settings, name)
            )
            self.inputs.outputs[name] = network.results
            self._stages.append((builder, network, stage.bound))
            self.stage_networks[name] = network
            if stage.bound is not None:
                self.parts |= {f"{name}.{output}": values for output, values in network.results.items()}
        session = open_session(settings.model, inference, Where(where.file, "runtime.inference"))
        wanted = settings.output if isinstance(settings.output, tuple) else (settings.output,)
        self.network = Network(session, settings, self.builder, wanted, where, _fed_back(settings, None))
        self.observation = self.network.observation
        # Inputs of stages, and the outputs that feed them.
        self.feedback = self._link_feedback(settings, where)
        results = list(self.network.results.values())
        self._joined = results if len(results) > 1 else []  # outputs that are concatenated into the action
        output = np.concatenate(results) if self._joined else results[0]
        chunk = settings.action.chunk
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
        for builder, network, _ in self._stages:
            builder.reset()
            network.reset()
        self.builder.reset()
        self.network.reset()
        for feed in self.inputs.cameras.values():
            feed.reset()
        for values in self.parts.values():
            values[:] = 0
        self.observation[:] = 0
        self.action[:] = 0
        self.inputs.last_action[:] = 0
        self.inputs.goal[:] = 0
        self.inputs.tick = 0
        self._used = 0  # actions of the current chunk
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
        if self.cycle < self._delay_cycles:
            actions.request[...] = actions.rest
            return
        if self.cycle == 0:
            actions.hold(inputs.state.position)
        if goal is None and self._waits_for_goal:
            actions.hold(actions.request[POSITION].copy())
            self._used = 0  # the rest of a chunk was planned for the old goal
            return
        inputs.goal[...] = 0 if goal is None else goal
        for feed in inputs.cameras.values():
            feed.advance()
        finite = self.run_stages() if self._stages else True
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

    def views(self) -> dict[str, View]:
        """Return the frames that the networks are given at this step, by camera."""
        return {name: feed.view() for name, feed in self.inputs.cameras.items()}

    def run_stages(self) -> bool:
        """Run the models that feed the policy. Return whether their inputs and latents were all usable."""
        if self.inputs.tick > 0:
            for state, result in self.feedback:
                state[...] = result
        finite = True
        for builder, network, bound in self._stages:
            builder.write(self.inputs, network.observation)
            if network.images:
                network.show(self.views())
            network.run(self.inputs.tick)
            finite = finite and network.sound and bool(np.isfinite(network.observation).all())
            if bound is not None:
                for latent in network.results.values():
                    finite = finite and bool(np.isfinite(latent).all())
                    np.clip(latent, -bound, bound, out=latent, casting="unsafe")
        return finite

    def infer(self) -> None:
        """Compute `action` from `observation`. A network that gives chunks runs only when one is used up."""
        if self._used == 0:
            if self.network.images:
                self.network.show(self.views())
            self.network.run(self.inputs.tick)
        if self._joined:
            np.concatenate(self._joined, out=self.action)
        if self._chunk is not None:
            self.action[...] = self._chunk[self._used]
            self._used = (self._used + 1) % len(self._chunk)

    def _link_feedback(
        self, settings: PolicySettings, where: Where
    ) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        links = []
        for name, stage in settings.stages.items():
            for port, source in stage.feedback.items():
                network = self.network if source.stage is None else self.stage_networks[source.stage]
                state = self.stage_networks[name].feed[port]
                result = network.computed[source.output]
                check_carried(state, result, where / "stages" / name / "feedback" / port)
                links.append((state, result))
        return links


def _fed_back(settings: PolicySettings, model: str | None) -> list[str]:
    """Return the outputs that stages take as feedback from the stage `model`, or from the policy for None."""
    sources = [source for stage in settings.stages.values() for source in stage.feedback.values()]
    return [source.output for source in sources if source.stage == model]


def _stage_network(
    stage: StageSettings,
    builder: ObservationBuilder,
    inference: InferenceSettings,
    where: Where,
    fed_back: list[str],
) -> Network:
    session = open_session(stage.model, inference, Where(where.file, "runtime.inference"))
    network = Network(session, stage, builder, list(stage.outputs), where, fed_back)
    for name, size in stage.outputs.items():
        if network.results[name].size != size:
            raise (where / "outputs" / name).error(
                f"is {size}, and {stage.model.name} gives {network.results[name].size} values"
            )
    return network
