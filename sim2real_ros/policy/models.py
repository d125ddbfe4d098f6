"""A policy's models: its stages and its own network, each with the builder of its observation."""

from __future__ import annotations

import dataclasses
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import View
from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.contract import PolicySettings, StageSettings
from sim2real_ros.policy.network import InferenceSettings, Network, check_carried, open_session
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.terms import TermInputs, TermSetup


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


class Models:
    """Opens a policy's models, and runs them on `inputs`. One thread at a time may use it."""

    def __init__(
        self, settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, inputs: TermInputs
    ) -> None:
        where = setup.where
        self.inputs = inputs
        self.builder = new_builder(settings, setup)
        self.stages: dict[str, Network] = {}
        self._stages = []
        for name, stage in settings.stages.items():
            builder = self.builder.stages[name]
            network = _stage_network(
                stage, builder, inference, where / "stages" / name, _fed_back(settings, name)
            )
            inputs.outputs[name] = network.results
            self._stages.append((name, builder, network, stage.bound))
            self.stages[name] = network
        session = open_session(settings.model, inference, Where(where.file, "runtime.inference"))
        wanted = settings.output if isinstance(settings.output, tuple) else (settings.output,)
        self.network = Network(session, settings, self.builder, wanted, where, _fed_back(settings, None))
        if settings.action.chunk.background:
            for network in (*self.stages.values(), self.network):
                network.allow_cancelling()
        # Inputs of stages, and the outputs that feed them.
        self.feedback = self._link_feedback(settings, where)

    def reset(self) -> None:
        """Clear the history and the recurrent state."""
        for _, builder, network, _ in self._stages:
            builder.reset()
            network.reset()
        self.builder.reset()
        self.network.reset()

    def cancel(self) -> None:
        """Have background models give up their runs, until the next `reset`. Any thread may call it."""
        for network in (*self.stages.values(), self.network):
            network.cancel()

    def views(self, network: Network) -> dict[str, View]:
        """Return the frames that one network is given at this step, by camera. The log keeps them exactly."""
        cameras = self.inputs.cameras
        return {name: cameras[name].view() for image in network.images.values() for name in image.cameras}

    def run_stages(self, idle: Container[str] = ()) -> bool:
        """Run the models that feed the policy. Return whether their inputs and latents were all usable.

        The stages named in `idle` only advance their history, and keep their last outputs.
        """
        if self.inputs.tick > 0:
            for state, result in self.feedback:
                state[...] = result
        finite = True
        for name, builder, network, bound in self._stages:
            builder.write(self.inputs, network.observation)
            if name in idle:
                continue
            if network.images:
                network.show(self.views(network))
            network.run(self.inputs.tick)
            finite = finite and network.sound and bool(np.isfinite(network.observation).all())
            if bound is not None:
                for latent in network.results.values():
                    finite = finite and bool(np.isfinite(latent).all())
                    np.clip(latent, -bound, bound, out=latent, casting="unsafe")
        return finite

    def _link_feedback(
        self, settings: PolicySettings, where: Where
    ) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        links = []
        for name, stage in settings.stages.items():
            for port, source in stage.feedback.items():
                network = self.network if source.stage is None else self.stages[source.stage]
                state = self.stages[name].feed[port]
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
