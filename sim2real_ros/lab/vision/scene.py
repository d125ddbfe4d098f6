"""A user's scene, posed anew for each render.

Only kinematics is run. The target, the camera and the distractors are moved in `MjData` after it, so the
target may be any body: fixed, free or mocap.
"""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.lab.vision.distractors import Distractors, add_distractors, first_hit
from sim2real_ros.lab.vision.geometry import Pinhole, focal_length, looking_along, plane_axis
from sim2real_ros.lab.vision.task import Task, VisionRanges
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.appearance import Appearance, geoms_below, prepare_appearance
from sim2real_ros.sim.mujoco.model import compile_spec, mujoco, read_model
from sim2real_ros.sim.mujoco.visible import choose_shapes

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_PROBES = np.array(list(itertools.product((0.0, -0.85, 0.85), repeat=3)))  # in a geom's bounding box
_LEAST_SEEN = 3  # probes whose rays hit the target. A sliver at the picture's edge is still learned.
_HIDDEN_GROUP = 5  # of geoms; MuJoCo draws groups 0 to 2


class TrainingScene:
    """The compiled scene. `camera` is the stated camera, and all arguments are in the task's frame."""

    def __init__(self, task: Task, ranges: VisionRanges) -> None:
        self.task = task
        self.ranges = ranges
        self._where = Where(task.scene)
        read = read_model(task.scene, for_display=True, keep_textures=True)
        self.notes = [
            f"{shape.link} is drawn without {shape.source}: {shape.cause}" for shape in read.dropped
        ]
        spec = read.spec
        torn = {shape.link for shape in read.dropped}
        for body in spec.bodies:
            if body.name in torn:  # it shows its collision shapes, as it does to a simulated camera
                choose_shapes(body, is_link=True, is_whole=False)
        spec.compiler.fusestatic = False
        spec.compiler.discardvisual = False
        if task.camera_position is not None and spec.camera(task.camera) is None:
            spec.worldbody.add_camera(name=task.camera)
        prepare_appearance(spec)
        add_distractors(spec, ranges.distractors)
        self.model = compile_spec(spec, task.scene)
        self.data = mujoco.MjData(self.model)
        model = self.model
        self.camera_id = self._id("camera", task.camera, model.ncam)
        self._target = self._id("body", task.target, model.nbody)
        frame = self._id("body", task.frame, model.nbody)
        if task.keyframe is not None:
            mujoco.mj_resetDataKeyframe(model, self.data, self._id("key", task.keyframe, model.nkey))
        else:
            for name, position in task.pose.items():
                self.data.qpos[model.jnt_qposadr[self._id("joint", name, model.njnt)]] = position
        self._pose = self.data.qpos.copy()
        self._groups = model.geom_group.copy()
        self._target_geoms = self._drawn_geoms(frame)
        self._hinges = self._free_hinges([frame, self._target, model.cam_bodyid[self.camera_id]])
        self._place_bodies()
        self._origin = self.data.xpos[frame].copy()
        self._axes = self.data.xmat[frame].reshape(3, 3).copy()
        self.low = np.array(task.low)
        self.high = np.array(task.high)
        self.camera = self._stated_camera()
        self.axis = plane_axis(self.camera, self.low, self.high)
        kept = dataclasses.replace(ranges.appearance, keep=(*ranges.appearance.keep, task.target))
        self._appearance = Appearance(model, kept, Where("--ranges", "appearance"))
        if self._moves_against(model.cam_bodyid[self.camera_id], frame) and task.camera_position is None:
            self.notes.append(
                f"the camera {task.camera} can move against {task.frame}, and the stage holds only in this one pose"
            )
        self.target_radius = self._target_radius()
        self._distractors = Distractors(model, self.data, self.target_radius)
        self._aim(self.camera)

    @property
    def aspect(self) -> float:
        """Return the image's width over its height."""
        return self.task.size[0] / self.task.size[1]

    def draw(self, rng: np.random.Generator) -> Pinhole:
        """Draw a look, a pose of the joints, distractors and a camera, which it returns. The target is hidden."""
        model = self.model
        self._appearance.draw(rng)
        self._draw_joints(rng)
        self._place_bodies()
        camera = self._draw_camera(rng)
        in_world = self._aim(camera)
        model.geom_group[:] = self._groups
        self.hide_target()
        corners = self._to_world((self.low + self.high + _CORNERS * (self.high - self.low)) / 2)
        self._distractors.draw(in_world, self.aspect, corners, rng)
        self._hide_out_of_view(in_world)
        return camera

    def hide_target(self) -> None:
        """Take the target out of the picture."""
        self.model.geom_group[self._target_geoms] = _HIDDEN_GROUP

    def place_target(self, position: Array, yaw: float, camera: Pinhole) -> bool:
        """Show the target at a position, turned about the frame's z. Return whether the camera sees it."""
        data = self.data
        geoms = self._target_geoms
        turn = Rotation.from_rotvec(self._axes[:, 2] * yaw).as_matrix()
        rotations = turn @ self._target_rotations
        data.geom_xpos[geoms] = self._to_world(position) + self._target_offsets @ turn.T
        data.geom_xmat[geoms] = rotations.reshape(-1, 9)
        self.model.geom_group[geoms] = self._groups[geoms]
        largest = self.model.geom_rbound[geoms].argmax()
        middle, half_size = self.model.geom_aabb[geoms[largest]].reshape(2, 3)
        probes = data.geom_xpos[geoms[largest]] + (middle + _PROBES * half_size) @ rotations[largest].T
        points = camera.project((probes - self._origin) @ self._axes)
        eye = data.cam_xpos[self.camera_id]
        seen = 0
        for probe in probes[(np.abs(points) < [self.aspect, 1]).all(axis=1)]:
            geom, _ = first_hit(self.model, data, eye, probe - eye)
            seen += geom in geoms
            if seen == _LEAST_SEEN:
                return True
        return False

    def _id(self, kind: str, name: str, count: int) -> int:
        names = [getattr(self.model, kind)(index).name for index in range(count)]
        if not name or name not in names:
            raise self._where.error(f"has no {kind} named '{name}'. {suggest(name, filter(None, names))}")
        return names.index(name)

    def _drawn_geoms(self, frame: int) -> Any:
        model = self.model
        for body, what in ((frame, "the frame"), (model.cam_bodyid[self.camera_id], "the camera")):
            if self._target in self._lineage(body):
                raise self._where.error(f"{what} moves with the target {self.task.target}")
        geoms = np.flatnonzero(geoms_below(model, self._target) & (model.geom_group < 3))
        if not len(geoms):
            raise self._where.error(f"the body {self.task.target} has no geom in the drawn groups, 0 to 2")
        return geoms

    def _lineage(self, body: int) -> list[int]:
        """Return a body and all above it."""
        bodies = [int(body)]
        while bodies[-1]:
            bodies.append(int(self.model.body_parentid[bodies[-1]]))
        return bodies

    def _moves_against(self, body: int, other: int) -> bool:
        between = set(self._lineage(body)) ^ set(self._lineage(other))
        return bool(self.model.body_jntnum[list(between)].any())

    def _free_hinges(self, still: list[int]) -> Any:
        """Return the hinges that move none of the bodies in `still`."""
        model = self.model
        held = [body for each in still for body in self._lineage(each)]
        is_hinge = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
        return np.flatnonzero(is_hinge & ~np.isin(model.jnt_bodyid, held))

    def _draw_joints(self, rng: np.random.Generator) -> None:
        model = self.model
        places = model.jnt_qposadr[self._hinges]
        angles = self._pose[places] + rng.uniform(-1, 1, len(places)) * self.ranges.joints
        limited = np.clip(angles, *model.jnt_range[self._hinges].T)
        self.data.qpos[places] = np.where(model.jnt_limited[self._hinges], limited, angles)

    def _place_bodies(self) -> None:
        data = self.data
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        mujoco.mj_camlight(self.model, data)
        self._target_offsets = data.geom_xpos[self._target_geoms] - data.xpos[self._target]
        self._target_rotations = data.geom_xmat[self._target_geoms].reshape(-1, 3, 3)

    def _target_radius(self) -> float:
        reach = np.linalg.norm(self._target_offsets, axis=1) + self.model.geom_rbound[self._target_geoms]
        return float(reach.max())

    def _stated_camera(self) -> Pinhole:
        task = self.task
        model = self.model
        index = self.camera_id
        if model.cam_projection[index] != mujoco.mjtProjection.mjPROJ_PERSPECTIVE:
            raise self._where.error(f"the camera {task.camera} is orthographic, which no real camera is")
        model.cam_sensorsize[index] = 0  # or MuJoCo would ignore the field of view
        position = (self.data.cam_xpos[index] - self._origin) @ self._axes
        rotation = self._axes.T @ self.data.cam_xmat[index].reshape(3, 3)
        if task.camera_position is not None:
            position = np.array(task.camera_position)
        if task.look_at is not None:
            if np.allclose(task.look_at, position):
                raise Where("--look-at").error("is the camera's own position")
            rotation = looking_along(task.look_at - position)
        return Pinhole(position, rotation, focal_length(task.vertical_fov or float(model.cam_fovy[index])))

    def _draw_camera(self, rng: np.random.Generator) -> Pinhole:
        ranges = self.ranges.camera
        stated = self.camera
        turn = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * ranges.rotation).as_matrix()
        return Pinhole(
            stated.position + rng.uniform(-1, 1, 3) * ranges.position,
            stated.rotation @ turn,
            stated.focal_length * (1 + rng.uniform(-1, 1) * ranges.zoom),
        )

    def _aim(self, camera: Pinhole) -> Pinhole:
        """Make the scene's camera this one, and return it in the world's frame."""
        in_world = Pinhole(self._to_world(camera.position), self._axes @ camera.rotation, camera.focal_length)
        self.data.cam_xpos[self.camera_id] = in_world.position
        self.data.cam_xmat[self.camera_id] = in_world.rotation.ravel()
        self.model.cam_fovy[self.camera_id] = camera.vertical_fov
        return in_world

    def _hide_out_of_view(self, camera: Pinhole) -> None:
        """Hide the meshes outside the picture, whose triangles a software renderer would still go through."""
        model = self.model
        edges = (
            np.array([[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]]) * [self.aspect, 1, 1] @ camera.rays.T
        )
        inward = np.cross(edges, np.roll(edges, -1, axis=0))
        inward /= np.linalg.norm(inward, axis=1, keepdims=True)
        inside = ((self.data.geom_xpos - camera.position) @ inward.T).min(axis=1)
        is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
        model.geom_group[is_mesh & (inside < -model.geom_rbound)] = _HIDDEN_GROUP

    def _to_world(self, points: Array) -> Array:
        return self._origin + points @ self._axes.T
