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
        if self._is_clear(here, ahead):
            return []
        verb = "leaving" if zone.keep == "inside" else "entering"
        text = f"{zone.frame or 'The base'}, at {_listed(here)}, is {verb} '{zone.name}'"
        if self._is_clear(here, here):
            text += f": at its speed it may not stop before {_listed(ahead)}"
        return [Finding(Fault.ZONE, text)]

    def _is_clear(self, here: Array, ahead: Array) -> bool:
        """Judges the box around both points, so that a fast frame cannot step over a thin zone."""
        zone = self.settings
        low = np.minimum(here, ahead) - zone.radius
        high = np.maximum(here, ahead) + zone.radius
        if zone.keep == "inside":
            return bool(np.all((low >= zone.min) & (high <= zone.max)))
        return bool(np.any((high < zone.min) | (low > zone.max)))


def _listed(place: Array) -> str:
    return f"({', '.join(f'{value:.2f}' for value in place)}) m"
