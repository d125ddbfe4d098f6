"""Whether two meshes touch in any of many poses. It is far finer than capsules, and too slow for a control loop."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.quantities import Array

CELL = 0.005  # m. Surfaces touch if both pass through one cube of this size.
_POINTS_PER_FACE = 6  # of such a cube
_MOST_POINTS = 300_000
_MOST_CELLS = 50_000_000
_BATCH = 16  # poses


class Surface:
    """The cells that a mesh's faces pass through, and a point of the mesh in each."""

    def __init__(self, triangles: Array) -> None:
        """`triangles` has shape (triangles, 3 corners, 3), in m."""
        a, b, c = triangles.swapaxes(0, 1)
        areas = np.cumsum(np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2)
        count = math.ceil(_POINTS_PER_FACE * areas[-1] / CELL**2)
        corners = triangles.reshape(-1, 3)
        self._origin = corners.min(axis=0) - 1.5 * CELL  # the outermost cells stay empty
        shape = ((corners.max(axis=0) - self._origin) / CELL).astype(int) + 2
        self.is_too_large = count > _MOST_POINTS or math.prod(shape.tolist()) > _MOST_CELLS
        if self.is_too_large:
            return
        faces = triangles[np.searchsorted(areas, np.linspace(0, areas[-1], count))]
        cuts = np.sort(np.random.default_rng(0).random((count, 2)), axis=1)
        weights = np.diff(cuts, prepend=0, append=1)
        points = np.concatenate([corners, (weights[..., None] * faces).sum(axis=1)])
        cells = np.ravel_multi_index(tuple(((points - self._origin) / CELL).astype(int).T), tuple(shape))
        occupied, first = np.unique(cells, return_index=True)
        self.points = points[first]
        self._occupied = np.zeros(shape, dtype=bool)
        self._occupied.flat[occupied] = True

    def first_touch(self, other: Surface, placements: Array) -> int | None:
        """Return the index of the first of `placements` in which `other` touches this, or None.

        They have shape (poses, 4, 4), in this one's frame. A surface that is too large to examine always touches.
        """
        if not len(placements):
            return None
        if self.is_too_large or other.is_too_large:
            return 0
        if len(other.points) > len(self.points):
            return other.first_touch(self, np.linalg.inv(placements).astype(float))
        points = np.vstack([other.points.T, np.ones(len(other.points))]).astype(np.float32)
        to_cells = placements[:, :3].copy()
        to_cells[..., 3] -= self._origin
        to_cells /= CELL
        for first in range(0, len(placements), _BATCH):
            cells = (to_cells[first : first + _BATCH].astype(np.float32) @ points).astype(np.int32)
            indices = np.ravel_multi_index(tuple(cells.swapaxes(0, 1)), self._occupied.shape, mode="clip")
            touching = self._occupied.take(indices).any(axis=1)
            if touching.any():
                return first + int(touching.argmax())
        return None
