"""Computes a chunk from copies of the policy's inputs, so that it can run on another thread."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import CameraFeed, View
from sim2real_ros.policy.contract import PolicySettings, StageSettings, TermSettings
from sim2real_ros.policy.models import Models
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.terms import TermInputs
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState

_OWN_TERMS = "sim2real_ros.policy."


@dataclass(frozen=True)
class Snapshot:
    """What the terms could read at one step."""

    tick: int
    values: list[Array]  # copies of the arrays that `_arrays` lists
    views: dict[str, View]  # empty at a step whose frames no model needs


@dataclass(frozen=True)
class Chunk:
    """One output of the network, and what it was computed from."""

    actions: Array  # (length, values); the first is for the step of the observation
    observation: NDArray[Any]
    outputs: dict[str, dict[str, NDArray[Any]]]  # of the stages
    misfit: int  # the index of an observation that its input could not hold, or −1
    sound: bool  # every input and every action is usable
    seconds: float  # that computing it took


class _ShownFrames(CameraFeed):
    """A feed that gives the view of a snapshot."""

    shown: View = ()

    def view(self) -> View:
        return self.shown


def planner_inputs(settings: PolicySettings, live: TermInputs) -> TermInputs:
    """Return inputs of the same shapes as `live` that share nothing with it, for a planner's models."""
    state = RobotState(live.state.position.size, live.state.foot_force.size)
    inputs = TermInputs(state, live.goal.size, live.last_action.size)
    inputs.arrays = {topic: np.zeros_like(values) for topic, values in live.arrays.items()}
    inputs.cameras = {name: _ShownFrames(camera) for name, camera in settings.cameras.items()}
    return inputs


class Planner:
    """Gives the chunk that the models would give in the foreground, from a snapshot of every step since the last.

    Every history advances at every step. A stage runs only at the steps whose outputs can reach the chunk.
    """

    def __init__(self, settings: PolicySettings, models: Models) -> None:
        """`models` must read `planner_inputs`."""
        self.models = models
        self._length = settings.action.chunk.length
        self._reach = _reach_of_stages(settings, models.builder)
        has_image_term = _has_image_term(settings, models.builder)
        self._frames_at_every_step = has_image_term or any(
            stage.images and self._reach[name] > 0 for name, stage in settings.stages.items()
        )
        self._cameras = tuple(settings.cameras) if has_image_term else settings.seen_cameras

    def snapshot(self, live: TermInputs, is_last: bool) -> Snapshot:
        """Copy this step's inputs. `is_last` says that a chunk is computed from this very step."""
        views = {}
        if is_last or self._frames_at_every_step:
            views = {name: live.cameras[name].view() for name in self._cameras}
        return Snapshot(live.tick, [values.copy() for values in _arrays(live)], views)

    def compute(self, steps: Sequence[Snapshot], is_first: bool) -> Chunk:
        """Return the chunk of the last of `steps`. The first chunk of a run starts from cleared models."""
        began = time.perf_counter()
        models = self.models
        network = models.network
        if is_first:
            models.reset()
        finite = True
        for steps_left, snapshot in zip(reversed(range(len(steps))), steps, strict=True):
            self._load(snapshot)
            idle = [name for name, reach in self._reach.items() if reach < steps_left]
            finite = models.run_stages(idle) and finite
            models.builder.write(models.inputs, network.observation)
        if network.images:
            network.show(models.views(network))
        network.run(models.inputs.tick)

        (output,) = network.results.values()
        actions = output.astype(float).reshape(self._length, -1)
        finite = finite and bool(np.isfinite(network.observation).all() and np.isfinite(actions).all())
        outputs = {
            stage: {name: values.copy() for name, values in results.items()}
            for stage, results in models.inputs.outputs.items()
        }
        seconds = time.perf_counter() - began
        sound = finite and network.sound
        return Chunk(actions, network.observation.copy(), outputs, network.misfit, sound, seconds)

    def _load(self, snapshot: Snapshot) -> None:
        inputs = self.models.inputs
        inputs.tick = snapshot.tick
        for target, values in zip(_arrays(inputs), snapshot.values, strict=True):
            target[...] = values
        for name, feed in inputs.cameras.items():
            assert isinstance(feed, _ShownFrames)
            feed.shown = snapshot.views.get(name, ())


def _arrays(inputs: TermInputs) -> list[Array]:
    efforts = [inputs.base_effort, inputs.last_effort, inputs.last_residual]
    return [inputs.state.values, inputs.goal, inputs.last_action, *efforts, *inputs.arrays.values()]


def _terms(
    section: PolicySettings | StageSettings, builder: ObservationBuilder
) -> Iterator[tuple[TermSettings, int, bool]]:
    """Yield each term of one model, with its longest lag, and whether it is a user's, which may read anything."""
    for index, (settings, term) in enumerate(zip(section.observations, builder.terms, strict=False)):
        lag = max(entry.lag for entry in builder.entries if entry.term == index)
        yield settings, lag, not term.factory.__module__.startswith(_OWN_TERMS)


def _has_image_term(settings: PolicySettings, builder: ObservationBuilder) -> bool:
    terms = list(_terms(settings, builder))
    for name, stage in settings.stages.items():
        terms += _terms(stage, builder.stages[name])
    return any(is_users or term.term == "image" for term, _, is_users in terms)


def _reach_of_stages(settings: PolicySettings, builder: ObservationBuilder) -> dict[str, float]:
    """Return, for each stage, how many steps before a chunk's observation its outputs still matter.

    That is every step for a stage that carries state, and otherwise as far back as the terms that read it look.
    """
    reach = dict.fromkeys(settings.stages, 0.0)
    for name, stage in settings.stages.items():
        if stage.recurrent or stage.feedback:
            reach[name] = math.inf
        for source in stage.feedback.values():
            if source.stage is not None:
                reach[source.stage] = math.inf

    def extend(terms: Iterator[tuple[TermSettings, int, bool]], own_reach: float, earlier: list[str]) -> None:
        for term, lag, is_users in terms:
            for name in earlier:
                if is_users or term.params.get("stage") == name:
                    reach[name] = max(reach[name], own_reach + lag)

    names = list(settings.stages)
    extend(_terms(settings, builder), 0.0, names)
    for place, name in reversed(list(enumerate(names))):  # a stage reads only those before it
        extend(_terms(settings.stages[name], builder.stages[name]), reach[name], names[:place])
    return reach
