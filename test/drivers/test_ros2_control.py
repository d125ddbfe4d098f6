"""Trajectory and gripper outputs, against the simulated controllers and MuJoCo, in one process."""

import json

import numpy as np
import pytest
import yaml
from support.gripper import grasp
from support.protocol_robots import ARM_JOINTS, arm_settings, hardware
from support.ros2_control import ControllerManager, GripperController, MujocoHardware, TrajectoryController

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.controller_checks import ControllerChecks, ControllerFacts
from sim2real_ros.drivers.gripper_goals import GripperGoals
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import KD, KP, POSITION, new_command

TRAJECTORY = {"topic": "arm/joint_trajectory", "kind": "trajectory"}
FORWARD = {"topic": "arm/commands", "interface": "position", "joints": ARM_JOINTS}
GRIPPER = {"topic": "hand/gripper_cmd", "kind": "gripper", "joints": ARM_JOINTS[5:]}
PERIOD = 0.005


def arm(commands=TRAJECTORY, sections=None, **driver):
    settings = arm_settings()
    settings["robot"]["joint_calibration"] = {}
    settings["robot"]["driver"] = {"type": "ros2_control", "commands": commands, **driver}
    return hardware({**settings, **(sections or {})})


class Loop:
    """The driver's bridge and the manager. `sent` is the position command of each tick."""

    def __init__(self, deployment, *controllers):
        self.bus = MemoryBus()
        self.robot = MujocoHardware(deployment)
        self.manager = ControllerManager(self.bus, self.robot, controllers)
        self.manager.cycles = round((self.bus.time + PERIOD) / self.manager.dt)
        self.bridge = Bridge(deployment, self.bus)
        self.command = new_command(len(deployment.joints))
        self.command[KP] = deployment.settings.policy.kp.resolve(deployment.joints)
        self.command[KD] = deployment.settings.policy.kd.resolve(deployment.joints)
        self.sent = []

    def run(self, seconds, target=None):
        """`target` is a function of the time since this call. With none, the supervisor is silent."""
        for tick in range(round(seconds / PERIOD)):
            self.bus.time += PERIOD
            self.manager.broadcast(self.bus.time)
            if target is not None:
                self.command[POSITION] = target(tick * PERIOD)
                self.bridge.command(1, self.command)
            self.bridge.tick()
            self.manager.advance(PERIOD)
            self.sent.append(self.manager.commands["position"].copy())


def streamed(travel_time=None, smoothing=False, **parameters):
    """The arm after it has been sent 0.3 rad along its first joint, and the pose that it should then have."""
    deployment = arm(smoothing=smoothing)
    controller = TrajectoryController("arm", ARM_JOINTS[::-1], active=True, **parameters)
    loop = Loop(deployment, controller)
    checks = ControllerChecks(
        deployment, ControllerFacts(parameters={TRAJECTORY["topic"]: controller.parameters})
    )
    (output,) = checks.settings.outputs
    loop.bridge.driver.travel_times[output.topic] = travel_time or checks.travel_time(output)
    start = deployment.setup.default_pose
    loop.run(1.0, lambda t: start + np.eye(6)[0] * min(0.5 * t, 0.3))
    assert controller.rejected == 0
    return loop, start + np.eye(6)[0] * 0.3


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"smoothing": True},
        {"interpolate_from_desired_state": True},
        {"interpolate_from_desired_state": True, "interpolation_method": "none"},
    ],
)
def test_a_stream_reaches_its_target_however_the_controller_interpolates_and_stays_when_it_ends(parameters):
    loop, goal = streamed(**parameters)
    assert loop.sent[-1] == pytest.approx(goal, abs=1e-3)
    assert np.diff(np.array(loop.sent)[:, 0]).min() > -1e-9  # the command never falls back
    pose = loop.robot.physics.position.copy()
    loop.run(1.0)
    assert loop.robot.physics.position == pytest.approx(pose, abs=5e-3)


@pytest.mark.parametrize(
    "parameters", [{"interpolation_method": "none"}, {"allow_trajectory_replacement": True}]
)
def test_a_controller_that_would_not_keep_to_a_course_is_refused_unless_targets_are_not_smoothed(parameters):
    facts = ControllerFacts(parameters={TRAJECTORY["topic"]: parameters})
    assert [found.check for found in ControllerChecks(arm(), facts).mismatches()] == ["trajectory sampling"]
    assert ControllerChecks(arm(smoothing=False), facts).mismatches() == []


def test_smoothing_waits_while_a_controller_is_being_switched_in():
    deployment = arm()
    loop = Loop(deployment, TrajectoryController("arm", ARM_JOINTS, active=True))
    (output,) = deployment.settings.robot.driver.outputs
    start = deployment.setup.default_pose
    loop.run(PERIOD)
    loop.bridge.driver.withhold(output.topic)
    loop.bridge.driver.pin(output)
    loop.run(0.2, lambda t: start + np.eye(6)[0] * 0.3)
    assert loop.sent[-1] == pytest.approx(start)
    loop.bridge.driver.resume()
    loop.run(0.3, lambda t: start + np.eye(6)[0] * 0.3)
    steps = np.diff(np.array(loop.sent)[:, 0])
    assert steps.max() <= deployment.limits.powered.velocity[0] * PERIOD
    assert loop.sent[-1][0] == pytest.approx(0.3)


def test_the_usual_travel_time_would_drop_an_arm_whose_controller_starts_from_the_measured_position():
    loop, goal = streamed(travel_time=0.05)
    assert np.abs(loop.robot.physics.position - goal).max() > 0.2


