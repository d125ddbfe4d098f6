"""The efforts that carry a fixed-base robot's own weight."""

from __future__ import annotations

import numpy as np

from sim2real_ros.policy.contract import GravitySettings
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array


class Gravity:
    """Computes gravity compensation as the slope of the potential energy, by central differences."""

    _STEP = 1e-5  # rad or m: truncation and rounding both stay under 1e-8 of the effort

    def __init__(self, settings: GravitySettings, setup: TermSetup) -> None:
        where = setup.where / "gravity"
        if setup.robot.floating:
            raise where.error(
                "needs a fixed base: on a floating one, the load depends on what touches the floor"
            )
        self._links = []
        for link, (mass, *centre) in settings.links.items():
            chain = Chain(setup.robot, link, setup.joints, where / "links" / link)
            moment = mass * np.array([*centre, 1.0])  # homogeneous, in the link's frame
            self._links.append((chain, moment))
        self._up = -np.array([*settings.acceleration, 0.0])
        identity = np.eye(len(setup.joints))
        self._steps = self._STEP * np.array([identity, -identity])

    def effort(self, position: Array) -> Array:
        """Return the effort that holds each joint still at `position`, in N·m or N."""
        poses = position + self._steps
        total_moment = sum(chain.pose(poses) @ moment for chain, moment in self._links)
        energy_after, energy_before = total_moment @ self._up
        return (energy_after - energy_before) / (2 * self._STEP)
