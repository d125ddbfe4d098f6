"""What the robot last reported."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.layout import Layout

SOURCES = ("joints", "imu", "odometry", "current", "temperature", "voltage")
JOINTS, IMU, ODOMETRY, CURRENT, TEMPERATURE, VOLTAGE = range(len(SOURCES))
SOURCE_OF = {
    **dict.fromkeys(("position", "velocity", "effort"), JOINTS),
    "current": CURRENT,
    "temperature": TEMPERATURE,
    "voltage": VOLTAGE,
    **dict.fromkeys(("orientation", "angular_velocity", "linear_acceleration"), IMU),
    **dict.fromkeys(("linear_velocity", "base_position", "base_orientation"), ODOMETRY),
}


def state_layout(joints: int) -> Layout:
    """Return the layout of a state's values for this number of joints."""
    return Layout(
        {
            **dict.fromkeys(("position", "velocity", "effort", "current", "temperature"), joints),
            "voltage": 1,
            "orientation": 4,
            "angular_velocity": 3,
            "linear_acceleration": 3,
            "linear_velocity": 3,
            "base_position": 3,
            "base_orientation": 4,
            "stamp": len(SOURCES),
            "received": len(SOURCES),
        }
    )


class RobotState:
    """The robot's newest readings, as views into `values`, in SI units and °C. What is not reported is NaN."""

    def __init__(self, joints: int) -> None:
        self.layout = state_layout(joints)
        self.values = np.full(self.layout.size, math.nan)
        part = self.layout.split(self.values)
        self.motion = self.values[: 2 * joints].reshape(2, joints)  # position over velocity
        self.readings = self.values[: 3 * joints].reshape(3, joints)  # the same, over effort
        self.position = part["position"]
        self.velocity = part["velocity"]
        self.effort = part["effort"]
        self.current = part["current"]
        self.temperature = part["temperature"]
        self.voltage = part["voltage"]
        self.orientation = part["orientation"]  # of the base, from the IMU; wxyz
        self.angular_velocity = part["angular_velocity"]  # base frame
        self.linear_acceleration = part["linear_acceleration"]  # base frame; +9.81 on z at rest
        self.linear_velocity = part["linear_velocity"]  # of the base's origin, base frame
        self.base_position = part["base_position"]  # odometry frame
        self.base_orientation = part["base_orientation"]  # odometry frame; wxyz
        self.stamp = part["stamp"]  # per source, on the sender's clock
        self.received = part["received"]  # per source, on our steady clock
        self.received[:] = -math.inf
