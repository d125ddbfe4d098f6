"""Hold the capsules of links that are a few joints apart against their meshes.

A wrist packs its links so tightly that capsules alone would forbid half of its range.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection

import numpy as np

from sim2real_ros.robot.capsules import mesh_triangles
from sim2real_ros.robot.clearances import Clearances, Gap, Part
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.shapes import shapes_to_enclose
from sim2real_ros.robot.skeleton import Skeleton
from sim2real_ros.robot.surfaces import CELL, Surface

Links = tuple[str, str]
SPACING = 0.03  # m: the most that a link moves between two poses of the grid
MOST_JOINTS = 3
MOST_POSES = 20_000
_REFINEMENTS = 3
_POSES_AROUND = 200


def examine_near_links(
    robot: Robot, skeleton: Skeleton, gaps: Collection[Gap], readable: Collection[str]
) -> tuple[list[Links], dict[Links, float]]:
    """Try pairs of links on a grid over the joints between them. Only `readable` links of mesh files are tried.

    Return the pairs that touch nowhere. For the others, return by how much their capsules overlap at the least
    wherever the meshes touch, in m.
    """
    by_links: dict[Links, list[Gap]] = {}
    for part, other in gaps:
        if isinstance(other, Part) and all(
            _is_meshed(robot, skeleton, each, readable) for each in (part, other)
        ):
            by_links.setdefault((part.link, other.link), []).append((part, other))

    @functools.cache
    def surface(link: str) -> Surface:
        folder = robot.path.resolve().parent
        _, placement = skeleton.places[link]
        triangles = np.concatenate(
            [mesh_triangles(shape, folder) for shape in shapes_to_enclose(robot.shapes, link)]
        )
        return Surface(triangles @ placement[:3, :3].T + placement[:3, 3])

    apart = []
    overlaps = {}
    for links, pairs in by_links.items():
        clearances = Clearances(skeleton, pairs)
        grid = _grid(robot, clearances)
        if grid is None:
            continue
        depth = _overlap_at_touch(clearances, *grid, surface(links[0]), surface(links[1]))
        if depth == math.inf:
            apart.append(links)
        elif (cells := math.floor(depth / CELL) - 1) > 0:
            overlaps[links] = round(cells * CELL, 6)
    return apart, overlaps


def _overlap_at_touch(
    clearances: Clearances, grid: Array, step: Array, first: Surface, second: Surface
) -> float:
    """Return the slightest overlap of the capsules at which the meshes touch, in m. It is infinite if they never do.

    After the grid come poses between its own, where a thin part may touch, and then those around the best so far.
    """
    skeleton = clearances.skeleton
    bodies = [part.body for part in clearances.gaps[0] if isinstance(part, Part)]
    random = np.random.default_rng(0)
    least = math.inf
    best = None

    def search(positions: Array) -> None:
        nonlocal least, best
        positions = np.clip(positions, grid[0], grid[-1])
        depths = -clearances.measure(positions).min(axis=1)
        (overlapping,) = ((depths >= 0) & (depths < least)).nonzero()  # meshes touch only where capsules do
        order = overlapping[depths[overlapping].round(9).argsort(kind="stable")]
        own, other = skeleton.place(positions[order])[bodies]
        touch = first.first_touch(second, np.linalg.inv(own) @ other)
        if touch is not None:
            least = float(depths[order[touch]])
            best = positions[order[touch]]

    search(grid)
    search(grid + step * random.uniform(-0.5, 0.5, grid.shape))
    for _ in range(_REFINEMENTS):
        if best is not None:
            search(best + step * random.uniform(-1, 1, (_POSES_AROUND, len(step))))
    return least


def _grid(robot: Robot, clearances: Clearances) -> tuple[Array, Array] | None:
    """Return poses over the joints on which these gaps depend, and each joint's step. None if they are too many."""
    skeleton = clearances.skeleton
    parts = [part for gap in clearances.gaps for part in gap if isinstance(part, Part)]
    between = sorted(set(skeleton.lineage(parts[0].body)) ^ set(skeleton.lineage(parts[1].body)))
    gearing = np.abs(skeleton.gearing[between]).sum(axis=0)
    if np.count_nonzero(gearing) > MOST_JOINTS:
        return None
    levers = clearances.levers().max(axis=0) + gearing * max(part.radius for part in parts)
    spans = [robot.joints[name].span for name in skeleton.joints]
    steps = [
        math.ceil((high - low) * lever / SPACING) + 1
        for (low, high), lever in zip(spans, levers, strict=True)
    ]
    if math.prod(steps) > MOST_POSES:
        return None
    positions = np.zeros((math.prod(steps), len(spans)))
    columns = np.flatnonzero(gearing)
    axes = np.meshgrid(*(np.linspace(*spans[column], steps[column]) for column in columns))
    for column, values in zip(columns, axes, strict=True):
        positions[:, column] = values.ravel()
    return positions, np.ptp(positions, axis=0) / np.maximum(np.subtract(steps, 1), 1)


def _is_meshed(robot: Robot, skeleton: Skeleton, part: Part, readable: Collection[str]) -> bool:
    """Return whether a part stands for mesh files alone, and not for their sweep on a joint that is not measured."""
    if part.link not in readable or skeleton.places[part.link][0] != part.body:
        return False
    return all(shape.mesh for shape in shapes_to_enclose(robot.shapes, part.link))
