"""Capsules that enclose a link's shapes. Lengths are in m."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.mesh_files import read_triangles
from sim2real_ros.robot.meshes import NOT_FOUND, find_mesh
from sim2real_ros.robot.quantities import Array, NonNegative, Vector
from sim2real_ros.robot.shapes import Shape

LARGEST_SHAPE = 10.0  # m from the link's origin. A mesh that is larger is in millimetres.
_MOST_BARS = 3  # capsules for one box
_CUTS = (
    (),
    (0.27,),
    (0.51,),
    (0.73,),
    (0.17, 0.83),
    (0.24, 0.76),
    (0.33, 0.67),
)  # to try, as shares of a mesh's length
_CUT_COST = 1.03  # a cut must save this much volume
_GRID = 1e-4  # m. A fitted capsule is rounded to it, so that machines agree on the fingerprint.
_SEARCH_POINTS = 600  # of a mesh's, on which its capsule's axis is sought. The radius encloses them all.
_FINE_TRIANGLES = 20_000  # up to which a coarse mesh is subdivided, so that it can be split anywhere
_CENTRING_STEPS = 40


@dataclass(frozen=True)
class Capsule:
    """All points within `radius` of the line from `start` to `end`, in a link's frame. With no `end`, a sphere."""

    radius: NonNegative
    start: Vector = (0.0, 0.0, 0.0)
    end: Vector | None = None

    @property
    def ends(self) -> Array:
        """Return both ends of the line, with shape (2, 3)."""
        return np.array([self.start, self.start if self.end is None else self.end])

    @property
    def volume(self) -> float:
        """Return the volume, in m³."""
        length = math.dist(self.start, self.end or self.start)
        return math.pi * self.radius**2 * (length + 4 / 3 * self.radius)


def bounding_capsules(shape: Shape, folder: Path) -> list[Capsule]:
    """Return capsules that enclose `shape`. Raise InputError if it cannot be read. Meshes are sought from `folder`."""
    if shape.problem:
        raise InputError(shape.problem)
    if shape.kind == "mesh":
        return _mesh_capsules(shape, folder)
    if min(shape.size) < 0:
        raise InputError(f"its {shape.kind} has a negative size")
    _check_size(np.abs(shape.placement[:3, 3]).max() + max(shape.size), f"its {shape.kind}")
    if shape.kind == "box":
        return [_moved(capsule, shape.placement) for capsule in _box_capsules(shape.size)]
    return [_moved(_round_capsule(shape.kind, shape.size), shape.placement)]


def enclosing_capsule(points: Array, padding: float = 0.0) -> Capsule:
    """Return a small capsule that holds a ball of radius `padding` around each of `points`, with shape (n, 3)."""
    capsule = _fit(points)
    return _rounded(capsule.ends, capsule.radius + padding)


def _round_capsule(kind: str, size: tuple[float, ...]) -> Capsule:
    if kind == "sphere":
        return Capsule(size[0])
    if kind == "ellipsoid":
        _, middle, longest = sorted(size)
        reach: Any = (longest - middle) * np.eye(3)[np.argmax(size)]
        return Capsule(middle, tuple(-reach), tuple(reach))
    radius, half_length = size
    along = Capsule(radius, (0.0, 0.0, -half_length), (0.0, 0.0, half_length))
    ball = Capsule(math.hypot(radius, half_length))
    is_disc = kind == "cylinder" and ball.volume < along.volume and half_length < radius / 2
    return ball if is_disc else along


@functools.lru_cache(maxsize=256)
def _box_capsules(half_sizes: tuple[float, ...]) -> list[Capsule]:
    """Cut the box into bars along its longest side, as nearly square as may be, and enclose each."""
    thin, wide, long = np.argsort(half_sizes, kind="stable")
    count = min(max(round(half_sizes[wide] / max(half_sizes[thin], _GRID)), 1), _MOST_BARS)
    half_width = half_sizes[wide] / count
    capsules = []
    for bar in range(count):
        ends = np.zeros((2, 3))
        ends[:, long] = -half_sizes[long], half_sizes[long]
        ends[:, wide] = (2 * bar + 1 - count) * half_width
        (a, b, c), (x, y, z) = ends.tolist()
        capsules.append(Capsule(math.hypot(half_sizes[thin], half_width), (a, b, c), (x, y, z)))
    return capsules


def mesh_triangles(shape: Shape, folder: Path) -> Array:
    """Return the triangles of a shape that has a mesh file, in its link's frame, with shape (triangles, 3, 3)."""
    return _placed_triangles(_mesh_file(shape, folder), _mesh_transform(shape))


def _mesh_file(shape: Shape, folder: Path) -> Path:
    file = find_mesh(shape.mesh, folder)
    if file is None:
        raise InputError(f"{shape.mesh}: {NOT_FOUND}")
    return file


def _mesh_transform(shape: Shape) -> Array:
    return shape.placement @ np.diag([*shape.size, 1.0])


def _placed_triangles(file: Path, transform: Array) -> Array:
    triangles = read_triangles(file) @ transform[:3, :3].T + transform[:3, 3]
    _check_size(np.abs(triangles).max(), str(file))
    return triangles


def _mesh_capsules(shape: Shape, folder: Path) -> list[Capsule]:
    transform = _mesh_transform(shape)
    if shape.vertices:
        points = np.reshape(shape.vertices, (-1, 3)) @ transform[:3, :3].T + transform[:3, 3]
        _check_size(np.abs(points).max(), "its mesh")
        return [enclosing_capsule(points)]
    file = _mesh_file(shape, folder)
    status = file.stat()
    return _file_capsules(file, (status.st_mtime_ns, status.st_size), tuple(transform.ravel().tolist()))


