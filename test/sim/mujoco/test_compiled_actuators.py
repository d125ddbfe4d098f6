"""The compiled motors that stress tests use are the plain ones that everything else does."""

import math
import sys

import numpy as np
import pytest
import yaml

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.tours.stand_in import perturbed_arm
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, new_command
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.mujoco.compiled_actuators import CompiledActuators
from sim2real_ros.sim.mujoco.physics import Diverged, MujocoPhysics


def motors(kind, twin=None, text=None):
    deployment = load_deployment(ARM, text=text)
    physics = MujocoPhysics(deployment)
    physics.reset(deployment.setup.default_pose)
    actuators = kind(deployment, physics)
    if twin:
        physics.calibrate(twin)
        actuators.calibrate(twin, 0)
    return actuators, physics


@pytest.mark.parametrize("twinned", [False, True])
def test_both_give_the_same_motion_effort_and_heat(twinned):
    found = []
    for kind in (Actuators, CompiledActuators):
        (actuators, physics), command = motors(kind, twinned and perturbed_arm(0)), new_command(6)
        command[KP] = 200
        command[KD] = 3
        for target in np.random.default_rng(0).uniform(-1, 1, (10, 6)):  # far enough to saturate
            command[POSITION] = target
            actuators.set_command(command)
            actuators.run(7)
        actuators.heat(10.0)
        found.append(np.array([physics.position, physics.velocity, actuators.effort, actuators.temperature]))
    assert found[1] == pytest.approx(found[0], abs=1e-7)
    assert np.abs(found[0][1]).max() > 0.5


def arm_with(figures):
    settings = yaml.safe_load(ARM.read_text())
    settings["robot"]["motors"] = figures
    settings["safety"].pop("temperature", None)
    settings.setdefault("simulation", {}).update(battery=24, battery_resistance=0.6)
    return yaml.safe_dump(settings, sort_keys=False)


@pytest.mark.parametrize("kind", [Actuators, CompiledActuators])
@pytest.mark.parametrize("has_figures", [True, False])
def test_heat_and_voltage_are_those_of_a_hand_calculation(kind, has_figures):
    figures = {
        "torque_constant": 0.25,
        "resistance": 0.5,
        "thermal_resistance": 3,
        "thermal_time_constant": 10,
    }
    actuators, physics = motors(kind, text=arm_with(figures if has_figures else {}))
    command = new_command(6)
    command[EFFORT] = 1.0
    actuators.set_command(command)
    actuators.run(4)
    actuators.ratio = np.full(6, 2.0)  # so each motor draws 2 A, loses 2 W, and would settle 6 K up
    losses, rise = (12.0, 6.0) if has_figures else (0.0, 0.0)

    actuators.heat(10 * math.log(2))
    assert actuators.temperature == pytest.approx(25 + rise / 2)
    actuators.heat(10 * math.log(2))  # with no effort since the last
    assert actuators.temperature == pytest.approx(25 + rise / 4)

    physics.velocity[:] = 1.0  # 6 W of motion
    assert actuators.voltage == pytest.approx(24 - 0.6 * (6 + losses) / 24)
    physics.velocity[:] = -5.0  # the battery takes nothing back
    assert actuators.voltage == 24


@pytest.mark.parametrize("kind", [Actuators, CompiledActuators])
def test_divergence_is_noticed_though_mujoco_resets_itself(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its warning there
    actuators, physics = motors(kind)
    actuators.run(3)
    physics.data.qvel[:] = 1e30
    with pytest.raises(Diverged):
        actuators.run(5)


def test_both_follow_a_new_calibration_in_the_middle_of_a_run():
    found = []
    for kind in (Actuators, CompiledActuators):
        actuators, physics = motors(kind)
        command = new_command(6)
        command[KP] = 200
        command[KD] = 3
        for seed in range(3):
            actuators.set_command(command)
            actuators.run(20)
            actuators.calibrate(perturbed_arm(seed), 0)
        found.append(physics.position)
    assert found[1] == pytest.approx(found[0], abs=1e-7)


def test_compiled_motors_let_go_of_their_arrays():
    actuators, physics = motors(CompiledActuators)
    position = physics.position
    references = sys.getrefcount(position)
    actuators.run(3)
    del actuators
    assert sys.getrefcount(position) == references
