"""The floor: one process on raw bytes that steps on a state's arrival, with no ROS and no guards."""

from __future__ import annotations

import gc
import math
import struct
import time
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.unitree_messages import FAMILIES
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.lab.bench.wire.layout import command_type, layout_of, state_type
from sim2real_ros.lab.bench.wire.link import Link
from sim2real_ros.lab.bench.wire.player import COMMANDS, STATES
from sim2real_ros.lab.bench.wire.variant import driver_of
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, new_command
from sim2real_ros.robot.quantities import Array

_WORD = 4  # bytes of a float32
_ACTION_SCALE = 0.25
_WAIT = 1.0  # s


def run_floor(deployment: Deployment, prefix: str, infer: Callable[[Array], Array]) -> NoReturn:
    """Answer one state in each policy period, with its `tick` as the first joint's feedforward effort."""
    driver = driver_of(deployment)
    policy = deployment.settings.policy
    slots = plan_motors(deployment).slots
    layout = layout_of(state_type(driver.type))
    paths = [f"imu_state.quaternion[{i}]" for i in range(4)] + [f"imu_state.gyroscope[{i}]" for i in range(3)]
    paths += [f"motor_state[{slot}].{name}" for name in ("q", "dq") for slot in slots]
    observed = np.array([layout.offset(path) // _WORD for path in paths])
    tick_at = layout.offset("tick")
    encode = FAMILIES[driver.type]().encode
    default_pose = deployment.setup.default_pose
    command = new_command(len(slots))
    command[KP] = policy.kp.resolve(policy.joints)
    command[KD] = policy.kd.resolve(policy.joints)

    link = Link(driver.domain)
    write = link.writer(prefix + COMMANDS, command_type(driver.type))
    inbox = link.inbox(prefix + STATES, state_type(driver.type), depth=1)
    gc.freeze()
    due = -math.inf
    while True:
        for state in inbox.take(_WAIT):
            now = time.monotonic()
            if now < due:
                continue
            due = due + policy.period if now - due < policy.period else now + policy.period
            action = infer(np.frombuffer(state, "<f4", layout.size // _WORD)[observed])
            command[POSITION] = default_pose + _ACTION_SCALE * action
            (command[EFFORT, 0],) = struct.unpack_from("<I", state, tick_at)
            write(encode(slots, command, 0))
