"""Weigh each window's equations by what is uncertain in them, and solve for the unknowns.

The floor's force on a foot that may touch is unknown, so it is given a variance so large that it drops out. No
model of contact is needed, and none can be wrong. The sizes of the other errors are learned from the log.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.walking.balance import FRICTION, GAIN, Balance
from sim2real_ros.lab.identify.walking.body import BASE
from sim2real_ros.lab.identify.walking.unknowns import Unknown
from sim2real_ros.lab.identify.walking.windows import Windows
from sim2real_ros.robot.quantities import GRAVITY, Array

BLOCKS = 12  # of time, whose errors are taken to be independent
_UNKNOWN = 10.0  # times the robot's weight, or that times 1 m
_LEAST_ROLLING = 0.002  # m: the lever of the moment with which a round foot may resist rolling
_STUCK = 5.0  # times its dry friction: a joint that may stick says next to nothing, as its error is no noise
_SLIGHT_FRICTION = 0.05  # N·m
_OUTLIER = 2.5  # standard deviations
_UP_ERROR = 0.01  # m/s² by which the mean upward specific force of a walk differs from gravity


@dataclass(frozen=True, eq=False)
class Normals:
    """The normal equations of the unknowns, for each block of time."""

    information: Array  # (blocks, unknowns, unknowns)
    score: Array  # (blocks, unknowns): information × the unknowns that fit that block best


class Weights:
    """The errors of a balance: a torque on each dof, noise in each acceleration, and the floor's forces."""

    def __init__(self, balance: Balance, lifted: NDArray[np.bool_]) -> None:
        """`lifted` says which feet are in the air throughout each window."""
        self.balance = balance
        self.lifted = lifted
        windows = balance.windows
        count, dofs = windows.bias.shape
        weight = balance.body.mass * GRAVITY
        self._standing = np.zeros((count, dofs), dtype=bool)
        spreads = np.full((len(balance.body.legs), 6), _UNKNOWN * weight)
        for index, leg in enumerate(balance.body.legs):
            self._standing[:, leg.dofs] |= ~lifted[:, index, None]
            if not leg.is_flat:
                spreads[index, 3:] = max(leg.rolling, _LEAST_ROLLING) * weight / 2
        self._floor_variance = (spreads * ~lifted[:, :, None]).reshape(count, -1) ** 2
        self._feet = windows.foot_jacobian.reshape(count, -1, dofs)
        self._torque_variance = np.full((2, dofs), (0.003 * weight) ** 2)  # in the air, and standing
        self._noise_variance = np.array([0.2] * 3 + [1.0] * 3 + [3.0] * (dofs - BASE)) ** 2
        self._outliers = np.zeros((count, dofs))
        self._sticking = balance.sticking()
        self.matrix = np.zeros((count, dofs, dofs))  # the inverse of each window's covariance

    def weigh(self, values: Array) -> None:
        """Set `matrix` for these values of the twin."""
        balance = self.balance
        self._inertia = balance.inertia(values)
        variance = (
            np.where(self._standing, self._torque_variance[1], self._torque_variance[0]) + self._outliers
        )
        variance[:, BASE:] += (_STUCK * balance.split(values)[0][FRICTION] * self._sticking) ** 2
        variance[:, BASE:] += balance.unknown_torques(values) * (balance.body.mass * GRAVITY) ** 2
        covariance = (self._inertia * self._noise_variance) @ self._inertia
        covariance += (self._feet.swapaxes(1, 2) * self._floor_variance[:, None]) @ self._feet
        self._variance = variance
        dofs = np.arange(variance.shape[1])
        covariance[:, dofs, dofs] += variance
        self.matrix = np.linalg.inv(covariance)

    def learn(self, values: Array) -> None:
        """Take one step towards the likeliest size of each error, and weigh again."""
        pull = self.pull(values)
        own = np.einsum("kdd->kd", self.matrix)
        surprise = pull**2 / own
        kept = np.minimum(surprise, _OUTLIER**2) * own
        for kind, rows in enumerate((~self._standing, self._standing)):
            ratio = ((kept * rows).sum(axis=0) + 1e-12) / ((own * rows).sum(axis=0) + 1e-12)
            self._torque_variance[kind] = np.maximum(self._torque_variance[kind] * ratio.clip(0.1, 10), 1e-5)
        expected = ((self._inertia @ self.matrix) * self._inertia).sum(axis=2)
        seen = np.minimum(np.einsum("kde,ke->kd", self._inertia, pull) ** 2, _OUTLIER**2 * expected)
        ratio = seen.sum(axis=0) / expected.sum(axis=0)
        ratio[BASE:] = seen[:, BASE:].sum() / expected[:, BASE:].sum()  # the encoders are taken to be alike
        self._noise_variance *= ratio.clip(0.1, 10)
        self._outliers = np.maximum(self._outliers + 0.5 * (surprise / _OUTLIER**2 - 1) / own, 0)
        self.weigh(values)

    def for_windows(self, windows: Windows, lifted: NDArray[np.bool_], values: Array) -> Weights:
        """Return the weights of other windows of the same logs, with the errors that were learned here."""
        if self.balance.windows.has_instant_accelerometer:
            windows = windows.with_instant_accelerometer()
        other = Weights(Balance(self.balance.body, self.balance.logs, windows), lifted)
        other._torque_variance = self._torque_variance.copy()
        other._noise_variance = self._noise_variance.copy()
        other.weigh(values)
        return other

    def known(self, values: Array) -> NDArray[np.bool_]:
        """Return where the twin says what a joint's torque is: it does not saturate, meet a stop or stick."""
        may_stick = self._sticking & (self.balance.split(values)[0][FRICTION] > _SLIGHT_FRICTION)
        return ~(may_stick | self.balance.unknown_torques(values))

    def pull(self, values: Array) -> Array:
        """Return each window's missing force, weighted."""
        return self._weighted(self.balance.missing(values))

    def cost(self, values: Array) -> Array:
        """Return each window's weighted squared error."""
        missing = self.balance.missing(values)
        return np.asarray((self._weighted(missing) * missing).sum(axis=1))

    def _weighted(self, force: Array) -> Array:
        return np.asarray(np.einsum("kde,ke->kd", self.matrix, force))

    def floor_forces(self, values: Array) -> Array:
        """Return the likeliest force of the floor on each foot, of the shape (windows, legs, 3), in N."""
        return np.asarray(self._floor_wrenches(values).reshape(*self.lifted.shape, 6)[:, :, :3])

    def unexplained(self, values: Array) -> Array:
        """Return the force on each dof that neither the twin nor any force of the floor accounts for."""
        floor = np.einsum("kad,ka->kd", self._feet, self._floor_wrenches(values))
        return np.asarray(self.balance.missing(values) - floor)

    def _floor_wrenches(self, values: Array) -> Array:
        return np.asarray(self._floor_variance * np.einsum("kad,kd->ka", self._feet, self.pull(values)))

    def normals(self, values: Array, unknowns: Sequence[Unknown], solution: Array) -> Normals:
        """Return the normal equations about `values`, to which `solution` of the unknowns leads.

        Noise in an acceleration would shrink every mass and gain. So the equations are weighted by the slopes at
        the likeliest true acceleration, as in total least squares.
        """
        balance = self.balance
        pull = self.pull(values)
        noise = self._noise_variance * np.einsum("kde,ke->kd", self._inertia, pull)
        own, shared = balance.slopes(values, balance.acceleration(values) - noise)
        own[:, GAIN] -= (self._variance * pull)[:, BASE:] / balance.split(values)[0][GAIN]
        directions = np.array([unknown.direction for unknown in unknowns])
        information = []
        score = []
        for block in np.array_split(np.arange(len(pull)), BLOCKS):
            matrix = self.matrix[block]
            by_values = directions @ _information(matrix, own[block], shared[block]) @ directions.T
            by_own = np.einsum("kfj,kj->fj", own[block], pull[block, BASE:]).ravel()
            gradient = directions @ np.append(by_own, np.einsum("kdv,kd->v", shared[block], pull[block]))
            information.append(by_values)
            score.append(by_values @ solution - gradient)
        return self._with_gravity(Normals(np.array(information), np.array(score)), directions)

    def _with_gravity(self, normals: Normals, directions: Array) -> Normals:
        """Add that a walker does not keep rising or falling, which gives the accelerometer's upward bias."""
        windows = self.balance.windows
        slope = directions[:, -3:] @ windows.rotation[:, 2].mean(axis=0)
        excess = np.average(windows.acceleration[:, 2], weights=windows.duration) - GRAVITY
        variance = _UP_ERROR**2
        if windows.has_instant_accelerometer:  # which misses a part of each footfall
            variance += np.var(np.diff(windows.acceleration[:, 2])) / len(windows)
        weight = 1 / variance / BLOCKS
        information = normals.information + weight * np.outer(slope, slope)
        return Normals(information, normals.score + weight * slope * excess)


def _information(matrix: Array, own: Array, shared: Array) -> Array:
    """Return slopesᵀ · matrix · slopes, summed over windows, for the two kinds of slope of `Balance.slopes`."""
    count, fields, joints = own.shape
    weighted = matrix @ shared
    by_joint = own.transpose(2, 1, 0)  # (joints, fields, windows)
    right = matrix[:, BASE:, None, BASE:] * own[:, None]  # (windows, joints, fields, joints)
    corner = (by_joint @ right.reshape(count, joints, -1).swapaxes(0, 1)).swapaxes(0, 1)
    side = (by_joint @ weighted[:, BASE:].swapaxes(0, 1)).swapaxes(0, 1).reshape(fields * joints, -1)
    rest = shared.reshape(-1, shared.shape[2]).T @ weighted.reshape(-1, shared.shape[2])
    return np.block([[corner.reshape(fields * joints, -1), side], [side.T, rest]])
