"""Build a network's input from terms: clip, scale, and stack history."""

from __future__ import annotations

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.contract import (
    PolicySettings,
    ResidualSettings,
    StageSettings,
    TermSettings,
    clip_bounds,
)
from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, find_term
from sim2real_ros.robot.band import all_finite, clip
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.state import RobotState

MAX_SIZE = 100_000


class Entry(NamedTuple):
    """Where one value of the observation comes from."""

    term: int  # its place in the contract's list
    label: str  # a joint, or a place in the term
    lag: int  # ticks before now


class _Place(NamedTuple):
    """One of a term's values at one tick of the history."""

    term: int  # its place in the contract's list
    value: int  # its place in the term
    rank: int  # its place among that term's lags
    lag: int  # ticks before now


class ObservationBuilder:
    """Builds a network's observation from its terms, and keeps their history.

    Where the network has several inputs, they follow one another in the order of their first terms.
    """

    def __init__(
        self,
        settings: PolicySettings | StageSettings | ResidualSettings,
        setup: TermSetup,
        action_labels: tuple[str, ...],
    ) -> None:
        """Find the terms and lay out the observation. `setup.where` is the section that holds `observations`."""
        self._settings = settings
        self.cameras = setup.cameras
        terms = settings.observations
        places = [setup.where / "observations" / index for index in range(len(terms))]
        self._setups = [dataclasses.replace(setup, where=where) for where in places]
        self._terms = [find_term(t.term, where) for t, where in zip(terms, places, strict=True)]
        self.terms = list(self._terms)  # with `needs`, these cover the stages too
        self.needs = frozenset[str]().union(*(term.needs for term in self.terms))
        self.stages: dict[str, ObservationBuilder] = {}
        self.residual: ObservationBuilder | None = None
        self.widths = self._probe(setup, len(action_labels))
        self._lags = [self._lags_of(term) for term in terms]
        self.lengths = [len(lags) for lags in self._lags]
        self.size = sum(width * length for width, length in zip(self.widths, self.lengths, strict=True))
        if self.size > MAX_SIZE:
            hint = ". Give a large image an input of its own, under `images`" if self.cameras else ""
            raise (setup.where / "observations").error(
                f"builds {self.size} values, over the limit of {MAX_SIZE}{hint}"
            )
        frame = Layout({str(index): width for index, width in enumerate(self.widths)})
        self._parts = list(frame.slices.values())
        depth = 1 + max((max(lags) for lags in self._lags), default=0)
        self._frames = np.zeros((depth, frame.size))  # newest first
        self._frame = self._frames[0]
        self._resolve_scales(frame.size)
        self._resolve_order(frame.size, setup.joints, action_labels)
        self.reset()

    def add_stage(self, name: str, builder: ObservationBuilder) -> None:
        """Attach a stage's builder, so that `terms` and `needs` cover it."""
        self.stages[name] = builder
        self._cover(builder)

    def add_residual(self, builder: ObservationBuilder) -> None:
        """Attach the residual's builder, so that `terms` and `needs` cover it."""
        self.residual = builder
        self._cover(builder)

    def _cover(self, builder: ObservationBuilder) -> None:
        self.terms += builder.terms
        self.needs |= builder.needs

    def reset(self) -> None:
        """Clear the history, and build each term anew so that it keeps no state from the last run."""
        parts = [self._frame[part] for part in self._parts]
        self._readers = list(zip(parts, self._build(), strict=True))
        self._frames[:] = 0
        self._first = True

    def write(self, inputs: TermInputs, out: NDArray[Any]) -> None:
        """Advance the history by one tick, and fill `out`."""
        frames = self._frames
        frame = self._frame
        if not self._plain:
            frames[1:] = frames[:-1]
        for part, read in self._readers:
            part[...] = read(inputs)
        if self._clipped:
            self._clip(frame)
        elif self._scaled:
            frame *= self._scale
        if self._plain:
            out[...] = frame
            return
        if self._first and self._settings.history.fill == "first":
            frames[1:] = frame
        self._first = False
        out[...] = frames.take(self._order)

    def constants(self) -> NDArray[Any]:
        """Return the observation with the values of its `constant` terms, and zero for all others."""
        frame = np.zeros_like(self._frame)
        for term, part in zip(self._settings.observations, self._parts, strict=True):
            if term.term == "constant":
                frame[part] = term.params["values"]
        self._clip(frame)
        fixed = [self._settings.observations[entry.term].term == "constant" for entry in self.entries]
        return np.where(fixed, frame.take(self._order, mode="wrap"), 0.0)

    def describe(self) -> str:
        """Return each term's width and history as text, such as `joint_vel 12×5`."""
        texts = []
        for term, width, length in zip(self._settings.observations, self.widths, self.lengths, strict=True):
            history = f"×{length}" if length > 1 else ""
            texts.append(f"{term.term} {width}{history}")
        return ", ".join(texts)

    def _clip(self, frame: NDArray[Any]) -> None:
        if not all_finite(frame):
            frame[~np.isfinite(frame)] = math.nan  # the clip would hide an infinity
        if self._settings.scale_first:
            clipped = clip(frame * self._scale, self._low, self._high)
        else:
            clipped = clip(frame, self._low, self._high) * self._scale
        np.add(clipped, 0.0, frame)  # adding zero turns −0 into 0

    def _build(self) -> list[Reader]:
        rows = zip(self._terms, self._setups, self._settings.observations, strict=True)
        return [term.build(setup, settings.params) for term, setup, settings in rows]

    def _lags_of(self, term: TermSettings) -> list[int]:
        history = self._settings.history
        if history.lags and term.history is None:
            return list(history.lags)
        lags = list(range(term.history or history.length))
        return lags[::-1] if history.order == "oldest_first" else lags

    def _probe(self, section: TermSetup, action_size: int) -> list[int]:
        """Return each term's width, found by reading a robot at rest in its default pose."""
        state = RobotState(len(section.joints))
        state.values[:] = 0
        state.position[:] = section.default_pose
        state.orientation[0] = 1
        state.base_orientation[0] = 1
        inputs = TermInputs(state, section.goal_size, action_size)
        inputs.goal[3:4] = 1  # so that a pose has an orientation
        inputs.arrays = {topic: np.zeros(size) for topic, size in section.arrays.items()}
        inputs.cameras = {name: CameraFeed(camera) for name, camera in section.cameras.items()}
        for stage, sizes in section.outputs.items():
            inputs.outputs[stage] = {name: np.full(size, 0.5) for name, size in sizes.items()}
        widths = []
        for term, setup, settings in zip(self._terms, self._setups, self._settings.observations, strict=True):
            try:
                values = np.asarray(term.build(setup, settings.params)(inputs), dtype=float)
            except InputError:
                raise
            except Exception as error:
                raise setup.where.error(f"the term '{settings.term}' failed: {error!r}") from error
            if values.ndim > 1 or values.size == 0:
                lacks_goal = values.size == 0 and section.goal_size == 0
                hint = " Does the policy section lack a `goal`?" if lacks_goal else ""
                raise setup.where.error(f"the term '{settings.term}' gives the shape {values.shape}.{hint}")
            widths.append(values.size)
        return widths

    def _resolve_scales(self, size: int) -> None:
        self._scale = np.ones(size)
        self._low = np.full(size, -math.inf)
        self._high = np.full(size, math.inf)
        for term, part, setup in zip(self._settings.observations, self._parts, self._setups, strict=True):
            width = part.stop - part.start
            if isinstance(term.scale, tuple) and len(term.scale) != width:
                raise (setup.where / "scale").error(
                    f"has {len(term.scale)} values, and {term.term} has {width}"
                )
            self._scale[part] = term.scale
            if term.clip is not None:
                self._low[part], self._high[part] = clip_bounds(term.clip, setup.where / "clip")
        self._clipped = bool(np.isfinite(self._low).any())
        self._scaled = bool((self._scale != 1).any())

    def _resolve_order(self, size: int, joints: tuple[str, ...], action_labels: tuple[str, ...]) -> None:
        """Work out which term, label and lag each value of the observation comes from."""
        terms = self._settings.observations
        targets = [term.input or self._settings.input for term in terms]
        labels = [
            _labels(term, width, joints, action_labels)
            for term, width in zip(terms, self.widths, strict=True)
        ]
        self.inputs: dict[str | None, int] = dict.fromkeys(targets, 0)  # their sizes; None is the unnamed one
        order: list[int] = []
        self.entries: list[Entry] = []
        for target in self.inputs:
            places = self._ordered_places([index for index, own in enumerate(targets) if own == target])
            self.inputs[target] = len(places)
            for index, value, _, lag in places:
                order.append(lag * size + self._parts[index].start + value)
                self.entries.append(Entry(index, labels[index][value], lag))
        self._order = np.array(order, dtype=int)
        self._plain = order == list(range(size))  # the observation is the newest frame as it stands
        names = []
        for entry in self.entries:
            when = f" t−{entry.lag}" if entry.lag else ""
            names.append(f"{terms[entry.term].term}[{entry.label}]{when}")
        self.names = tuple(names)

    def _ordered_places(self, terms: list[int]) -> list[_Place]:
        """Return the values of the terms that feed one input, in its order.

        Neighbouring terms that are frame-major share their frames.
        """
        history = self._settings.history
        layouts = [term.layout or history.layout for term in self._settings.observations]
        ordered = []
        for layout, neighbours in itertools.groupby(terms, key=lambda index: layouts[index]):
            places = [
                _Place(index, value, rank, lag)
                for index in neighbours
                for rank, lag in enumerate(self._lags[index])
                for value in range(self.widths[index])
            ]
            # The sorts are stable, so whatever they do not compare stays term-major.
            if layout == "joint_major":
                places.sort(key=lambda place: (place.term, place.value))
            elif layout == "frame_major" and history.lags:
                places.sort(key=lambda place: place.rank)
            elif layout == "frame_major":
                places.sort(key=lambda place: place.lag, reverse=history.order == "oldest_first")
            ordered += places
        return ordered


def _labels(
    term: TermSettings, width: int, joints: tuple[str, ...], action_labels: tuple[str, ...]
) -> list[str]:
    """Return a label for each of a term's values: its joint where there is one for each, or else its index."""
    default = action_labels if term.term == "last_action" else joints
    names = term.params.get("joints") or default
    by_joint = term.term.startswith(("joint", "last_action")) and isinstance(names, list | tuple)
    if by_joint and len(names) == width:
        return [str(name) for name in names]
    return [str(index) for index in range(width)]
