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
    """One box, and the frame of the robot that it applies to. Points have shape (3,), in m."""

    settings: ZoneSettings
    chain: Chain  # from the base to the frame
    in_odometry: bool  # whether the box is in the odometry frame, and not the base's
    deceleration: Array  # of each joint when it brakes; infinite where only the lookahead counts

    def check(self, state: RobotState) -> list[Finding]:
        """Return a finding if the frame is on the wrong side of the box, or may be before it can stop.

        Each joint is taken to travel on by velocity · (lookahead + |velocity| / (2 · deceleration)).
        """
        zone = self.settings
        travel_time = zone.lookahead + np.abs(state.velocity) / (2 * self.deceleration)
        stopping_pose = state.position + state.velocity * travel_time
        points = self.chain.point(np.array([state.position, stopping_pose]))
        here = points[0]
        ahead = points[1]
        if self.in_odometry:
            orientation = state.base_orientation.tolist()
            base_travel = zone.lookahead * state.linear_velocity  # in the base frame
            here = state.base_position + rotate(orientation, here)
            ahead = state.base_position + rotate(orientation, ahead + base_travel)
        if self._is_clear(here, ahead):
            return []
        return [Finding(Fault.ZONE, self._describe(here, ahead))]

    def _is_clear(self, here: Array, ahead: Array) -> bool:
        """Check the box around both points, so that a fast frame cannot step over a thin zone."""
        zone = self.settings
        radius = zone.radius
        axes = zip(here.tolist(), ahead.tolist(), zone.min, zone.max, strict=True)
        if zone.keep == "inside":
            return all(
                low <= point - radius and point + radius <= high
                for *points, low, high in axes
                for point in points
            )
        for first, last, low, high in axes:
            is_below = first + radius < low and last + radius < low
            is_above = first - radius > high and last - radius > high
            if is_below or is_above:
                return True
        return False

    def _describe(self, here: Array, ahead: Array) -> str:
        zone = self.settings
        verb = "leaving" if zone.keep == "inside" else "entering"
        text = f"{zone.frame or 'The base'}, at {_format_point(here)}, is {verb} '{zone.name}'"
        if self._is_clear(here, here):
            text += f": at its speed it may not stop before {_format_point(ahead)}"
        return text


def _format_point(point: Array) -> str:
    coordinates = ", ".join(f"{value:.2f}" for value in point)
    return f"({coordinates}) m"
