"""The equations of motion of a free robot, averaged over each window of a log by MuJoCo.

Over one window, mass matrix × change of velocity / duration + bias = the joints' torques + the floor's forces.
The base's position and velocity drop out, so no odometry is needed.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.walking.body import BASE, Body, lowest_point
from sim2real_ros.lab.identify.walking.onboard import Onboard, interpolated
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco

INSTANTS = np.linspace(0.05, 0.95, 10)  # shares of a window, at which the joints are looked at
_NODES = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)  # of Gauss's rule, as shares of a window


@dataclass(frozen=True, eq=False)
class Windows:
    """Each array has a row for each window. Vectors are in the world's axes, and the base's spin in its own."""

    source: NDArray[np.int_]  # which log
    start: Array  # s into it
    end: Array
    position: Array  # (joints,) the mean
    velocity: Array  # (joints,) the mean
    positions: Array  # (instants, joints)
    velocities: Array  # (instants, joints)
    acceleration: Array  # (dofs,) the mean, less gravity
    force_shift: Array  # (3,) m/s² to add to it if the accelerometer's samples are of one instant
    rotation: Array  # (3, 3) of the base
    spin: Array  # (3,) rad/s
    inertia: Array  # (dofs, dofs)
    bias: Array  # (dofs,) centrifugal and Coriolis forces
    foot_jacobian: Array  # (legs, 6, dofs) of the point that would touch: its velocity, then its spin
    clearance: Array  # (legs,) m: each sole's least height over the lowest sole
    foot_velocity: Array  # (legs, 3) m/s of that point, less the base's
    height: Array  # m of the base over the lowest sole
    link_jacobian: Array  # (carriers, 6, dofs) at the centre of mass, in the link's axes
    link_spin: Array  # (carriers, 3) likewise
    link_bias: Array  # (carriers, 6) its acceleration when that of every dof is zero

    def __len__(self) -> int:
        return len(self.start)

    @property
    def duration(self) -> Array:
        """Return each window's length, in s."""
        return self.end - self.start

    @property
    def has_instant_accelerometer(self) -> bool:
        """Return whether each sample of the accelerometer is taken to be of one instant."""
        return not self.force_shift.any()

    def only(self, kept: NDArray[Any]) -> Windows:
        """Return some of the windows, by a mask or by indices."""
        return Windows(**{name: values[kept] for name, values in vars(self).items()})

    def with_instant_accelerometer(self) -> Windows:
        """Return the windows as they are if each sample of the accelerometer is of one instant."""
        acceleration = self.acceleration.copy()
        acceleration[:, :3] += self.force_shift
        return dataclasses.replace(self, acceleration=acceleration, force_shift=0 * self.force_shift)


def joined(parts: Sequence[Windows]) -> Windows:
    """Return the windows of several logs, one after the other."""
    return Windows(
        **{name: np.concatenate([getattr(each, name) for each in parts]) for name in vars(parts[0])}
    )


def tabulate(body: Body, onboard: Onboard, source: int, chosen: NDArray[np.int_]) -> Windows:
    """Return the `chosen` windows of a log, which is number `source` among those that are fitted."""
    start = onboard.edges[chosen]
    end = onboard.edges[chosen + 1]
    duration = (end - start)[:, None]
    data = mujoco.MjData(body.model)
    nodes = [_at_nodes(body, data, *_state(onboard, start + share * (end - start))) for share in _NODES]
    means = {name: (nodes[0][name] + nodes[1][name]) / 2 for name in nodes[0]}
    early, late = (onboard.joints(start + share * (end - start), 2) for share in _NODES)
    # The mass matrix and the acceleration change together within a window.
    change = (nodes[1]["inertia"] - nodes[0]["inertia"])[:, :, BASE:]
    means["bias"] += np.einsum("kdj,kj->kd", change, late - early) / 4
    first_pose, first_speed = _state(onboard, start)
    last_pose, last_speed = _state(onboard, end)
    first_heights, first_imu = _at_edges(body, data, first_pose, first_speed)
    last_heights, last_imu = _at_edges(body, data, last_pose, last_speed)
    force = onboard.imu.mean_force(onboard.edges, is_averaged=True)[chosen]
    acceleration = (last_speed - first_speed) / duration
    acceleration[:, :3] = force - (last_imu - first_imu) / duration
    heights = np.array([first_heights, means.pop("heights"), last_heights])
    integral = onboard.joints.antiderivative()
    instants = start[:, None] + INSTANTS * duration
    velocity = (onboard.joints(end) - onboard.joints(start)) / duration
    turn = onboard.imu.orientation(start).inv() * onboard.imu.orientation(end)
    spin = (first_speed + last_speed)[:, 3:BASE] / 4 + turn.as_rotvec() / duration / 2
    return Windows(
        source=np.full(len(start), source),
        start=start,
        end=end,
        position=(integral(end) - integral(start)) / duration,
        velocity=velocity,
        positions=onboard.joints(instants),
        velocities=onboard.joints(instants, 1),
        acceleration=acceleration,
        force_shift=onboard.imu.mean_force(onboard.edges, is_averaged=False)[chosen] - force,
        rotation=onboard.imu.orientation((start + end) / 2).as_matrix(),
        spin=spin,
        clearance=(heights - heights.min(axis=2, keepdims=True)).min(axis=0),
        foot_velocity=np.einsum(
            "klad,kd->kla", means["foot_jacobian"][:, :, :3, 3:], np.hstack([spin, velocity])
        ),
        height=-heights[1].min(axis=1),
        **means,
    )


