"""Poses the drawn model for a moment, and adds the ghost and the goal's marks."""

from __future__ import annotations

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.contacts import floor_of
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.visible import ROBOT
from sim2real_ros.sim.viewing.drawing.framing import Framing
from sim2real_ros.sim.viewing.drawing.goal_marks import Mark, add_marks, goal_marks
from sim2real_ros.sim.viewing.drawing.model import OWN_FLOOR, drawn_model
from sim2real_ros.sim.viewing.moment import Moment, Subject

_GHOST_COLOUR = (1.0, 0.5, 0.05)
_GHOST_OPACITY = 0.45
_GHOST_THINNING = 0.97  # so that a cylinder that only turns stays inside the real one
_GHOST_APART = (0.003, 0.015)  # of the robot's size: where a ghost's shape begins to show, and shows fully
_FAR = 1e4  # m or rad. A greater value is a fault's, and would ruin the camera.
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_SPHERE = int(mujoco.mjtGeom.mjGEOM_SPHERE)


class Stage:
    """The drawn model, in the pose of the last moment."""

    def __init__(self, subject: Subject) -> None:
        described = load_robot(Path(subject.description), xacro_arguments=subject.xacro_arguments)
        self._robot = dataclasses.replace(described, floating=subject.floating)
        if subject.floating and described.base == "world":
            raise Where(described.path).error(
                "fixes the robot to the world, so it cannot be drawn as floating"
            )
        self._subject = subject
        self.model, self.notes = drawn_model(self._robot, subject.joints)
        model = self.model
        self.data = mujoco.MjData(model)
        self._ghost = mujoco.MjData(model)
        self._addresses = {
            model.joint(index).name: int(model.jnt_qposadr[index]) for index in range(model.njnt)
        }
        self._base = model.body(self._robot.base)
        self._base_address = int(model.jnt_qposadr[self._base.jntadr[0]]) if subject.floating else 0
        self._shapes = np.flatnonzero(model.geom_group == ROBOT)
        self._floor = floor_of(model)
        self._options = mujoco.MjvOption()  # for the ghost
        self._options.geomgroup[:] = np.arange(len(self._options.geomgroup)) == ROBOT
        self._options.sitegroup[:] = 0
        self._options.tendongroup[:] = 0
        self._qpos = np.array(model.qpos0)  # kept apart from `data`, which the viewer's keys can change
        self._has_ghost = False
        self._marks: list[Mark] = []
        self._write(self._qpos, {name: [value] for name, value in subject.start.items()})
        self._first_qpos = self._qpos.copy()
        corners = self._place(self.data, self._qpos)
        self._size = max(float(np.linalg.norm(np.ptp(corners, axis=0))), 0.05)  # m
        self.framing = Framing(subject.floating, self._size)
        if subject.floating:
            self._ground(corners)

    def rewind(self) -> None:
        """Go back to before the first moment. The camera keeps its framing."""
        self._qpos[:] = self._first_qpos
        self.framing.rewind()

    def pose(self, moment: Moment) -> None:
        """Put the robot, its ghost and the goal where `moment` says, and keep them in view."""
        self._write(self._qpos, moment.positions)
        if moment.base is not None and _is_sane(moment.base):
            self._qpos[self._base_address : self._base_address + 7] = moment.base
        corners = self._place(self.data, self._qpos)
        if moment.grounded:
            corners = self._ground(corners)
        if not self._subject.floating:
            self._keep_floor_below(float(corners[:, 2].min()))
        points = [corners]

        self._has_ghost = bool(moment.requested)
        if self._has_ghost:
            qpos = self._qpos.copy()
            self._write(qpos, {name: [value] for name, value in moment.requested.items()})
            points.append(self._place(self._ghost, qpos))

        base = self.data.body(self._base.id)
        self._marks = []
        if moment.goal and _is_sane(moment.goal):
            top = float(corners[:, 2].max())
            self._marks = goal_marks(self._subject.goal, np.array(moment.goal), base, top, self._size)
        points += [mark.end + mark.radius * _CORNERS for mark in self._marks]
        self.framing.include(np.vstack(points), base.xpos)

    def decorate(self, scene: Any) -> None:
        """Add the ghost and the goal's marks to a `mujoco.MjvScene`."""
        add_marks(scene, self._marks)
        if self._has_ghost:
            self._add_ghost(scene)

    def _ground(self, corners: Array) -> Array:
        """Move the base up or down until the lowest of `corners` is on the floor, and return them as they are then."""
        self._qpos[self._base_address + 2] += self.data.geom_xpos[self._floor, 2] - corners[:, 2].min()
        return self._place(self.data, self._qpos)

    def _write(self, qpos: Array, positions: dict[str, list[float]]) -> None:
        for name, values in positions.items():
            if name in self._addresses and _is_sane(values):
                qpos[self._addresses[name] : self._addresses[name] + len(values)] = values
        for name, mimic in self._robot.mimics.items():
            if name not in positions and mimic.leader in positions:
                leader = qpos[self._addresses[mimic.leader]]
                qpos[self._addresses[name]] = mimic.multiplier * leader + mimic.offset

    def _place(self, data: Any, qpos: Array) -> Array:
        """Compute the poses of the shapes, and return the corners of the robot's."""
        data.qpos[:] = qpos
        for step in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon):
            step(self.model, data)
        return self._corners(data)

    def _corners(self, data: Any) -> Array:
        """Return the corners of a box around each of the robot's shapes, as (corners, 3) in the world frame."""
        boxes = self.model.geom_aabb[self._shapes]
        own = boxes[:, None, :3] + _CORNERS * boxes[:, None, 3:]
        axes = data.geom_xmat[self._shapes].reshape(-1, 3, 3)
        axes[self.model.geom_type[self._shapes] == _SPHERE] = np.eye(3)  # a foot's box would dip as it rolls
        return np.reshape(own @ axes.swapaxes(1, 2) + data.geom_xpos[self._shapes, None], (-1, 3))

    def _keep_floor_below(self, lowest: float) -> None:
        """Lower a floor that is only ours, so that it hides no part of a robot that hangs from its base."""
        floor = self.model.geom(self._floor)
        if floor.name == OWN_FLOOR and lowest < floor.pos[2] - 0.1 * self._size:
            floor.pos[2] = lowest
            floor.sameframe[0] = 0
            self.data.geom_xpos[self._floor, 2] = lowest

    def _add_ghost(self, scene: Any) -> None:
        """Add the robot at its requested pose. A shape fades as it nears the real one, with which it would flicker."""
        moved = np.linalg.norm(self._corners(self._ghost) - self._corners(self.data), axis=1)
        apart = moved.reshape(-1, len(_CORNERS)).max(axis=1) / self._size
        opacities = np.zeros(self.model.ngeom)
        opacities[self._shapes] = np.interp(apart, _GHOST_APART, (0, _GHOST_OPACITY))
        first = scene.ngeom
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_addGeoms(self.model, self._ghost, self._options, mujoco.MjvPerturb(), everything, scene)
        for index in range(first, scene.ngeom):
            geom = scene.geoms[index]
            is_shape = geom.objtype == mujoco.mjtObj.mjOBJ_GEOM
            geom.rgba[:] = *_GHOST_COLOUR, opacities[geom.objid] if is_shape else 0
            geom.size[:] *= _GHOST_THINNING
            geom.matid = -1
            geom.transparent = 1


def _is_sane(values: list[float]) -> bool:
    return all(abs(value) < _FAR for value in values)
