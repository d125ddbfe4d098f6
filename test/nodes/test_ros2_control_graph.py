"""The hardware stack on a live graph, against a simulated controller manager that conducts it in lockstep."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.protocol_robots import ARM_JOINTS, CONTROLLER_ORDER, hardware
from support.ros2_control import ForwardController, MujocoHardware, TrajectoryController
from support.ros2_control_bench import arm_behind, control_bench, pass_the_gates

GOAL = (0.45, -0.15, 0.3)
FORWARD = {"topic": "forward/commands", "interface": "position", "joints": CONTROLLER_ORDER}


def as_ur_launches_it():
    return [
        TrajectoryController("planner", ARM_JOINTS, active=True),
        ForwardController("forward", CONTROLLER_ORDER),
    ]


def test_the_arm_behind_an_inactive_forward_controller_passes_the_gates_and_is_given_back(tmp_path):
    settings = arm_behind(FORWARD, activate=True, period=0.01)
    arm = MujocoHardware(hardware(settings))
    with control_bench(tmp_path, settings, arm, as_ur_launches_it()) as bench, bench.stack() as box:
        pass_the_gates(box.operator, GOAL)
        bench.until(lambda: bench.manager.active() == ["planner"])
        print(bench.manager.switches, bench.manager.time)
    assert np.linalg.norm(arm.physics.frame("tool").position - GOAL) < 0.01