def _state(onboard: Onboard, time: Array) -> tuple[Array, Array]:
    """Return MuJoCo's positions and velocities at these times, with the base at rest at the origin."""
    imu = onboard.imu
    origin = np.zeros((len(time), 3))
    quaternion = np.roll(imu.orientation(time).as_quat(), 1, axis=1)
    pose = np.hstack([origin, quaternion, onboard.joints(time)])
    speed = np.hstack([origin, interpolated(time, imu.time, imu.spin), onboard.joints(time, 1)])
    return pose, speed


def _place(model: Any, data: Any, pose: Array, speed: Array) -> None:
    data.qpos[:] = pose
    data.qvel[:] = speed
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_comVel(model, data)


def _at_edges(body: Body, data: Any, poses: Array, speeds: Array) -> tuple[Array, Array]:
    """Return the height of each sole, and the IMU's velocity, relative to the base at each state."""
    model = body.model
    frame = body.imu.frame or body.bench.robot.base
    kind = mujoco.mjtObj.mjOBJ_XBODY
    if mujoco.mj_name2id(model, kind, frame) < 0:
        kind = mujoco.mjtObj.mjOBJ_SITE
    index = mujoco.mj_name2id(model, kind, frame)
    heights = np.zeros((len(poses), len(body.legs)))
    imu = np.zeros((len(poses), 6))
    for k, (pose, speed) in enumerate(zip(poses, speeds, strict=True)):
        _place(model, data, pose, speed)
        heights[k] = [lowest_point(data, leg)[2] for leg in body.legs]
        mujoco.mj_objectVelocity(model, data, kind, index, imu[k], 0)
    return heights, imu[:, 3:]


def _at_nodes(body: Body, data: Any, poses: Array, speeds: Array) -> dict[str, Array]:
    """Return the terms of the equations of motion at each state, by their names in `Windows`."""
    model = body.model
    count = len(poses)
    inertia = np.zeros((count, model.nv, model.nv))
    bias = np.zeros((count, model.nv))
    feet = np.zeros((count, len(body.legs), 6, model.nv))
    heights = np.zeros((count, len(body.legs)))
    links = np.zeros((count, len(body.carriers), 6, model.nv))
    link_bias = np.zeros((count, len(body.carriers), 6))
    axes = np.zeros((count, len(body.carriers), 3, 3))
    unit = np.eye(model.nv)
    for k, (pose, speed) in enumerate(zip(poses, speeds, strict=True)):
        _place(model, data, pose, speed)
        mujoco.mj_crb(model, data)
        for dof in range(model.nv):  # MuJoCo's releases differ in how they give the whole matrix
            mujoco.mj_mulM(model, data, inertia[k, dof], unit[dof])
        mujoco.mj_rne(model, data, 0, bias[k])
        mujoco.mj_rnePostConstraint(model, data)
        for index, leg in enumerate(body.legs):
            point = lowest_point(data, leg)
            heights[k, index] = point[2]
            mujoco.mj_jac(model, data, feet[k, index, :3], feet[k, index, 3:], point, leg.link)
        for index, link in enumerate(body.carriers):
            mujoco.mj_jacBodyCom(model, data, links[k, index, :3], links[k, index, 3:], link)
            mujoco.mj_objectAcceleration(model, data, mujoco.mjtObj.mjOBJ_BODY, link, link_bias[k, index], 0)
            axes[k, index] = data.xmat[link].reshape(3, 3)
    to_link = axes.swapaxes(2, 3)
    links = np.concatenate([to_link @ links[:, :, :3], to_link @ links[:, :, 3:]], axis=2)
    angular, linear = (np.einsum("klab,klb->kla", to_link, half) for half in np.split(link_bias, 2, axis=2))
    return {
        "inertia": inertia,
        "bias": bias,
        "foot_jacobian": feet,
        "heights": heights,
        "link_jacobian": links,
        "link_spin": np.einsum("klad,kd->kla", links[:, :, 3:], speeds),
        "link_bias": np.concatenate([linear, angular], axis=2),
    }
