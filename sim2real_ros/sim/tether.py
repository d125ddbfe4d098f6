"""A rope from an overhead rail: it carries nothing until the robot sinks, and then catches it."""

from __future__ import annotations

import numpy as np

from sim2real_ros.deployment.simulation_settings import TetherSettings
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import rotate
from sim2real_ros.sim.physics import Physics

STRETCH = 0.03  # m under the robot's whole weight
DAMPING_TIME = 0.02  # s: damping over stiffness
PAY_OUT_SPEED = 0.2  # m/s: faster than a robot lies down, and slow enough to set down one that hangs
_LEAST_SLACK = 0.01  # m
_OUT_OF_THE_WAY = 2.0  # m of rope paid out
_FOLLOW_PERIOD = 0.02  # s
_FOLLOW_SPEED = 1.0  # m/s
_FOOTHOLDS = 0.3 * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])  # m from the frame


class Tether:
    """A stiff, damped rope that pulls straight up on a hook above one frame."""

    def __init__(self, settings: TetherSettings, frame: str, physics: Physics, mass: float) -> None:
        """Tie the rope to the robot where it is now. `mass` is what the rope is sized for, in kg."""
        self._settings = settings
        self.frame = frame
        self._physics = physics
        self._stiffness = mass * GRAVITY / STRETCH
        motion = physics.frame(frame)
        to_frame = (motion.orientation * [1, -1, -1, -1]).tolist()
        self._hook = rotate(to_frame, (0.0, 0.0, settings.hook_height))
        self._first_taut_below = motion.position[2] + settings.hook_height - settings.slack
        self._taut_below = self._first_taut_below
        self._ground = self._lowest_ground()
        self._since_followed = 0.0  # s
        self.tension = 0.0  # N

    def follow_ground(self, duration: float) -> None:
        """Wind for `duration` seconds, so that on a slope or on stairs the rope is as slack as on level ground."""
        self._since_followed += duration
        if self._since_followed < _FOLLOW_PERIOD:
            return
        most = _FOLLOW_SPEED * self._since_followed
        self._since_followed = 0.0
        rise = float(np.clip(self._lowest_ground() - self._ground, -most, most))
        if rise < 0 or self.tension == 0:  # it never lifts the robot up a step
            self._ground += rise
            self._first_taut_below += rise
            self._taut_below += rise

    def _lowest_ground(self) -> float:
        """Return the height of the lowest ground on which a foot may stand, in m."""
        centre = self._physics.frame(self.frame).position
        return min(self._physics.ground_below(centre + offset) for offset in _FOOTHOLDS)

    def take_up(self, anew: bool) -> None:
        """Shorten the rope to what it was when tied, but never so far that it lifts a robot that is lower now.

        With `anew`, its present length does not count.
        """
        motion = self._physics.frame(self.frame)
        hook_height = motion.position[2] + rotate(motion.orientation.tolist(), self._hook)[2]
        reach = min(self._first_taut_below, hook_height - min(_LEAST_SLACK, self._settings.slack))
        self._taut_below = reach if anew else max(self._taut_below, reach)

    def pay_out(self, duration: float) -> bool:
        """Let the rope out for `duration` seconds. Return False once it is out of the way."""
        self._taut_below -= PAY_OUT_SPEED * duration
        return bool(self._taut_below > self._first_taut_below - _OUT_OF_THE_WAY)

    def wrench(self) -> tuple[Array, Array]:
        """Update `tension`, and return the force and torque on the frame's origin, in the world frame."""
        motion = self._physics.frame(self.frame)
        x, y, z = rotate(motion.orientation.tolist(), self._hook)
        stretch = self._taut_below - (motion.position[2] + z)
        rising = motion.velocity[2] + motion.angular_velocity[0] * y - motion.angular_velocity[1] * x
        self.tension = 0.0
        if stretch > 0:
            self.tension = max(self._stiffness * (stretch - DAMPING_TIME * rising), 0.0)
        force = np.array([0.0, 0.0, self.tension])
        torque = np.array([y * self.tension, -x * self.tension, 0.0])
        return force, torque
