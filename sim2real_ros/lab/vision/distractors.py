"""Shapes that a real room has and the scene lacks: clutter, cables, marks on surfaces and a backdrop."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_ros.lab.vision.geometry import Pinhole
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco

_NAME = "#distractor"
_BOX = mujoco.mjtGeom.mjGEOM_BOX
_SHAPES = (_BOX, _BOX, mujoco.mjtGeom.mjGEOM_ELLIPSOID, mujoco.mjtGeom.mjGEOM_CYLINDER)
_DRAWN_GROUPS = np.array([1, 1, 1, 0, 0, 0], np.uint8)
_SPARE_GROUP = 5  # which is not drawn
_MARK_SHARE = 0.75  # of the distractors near the region; the rest stand out from their surface
_BACKDROP_SHARE = 0.8  # of the renders


def add_distractors(spec: Any, count: int) -> None:
    """Add hidden geoms to a spec, for `Distractors` to shape and place."""
    for index in range(count):
        spec.worldbody.add_geom(
            name=f"{_NAME} {index}", type=_BOX, size=[0.01] * 3, group=_SPARE_GROUP, contype=0, conaffinity=0
        )


def first_hit(model: Any, data: Any, start: Array, ray: Array) -> tuple[int, float]:
    """Return the first drawn geom on a ray, or −1, and how many lengths of `ray` away it is."""
    geom = np.zeros(1, np.int32)
    distance = mujoco.mj_ray(model, data, start, ray, _DRAWN_GROUPS, True, -1, geom)
    return int(geom[0]), distance


class Distractors:
    """Scatters shapes over the surfaces that the camera sees. Near the region they are small, and few."""

    def __init__(self, model: Any, data: Any, target_radius: float) -> None:
        self._model = model
        self._data = data
        self._radius = target_radius
        self._geoms = [index for index in range(model.ngeom) if model.geom(index).name.startswith(_NAME)]

    def draw(self, camera: Pinhole, aspect: float, corners: Array, rng: np.random.Generator) -> None:
        """Show some of them, which must all be hidden. The camera and the region's corners are in the world."""
        if not self._geoms:
            return
        low = corners.min(axis=0) - 2 * self._radius
        high = corners.max(axis=0) + 2 * self._radius
        far = 3 * np.linalg.norm(corners - camera.position, axis=1).max()
        backdrop, *others = self._geoms
        shown = others[: rng.integers(len(others) + 1)]
        for geom in shown:
            ray = camera.rays @ [rng.uniform(-aspect, aspect), rng.uniform(-1, 1), 1]
            surface, depth = first_hit(self._model, self._data, camera.position, ray)
            if surface < 0 or depth > far:
                depth = rng.uniform(0.5, 1) * far
            point = camera.position + depth * ray
            clearance = float(np.linalg.norm(point - point.clip(low, high)))
            if clearance > 0:
                self._add_clutter(geom, point, min(0.2 * depth, self._radius + clearance), rng)
            elif surface >= 0 and rng.uniform() < _MARK_SHARE:
                self._add_mark(geom, point, surface, rng)
            else:
                self._add_clutter(geom, point, 0.5 * self._radius, rng)
        if rng.uniform() < _BACKDROP_SHARE:
            behind = camera.position - far * camera.rotation[:, 2]
            half_height = far / camera.focal_length
            self._set(backdrop, _BOX, np.array([aspect, 1, 0.001]) * half_height, behind, camera.rotation)
            shown.append(backdrop)
        self._model.geom_group[shown] = 0

    def _add_clutter(self, geom: int, point: Array, largest: float, rng: np.random.Generator) -> None:
        size = largest * np.exp(rng.uniform(-3, 0, 3))
        rotation = Rotation.from_quat(rng.normal(size=4)).as_matrix() if rng.integers(2) else np.eye(3)
        self._set(geom, _SHAPES[rng.integers(len(_SHAPES))], size, point, rotation)

    def _add_mark(self, geom: int, point: Array, surface: int, rng: np.random.Generator) -> None:
        """Lay a thin patch, such as tape or a label, in the x and y of the surface's own geom."""
        size = self._radius * np.array([*np.exp(rng.uniform(-2.5, -0.5, 2)), 0.01])
        turn = Rotation.from_rotvec([0, 0, rng.uniform(0, np.pi)]).as_matrix()
        self._set(geom, _BOX, size, point, self._data.geom_xmat[surface].reshape(3, 3) @ turn)

    def _set(self, geom: int, shape: int, size: Array, position: Array, rotation: Array) -> None:
        self._model.geom_type[geom] = shape
        self._model.geom_size[geom] = size
        self._model.geom_rbound[geom] = np.linalg.norm(size) + size[0]  # encloses each of the shapes
        self._data.geom_xpos[geom] = position
        self._data.geom_xmat[geom] = rotation.ravel()
