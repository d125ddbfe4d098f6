"""A UR and an FR3 that enforce their makers' rules, through all three gates on a live graph."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.protocol_robots import hardware
from support.ros2_control import TrajectoryController
from support.ros2_control_bench import control_bench, pass_the_gates
from support.vendor_arms import (
    FR3_GOAL,
    FR3_JOINTS,
    SHORT_GATES,
    UR_GOAL,
    UR_TORQUE_CONSTANT,
    Fr3,
    UniversalRobot,
    fr3_settings,
    ur5e_settings,
    ur_controllers,
)

from sim2real_ros.record.reader import read_run


@pytest.mark.long
def test_a_ur_as_its_driver_launches_it_passes_the_gates(data, tmp_path):
    settings = ur5e_settings(data, activate=True)
    settings["policy"]["period"] = 0.016  # a whole number of the arm's cycles
    # The policy moves at 2 rad/s, and the tethered envelope allows half of 3.14.
    settings["gates"] = {**SHORT_GATES, "tethered": {"min_duration": 0.2, "max_saturation": 1}}
    arm = UniversalRobot(hardware(settings))
    with (
        control_bench(tmp_path, settings, arm, ur_controllers(), tick=0.002, update_rate=arm.RATE) as bench,
        bench.stack() as box,
    ):
        pass_the_gates(box.operator, UR_GOAL, seconds=(0.25, 1.0, 2.0))
        bench.until(lambda: bench.manager.active() == ["scaled_joint_trajectory_controller"])
    assert arm.ignored == 0
    assert np.linalg.norm(arm.frame("wrist_3_link").position - UR_GOAL[:3]) == pytest.approx(0.24, abs=0.02)
    steps = read_run(max(tmp_path.rglob("*powered*.mcap"))).supervisor
    assert steps["state.current"][-1] == pytest.approx(arm.torque / UR_TORQUE_CONSTANT, abs=0.05)
    assert steps["state.effort"][-1] == pytest.approx(arm.torque, abs=0.5)


def test_an_fr3_passes_the_gates_with_no_reflex(data, tmp_path):
    settings = fr3_settings(data, tmp_path, activate=True)
    settings["gates"] = SHORT_GATES
    arm = Fr3(hardware(settings))
    controllers = [TrajectoryController("fr3_arm_controller", FR3_JOINTS)]
    manager = {"update_rate": arm.RATE, "state_topic": "franka/joint_states"}

    def turn_back(mode):
        if mode == "tethered":
            assert arm.position == pytest.approx(FR3_GOAL, abs=1e-3)
            box.operator.goal = (-0.5, *FR3_GOAL[1:])

    with (
        control_bench(tmp_path, settings, arm, controllers, tick=0.005, **manager) as bench,
        bench.stack() as box,
    ):
        pass_the_gates(box.operator, FR3_GOAL, seconds=(0.25, 1.5, 1.5), after_each=turn_back)
    assert arm.reflex == ""
    assert arm.position[0] == pytest.approx(-0.5, abs=1e-3)
    assert arm.most[0] > 9