@pytest.mark.parametrize("hold", ["the deadman's", "at the fingers"])
def test_a_stop_keeps_the_cube_and_a_wider_target_lets_it_go(tmp_path, hold):
    path = grasp(tmp_path)
    settings = json.loads(path.read_text())
    commands = [{**TRAJECTORY, "joints": ["lift"]}, {**GRIPPER, "joints": ["gripper"]}]
    settings["robot"]["driver"] = {"type": "ros2_control", "commands": commands}
    hand = GripperController("hand", "gripper", active=True)
    loop = Loop(hardware(settings, path), TrajectoryController("arm", ["lift"], active=True), hand)
    gripper = loop.bridge.driver.grippers[GRIPPER["topic"]]
    gripper.send = hand.accept
    physics = loop.robot.physics
    loop.run(2.2, lambda t: [0.1 * np.clip(t - 1.2, 0, 0.9), 0.3 - 0.9 * min(t, 1)])
    assert len(hand.goals) <= 6  # one in each 0.25 s of the second that it took to close
    assert hand.goals[-1] == pytest.approx((-0.6, 3), abs=0.01)  # 3 N·m is the joint's limit
    fingers = physics.position[1]
    loop.run(1.5, None if hold == "the deadman's" else lambda t: [0.09, fingers])
    assert gripper.squeezes
    assert physics.frame("cube").position[2] > 0.08
    if hold == "at the fingers":
        loop.run(0.8, lambda t: [0.09, 0.3])
        assert physics.frame("cube").position[2] < 0.03


def goals_of(steps):
    """The goals that come of (time, target, position) rows. A target of None is silence."""
    goals = []
    gripper = GripperGoals(max_effort=5, period=0.25, deadband=0.01)
    gripper.send = lambda position, effort: goals.append(position) or True
    for now, target, position in steps:
        if target is not None:
            gripper.aim(now, target)
        gripper.step(now, position)
    return goals


def test_a_gripper_that_is_stopped_on_its_way_is_sent_the_hold_when_the_period_allows():
    assert goals_of([(0, 0.0, 1.0), (0.1, 0.8, 0.8), (0.2, None, 0.6), (0.3, None, 0.4)]) == [0.0, 0.8]


def test_a_target_that_barely_moves_is_no_goal():
    assert goals_of([(0, 0.5, 0.5), (1, 0.509, 0.5), (2, 0.52, 0.5)]) == [0.5, 0.52]


def test_an_old_target_is_not_sent_when_someone_else_opens_the_gripper_and_bars_no_later_one():
    gripping = [(0, 0.0, 1.0), (0.3, 0.0, 0.4), (0.6, 0.39, 0.4)]
    opened = [(5, None, 0.7), (6, None, 1.0), (7, None, 1.0)]
    assert goals_of(gripping + opened) == [0.0]
    assert goals_of([*gripping, *opened, (8, 0.5, 1.0)]) == [0.0, 0.5]


def test_a_gripper_whose_joint_is_reported_apart_joins_the_arms_state():
    commands = [{**TRAJECTORY, "joints": ARM_JOINTS[:5]}, {**GRIPPER, "state_topic": "hand/joint_states"}]
    deployment = arm(commands)
    bridge = Bridge(deployment, MemoryBus())
    robot = MujocoHardware(deployment)
    for topic, part in (("joint_states", slice(5)), ("hand/joint_states", slice(5, 6))):
        assert not bridge.port.fresh
        robot.joints = ARM_JOINTS[part]
        robot.read = lambda part=part: np.ones((3, 6))[:, part]
        ControllerManager(bridge.port.bus, robot, [], state_topic=topic).broadcast(1.0)
    assert bridge.port.fresh
    with pytest.raises(InputError, match="calibrated_joint_states"):
        arm(commands, {"topics": {}})


@pytest.mark.parametrize(
    ("commands", "driver", "error"),
    [
        (TRAJECTORY, {"type": "forward_controller"}, "need `type: ros2_control`"),
        ({**TRAJECTORY, "interface": "effort"}, {}, "interface: must be position"),
        ({**GRIPPER, "joints": ARM_JOINTS}, {}, "must name the one joint"),
        ({**FORWARD, "max_effort": 3}, {}, "only a gripper takes them"),
        ({**FORWARD, "joints": []}, {}, "give joints, in the order"),
        ({**FORWARD, "topic": "targets"}, {}, "'targets' does not tell its controller"),
        ({**FORWARD, "controller": "a b"}, {}, "controller"),
        ({**FORWARD, "interface": "effort"}, {"activate": True}, "nothing would carry the arm"),
        (FORWARD, {"type": "joint_state", "activate": True}, "only forward_controller and ros2_control"),
        (FORWARD, {"controller_manager": "1st"}, "controller_manager"),
        ([TRAJECTORY, GRIPPER], {}, "must name wrist_roll once"),
    ],
)
def test_settings_that_cannot_work_are_refused(commands, driver, error):
    with pytest.raises(InputError, match=error):
        arm(commands, **driver)


def test_the_guides_example_loads(request):
    page = (request.config.rootpath / "docs/how-to/ros2-control.md").read_text()
    driver = yaml.safe_load(page.split("```yaml")[1].split("```")[0])["robot"]["driver"]
    outputs = arm(**driver).settings.robot.driver.outputs
    assert [output.node for output in outputs] == ["arm_controller", "gripper_controller"]


def test_use_sim_time_changes_only_the_hardwares_fingerprint_and_keeps_evidence_from_simulation():
    real = arm()
    simulated = arm(sections={"runtime": {"use_sim_time": True}})
    assert fingerprint(simulated).differences(fingerprint(real).parts) == ["backend"]
    assert fingerprint(simulated).portable == fingerprint(real).portable
    in_mujoco = [fingerprint(load_deployment(each.path, text=each.text)) for each in (real, simulated)]
    assert in_mujoco[0] == in_mujoco[1]
