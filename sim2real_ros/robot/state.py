"""What the robot last reported."""

from __future__ import annotations

import functools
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


@functools.cache
def state_layout(joints: int, feet: int = 0) -> Layout:
    """Return the layout of a state's values. `feet` is 0 unless the base's velocity is estimated."""
    for_estimate = {"acceleration_sum": 4, "foot_force": feet, "foot_received": 1, "odometry_velocity": 3}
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
            **(for_estimate if feet else {}),
        }
    )


class RobotState:
    """The robot's newest readings, as views into `values`, in SI units and °C. What is not reported is NaN."""

    def __init__(self, joints: int, feet: int = 0) -> None:
        self.layout = state_layout(joints, feet)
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
        imu_start = self.layout.slices["orientation"].start
        imu_stop = self.layout.slices["linear_acceleration"].stop
        self.imu = self.values[imu_start:imu_stop]  # the orientation, angular velocity and acceleration
        self.stamp = part["stamp"]  # per source, on the sender's clock
        self.received = part["received"]  # per source, on our steady clock
        self.received[:] = -math.inf

        # The rest is empty unless the base's velocity is estimated.
        absent = np.empty(0)
        # The sum of all the accelerometer's readings in the world's axes, and then their number.
        self.acceleration_sum = part.get("acceleration_sum", absent)
        self.acceleration_sum[:] = 0.0
        self.foot_force = part.get("foot_force", absent)  # by the foot sensors
        self.foot_received = part.get("foot_received", absent)  # on our steady clock
        self.foot_received[:] = -math.inf
        self.odometry_velocity = part.get("odometry_velocity", absent)  # only for reports; base frame
        # What the odometry says, whether or not there is an estimate. In simulation it is the truth.
        self.reference_velocity = self.odometry_velocity if feet else self.linear_velocity
