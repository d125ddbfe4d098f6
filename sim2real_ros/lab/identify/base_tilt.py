"""The tilt of a fixed base as a parameter of a fit, and the other terms that depend on gravity alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.mechanisms import BASE_TILT
from sim2real_ros.lab.identify.problem import body_parameter
from sim2real_ros.lab.identify.rigid_body import GRAVITY, LOAD, SLOPE, Frame, gravity_levers
from sim2real_ros.robot.calibration import gravity_in_base
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco


class BaseTilt:
    """The base's roll and pitch, which are two values of the vector from the place `first`.

    `weights` is (joints, nodes, 2): the torque that holds the described model on a level base, and its slope.
    A controller that compensates gravity adds this torque.
    """

    def __init__(self, bench: Bench, first: int) -> None:
        self._model = bench.model
        self.start = np.array(bench.calibration.base_tilt)
        self.parameter = body_parameter(first, BASE_TILT, tuple(range(len(bench.joints))), body=0)

    def angles(self, vector: Array) -> tuple[float, float]:
        """Return the roll and the pitch in `vector`, in rad."""
        roll, pitch = vector[self.parameter.indices].tolist()
        return roll, pitch

    def gravity(self, vector: Array) -> Array:
        """Return gravity in the base's axes, for the tilt in `vector`."""
        return gravity_in_base(self.angles(vector), self._model.opt.gravity)

    def follow(self, frames: Sequence[Frame], masses: Sequence[tuple[float, Array]], vector: Array) -> None:
        """Compute gravity's levers along a motion whose tables were made with the tilt in `vector`."""
        model = self._model
        self._angles = self.angles(vector)
        self._gravity = self.gravity(vector)
        self._levers = gravity_levers(model, frames, masses)
        described = gravity_levers(model, frames, list(zip(model.body_mass, model.body_ipos, strict=True)))
        self.weights = np.einsum("jkin,i->jnk", described, -model.opt.gravity)

    def tilted(self, tables: Array, joint: int, vector: Array) -> Array:
        """Return a joint's tables, changed to the tilt in `vector`."""
        if self.angles(vector) == self._angles:
            return tables
        torque, slope = (self._gravity - self.gravity(vector)) @ self._levers[joint]
        tables = tables.copy()
        tables[:, LOAD] += torque
        if self._model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE:
            tables[:, SLOPE] += slope
            tables[:, GRAVITY] += torque
        return tables
