"""Build the network's input from terms: clip, scale, and stack history."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.contract import PolicySettings, clip_bounds
from sim2real_ros.policy.terms import Reader, TermInputs, TermSetup, find_term
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.state import RobotState

MAX_SIZE = 100_000


class ObservationBuilder:
    """`setup.where` is the policy section."""

    def __init__(self, settings: PolicySettings, setup: TermSetup, goal_size: int, action_size: int) -> None:
        self._settings = settings
        places = [setup.where / "observations" / index for index in range(len(settings.observations))]
        self._setups = [dataclasses.replace(setup, where=where) for where in places]
        self.terms = [
            find_term(t.term, where) for t, where in zip(settings.observations, places, strict=True)
        ]
        self.needs = frozenset[str]().union(*(term.needs for term in self.terms))
        self.widths = self._probe(goal_size, action_size)
        self.lengths = [term.history or settings.history.length for term in settings.observations]
        self.size = sum(width * length for width, length in zip(self.widths, self.lengths, strict=True))
        if self.size > MAX_SIZE:
            raise (setup.where / "observations").error(
                f"builds {self.size} values, over the limit of {MAX_SIZE}"
            )
        frame = Layout({str(index): width for index, width in enumerate(self.widths)})
        self._parts = list(frame.slices.values())
        self._frames = np.zeros((max(self.lengths), frame.size))  # newest first
        self._frame = self._frames[0]
        self._resolve_scales(frame.size)
        self._resolve_order(frame.size, setup.joints)
        self.reset()

    def reset(self) -> None:
        self._readers = list(zip((self._frame[part] for part in self._parts), self._build(), strict=True))
        self._frames[:] = 0
        self._first = True

    def write(self, inputs: TermInputs, out: NDArray[Any]) -> None:
        """Advance the history by one tick, and fill `out`."""
        frames, frame = self._frames, self._frame
        if len(frames) > 1:
            frames[1:] = frames[:-1]
        for part, read in self._readers:
            part[:] = read(inputs)
        if self._clipped:
            unbounded = frame - frame  # NaN where a value is infinite, which the clip would hide
            if self._settings.scale_first:
                np.clip(frame * self._scale, self._low, self._high, out=frame)
            else:
                np.multiply(np.clip(frame, self._low, self._high), self._scale, out=frame)
            frame += unbounded
        elif self._scaled:
            frame *= self._scale
        if len(frames) == 1:
            out[:] = frame
            return
        if self._first and self._settings.history.fill == "first":
            frames[1:] = frame
        self._first = False
        out[:] = frames.take(self._order)

    def describe(self) -> str:
        """Each term's width, as in `joint_vel 12×5`."""
        rows = zip(self._settings.observations, self.widths, self.lengths, strict=True)
        return ", ".join(
            f"{t.term} {width}" + (f"×{length}" if length > 1 else "") for t, width, length in rows
        )

    def _build(self) -> list[Reader]:
        rows = zip(self.terms, self._setups, self._settings.observations, strict=True)
        return [term.build(setup, settings.params) for term, setup, settings in rows]

    def _probe(self, goal_size: int, action_size: int) -> list[int]:
        """Widths, from reading a robot at rest in its default pose."""
        state = RobotState(len(self._setups[0].joints))
        state.values[:] = 0
        state.position[:], state.orientation[0], state.base_orientation[0] = (
            self._setups[0].default_pose,
            1,
            1,
        )
        widths = []
        for term, setup, settings in zip(self.terms, self._setups, self._settings.observations, strict=True):
            try:
                read = term.build(setup, settings.params)
                values = np.asarray(read(TermInputs(state, goal_size, action_size)), dtype=float)
            except InputError:
                raise
            except Exception as error:
                raise setup.where.error(f"the term '{settings.term}' failed: {error!r}") from error
            if values.ndim > 1 or values.size == 0:
                hint = " Does the policy section lack a `goal`?" * (values.size == goal_size == 0)
                raise setup.where.error(f"the term '{settings.term}' gives the shape {values.shape}.{hint}")
            widths.append(values.size)
        return widths

    def _resolve_scales(self, size: int) -> None:
        self._scale, self._low, self._high = np.ones(size), np.full(size, -math.inf), np.full(size, math.inf)
        for term, part, setup in zip(self._settings.observations, self._parts, self._setups, strict=True):
            width = part.stop - part.start
            if isinstance(term.scale, tuple) and len(term.scale) != width:
                raise (setup.where / "scale").error(
                    f"has {len(term.scale)} values, and {term.term} has {width}"
                )
            self._scale[part] = term.scale
            if term.clip is not None:
                self._low[part], self._high[part] = clip_bounds(term.clip, setup.where / "clip")
        self._clipped, self._scaled = bool(np.isfinite(self._low).any()), bool((self._scale != 1).any())

    def _resolve_order(self, size: int, joints: tuple[str, ...]) -> None:
        history, terms = self._settings.history, self._settings.observations
        sign = -1 if history.order == "oldest_first" else 1
        blocks = [(index, lag) for index, length in enumerate(self.lengths) for lag in range(length)]
        if history.layout == "term_major":
            blocks.sort(key=lambda block: (block[0], sign * block[1]))
        else:
            blocks.sort(key=lambda block: (sign * block[1], block[0]))
        order, names = [], []
        for index, lag in blocks:
            name = terms[index].term
            by_joint = self.widths[index] == len(joints) and name.startswith(("joint", "last_action"))
            for place in range(self.widths[index]):
                order.append(lag * size + self._parts[index].start + place)
                names.append(f"{name}[{joints[place] if by_joint else place}]" + (f" t−{lag}" if lag else ""))
        self._order, self.names = np.array(order), tuple(names)
