"""The profiles and the smoothing, judged by arms that enforce their makers' rules."""

import dataclasses

import numpy as np
import pytest
from support.protocol_robots import hardware
from support.ros2_control import ForwardController, TrajectoryController
from support.vendor_arms import (
    FR3_GOAL,
    FR3_JOINTS,
    FR3_POSE,
    UR_GOAL,
    Fr3,
    Managed,
    UniversalRobot,
    fr3_settings,
    ur5e_settings,
    ur_controllers,
)
from support.wired import Wired

from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import run_once

FORWARD = {"topic": "forward/commands", "interface": "position"}


def wired(settings, kind, controllers, substep):
    deployment = hardware(settings)
    body = Managed(deployment, kind(deployment), controllers)
    loop = Wired(deployment, body.bus, body, substep)
    loop.advance()
    return loop, body.arm


def ur(settings):
    settings["policy"]["period"] = 0.016  # a whole number of the arm's cycles
    return wired(settings, UniversalRobot, ur_controllers(ours_is_active=True), 0.002)


def franka(data, tmp_path, controller="trajectory", collisions=True, **driver):
    if controller == "forward":
        joints = [f"panda_joint{number}" for number in range(1, 8)]
        driver |= {"commands": {**FORWARD, "joints": joints}, "period": 0.001}
        ours = ForwardController("forward", FR3_JOINTS, active=True)
    else:
        ours = TrajectoryController("fr3_arm_controller", FR3_JOINTS, active=True)
    settings = fr3_settings(data, tmp_path, **driver)
    settings["safety"] |= {"oscillation": {"velocity": 10}, "collisions": collisions}
    return wired(settings, Fr3, [ours], 0.001 if controller == "forward" else 0.005)


def at_speed(loop, arm, mode=Mode.POWERED):
    loop.goal = FR3_POSE
    assert loop.start(mode)
    loop.wait(0.5)
    loop.goal = [2.0, *FR3_POSE[1:]]
    loop.wait(0.4)
    assert arm.velocity[0] > 1.2
    return arm.position[0], arm.velocity[0]


def test_a_ur_takes_every_target_and_reaches_its_goal(data):
    loop, arm = ur(ur5e_settings(data))
    loop.goal = UR_GOAL
    assert loop.start(Mode.POWERED)
    loop.wait(3)
    assert (loop.stops, arm.ignored) == ([], 0)
    wrist = arm.frame("wrist_3_link")
    assert np.linalg.norm(wrist.position - UR_GOAL[:3]) == pytest.approx(0.24, abs=0.02)  # the tool's length


def test_a_urs_amperes_are_its_current_and_give_its_torque(data):
    loop, arm = ur(ur5e_settings(data))
    loop.body.manager.commands["position"][1] = arm.target[1] = -1.0
    loop.wait(0.3)
    assert abs(arm.torque[2]) > 1
    assert loop.state.current == pytest.approx(arm.torque / [12, 12, 12, 9, 9, 9])
    assert loop.state.effort == pytest.approx(arm.torque)


def test_a_urs_current_from_effort_is_not_divided_by_the_torque_constant(data):
    settings = ur5e_settings(data)
    settings["robot"]["motors"]["current_from"] = "effort"
    loop, arm = ur(settings)
    loop.body.manager.commands["position"][1] = arm.target[1] = -1.0
    loop.wait(0.3)
    assert loop.state.current == pytest.approx(arm.torque / [12, 12, 12, 9, 9, 9])


def test_with_no_torque_constant_a_urs_effort_is_unknown(data):
    settings = ur5e_settings(data)
    del settings["robot"]["motors"]["torque_constant"]
    loop, _ = ur(settings)
    assert np.isnan(loop.state.effort).all() and np.isfinite(loop.state.current).all()


def test_a_ur_ignores_steps_and_that_stops_the_run(data):
    settings = ur5e_settings(data, smoothing=False)
    settings["policy"]["action"]["scale"] = 0.05
    loop, arm = ur(settings)
    result = run_once(loop, 3.0, UR_GOAL, Mode.POWERED)
    assert arm.ignored > 100
    assert "has not followed its target" in result.faults[0]


@pytest.mark.parametrize("after", [0.0, 0.7])
def test_a_ur_whose_program_stops_ends_the_run_and_is_held_where_it_is(data, after):
    loop, arm = ur(ur5e_settings(data))
    loop.goal = UR_GOAL
    assert loop.start(Mode.POWERED)
    loop.wait(after)
    arm.deaf = True
    loop.wait(0.8)
    assert "has not followed its target" in loop.stops[0]
    stood = arm.position.copy()
    loop.wait(0.8)
    arm.deaf = False
    loop.wait(0.3)
    assert arm.position == pytest.approx(stood, abs=0.002)


