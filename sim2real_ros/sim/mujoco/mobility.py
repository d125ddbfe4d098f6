"""How readily a robot's frames give way to a force."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.calibration import calibrate_model
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.scene import Scene


class Mobility:
    """Computes the acceleration of frames for each newton on them, with the bare links free and nothing touched."""

    def __init__(self, deployment: Deployment, calibration: Calibration) -> None:
        model = Scene(deployment).compile()
        calibrate_model(model, calibration)
        model.dof_armature[:] = 0.0
        self._model = model
        self._data = mujoco.MjData(model)
        self._addresses = [model.joint(name).qposadr[0] for name in deployment.joints]
        self._dofs = [model.joint(name).dofadr[0] for name in deployment.joints]
        self._base = deployment.robot.base

    def __call__(
        self, position: Array, orientation: Array | None, frames: Sequence[str]
    ) -> tuple[Array, Array]:
        """Return the frames' accelerations in the world's axes, for each N on them and for each N·m at the joints.

        The shapes are (3 × frames, 3 × frames) and (3 × frames, joints). `orientation` is that of a free base.
        """
        model = self._model
        data = self._data
        data.qpos[self._addresses] = position
        if orientation is not None:
            data.joint(model.body(self._base).jntadr[0]).qpos[3:] = orientation
        mujoco.mj_fwdPosition(model, data)
        jacobian = np.zeros((len(frames), 3, model.nv))
        for name, rows in zip(frames, jacobian, strict=True):
            if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) >= 0:
                mujoco.mj_jacBody(model, data, rows, None, model.body(name).id)
            else:
                mujoco.mj_jacSite(model, data, rows, None, model.site(name).id)
        stacked = jacobian.reshape(-1, model.nv)
        response = np.empty_like(stacked)
        mujoco.mj_solveM(model, data, response, stacked)
        return response @ stacked.T, response[:, self._dofs]
