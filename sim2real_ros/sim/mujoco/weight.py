"""The gravity torque that a robot's own controller would work out from its description."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.scene import Scene
from sim2real_ros.sim.start_pose import passive_start


class DescribedWeight:
    """Computes the torques that hold a described model against gravity, whichever engine simulates the robot.

    It knows nothing of a calibration, a payload or a tilt. A floating base is taken to be upright.
    """

    def __init__(self, model: Any, joints: Sequence[str]) -> None:
        """`model` is a MuJoCo model as described, which is only read."""
        self._model = model
        self._data = mujoco.MjData(model)
        self._addresses = np.array([model.joint(name).qposadr[0] for name in joints])
        self._dofs = np.array([model.joint(name).dofadr[0] for name in joints])
        self._torque = np.zeros(model.nv)

    @classmethod
    def of(cls, deployment: Deployment) -> DescribedWeight:
        """Return the weight of a deployment's robot, with the joints that it does not drive at their start."""
        model = Scene(deployment).compile()
        weight = cls(model, deployment.joints)
        for name, position in passive_start(deployment).items():
            weight._data.joint(name).qpos[0] = position
        return weight

    def __call__(self, position: Array) -> Array:
        """Return each joint's torque at this pose, in N·m, less what the model's own `gravcomp` already lifts."""
        model = self._model
        data = self._data
        data.qpos[self._addresses] = position
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_rne(model, data, 0, self._torque)
        if model.ngravcomp:
            mujoco.mj_passive(model, data)
            self._torque -= data.qfrc_gravcomp
        return self._torque[self._dofs]
