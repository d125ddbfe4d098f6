"""The gaps from a robot's capsules to each other and to boxes. A gap is in m, and negative in an overlap."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import Array, Vector
from sim2real_ros.robot.skeleton import Skeleton

_TINY = 1e-12  # m² or m⁴, in place of a zero divisor
_BALL_SPACING = 0.5  # radii between the balls that stand for a capsule against a box. They are 3% wider.
_MOST_BALLS = 64  # for one capsule
_LONGEST_SLIDE = 100.0  # m, for one that has no range


@dataclass(frozen=True, eq=False)
class Part:
    """A capsule on a body of a skeleton."""

    link: str
    number: int  # among the link's capsules
    body: int
    ends: Array  # (2, 3), in the body's frame
    radius: float


@dataclass(frozen=True)
class Box:
    """A box along the base's axes, which a part must stay inside or outside."""

    name: str
    min: Vector
    max: Vector
    keep_inside: bool


Gap = tuple[Part, Part | Box]
Overlaps = dict[tuple[str, str], float]  # m by which the capsules of two links overlap before the links touch


class Clearances:
    """Measures gaps for many poses at once. `gaps` has those between two parts first, and then those to a box."""

    def __init__(self, skeleton: Skeleton, gaps: Sequence[Gap], overlaps: Overlaps | None = None) -> None:
        """The gaps between a pair of links in `overlaps` count as that much wider."""
        self.skeleton = skeleton
        pairs = [(part, other) for part, other in gaps if isinstance(other, Part)]
        boxed = [(part, other) for part, other in gaps if isinstance(other, Box)]
        self.gaps: list[Gap] = [*pairs, *boxed]
        self.pair_count = len(pairs)
        self.overlaps = overlaps or {}
        self._prepare_pairs(pairs)
        self._prepare_boxes(boxed)

    def measure(self, positions: Array) -> Array:
        """Return every gap, with shape (poses, gaps), for joint positions of the shape (poses, joints)."""
        placed = self.place(positions)
        return np.hstack([self.between_parts(placed), self.to_boxes(placed)])

    def place(self, positions: Array) -> Array:
        """Return the bodies' transforms side by side, with shape (3 · poses, 4 · bodies)."""
        poses = self.skeleton.place(positions)
        return poses[:, :, :3].transpose(2, 1, 0, 3).reshape(3 * len(positions), -1)

    def between_parts(self, placed: Array) -> Array:
        """Return the gaps between two parts, with shape (poses, gaps), for what `place` returned.

        The nearest points of the lines a + s·u and b + t·v, with w = a − b, are as in Ericson's Real-Time Collision
        Detection, 5.1.9.
        """
        vectors = (placed @ self._lines).reshape(3, 3, len(placed) // 3, self.pair_count)
        u, v, w = vectors
        uv, vw, uw = np.einsum("iapk,iapk->ipk", vectors, vectors.take(_NEXT, axis=0))
        s = (uv * vw - self._vv * uw) / np.maximum(self._uu_vv - uv * uv, _TINY)
        t = (uv * _within_line(s) + vw) / self._vv
        s = (uv * _within_line(t) - uw) / self._uu
        apart = w + _within_line(s) * u - t * v
        return np.sqrt(np.einsum("apk,apk->pk", apart, apart)) - self._radii

    def to_boxes(self, placed: Array) -> Array:
        """Return the gaps between a part and a box, with shape (poses, gaps), for what `place` returned."""
        centres = (placed @ self._balls).reshape(3, len(placed) // 3, len(self._ball_radii))
        beyond = np.abs(centres - self._box_centres) - self._box_halves
        outside = np.maximum(beyond, 0.0)
        distance = np.sqrt(np.einsum("apk,apk->pk", outside, outside)) + np.minimum(beyond.max(axis=0), 0.0)
        return np.minimum.reduceat(self._sides * distance - self._ball_radii, self._first_balls, axis=1)

    def levers(self) -> Array:
        """Return the most that each gap can change per rad or m of each joint, in any pose, as (gaps, joints)."""
        skeleton = self.skeleton
        by_body = np.zeros((len(self.gaps), len(skeleton.bodies)))
        own: dict[Part, Array] = {}
        for row, gap in enumerate(self.gaps):
            parts = [part for part in gap if isinstance(part, Part)]
            for part in parts:
                if part not in own:
                    own[part] = _levers(skeleton, part)
                by_body[row] += own[part]
            if len(parts) == 2:  # a joint that carries both leaves their gap as it is
                shared = set(skeleton.lineage(parts[0].body)) & set(skeleton.lineage(parts[1].body))
                by_body[row, list(shared)] = 0.0
        return by_body @ np.abs(skeleton.gearing)

    def _column(self, part: Part, share: float) -> Array:
        """Return what turns the result of `place` into the point `share` of the way along a part."""
        column = np.zeros((len(self.skeleton.bodies), 4))
        column[part.body, :3] = part.ends[0] + share * (part.ends[1] - part.ends[0])
        column[part.body, 3] = 1.0
        return column.ravel()

    def _prepare_pairs(self, pairs: list[tuple[Part, Part]]) -> None:
        width = 4 * len(self.skeleton.bodies)
        parts = {part for pair in pairs for part in pair}
        columns = {part: (self._column(part, 0.0), self._column(part, 1.0)) for part in parts}
        ends = np.array([[columns[part] for part in pair] for pair in pairs]).reshape(-1, 4, width)
        a, a_end, b, b_end = ends.transpose(1, 2, 0)
        self._lines = np.array([a_end - a, b_end - b, a - b])  # u, v and w
        self._uu = np.maximum((self._lines[0] ** 2).sum(axis=0), _TINY)
        self._vv = np.maximum((self._lines[1] ** 2).sum(axis=0), _TINY)
        self._uu_vv = self._uu * self._vv
        self._radii = np.array([first.radius + second.radius for first, second in pairs])
        self._radii -= [self.overlaps.get((first.link, second.link), 0.0) for first, second in pairs]

    def _prepare_boxes(self, boxed: list[tuple[Part, Box]]) -> None:
        columns: list[Array] = []
        radii = []
        boxes = []
        firsts = []
        for part, box in boxed:
            length = math.dist(*part.ends)
            spans = min(math.ceil(length / max(_BALL_SPACING * part.radius, _TINY)), _MOST_BALLS - 1)
            radius = math.hypot(part.radius, length / max(spans, 1) / 2)
            if box.keep_inside:  # a box is convex, so the ends decide
                spans = 1
                radius = part.radius
            firsts.append(len(columns))
            start = self._column(part, 0.0)
            columns.extend(start + np.linspace(0, 1, spans + 1)[:, None] * (self._column(part, 1.0) - start))
            radii += [radius] * (spans + 1)
            boxes += [box] * (spans + 1)
        self._balls = np.array(columns).reshape(len(columns), 4 * len(self.skeleton.bodies)).T.copy()
        self._ball_radii = np.array(radii)
        self._first_balls = np.array(firsts, dtype=int)
        self._sides = np.array([-1.0 if box.keep_inside else 1.0 for box in boxes])
        low, high = np.array([[box.min, box.max] for box in boxes]).reshape(-1, 2, 3).transpose(1, 2, 0)
        self._box_centres = (low + high)[:, None] / 2
        self._box_halves = (high - low)[:, None] / 2


_NEXT = np.array([1, 2, 0])


def _within_line(share: Array) -> Array:
    """Clip `share` to [0, 1] in place, and return it. `np.clip` takes several times as long."""
    return np.minimum(np.maximum(share, 0.0, out=share), 1.0, out=share)


def _levers(skeleton: Skeleton, part: Part) -> Array:
    """Return the most that a point of a part's line can move per rad or m of each body's joint."""
    levers = np.zeros(len(skeleton.bodies))
    points = part.ends
    beyond = 0.0  # how far the part can be from `points`
    for index in skeleton.lineage(part.body):
        body = skeleton.bodies[index]
        assert body.joint is not None
        if body.joint.kind == "prismatic":
            levers[index] = 1.0
            travel = np.abs(np.array([body.joint.lower, body.joint.upper]) - body.joint.reference).max()
            beyond += min(2 * travel, _LONGEST_SLIDE)  # twice, for a joint that is past its range
        else:
            along = np.outer(points @ body.joint.axis, body.joint.axis)
            beyond += np.linalg.norm(points - along, axis=1).max()
            levers[index] = beyond
            points = along
        points = points @ body.mount[:3, :3].T + body.mount[:3, 3]
    return levers
