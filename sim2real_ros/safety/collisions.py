"""Keep the links away from each other and from the zones, all along the way that the robot needs to stop."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sim2real_ros.robot.capsules import Capsule
from sim2real_ros.robot.clearances import Box, Clearances, Gap
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.saturation import Envelope, stopping_distance

SLACK = 0.2  # of a gap's margin, by which it may narrow while the robot leaves
PATH_STEP = 0.04  # m that a gap may change between two poses that are checked on the way to rest
MOST_PATH_STEPS = 32
LONGEST_BACK_OFF = 0.03  # rad of any joint, and a tenth of it in m
_NUDGE = 1e-4  # rad or m, to find which way a gap widens
_ROUNDING = 1e-6  # m by which a measured gap may be off
_SHARES = [np.linspace(0, 1, steps + 1)[:, None] for steps in range(MOST_PATH_STEPS + 1)]


@dataclass(frozen=True)
class CollisionModel:
    """What the guard watches, and what it leaves out. Lengths are in m."""

    capsules: dict[str, tuple[Capsule, ...]]  # by link, in the link's own frame
    clearances: Clearances
    margins: Array  # (gaps,): the least that each gap may be
    levers: Array  # (gaps, joints): the most that each gap changes per rad or m of each joint
    lookahead: float  # s at the present speed, on top of the stopping distance
    left_out: dict[str, list[tuple[str, str]]]  # by the reason: two links, or a link and a zone
    unguarded: dict[str, str]  # why, by link

    def terms(self) -> dict[str, float]:
        """Return the lookahead, and each gap's margin by the gap's name, to a tenth of a millimetre."""
        margins = zip(self.clearances.gaps, self.margins.round(4).tolist(), strict=True)
        return {"lookahead": self.lookahead, **{_key(gap): margin for gap, margin in margins}}


class CollisionGuard:
    """Finds the gaps that would be under their margin before the robot can be at rest.

    A run may begin with a gap inside its margin, so that the robot can leave. That gap then gets a floor, a little
    under its width, in place of the margin. The floor outlives the run and is never lowered, so repeated runs
    cannot creep in. It is dropped once the gap is clear of the margin.
    """

    saved_fields: ClassVar = {"floors": "floors"}

    def __init__(self, model: CollisionModel, envelope: Envelope) -> None:
        """The stopping distance is that of `envelope`."""
        self._model = model
        self._envelope = envelope
        self._clearances = model.clearances
        self._keys = [_key(gap) for gap in model.clearances.gaps]
        self._slack = SLACK * model.margins
        self._longest_levers = model.levers.max(axis=0, initial=0.0)
        self.floors = {}

        # A gap cannot reach its margin before the joints have moved far enough from where it was last measured.
        pairs = slice(model.clearances.pair_count)
        boxes = slice(model.clearances.pair_count, None)
        self._kinds = [
            (rows, measure, _Room(model.levers[rows], model.margins[rows]))
            for rows, measure in ((pairs, model.clearances.between_parts), (boxes, model.clearances.to_boxes))
            if model.margins[rows].size
        ]

    @property
    def floors(self) -> dict[str, float]:
        """Return the floor of each gap that has one, in m."""
        return {key: float(self._least[row]) for row, key in enumerate(self._keys) if self._has_floor[row]}

    @floors.setter
    def floors(self, floors: dict[str, float]) -> None:
        margins = self._model.margins
        self._set_least(np.minimum([floors.get(key, math.inf) for key in self._keys], margins))

    def begin(self, position: Array) -> None:
        """Give a floor to each gap that a run begins too close to, unless it has one."""
        (gaps,) = self._clearances.measure(position[None])
        lowered = np.minimum(gaps - self._slack, self._model.margins)
        self._set_least(np.where(self._has_floor, self._least, lowered))

    def check(self, state: RobotState, in_run: bool) -> list[Finding]:
        """Return a finding for the worst gap between links, and one for the worst to a zone. The state is finite.

        Between runs only a gap that is under its floor is a fault.
        """
        position = state.position
        if self._any_floor:
            (gaps,) = self._clearances.measure(position[None])
            margins = self._model.margins
            self._set_least(np.where(gaps > margins + self._slack, margins, self._least))
            if not in_run:
                (rows,) = (self._has_floor & (gaps < self._least)).nonzero()
                return [self._refusal(row, gaps[row]) for row in rows[:1]]
        if not in_run:
            return []

        travel = stopping_distance(state.velocity, self._envelope) + self._model.lookahead * state.velocity
        distance = np.abs(travel)
        findings = []
        placed = None
        for rows, measure, room in self._kinds:
            if room.suffices(position, distance):
                continue
            if placed is None:
                steps = min(self._longest_levers @ distance / PATH_STEP + 1, MOST_PATH_STEPS)
                placed = self._clearances.place(position + _SHARES[int(steps)] * travel)
            gaps = measure(placed)
            room.measured(position, gaps[0])
            spare = gaps - self._least[rows]
            if not spare.min() >= 0:
                worst = int(spare.min(axis=0).argmin())
                findings.append(self._trip((rows.start or 0) + worst, gaps[:, worst]))
        return findings

    def back_off(self, position: Array, length_scale: Array) -> Array:
        """Return the small move of the joints that gives each gap its slack back, so that the next run can leave."""
        nudged = position + _NUDGE * np.vstack([np.zeros_like(position), np.diag(length_scale)])
        gaps = self._clearances.measure(nudged)
        lacking = self._least + self._slack - gaps[0]
        tight = lacking > 0
        slopes = (gaps[1:, tight] - gaps[0, tight]).T / _NUDGE
        # Damped least squares: a gap that hardly answers to any joint asks for no great move.
        normal = slopes.T @ slopes + 1e-4 * np.eye(len(position))
        move = np.linalg.solve(normal, slopes.T @ lacking[tight])
        move *= LONGEST_BACK_OFF / max(np.abs(move).max(), LONGEST_BACK_OFF)
        return (move * length_scale).round(5) + 0.0  # the last bits differ between machines

    def _set_least(self, least: Array) -> None:
        self._least = least  # each gap's floor, or else its margin
        self._has_floor = least < self._model.margins
        self._any_floor = bool(self._has_floor.any())

    def _trip(self, row: int, gaps: Array) -> Finding:
        fault, subject = _describe(self._clearances.gaps[row], gaps[0])
        least = f"{1e3 * self._least[row]:.0f} mm"
        if gaps[0] < self._least[row]:
            return Finding(fault, f"{subject}, and the least is {least}")
        return Finding(fault, f"{subject}, and at this speed it may not stop before the least gap of {least}")

    def _refusal(self, row: int, gap: float) -> Finding:
        fault, subject = _describe(self._clearances.gaps[row], gap)
        advice = "Move it clear with the robot's own controls"
        return Finding(fault, f"{subject}, which is closer than when the last runs began. {advice}")


class _Room:
    """How far the joints may move from the pose of the last measurement before a gap could be at its margin."""

    def __init__(self, levers: Array, margins: Array) -> None:
        self._levers = levers
        self._margins = margins + _ROUNDING
        self._position = np.zeros(levers.shape[1])
        self._room = np.full(len(margins), -math.inf)

    def measured(self, position: Array, gaps: Array) -> None:
        self._position = position.copy()
        self._room = gaps - self._margins

    def suffices(self, position: Array, distance: Array) -> bool:
        """Return whether every gap is sure to keep its margin, within `distance` of `position` on each joint."""
        at_risk = self._levers.dot(np.abs(position - self._position) + distance) >= self._room
        return b"\x01" not in at_risk.tobytes()  # several times quicker than `any`


def _key(gap: Gap) -> str:
    part, other = gap
    name = (
        f"zone {other.name} {other.min} {other.max}"
        if isinstance(other, Box)
        else f"{other.link} {other.number}"
    )
    return f"{part.link} {part.number}, {name}"


def _describe(gap: Gap, width: float) -> tuple[Fault, str]:
    part, other = gap
    size = f"the gap is {1e3 * width:.0f} mm"
    if isinstance(other, Box):
        verb = "leaving" if other.keep_inside else "entering"
        return Fault.ZONE, f"{part.link} is {verb} '{other.name}': {size}"
    return Fault.COLLISION, f"{part.link} and {other.link}: {size}"
