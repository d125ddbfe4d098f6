"""The differential IK action: a position or pose of the tool becomes the joints' position targets.

The equations are those of Isaac Lab's `DifferentialInverseKinematicsAction` and `DifferentialIKController`.
Isaac Lab solves them again at each physics step. Here they are solved once for each action.
"""

from __future__ import annotations

import math

import numpy as np
from transforms3d.axangles import axangle2mat
from transforms3d.euler import euler2mat
from transforms3d.quaternions import mat2quat, quat2mat

from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.action_groups import IkSettings, LimitAvoidance
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.kinematics import Chain, cross
from sim2real_ros.robot.quantities import Array

_STEP = 1e-5  # rad or m, of the central difference that gives the Jacobian to about 1e-10
_SINGLE_PRECISION = float(np.finfo(np.float32).eps)  # from which PyTorch takes a pseudo-inverse's cutoff
_NO_ROTATION = 1e-6  # rad: Isaac Lab ignores a smaller relative command


class IkAction:
    """Computes target = position + J⁺ × (commanded pose − measured pose), in the axes of training's root."""

    def __init__(self, settings: IkSettings, setup: TermSetup, where: Where) -> None:
        self._settings = settings
        self._chain = Chain(setup.robot, settings.frame, setup.joints, where / "frame")
        if settings.frame not in setup.robot.links_below(settings.joints):
            raise (where / "frame").error(f"none of the action's joints moves '{settings.frame}'")
        self._columns = np.array(setup.columns(settings.joints))
        moves = _STEP * np.eye(len(setup.joints))[self._columns]
        self._steps = np.vstack([np.zeros(len(setup.joints)), moves, -moves])
        self._to_root = euler2mat(*settings.axes).T
        self._offset = np.array(settings.offset)
        self._turn = euler2mat(*settings.rpy)
        self._scale = np.array(settings.scale)
        self._shift = np.array(settings.shift)
        self._low = np.array(settings.min or -math.inf)
        self._high = np.array(settings.max or math.inf)
        self._weights = np.ones(3)  # of the task's rows
        if settings.command == "pose":
            self._weights = np.array([1.0, 1.0, 1.0, *settings.orientation_weight])
        self._avoider = None
        if settings.limit_avoidance is not None:
            self._avoider = _Avoider(settings.limit_avoidance, settings.joints, setup, where)

    def targets(self, action: Array, position: Array) -> Array:
        """Return the joints' targets. They are NaN if the action or the policy's `position` is not finite."""
        if not (np.isfinite(action).all() and np.isfinite(position).all()):
            return np.full(len(self._columns), math.nan)
        command = np.clip(action * self._scale + self._shift, self._low, self._high)
        point, rotation, jacobian = self._measure(position)
        error = self._weights * self._error(command, point, rotation)
        jacobian = self._weights[:, None] * jacobian[: len(error)]
        left, singular, right = np.linalg.svd(jacobian, full_matrices=False)
        step = (error @ left * self._inverted(singular, max(jacobian.shape))) @ right
        own = position[self._columns]
        if self._avoider is not None:
            step += self._avoider.step(own, jacobian[:3])
        return own + step

    def _measure(self, position: Array) -> tuple[Array, Array, Array]:
        """Return the tool's position, its rotation, and its Jacobian, whose rows are linear and then angular."""
        poses = self._to_root @ self._chain.pose(position + self._steps)[:, :3]
        rotation = poses[0, :, :3]
        after, before = np.split(poses[1:], 2)
        rates = (after - before) / (2 * _STEP)
        spins = rates[:, :, :3] @ rotation.T  # the cross-product matrix of each joint's angular velocity
        angular = spins[:, (2, 0, 1), (1, 2, 0)]
        lever = rotation @ self._offset
        point = poses[0, :, 3] + lever
        if (
            self._settings.jacobian == "isaac_lab_2"
        ):  # it starts at the centre of mass, and never turns the offset
            lever = rotation @ self._settings.mass_centre + self._offset
        linear = rates[:, :, 3] + cross(angular, lever)
        if self._settings.jacobian == "isaac_lab_2":
            angular = angular @ self._turn.T
        return point, rotation @ self._turn, np.vstack([linear.T, angular.T])

    def _error(self, command: Array, point: Array, rotation: Array) -> Array:
        """Return the step from the tool to the command: in m, and for a pose then as axis × angle, in rad."""
        settings = self._settings
        linear = command[:3] if settings.relative else command[:3] - point
        if settings.command == "position":
            return linear
        length = math.hypot(*command[3:])
        if settings.relative and length > _NO_ROTATION:
            angular = _rotation_vector(axangle2mat(command[3:] / length, length))  # the short way round
        elif settings.relative or length == 0:
            angular = np.zeros(3)
        else:
            quaternion = command[3:] if settings.quaternion == "wxyz" else np.roll(command[3:], 1)
            angular = _rotation_vector(quat2mat(quaternion / length) @ rotation.T)
            if not settings.normalize:
                angular *= length
        return np.concatenate([linear, angular])

    def _inverted(self, singular: Array, size: int) -> Array:
        """Return what the method puts in place of 1 / σ, for singular values that fall."""
        settings = self._settings
        if settings.method == "trans":
            return settings.gain * singular
        if settings.method in ("dls", "adaptive_dls"):
            squared = settings.damping**2
            if settings.method == "adaptive_dls":
                nearness = 1 - min(singular[-1] / settings.damp_below, 1.0) ** 2
                squared += nearness * (settings.max_damping**2 - squared)
            return singular / (singular**2 + squared)
        cutoff = settings.min_singular_value
        if settings.method == "pinv":
            cutoff = size * _SINGLE_PRECISION * singular[0]
        return np.divide(settings.gain, singular, out=np.zeros_like(singular), where=singular > cutoff)


class _Avoider:
    """Pulls joints that are near a limit toward the middle of their range."""

    def __init__(
        self, settings: LimitAvoidance, joints: tuple[str, ...], setup: TermSetup, where: Where
    ) -> None:
        lower = np.array([setup.robot.joints[name].lower for name in joints])
        upper = np.array([setup.robot.joints[name].upper for name in joints])
        endless = ~np.isfinite(upper - lower)
        if endless.any():
            raise (where / "limit_avoidance").error(f"needs a range for {joints[endless.argmax()]}")
        self._settings = settings
        self._middle = (lower + upper) / 2
        self._reach = settings.range_share * (upper - lower) / 2

    def step(self, position: Array, linear: Array) -> Array:
        """Return the pull, less its part that the Jacobian's `linear` rows would turn into motion of the tool."""
        away = position - self._middle
        room = self._reach - np.abs(away)
        nearness = 1 - np.clip(room / self._settings.margin, 0, 1)
        pull = -self._settings.gain * nearness * away
        inverse = np.linalg.pinv(linear, max(linear.shape) * _SINGLE_PRECISION)
        return pull - inverse @ (linear @ pull)


def _rotation_vector(rotation: Array) -> Array:
    """Return a rotation matrix as axis × angle, with an angle of at most π."""
    w, *vector = mat2quat(rotation)  # w ≥ 0
    sine = math.hypot(*vector)
    factor = 2 * math.atan2(sine, w) / sine if sine > 1e-12 else 2.0
    return factor * np.array(vector)
