"""Real policies, behind the supervisor, through each driver, on robots that speak only its protocol."""

import numpy as np
import pytest
import yaml
from support.protocol_robots import WIRING, Body, JointRobot, UnitreeRobot, arm_settings, hardware
from support.wired import Wired

from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.rollout import run_once

GO1_SLOTS = list(range(12))


def arm(kind, interface):
    settings = arm_settings(kind, interface)
    bus = MemoryBus()
    settings["simulation"] = {"step": 0.002}
    deployment = hardware(settings)
    return Wired(deployment, bus, Body(deployment, JointRobot(bus, kind, interface), WIRING), 0.002)


@pytest.mark.parametrize("kind", ["forward_controller", "joint_state"])
@pytest.mark.parametrize("interface", ["position", "velocity", "effort"])
def test_the_arm_reaches_its_goal_through_signs_offsets_and_gears(kind, interface):
    loop = arm(kind, interface)
    result = run_once(loop, 2.0, (0.45, -0.15, 0.3), Mode.POWERED)
    assert result.faults == []
    assert result.final_goal_error < 0.01
    assert loop.state.position == pytest.approx(loop.physics.position, abs=1e-9)


def test_in_shadow_the_hardware_hears_nothing():
    loop = arm("forward_controller", "effort")
    assert run_once(loop, 0.3, None, Mode.SHADOW).faults == []
    loop.bridge.close()
    assert loop.body.device.told is None


@pytest.mark.parametrize("interface", ["position", "velocity", "effort"])
def test_the_arm_stops_when_the_supervisor_dies_in_mid_move(interface):
    loop = arm("forward_controller", interface)
    loop.goal = (0.45, -0.25, 0.2)
    assert loop.start(Mode.POWERED)
    loop.wait(0.35)
    assert np.abs(loop.physics.velocity).max() > 0.5
    for _ in range(40):
        loop.advance()
    assert loop.bridge.deadman.tripped
    assert np.abs(loop.physics.velocity).max() < 0.01


@pytest.mark.parametrize("source", ["topic", "estimate"])
def test_the_go1_policy_walks_through_unitree_go(data, request, source):
    settings = yaml.safe_load((request.config.rootpath / "config/go1.yaml").read_text())
    settings["robot"]["driver"] = "unitree_go"
    settings["robot"]["odometry"] = {"source": source}
    policy = data / "policies/playground/go1_policy.onnx"
    robot = data / "robots/go1_playground"
    deployment = hardware(settings, policy=policy, robot=robot / "scene_mjx_feetonly_flat_terrain.xml")
    bus = MemoryBus()
    loop = Wired(deployment, bus, Body(deployment, UnitreeRobot(bus, "unitree_go", GO1_SLOTS)), 0.02)
    result = run_once(loop, 4.0, (0.5, 0, 0), Mode.POWERED)
    assert result.faults == []
    assert loop.physics.frame("trunk").position[0] == pytest.approx(2.0, abs=0.3)
    assert loop.state.temperature.tolist() == [30 + slot for slot in GO1_SLOTS]


def test_the_arm_reaches_its_goal_on_the_motors_of_a_g1s_arm_through_unitree_hg():
    settings = arm_settings()
    bus = MemoryBus()
    slots = [22, 23, 24, 27, 26, 25]
    settings["robot"]["driver"] = {
        "type": "unitree_hg",
        "slots": dict(zip(settings["policy"]["joints"], slots, strict=True)),
    }
    settings["safety"]["voltage"] = {"min": 24, "max": 25}
    deployment = hardware(settings)
    loop = Wired(deployment, bus, Body(deployment, UnitreeRobot(bus, "unitree_hg", slots), WIRING), 0.02)
    result = run_once(loop, 2.0, (0.45, -0.15, 0.3), Mode.POWERED)
    assert (result.faults, result.final_goal_error < 0.01) == ([], True)
    assert loop.state.position == pytest.approx(loop.physics.position, abs=1e-4)
