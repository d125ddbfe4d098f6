"""Depth by rays, which needs no OpenGL."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.cameras.optics import Pose, pixel_rays
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.visible import HIDDEN
from sim2real_ros.wire.camera_info import CameraInfo

_SHOWN_GROUPS = (np.arange(mujoco.mjNGROUP) < HIDDEN).astype(np.uint8)
_BATCH = 65_536  # rays in one call
_HOUSING = 0.01  # m: a shape this near the lens, and fixed to it, is the camera's own


class _Hits(NamedTuple):
    depths: Array  # m along the camera's axis; negative where a ray hits nothing
    shapes: NDArray[np.int32]
    from_inside: NDArray[np.bool_]


class Rays:
    """One ray through the centre of each pixel of a lens."""

    def __init__(self, model: Any, lens: CameraInfo) -> None:
        self._model = model
        self._shape = lens.size[::-1]
        self._rays = pixel_rays(lens)

    def depths(self, data: Any, pose: Pose) -> Pixels:
        """Return the depth of each pixel along the camera's axis, in m. It is infinite where nothing is hit."""
        depths = self._cast(data, pose).depths
        return np.where(depths < 0, np.inf, depths).astype(np.float32).reshape(self._shape)

    def hide_housing(self, data: Any, pose: Pose, body: int) -> None:
        """Hide the shapes that are fixed to `body`, and that enclose the camera or touch its lens.

        A description puts a camera inside the shape of its case, or of the head.
        """
        model = self._model
        is_fixed = model.body_weldid[model.geom_bodyid] == model.body_weldid[body]
        while True:
            hits = self._cast(data, pose)
            shapes = hits.shapes[(hits.shapes >= 0) & ((hits.depths < _HOUSING) | hits.from_inside)]
            housing = shapes[is_fixed[shapes] & (model.geom_bodyid[shapes] > 0)]
            if not housing.size:
                return
            model.geom_group[housing] = HIDDEN

    def _cast(self, data: Any, pose: Pose) -> _Hits:
        # MuJoCo gives a distance in lengths of its ray, and each of these reaches 1 m along the axis.
        rays = self._rays @ pose.rotation.T
        depths = np.empty(len(rays))
        shapes = np.empty(len(rays), np.int32)
        normals = np.zeros_like(rays)
        for start in range(0, len(rays), _BATCH):
            part = slice(start, start + _BATCH)
            mujoco.mj_multiRay(
                self._model,
                data,
                pnt=pose.position,
                vec=rays[part].ravel(),
                geomgroup=_SHOWN_GROUPS,
                flg_static=True,
                bodyexclude=-1,
                geomid=shapes[part],
                dist=depths[part],
                normal=normals[part].ravel(),
                nray=len(rays[part]),
                cutoff=mujoco.mjMAXVAL,
            )
        return _Hits(depths, shapes, np.einsum("ij,ij->i", normals, rays) > 0)
