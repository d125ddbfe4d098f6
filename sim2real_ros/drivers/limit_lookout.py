"""Tell which of a driver's readings the supervisor must see at once."""

from __future__ import annotations

import numpy as np

from sim2real_ros.deployment.policies import NamedPolicy
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.drivers.port import Port
from sim2real_ros.robot.band import Band
from sim2real_ros.robot.command import EFFORT
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.state_checks import trip_bounds


class LimitLookout:
    """Compares the port's readings with the supervisor's bounds on position, speed and current.

    It decides nothing. The supervisor judges every state itself, and this only makes it do so sooner.
    """

    def __init__(self, port: Port, policies: dict[str, NamedPolicy]) -> None:
        self._port = port
        self._bands = {
            (name, mode): _band(policy, policies[MAIN], mode)
            for name, policy in policies.items()
            for mode in Mode
        }

    def sees_breach(self, policy: str, mode: Mode) -> bool:
        """Return whether the newest readings are outside the bounds of that policy, in that mode."""
        band = self._bands.get((policy, mode))
        return band is not None and not band.holds(self._port.calibration.to_joints(self._port.readings))


def _band(policy: NamedPolicy, main: NamedPolicy, mode: Mode) -> Band:
    """Return the bounds on position, velocity and effort, in the main policy's order of joints."""
    deployment = policy.deployment
    limits = deployment.limits
    low, high = trip_bounds(limits, limits.envelope(mode))
    to_effort = np.full(len(deployment.joints), np.inf)
    if deployment.settings.robot.motors.current_from == "effort":
        to_effort = np.fmin(limits.motors.torque_constant, np.inf)
    low[EFFORT] *= to_effort
    high[EFFORT] *= to_effort
    order = [deployment.joints.index(name) for name in main.deployment.joints]
    return Band(low[:, order], high[:, order])
