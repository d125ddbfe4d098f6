"""Workspaces that a frame must stay inside, and exclusion zones that it must stay out of."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import rotate
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.settings import ZoneSettings


@dataclass(frozen=True)
class Zone:
    settings: ZoneSettings
    chain: Chain
    in_odometry: bool
    deceleration: Array  # of each joint when it brakes; infinite where only the lookahead counts

    def check(self, state: RobotState) -> list[Finding]:
        zone = self.settings
        travel = state.velocity * (zone.lookahead + np.abs(state.velocity) / (2 * self.deceleration))
        here, ahead = self.chain.point(np.array([state.position, state.position + travel]))
        if self.in_odometry:
            turn = state.base_orientation.tolist()
            here = state.base_position + rotate(turn, here)
            ahead = state.base_position + rotate(turn, ahead + zone.lookahead * state.linear_velocity)
        # The box around both points, so that a fast frame cannot step over a thin zone.
        low = np.minimum(here, ahead) - zone.radius
        high = np.maximum(here, ahead) + zone.radius
        if zone.keep == "inside":
            safe, verb = bool(np.all((low >= zone.min) & (high <= zone.max))), "leaving"
        else:
            safe, verb = bool(np.any((high < zone.min) | (low > zone.max))), "entering"
        if safe:
            return []
        place = ", ".join(f"{value:.2f}" for value in here)
        return [Finding(Fault.ZONE, f"{zone.frame or 'The base'}, at ({place}) m, is {verb} '{zone.name}'")]
