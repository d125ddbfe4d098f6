"""What the motors fail to account for in each window, and how that changes with each value of the twin.

The values are one vector: `JOINT_FIELDS` for each joint, `LINK_FIELDS` for each carrier, and the accelerometer's
bias. A link's values are what is added to the starting model, about that link's centre of mass.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.walking.body import BASE, Body
from sim2real_ros.lab.identify.walking.onboard import Onboard
from sim2real_ros.lab.identify.walking.windows import INSTANTS, Windows
from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.quantities import Array

# The offset is a constant torque, as an encoder's bias gives.
JOINT_FIELDS = ("gain", "delay", "lag", "viscous_damping", "armature", "coulomb_friction", "offset")
LINK_FIELDS = ("mass", "x", "y", "z", "xx", "yy", "zz", "xy", "xz", "yz")  # kg, kg·m and kg·m²
GAIN, DELAY, LAG, DAMPING, ARMATURE, FRICTION, OFFSET = range(len(JOINT_FIELDS))
_STICKING = 0.2  # rad/s under which the direction of dry friction is not known
_CREEP = 0.03  # rad/s over which dry friction builds up
_DELAY_STEP = 5e-4  # s
# A lag is the mean of delays that are spread exponentially. These are eight such, in units of the lag.
_LAG_DELAYS = -np.log1p(-(np.arange(8) + 0.5) / 8)
_LAG_DELAYS /= _LAG_DELAYS.mean()
_NEAR_STOP = 0.01  # rad
_NEAR_LIMIT = 0.95  # of the effort limit


@dataclass(frozen=True, eq=False)
class Balance:
    """The balance of forces in some windows of some logs."""

    body: Body
    logs: Sequence[Onboard]
    windows: Windows

    @property
    def start(self) -> Array:
        """Return the values of the starting model."""
        bench = self.body.bench
        twins = [bench.calibration.joints.get(name, JointTwin()) for name in bench.joints]
        described = zip(twins, bench.model.dof_frictionloss, strict=True)
        joints = [
            [twin.gain for twin in twins],
            [twin.delay for twin in twins],
            [twin.lag for twin in twins],
            self.body.model.dof_damping[BASE:],
            self.body.model.dof_armature[BASE:],
            [own if twin.coulomb_friction is None else twin.coulomb_friction for twin, own in described],
            np.zeros(len(twins)),
        ]
        return np.concatenate([*joints, np.zeros(len(LINK_FIELDS) * len(self.body.carriers) + 3)])

    def split(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Return views of the values: (joint fields, joints), (carriers, link fields) and the accelerometer's."""
        count = len(JOINT_FIELDS) * len(self.body.bench.joints)
        joints = values[:count].reshape(len(JOINT_FIELDS), -1)
        return joints, values[count:-3].reshape(-1, len(LINK_FIELDS)), values[-3:]

    def only(self, kept: NDArray[np.bool_]) -> Balance:
        """Return the balance in some of the windows."""
        return Balance(self.body, self.logs, self.windows.only(kept))

    def commands(self, joints: Array) -> Array:
        """Return the mean push, kp and kd that reach joints of these values, of the shape (3, windows, joints)."""
        windows = self.windows
        means = np.zeros((len(windows), joints.shape[1], 3))
        for source, log in enumerate(self.logs):
            own = windows.source == source
            for joint, command in enumerate(log.commands):
                lag = joints[LAG, joint]
                delays = joints[DELAY, joint] + lag * (_LAG_DELAYS if lag else np.zeros(1))[:, None]
                means[own, joint] = command.mean(windows.start[own] - delays, windows.end[own] - delays).mean(
                    0
                )
        return np.moveaxis(means, 2, 0)

    @functools.cached_property
    def gains(self) -> Array:
        """Return the usual kp and kd of each joint in these windows, of the shape (2, joints)."""
        return np.asarray(np.median(self.commands(self.split(self.start)[0])[1:], axis=1).round(9))

    def asked(self, joints: Array) -> Array:
        """Return the mean torque that the PD law asks for at joints of these values, in N·m."""
        push, kp, kd = self.commands(joints)
        return np.asarray(push - kp * self.windows.position - kd * self.windows.velocity)

    def torques(self, values: Array) -> Array:
        """Return the motors' torques within each window, of the shape (windows, instants, joints), unlimited."""
        joints, _, _ = self.split(values)
        windows = self.windows
        time = windows.start[:, None] + INSTANTS * windows.duration[:, None]
        commands = np.zeros((*windows.positions.shape, 3))
        for source, log in enumerate(self.logs):
            own = windows.source == source
            for joint, command in enumerate(log.commands):
                commands[own, :, joint] = command.at(time[own] - joints[DELAY, joint] - joints[LAG, joint])
        push, kp, kd = np.moveaxis(commands, 3, 0)
        return np.asarray(joints[GAIN] * (push - kp * windows.positions - kd * windows.velocities))

    def effort_limits(self) -> Array:
        """Return the most torque that each motor gives, in N·m."""
        bench = self.body.bench
        twins = [bench.calibration.joints.get(name, JointTwin()) for name in bench.joints]
        return np.array(
            [twin.effort_limit or own for twin, own in zip(twins, bench.effort_limit, strict=True)]
        )

    def unknown_torques(self, values: Array) -> NDArray[np.bool_]:
        """Return where a joint's torque is not known, as its motor saturates or it is at a stop."""
        bench = self.body.bench
        lower = np.array([bench.robot.joints[name].lower for name in bench.joints])
        upper = np.array([bench.robot.joints[name].upper for name in bench.joints])
        positions = self.windows.positions
        stopped = (positions < lower + _NEAR_STOP) | (positions > upper - _NEAR_STOP)
        saturated = np.abs(self.torques(values)) > _NEAR_LIMIT * self.effort_limits()
        return np.asarray((stopped | saturated).any(axis=1))

    def sliding(self) -> Array:
        """Return each joint's mean direction of motion, from −1 to 1."""
        return np.asarray(np.tanh(self.windows.velocities / _CREEP).mean(axis=1))

    def sticking(self) -> NDArray[np.bool_]:
        """Return where a joint stops or turns back, so that its dry friction is not known."""
        velocities = self.windows.velocities
        return np.asarray((velocities.min(axis=1) < _STICKING) & (velocities.max(axis=1) > -_STICKING))

    def acceleration(self, values: Array) -> Array:
        """Return each window's acceleration without the accelerometer's bias."""
        acceleration = self.windows.acceleration.copy()
        acceleration[:, :3] -= self.windows.rotation @ self.split(values)[2]
        return acceleration

    def inertia(self, values: Array) -> Array:
        """Return each window's mass matrix, with the armature and the links' masses of `values`."""
        joints, links, _ = self.split(values)
        inertia = self.windows.inertia.copy()
        dofs = np.arange(BASE, inertia.shape[1])
        inertia[:, dofs, dofs] += joints[ARMATURE] - self.body.model.dof_armature[BASE:]
        for jacobian, added in zip(self.windows.link_jacobian.swapaxes(0, 1), links, strict=True):
            spatial = _wrenches(np.eye(6), np.zeros((6, 3))) @ added
            inertia += jacobian.swapaxes(1, 2) @ spatial @ jacobian
        return inertia

    def missing(self, values: Array) -> Array:
        """Return the force on each dof that the motion needs and the joints do not give. The floor gives most."""
        joints, links, _ = self.split(values)
        windows = self.windows
        acceleration = self.acceleration(values)
        force = np.einsum("kde,ke->kd", windows.inertia, acceleration) + windows.bias
        force += self._link_slopes(acceleration) @ links.ravel()
        force[:, BASE:] += (
            (joints[ARMATURE] - self.body.model.dof_armature[BASE:]) * acceleration[:, BASE:]
            + joints[DAMPING] * windows.velocity
            + joints[FRICTION] * self.sliding()
            + joints[OFFSET]
            - joints[GAIN] * self.asked(joints)
        )
        return np.asarray(force)

    def slopes(self, values: Array, acceleration: Array) -> tuple[Array, Array]:
        """Return the derivatives of `missing` at this acceleration.

        The first, (windows, joint fields, joints), is of each joint's own row by its own values. The second,
        (windows, dofs, values), is by the values of the links and the accelerometer.
        """
        joints, _, _ = self.split(values)
        windows = self.windows
        later, smoother = (self._timing_slope(joints, row) for row in (DELAY, LAG))
        own = [
            -self.asked(joints),
            -joints[GAIN] * later,
            -joints[GAIN] * smoother,
            windows.velocity,
            acceleration[:, BASE:],
            self.sliding(),
            np.ones_like(later),
        ]
        by_bias = -self.inertia(values)[:, :, :3] @ windows.rotation
        return np.stack(own, axis=1), np.concatenate([self._link_slopes(acceleration), by_bias], axis=2)

    def _timing_slope(self, joints: Array, row: int) -> Array:
        if row == LAG and not joints[LAG].any():
            return np.zeros_like(self.windows.velocity)  # it is not fitted from zero
        step = _DELAY_STEP * (np.arange(len(joints)) == row)[:, None]
        return (self.asked(joints + step) - self.asked(joints - step)) / (2 * _DELAY_STEP)

    def _link_slopes(self, acceleration: Array) -> Array:
        windows = self.windows
        motion = np.einsum("klad,kd->kla", windows.link_jacobian, acceleration) + windows.link_bias
        slopes = windows.link_jacobian.swapaxes(2, 3) @ _wrenches(motion, windows.link_spin)
        return np.concatenate(list(slopes.swapaxes(0, 1)), axis=2)


def _wrenches(motion: Array, spin: Array) -> Array:
    """Return the force and moment that one unit of each of `LINK_FIELDS` needs, of the shape (..., 6, 10).

    `motion` is the linear and then the angular acceleration. These are Newton's and Euler's equations.
    """
    linear = motion[..., :3]
    angular = motion[..., 3:]
    wrenches = np.zeros((*motion.shape, len(LINK_FIELDS)))
    wrenches[..., :3, 0] = linear
    for column, axis in enumerate(np.eye(3), 1):
        wrenches[..., :3, column] = np.cross(angular, axis) + np.cross(spin, np.cross(spin, axis))
        wrenches[..., 3:, column] = np.cross(axis, linear)
    for column, (row, other) in enumerate(((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)), 4):
        unit = np.zeros((3, 3))
        unit[[row, other], [other, row]] = 1.0
        wrenches[..., 3:, column] = angular @ unit + np.cross(spin, spin @ unit)
    return wrenches
