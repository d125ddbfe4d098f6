"""The fixed shapes that a robot with a free base may walk on, such as stairs."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.contacts import floor_of, solid_shapes
from sim2real_ros.sim.mujoco.model import mujoco

_DOWN = np.array([0.0, 0.0, -1.0])
_SOFT_STOP = (0.02, 1.0)  # MuJoCo's default solreflimit
_HARD_TIME = 0.004  # s. MuJoCo raises it to two steps.
_HARD_IMPEDANCE = (0.99, 0.999)


class Terrain:
    """Finds the height of the ground in a model."""

    def __init__(self, model: Any) -> None:
        self._model = model
        is_fixed = model.body_weldid[model.geom_bodyid] == 0
        is_plane = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
        self.shapes = np.flatnonzero(is_fixed & solid_shapes(model) & ~is_plane)
        self._floor = floor_of(model)

    def height_below(self, data: Any, point: Array) -> float:
        """Return the height of the first fixed shape straight under `point`, or else of the floor, in m."""
        floor = 0.0 if self._floor is None else float(data.geom_xpos[self._floor, 2])
        apart = np.linalg.norm(data.geom_xpos[self.shapes, :2] - point[:2], axis=1)
        near = self.shapes[apart <= self._model.geom_rbound[self.shapes]]
        distances = [self._distance(data, shape, point) for shape in near]
        return max([floor, *(float(point[2] - distance) for distance in distances if distance >= 0)])

    def _distance(self, data: Any, shape: int, point: Array) -> float:
        """Return how far under `point` a shape lies, or −1 if it does not."""
        model = self._model
        kind = model.geom_type[shape]
        if kind == int(mujoco.mjtGeom.mjGEOM_HFIELD):
            return float(mujoco.mj_rayHfield(model, data, shape, point, _DOWN))
        if kind == int(mujoco.mjtGeom.mjGEOM_MESH):
            return float(mujoco.mj_rayMesh(model, data, shape, point, _DOWN))
        place = data.geom_xpos[shape], data.geom_xmat[shape]
        return float(mujoco.mju_rayGeom(*place, model.geom_size[shape], point, _DOWN, kind))


def harden_stops(model: Any, joints: tuple[str, ...]) -> None:
    """Make the ends of these joints' ranges nearly rigid, unless the model gives them a stiffness of its own.

    MuJoCo scales a stop's stiffness with the joint's own inertia, so an ankle that carries the whole robot on the
    edge of a step sinks far into it.
    """
    for name in joints:
        joint = model.joint(name)
        if tuple(joint.solref) == _SOFT_STOP:
            joint.solref[0] = _HARD_TIME
            joint.solimp[:2] = _HARD_IMPEDANCE
