"""The efforts that carry a fixed-base robot's own weight."""

from __future__ import annotations

import numpy as np

from sim2real_ros.policy.contract import GravitySettings
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array


class Gravity:
    """The slope of the potential energy, by central differences of all poses in one batch."""

    _STEP = 1e-5  # rad or m: truncation and rounding both stay under 1e-8 of the effort

    def __init__(self, settings: GravitySettings, setup: TermSetup) -> None:
        where = setup.where / "gravity"
        if setup.robot.floating:
            raise where.error(
                "needs a fixed base: on a floating one, the load depends on what touches the floor"
            )
        self._links = [
            (Chain(setup.robot, link, setup.joints, where / "links" / link), mass * np.array([*centre, 1.0]))
            for link, (mass, *centre) in settings.links.items()
        ]
        self._up = -np.array([*settings.acceleration, 0.0])
        identity = np.eye(len(setup.joints))
        self._steps = self._STEP * np.array([identity, -identity])

    def effort(self, position: Array) -> Array:
        poses = position + self._steps
        energy = sum(chain.pose(poses) @ moment for chain, moment in self._links) @ self._up
        return (energy[0] - energy[1]) / (2 * self._STEP)
