"""The links' part of a fit: their parameters, and each joint's `rigid_body` tables for any values of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.mechanisms import BODY_MECHANISMS, Sizes
from sim2real_ros.lab.identify.problem import WIDTH, Parameter
from sim2real_ros.lab.identify.rigid_body import LOAD, Frame, inertial_vector, regressors
from sim2real_ros.robot.calibration import BodyTwin
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.calibration import calibrated_inertial
from sim2real_ros.sim.mujoco.model import mujoco

_VALUES_PER_LINK = len(BODY_MECHANISMS)


class Links:
    """The mass, centre of mass and inertia of each moving link, as parameters of a fit.

    Of the bodies that are welded to one joint, only the heaviest is fitted. Its five values follow the
    joints' records in the vector: the mass, the centre's x, y and z, and a scale on the inertia.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._first = model.njnt * WIDTH
        self._described = [calibrated_inertial(model, body, BodyTwin()) for body in range(model.nbody)]
        self._scopes: dict[int, tuple[int, ...]] = {}
        for moved in dict.fromkeys(model.jnt_bodyid.tolist()):
            body = int(np.argmax(np.where(model.body_weldid == moved, model.body_mass, -1)))
            if model.body(body).name:
                self._scopes[body] = _joints_above(model, moved)
        self._places = {body: self._first + _VALUES_PER_LINK * k for k, body in enumerate(self._scopes)}
        values = []
        for body in self._scopes:
            mass, centre, _ = self._described[body]
            values.append([mass, *centre, 1.0])
        self.start = np.ravel(values)
        self.parameters = [
            Parameter(self._places[body] + k, mechanism, scope[-1], scope, body)
            for body, scope in self._scopes.items()
            for k, mechanism in enumerate(BODY_MECHANISMS)
        ]

    def follow(self, motion: Array, frames: Sequence[Frame]) -> None:
        """Compute the tables along a motion: (3, nodes, joints) positions, velocities and accelerations."""
        model = self._model
        self._tables = np.zeros((model.njnt, motion.shape[1], 4))
        self._tables[..., LOAD] = (model.jnt_stiffness * (motion[0] - model.qpos_spring)).T
        self._regressors: list[dict[int, Any]] = [{} for _ in range(model.njnt)]
        for body, joint, terms in regressors(model, motion, frames):
            self._tables[joint] += np.tensordot(inertial_vector(*self._described[body]), terms, 1).T
            if body in self._scopes:
                self._regressors[joint][body] = np.ascontiguousarray(terms.swapaxes(1, 2), np.float32)

    def tables(self, joint: int, vector: Array) -> Array:
        """Return one joint's (nodes, 4) tables, for the links as `vector` has them."""
        tables = self._tables[joint]
        values = vector[self._first :][: len(self.start)]
        changed = (values != self.start).reshape(-1, _VALUES_PER_LINK).any(axis=1)
        for body, differs in zip(self._scopes, changed, strict=True):
            if differs and body in self._regressors[joint]:
                described = inertial_vector(*self._described[body])
                change = inertial_vector(*self.inertial(body, vector)) - described
                tables = tables + self.tables_of(joint, body, change)
        return tables

    def tables_of(self, joint: int, body: int, inertial: Array) -> Array:
        """Return what these ten inertial parameters on `body` add to one joint's tables."""
        return np.tensordot(inertial.astype(np.float32), self._regressors[joint][body], 1)

    def ends(self) -> dict[int, tuple[int, ...]]:
        """Return the links that carry no other, each with the joints that carry it."""
        scopes = self._scopes.values()
        return {
            body: scope
            for body, scope in self._scopes.items()
            if not any(set(scope) < set(other) for other in scopes)
        }

    def masses(self, vector: Array) -> list[tuple[float, Array]]:
        """Return the mass and the centre of mass of every body of the model, as `vector` has them."""
        return [
            (self.inertial(body, vector) if body in self._scopes else described)[:2]
            for body, described in enumerate(self._described)
        ]

    def groups(self, vectors: Array) -> list[list[int]]:
        """Return the row numbers of `vectors`, grouped so that each group shares its tables."""
        groups: dict[bytes, list[int]] = {}
        for row, values in enumerate(vectors[:, self._first :]):
            groups.setdefault(values.tobytes(), []).append(row)
        return list(groups.values())

    def inertial(self, body: int, vector: Array) -> tuple[float, Array, Array]:
        """Return a link's mass (kg), centre of mass (m) and inertia about it (kg·m²), as `vector` has them."""
        mass, *centre, scale = vector[self._places[body] :][:_VALUES_PER_LINK]
        described, _, inertia = self._described[body]
        return float(mass), np.array(centre), inertia * scale * mass / described

    def turn(self, body: int, vector: Array) -> float:
        """Return the angle by which `vector` moves a link's centre of mass about its own hinge, in rad."""
        model = self._model
        joint = self._scopes[body][-1]
        if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE:
            return 0.0
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        origin = data.xpos[body] - data.xanchor[joint]
        axes = data.xmat[body].reshape(3, 3)
        _, old_centre, _ = self._described[body]
        _, new_centre, _ = self.inertial(body, vector)
        old = np.cross(data.xaxis[joint], origin + axes @ old_centre)
        new = np.cross(data.xaxis[joint], origin + axes @ new_centre)
        return float(np.arctan2(np.linalg.norm(np.cross(old, new)), old @ new))

    def name(self, body: int) -> str:
        """Return a body's name in the model."""
        return str(self._model.body(body).name) if body else "base"

    def sizes(self, body: int) -> Sizes:
        """Return a link's described mass, and a length that is typical of it."""
        if not body:
            return Sizes()
        mass, centre, inertia = self._described[body]
        return Sizes(mass=mass, length=float(np.sqrt(centre @ centre + np.trace(inertia) / mass)))


def _joints_above(model: Any, body: int) -> tuple[int, ...]:
    """Return the joints that carry a body, from the base outwards."""
    joints = []
    dof = model.body_dofadr[body] + model.body_dofnum[body] - 1
    while dof >= 0:
        joints.append(int(dof))
        dof = model.dof_parentid[dof]
    return tuple(joints[::-1])