@functools.lru_cache(maxsize=256)
def _file_capsules(file: Path, version: tuple[int, int], transform: tuple[float, ...]) -> list[Capsule]:
    """Return the capsules of a mesh file, from the best of a few cuts across it. `version` is only for the cache."""
    # A capsule is convex, so one that holds a triangle's corners holds all of it.
    triangles = _subdivided(_placed_triangles(file, np.reshape(transform, (4, 4))))
    centres = triangles.mean(axis=1)
    along = centres[:, np.ptp(centres, axis=0).round(6).argmax()].round(9)
    shares = (along - along.min()) / max(np.ptp(along), _GRID)

    def pieces(cuts: tuple[float, ...]) -> list[Array]:
        piece = np.searchsorted(cuts, shares)
        return [triangles[piece == each].reshape(-1, 3) for each in np.unique(piece)]

    def cost(cuts: tuple[float, ...]) -> float:
        return round(sum(_bulk(_fit(_sparse(points))) for points in pieces(cuts)) * _CUT_COST ** len(cuts), 9)

    return [enclosing_capsule(points) for points in pieces(min(_CUTS, key=cost))]


def _bulk(capsule: Capsule) -> float:
    """Return a capsule's volume with only one of its caps, since those of neighbouring pieces lie in each other."""
    return capsule.volume - 2 / 3 * math.pi * capsule.radius**3


def _check_size(size: float, what: str) -> None:
    if not size <= LARGEST_SHAPE:
        raise InputError(f"{what} reaches {size:.0f} m from the link. Is it in millimetres?")


def _subdivided(triangles: Array) -> Array:
    """Halve the triangles that are long beside the whole mesh, across their longest edge."""
    longest_allowed = np.ptp(triangles.reshape(-1, 3), axis=0).max() / 16
    while len(triangles) < _FINE_TRIANGLES:
        edges = np.linalg.norm(triangles - np.roll(triangles, -1, axis=1), axis=2).round(9)
        is_long = edges.max(axis=1) > longest_allowed + _GRID
        if not is_long.any():
            break
        order = (edges[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[is_long], order[..., None], axis=1).swapaxes(0, 1)
        middle = (a + b) / 2
        halves = [np.stack([a, middle, c], axis=1), np.stack([middle, b, c], axis=1)]
        triangles = np.concatenate([triangles[~is_long], *halves])
    return triangles


def _sparse(points: Array) -> Array:
    """Return a few of the points, with the outermost along each axis among them."""
    stride = math.ceil(len(points) / _SEARCH_POINTS)
    return np.concatenate([points[::stride], points[points.argmin(axis=0)], points[points.argmax(axis=0)]])


def _fit(points: Array) -> Capsule:
    """Return the smallest of the capsules around `points` along an axis of the frame, or along their length."""
    sparse = _sparse(points)
    directions = list(np.eye(3))
    spreads, principal = np.linalg.eigh(np.cov(sparse.T, bias=True))
    if spreads[2] > 1.1 * spreads[1]:  # otherwise rounding would choose the direction
        longest = principal[:, 2].round(4)
        directions.append(longest / np.linalg.norm(longest) * np.sign(longest[np.abs(longest).argmax()]))
    axes = np.array(directions)

    # The centre of the smallest circle around the points as seen along each axis, by Bădoiu and Clarkson's steps.
    flat = sparse - (axes @ sparse.T)[..., None] * axes[:, None]
    centres = (flat.min(axis=1) + flat.max(axis=1)) / 2
    squares = (flat**2).sum(axis=2)
    best = centres.copy()
    least = np.full(len(axes), math.inf)
    rows = np.arange(len(axes))
    for step in range(_CENTRING_STEPS):
        distances = (squares - 2 * (flat @ centres[..., None])[..., 0]).round(12)
        furthest = distances.argmax(axis=1)
        squared_radius = distances[rows, furthest] + (centres**2).sum(axis=1)
        improved = squared_radius < least - 1e-10
        best[improved] = centres[improved]
        least[improved] = squared_radius[improved]
        centres = centres + (flat[rows, furthest] - centres) / (step + 5)

    widths = (1.0, 1.1)  # a wider capsule can be shorter
    choices = [(centre, axis, width) for centre, axis in zip(best, axes, strict=True) for width in widths]
    return _around(points, *min(choices, key=lambda choice: round(_around(sparse, *choice).volume, 9)))


def _around(points: Array, centre: Array, axis: Array, width: float) -> Capsule:
    """Return the shortest capsule on this line that holds `points`, with `width` times the least radius."""
    offsets = points - centre
    along = offsets @ axis
    across = np.maximum((offsets**2).sum(axis=1) - along**2, 0.0)  # squared
    squared_radius = across.max() * width**2
    cap = np.sqrt(squared_radius - across)
    low = (along + cap).min()
    high = (along - cap).max()
    if low > high:  # a sphere anywhere between the two holds them
        low = high = (low + high) / 2
    return Capsule(math.sqrt(squared_radius), tuple(centre + low * axis), tuple(centre + high * axis))


def _moved(capsule: Capsule, placement: Array) -> Capsule:
    return _rounded(capsule.ends @ placement[:3, :3].T + placement[:3, 3], capsule.radius)


def _rounded(ends: Array, radius: float) -> Capsule:
    """Return the capsule on the grid that holds this one."""
    snapped = ends.round(9).round(4) + 0.0  # adding zero turns −0 into 0
    needed = radius + np.linalg.norm(snapped - ends, axis=1).max()
    start, end = map(tuple, snapped.tolist())
    return Capsule(round(math.ceil(needed / _GRID - 1e-4) * _GRID, 4), start, end)
