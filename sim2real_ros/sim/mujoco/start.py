"""Put every joint of a MuJoCo model at its start: the policy's, the passive ones, and a floating base."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.flaws import Flaw, dropped_shape_flaws, listed
from sim2real_ros.sim.mujoco.constraints import equality_errors, equality_name, row_jacobian
from sim2real_ros.sim.mujoco.contacts import floor_of, standing_shapes
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.scene import Keyframe, Scene
from sim2real_ros.sim.mujoco.terrain import Terrain
from sim2real_ros.sim.start_pose import driven_start, passive_start

HIGH_UP = 10.0  # m: clear of the floor
_STRIDE = 0.2  # rad by which a joint moves at once while a linkage follows, so that the linkage does not flip
_ITERATIONS = 20
_CLOSED = 1e-7  # m or rad of error in a constraint
_OPEN = 5e-3  # m or rad of error that makes the robot jump
_FREE = int(mujoco.mjtJoint.mjJNT_FREE)
_BALL = int(mujoco.mjtJoint.mjJNT_BALL)


class Start:
    """Places the robot for a run.

    Passive joints start from a keyframe and `simulation.start_pose`. They then move as little as closes the
    model's equality constraints.
    """

    def __init__(self, deployment: Deployment, scene: Scene, model: Any) -> None:
        self._deployment = deployment
        self._scene = scene
        self._model = model
        driven = [model.joint(name).id for name in deployment.joints]
        self._driven = model.jnt_qposadr[driven]
        self.on_robot = np.isin(np.arange(model.nbody), [model.body(name).id for name in scene.links])
        passive = self.on_robot[model.jnt_bodyid] & (model.jnt_type != _FREE)
        passive[driven] = False
        self._passive_dofs = np.flatnonzero(passive[model.dof_jntid])
        # A stiff spring in a linkage gives way last.
        self._compliance = 1 / np.sqrt(1 + model.jnt_stiffness[model.dof_jntid[self._passive_dofs]])
        bounded = passive & (model.jnt_limited != 0) & (model.jnt_type != _BALL)
        self._bounded = model.jnt_qposadr[bounded]
        self._ranges = model.jnt_range[bounded].T
        self.height_address: int | None = None
        if deployment.robot.floating:
            self.height_address = int(model.jnt_qposadr[model.body(deployment.robot.base).jntadr[0]]) + 2
        self._given = passive_start(deployment)
        self._seed = self._first_guess()

    def place(self, data: Any, position: Array) -> None:
        """Reset `data`, with the policy's joints at `position`."""
        model = self._model
        mujoco.mj_resetData(model, data)
        data.qpos[:] = self._seed
        if model.neq and self._passive_dofs.size:
            first = self._seed[self._driven]
            strides = math.ceil(np.abs(position - first).max() / _STRIDE)
            for pose in np.linspace(first, position, strides + 1)[1:-1]:
                data.qpos[self._driven] = pose
                self._close_constraints(data, iterations=1)
            data.qpos[self._driven] = position
            self._close_constraints(data, _ITERATIONS)
        data.qpos[self._driven] = position
        if self.height_address is not None:
            height = self._deployment.settings.simulation.start_height
            data.qpos[self.height_address] = height or self._standing_height(data, self.height_address)
        mujoco.mj_forward(model, data)

    def flaws(self, data: Any) -> list[Flaw]:
        """Describe the constraints that a placed robot leaves open, and given positions that they overruled."""
        model = self._model
        flaws = []
        errors = equality_errors(data)
        open_rows = np.flatnonzero(np.abs(errors) > _OPEN)
        if open_rows.size:
            names = listed(equality_name(model, index) for index in data.efc_id[open_rows])
            flaws.append(
                Flaw(
                    f"The start pose misses the model's equality constraints by up to {np.abs(errors).max():.3g} "
                    f"m or rad, so the robot will jump: {names}. See simulation.start_pose and simulation.keyframe."
                )
            )
        for name, given in self._given.items():
            used = float(data.joint(name).qpos[0])
            if abs(used - given) > _OPEN:
                flaws.append(
                    Flaw(
                        f"{name} starts at {used:.3g} and not {given:g}, to meet the model's equality constraints."
                    )
                )
        return flaws

    def _first_guess(self) -> Array:
        """Return the model's own pose, with the keyframe and then the given passive positions written over it."""
        model = self._model
        qpos = np.array(model.qpos0)
        is_named = self._deployment.settings.simulation.keyframe is not None
        keyframe = self._keyframe()
        for index in range(model.njnt):
            name = model.joint(index).name
            is_own_joint = self.on_robot[model.jnt_bodyid[index]] and model.jnt_type[index] != _FREE
            if name in keyframe and (is_named or is_own_joint):
                address = model.jnt_qposadr[index]
                qpos[address : address + len(keyframe[name])] = keyframe[name]
        for name, value in self._given.items():
            qpos[model.joint(name).qposadr] = value
        place = self._deployment.settings.simulation.start_place
        if place is not None and self.height_address is not None:
            base = qpos[self.height_address - 2 : self.height_address + 5]
            base[:2] = place[:2]
            base[3:] = qmult(euler2quat(0, 0, place[2]), base[3:])
        qpos[self._bounded] = np.clip(qpos[self._bounded], *self._ranges)
        mujoco.mj_normalizeQuat(model, qpos)
        return qpos

    def _keyframe(self) -> Keyframe:
        """Return the keyframe that the deployment names, or else the one nearest to its start pose."""
        deployment = self._deployment
        keyframes = self._scene.keyframes
        name = deployment.settings.simulation.keyframe
        if name is not None:
            if name not in keyframes:
                known = suggest(name, keyframes) if keyframes else "It has none."
                raise (deployment.where / "simulation.keyframe").error(
                    f"{deployment.robot.path.name} has no keyframe '{name}'. {known}"
                )
            return keyframes[name]
        pose = driven_start(deployment)

        def distance(keyframe: Keyframe) -> float:
            return math.dist(pose, [keyframe[joint][0] for joint in deployment.joints])

        return min(keyframes.values(), key=distance, default={})

    def _close_constraints(self, data: Any, iterations: int) -> None:
        """Move the passive joints until the equality constraints hold, by damped Gauss-Newton steps."""
        model = self._model
        for _ in range(iterations):
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_makeConstraint):
                stage(model, data)
            errors = equality_errors(data)
            if not errors.size or np.abs(errors).max() < _CLOSED:
                return
            rows = np.array([row_jacobian(model, data, row) for row in range(len(errors))])
            jacobian = rows[:, self._passive_dofs] * self._compliance
            normal = jacobian @ jacobian.T + 1e-9 * np.eye(len(errors))
            change = np.zeros(model.nv)
            change[self._passive_dofs] = -self._compliance * (jacobian.T @ np.linalg.solve(normal, errors))
            share = 2 * _STRIDE / max(np.abs(change).max(), 2 * _STRIDE)
            mujoco.mj_integratePos(model, data.qpos, change, share)
            data.qpos[self._bounded] = np.clip(data.qpos[self._bounded], *self._ranges)

    def _standing_height(self, data: Any, address: int) -> float:
        """Return the base's height at which the lowest shape that can touch the floor does so."""
        model = self._model
        data.qpos[address] = HIGH_UP
        mujoco.mj_kinematics(model, data)
        floor = floor_of(model)
        assert floor is not None
        own = np.flatnonzero(standing_shapes(model, floor, self.on_robot))
        if not own.size:
            causes = [flaw.text for flaw in dropped_shape_flaws(self._scene.dropped)]
            cause = " ".join(causes) or "Give its feet shapes that collide with the floor."
            raise Where(self._deployment.robot.path).error(f"has no collision shape to stand on. {cause}")
        height = HIGH_UP - min(mujoco.mj_geomDistance(model, data, floor, geom, 100.0, None) for geom in own)
        if self._deployment.settings.simulation.start_place is not None:
            ground = Terrain(model).height_below(data, data.qpos[address - 2 : address + 1])
            height += ground - data.geom_xpos[floor, 2]
        return height
