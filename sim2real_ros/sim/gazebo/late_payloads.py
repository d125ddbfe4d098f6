"""Payloads that are picked up or dropped after Gazebo has loaded the robot, as forces on their frames."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.physics import Physics


class LatePayloads:
    """Computes the force of each point mass that the loaded model lacks, or has too much: m × (gravity − a).

    The acceleration is that of the last step. Fed back as it is, it would shake any link that is lighter than its
    load. So the change that the new force and efforts will make is allowed for, by a model in MuJoCo.
    """

    def __init__(self, deployment: Deployment, calibration: Calibration, gravity: Array) -> None:
        from sim2real_ros.sim.mujoco.mobility import Mobility  # Gazebo needs MuJoCo only for a few things

        self._mobility = Mobility(deployment, calibration)
        self._base = deployment.robot.base if deployment.robot.floating else None
        self._gravity = gravity
        self._velocities: dict[str, Array] = {}
        self._forces: dict[str, Array] = {}
        self._effort: Array | None = None

    def forces(self, physics: Physics, masses: Mapping[str, float], effort: Array) -> dict[str, Array]:
        """Return the world-frame forces, in N, for a step under the joints' `effort`.

        `masses` is in kg by frame, and below zero for one that was dropped.
        """
        velocities = {name: physics.frame(name).velocity for name in masses}
        gained = np.ravel(
            [velocity - self._velocities.get(name, velocity) for name, velocity in velocities.items()]
        )
        mass = np.repeat(list(masses.values()), 3)
        last = np.ravel([self._forces.get(name, np.zeros(3)) for name in masses])
        orientation = None if self._base is None else physics.frame(self._base).orientation
        by_force, by_effort = self._mobility(physics.position, orientation, list(masses))
        # A dropped mass is less than the link that is still loaded with it, so it is stable as it is.
        added = mass > 0
        by_force *= np.outer(added, added)
        unloaded = gained / physics.step_size - by_force @ last  # the acceleration without these forces
        if self._effort is not None:
            unloaded += added * (by_effort @ (effort - self._effort))
        force = np.linalg.solve(np.diag(1 / mass) + by_force, np.tile(self._gravity, len(masses)) - unloaded)
        self._effort = effort.copy()
        self._velocities = velocities
        self._forces = dict(zip(masses, force.reshape(-1, 3), strict=True))
        return self._forces
