"""The usual deploy script: one rclpy node with typed messages, a timer and no guards. It is a baseline of `bench`.

It is written as such scripts are, with rclpy's defaults, and should be made neither quicker nor slower.
"""

from __future__ import annotations

import importlib
import importlib.util
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.unitree_messages import crc
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.nodes.process.graph import message_class
from sim2real_ros.robot.quantities import Array

_DEPTH = 1  # message. With the 10 of ROS's tutorials, a hiccup would leave it answering old states.
_ACTION_SCALE = 0.25
_MOTOR = struct.Struct("<B3x5f12x")


def can_be_tuned() -> bool:
    """Return whether this rclpy has the events executor, which came with Jazzy's later patches."""
    return importlib.util.find_spec("rclpy.experimental") is not None


def run_usual_script(
    deployment: Deployment, prefix: str, infer: Callable[[Array], Array], tuned: bool
) -> None:
    """Spin the script on the topics that begin with `prefix`, in the domain of the deployment's driver.

    A `tuned` one spins on rclpy's experimental events executor, as our own nodes do.
    """
    driver = deployment.settings.robot.driver
    assert driver is not None
    rclpy.init(args=[], domain_id=driver.domain, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("usual_script")
    _Script(node, deployment, driver.type, prefix, infer)
    if not tuned:
        rclpy.spin(node)
        return
    executor = importlib.import_module("rclpy.experimental").EventsExecutor()
    executor.add_node(node)
    while True:  # with no timeout, this executor would keep a core busy
        executor.spin_until_future_complete(Future(), timeout_sec=3600.0)


class _Script:
    """Keeps the last LowState, and answers it on a timer, with its `tick` as the first joint's feedforward effort."""

    def __init__(
        self, node: Node, deployment: Deployment, family: str, prefix: str, infer: Callable[[Array], Array]
    ) -> None:
        policy = deployment.settings.policy
        self._infer = infer
        self._slots = plan_motors(deployment).slots
        self._default_pose = deployment.setup.default_pose
        self._kp = policy.kp.resolve(policy.joints)
        self._kd = policy.kd.resolve(policy.joints)
        self._action = np.zeros(len(self._slots))
        self._goal = np.zeros(3)
        self._state: Any = None
        low_cmd = message_class(f"{family}/msg/LowCmd")
        low_state = message_class(f"{family}/msg/LowState")
        self._command = low_cmd()
        self._publisher = node.create_publisher(low_cmd, f"{prefix}lowcmd", _DEPTH)
        node.create_subscription(low_state, f"{prefix}lowstate", self._keep, _DEPTH)
        node.create_timer(policy.period, self._step)

    def _keep(self, state: Any) -> None:
        self._state = state

    def _step(self) -> None:
        state = self._state
        if state is None:
            return
        position = np.array([state.motor_state[slot].q for slot in self._slots])
        velocity = np.array([state.motor_state[slot].dq for slot in self._slots])
        imu = state.imu_state
        parts = (imu.gyroscope, _gravity(imu.quaternion), position - self._default_pose, velocity)
        self._action = self._infer(np.concatenate([*parts, self._action, self._goal]))
        target = self._default_pose + _ACTION_SCALE * self._action

        command = self._command
        for joint, slot in enumerate(self._slots):
            motor = command.motor_cmd[slot]
            motor.q = float(target[joint])
            motor.dq = 0.0
            motor.tau = 0.0
            motor.kp = float(self._kp[joint])
            motor.kd = float(self._kd[joint])
        command.motor_cmd[self._slots[0]].tau = float(state.tick)
        command.crc = _checksum(command)
        self._publisher.publish(command)


def _gravity(quaternion: Sequence[float]) -> Array:
    w, x, y, z = quaternion
    return np.array([2 * (w * y - x * z), -2 * (y * z + w * x), 1 - 2 * (w * w + z * z)])


def _checksum(command: Any) -> int:
    """Pack the motors' fields and sum them in C, which is the work of the CRC that the robot asks for."""
    motors = (_MOTOR.pack(m.mode, m.q, m.dq, m.tau, m.kp, m.kd) for m in command.motor_cmd)
    return crc(b"".join(motors))