@pytest.mark.parametrize("controller", ["forward", "trajectory"])
def test_targets_that_leap_to_the_ends_of_the_range_give_an_fr3_no_reflex(data, tmp_path, controller):
    # These poses fold the arm into itself, and the collision guard would end the run before the ends of the range.
    loop, arm = franka(data, tmp_path, controller, collisions=False)
    random = np.random.default_rng(0)
    loop.goal = FR3_POSE
    assert loop.start(Mode.POWERED)
    loop.goal = Fr3.UPPER
    loop.wait(2.2)
    assert arm.position == pytest.approx(Fr3.UPPER, abs=0.1)
    for _ in range(12):
        loop.goal = random.uniform(Fr3.LOWER, Fr3.UPPER)
        loop.wait(random.choice([0.02, 0.1, 0.4]))
    assert (loop.stops, arm.reflex) == ([], "")
    assert arm.most[0] > 9 and arm.top_speed[0] > 2.5  # it is no slower than it must be
    loop.finish()
    loop.wait(0.6)
    assert (arm.reflex, np.abs(arm.velocity).max() < 1e-6) == ("", True)


def test_without_smoothing_an_fr3_aborts_on_the_first_step_and_the_run_stops(data, tmp_path):
    loop, arm = franka(data, tmp_path, "forward", smoothing=False)
    result = run_once(loop, 2.0, FR3_GOAL, Mode.POWERED)
    assert arm.reflex == "joint_motion_generator_velocity_discontinuity"
    assert "has not followed its target" in result.faults[0]


def press_the_estop(loop):
    loop.operate = lambda: loop.guard.estops.hear(0, True, loop.now())


def kill_the_supervisor(loop):
    loop.supervise = lambda: None


def kill_the_driver(loop):
    loop.bridge.tick = lambda: None


@pytest.mark.parametrize(
    ("controller", "stop", "delay"),
    [
        ("forward", press_the_estop, 0.1),
        ("forward", kill_the_supervisor, 0.2),
        ("forward", Lockstep.finish, 0.1),
        ("trajectory", press_the_estop, 0.12),
        ("trajectory", kill_the_supervisor, 0.22),
        ("trajectory", kill_the_driver, 0.03),
    ],
)
def test_an_fr3_brakes_within_its_limits_and_does_not_come_back(data, tmp_path, controller, stop, delay):
    loop, arm = franka(data, tmp_path, controller)
    position, speed = at_speed(loop, arm)
    path = []
    advance = loop.advance
    loop.advance = lambda: (advance(), path.append(arm.position[0]))
    stop(loop)
    loop.wait(0.7)
    assert arm.reflex == ""
    assert abs(arm.velocity[0]) < 1e-6
    assert path[-1] - position < speed * delay + speed**2 / (2 * 9.5)
    assert max(path) - path[-1] < 0.002


def test_a_driver_that_is_shut_down_first_brings_the_targets_to_rest(data, tmp_path, monkeypatch):
    loop, arm = franka(data, tmp_path, "forward")
    at_speed(loop, arm)
    monkeypatch.setattr("time.sleep", loop.body.advance)
    loop.bridge.close()
    loop.body.advance(0.1)
    assert (arm.reflex, abs(arm.velocity[0]) < 1e-6) == ("", True)


def test_a_late_driver_gives_an_fr3_no_reflex_behind_a_trajectory_controller(data, tmp_path):
    loop, arm = franka(data, tmp_path)
    random = np.random.default_rng(1)
    tick = loop.bridge.tick
    asleep_until = 0.0

    def tick_unless_stalled():
        nonlocal asleep_until
        if loop.time >= asleep_until:
            tick()
            asleep_until = loop.time + random.choice(
                [0, 0.004, 0.009, 0.014, 0.06], p=[0.9, 0.04, 0.03, 0.02, 0.01]
            )

    loop.substep = 0.001
    loop.bridge.tick = tick_unless_stalled
    loop.goal = FR3_GOAL
    assert loop.start(Mode.POWERED)
    loop.wait(2.0)
    assert (loop.stops, arm.reflex) == ([], "")
    assert arm.position == pytest.approx(FR3_GOAL, abs=1e-6)


def test_a_reversal_in_tethered_stays_under_the_envelopes_speed(data, tmp_path):
    loop, arm = franka(data, tmp_path)
    at_speed(loop, arm, Mode.TETHERED)
    loop.goal = [-2.0, *FR3_POSE[1:]]
    loop.wait(1.5)
    assert loop.stops == []
    assert arm.top_speed[0] == pytest.approx(2.61 / 2, abs=0.005)


def test_the_simulator_delays_a_move_as_the_driver_does(data, tmp_path):
    loop, arm = franka(data, tmp_path)
    simulated = Lockstep(dataclasses.replace(loop.deployment, backend="mujoco"))
    paths = []
    for each, read in (
        (loop, lambda: arm.target[0]),
        (simulated, lambda: simulated.robot.actuators.target[0]),
    ):
        each.goal = FR3_POSE
        assert each.start(Mode.POWERED)
        each.wait(0.6)
        each.goal = [0.6, *FR3_POSE[1:]]
        paths.append([(each.tick(), read())[1] for _ in range(40)])
    assert paths[0][-1] == pytest.approx(0.6)
    assert paths[1] == pytest.approx(paths[0], abs=2.61 * 0.005)  # within one of the driver's periods
