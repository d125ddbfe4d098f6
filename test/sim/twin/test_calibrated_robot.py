"""A calibration in the simulated robot."""

import mujoco
import numpy as np
import pytest

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.calibration import BodyTwin, Calibration, ContactTwin, JointTwin, NoiseTwin
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.mujoco.calibration import calibrate_model
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import run_once

ARM = example_path("example:arm")


@pytest.fixture(scope="module")
def arm():
    return load_deployment(ARM)


def hold(robot, seconds=2.0):
    """The readings after holding the start pose."""
    command = np.array([robot.start_pose, np.zeros(6), np.zeros(6), [300.0] * 6, [26, 26, 15, 3, 2, 1]])
    for _ in range(round(seconds / robot.period)):
        robot.command(command)
        robot.advance()
    return robot.read().joints


def test_a_deployment_names_its_calibration_and_a_change_voids_its_fingerprint(tmp_path):
    twin = tmp_path / "twin.yaml"
    twin.write_text("{version: 1, joints: {elbow: {encoder_bias: 0.02}}}")
    deployment = load_deployment(ARM, text=ARM.read_text() + f"  calibration: {twin}\n")
    robot = SimulatedRobot(deployment)
    before = fingerprint(deployment)
    assert robot.read().joints[0] - robot.physics.position == pytest.approx([0, 0, 0.02, 0, 0, 0])
    twin.write_text("{version: 1, joints: {knee: {}}}")
    assert fingerprint(deployment).differences(before.parts) == ["backend"]
    with pytest.raises(InputError, match="has no joint 'knee'"):
        SimulatedRobot(deployment)


def test_an_empty_calibration_changes_no_bit(arm):
    assert (hold(SimulatedRobot(arm), 0.2) == hold(SimulatedRobot(arm, Calibration(1)), 0.2)).all()


def test_a_payload_swapped_in_mid_run_loads_the_shoulder_by_its_lever(arm):
    robot = SimulatedRobot(arm)
    bare = hold(robot)[2, 1]
    physics = robot.physics

    mass = physics.mass
    physics.set_payload("tool", 1.0)
    loaded = hold(robot)[2, 1]
    assert physics.mass == pytest.approx(mass + 1)
    lever = physics.frame("tool").position[0] - physics.data.xanchor[1, 0]
    assert abs(loaded - bare) == pytest.approx(9.81 * lever, rel=0.1)
    physics.set_payload("tool", 0.0)
    assert hold(robot)[2, 1] == pytest.approx(bare, rel=0.02)


def test_a_second_calibration_replaces_the_first(arm):
    heavy = Calibration(1, {"elbow": JointTwin(armature=1.0, gain=0.5)}, {"wrist_1_link": BodyTwin(mass=5.0)})
    robot = SimulatedRobot(arm, heavy)
    robot.recalibrate(Calibration(1))
    assert hold(robot, 0.2) == pytest.approx(hold(SimulatedRobot(arm), 0.2), abs=1e-9)


def test_the_policy_reaches_its_goal_on_a_mildly_wrong_arm(arm):
    twin = JointTwin(delay=0.004, gain=0.95, coulomb_friction=0.05, quantization=1e-4, position_noise=5e-5)
    robot = SimulatedRobot(arm, Calibration(1, dict.fromkeys(arm.joints, twin)))
    result = run_once(Lockstep(arm, robot), 3.0, None, Mode.POWERED)
    assert not result.faults and result.final_goal_error < 0.02


def test_noise_has_its_spread_lies_on_the_lattice_and_repeats_with_its_seed(arm):
    twin = Calibration(1, {"elbow": JointTwin(position_noise=0.01, quantization=0.002, velocity_noise=0.1)})
    robots = [SimulatedRobot(arm, twin, seed) for seed in (3, 3, 4)]
    first, again, other = (np.array([robot.read().joints[:2, 2] for _ in range(2000)]) for robot in robots)
    assert first.std(axis=0) == pytest.approx([0.01, 0.1], rel=0.06)
    assert first[:, 0] / 0.002 == pytest.approx(np.rint(first[:, 0] / 0.002))
    assert (first == again).all() and (first != other).any()


def test_recorded_noise_is_played_in_its_own_order(arm, tmp_path):
    period = SimulatedRobot(arm).period
    path = tmp_path / "rest.csv"
    path.write_text("time,elbow.position\n" + "".join(f"{k * period},{0.7 + 0.001 * k}\n" for k in range(5)))
    robot = SimulatedRobot(arm, Calibration(1, noise=NoiseTwin(recording=path)))
    noise = []
    for _ in range(10):
        noise.append(round(1000 * (robot.read().joints[0, 2] - 1.3)))
        robot.advance()
    assert noise[noise.index(-2) :][:5] == [-2, -1, 0, 1, 2]
    moving = tmp_path / "moving.csv"
    moving.write_text("time,elbow.position\n0,0\n0.1,1\n")
    with pytest.raises(InputError, match="Noise is recorded at rest"):
        robot.recalibrate(Calibration(1, noise=NoiseTwin(recording=moving)))


def dropped(shape, contact, velocity, steps):
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><option timestep="0.001" cone="elliptic"/><worldbody><geom type="plane" size="9 9 1"/>'
        f'<body pos="0 0 0.1"><freejoint/><geom {shape}/></body></worldbody></mujoco>'
    )
    calibrate_model(model, Calibration(1, contact=contact))
    data = mujoco.MjData(model)
    data.qvel[:3] = velocity
    return np.array([mujoco.mj_step(model, data) or data.qvel[:3].copy() for _ in range(steps)])


@pytest.mark.parametrize("restitution", [0.3, 0.6, 0.9])
def test_a_ball_rebounds_with_its_restitution(restitution):
    speeds = dropped('size="0.1"', ContactTwin(restitution=restitution), (0, 0, -4), 150)
    assert speeds[:, 2].max() / 4 == pytest.approx(restitution, abs=0.07)


def test_a_box_slides_to_a_stop_with_its_friction():
    speeds = dropped('type="box" size="0.3 0.3 0.1"', ContactTwin(friction=0.2), (2, 0, 0), 500)
    assert speeds[-1, 0] == pytest.approx(2 - 0.2 * 9.81 * 0.5, rel=0.05)


def test_the_feet_of_a_standing_robot_carry_its_weight(data):
    robot = data / "robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml"
    policy = next((data / "policies/playground").glob("go1*.onnx"))
    deployment = load_deployment(ARM.parents[3] / "config/go1.yaml", policy, robot)
    go1 = SimulatedRobot(deployment)
    for _ in range(round(2 / go1.period)):
        go1.command(np.array([go1.start_pose, np.zeros(12), np.zeros(12), [60.0] * 12, [2.0] * 12]))
        go1.advance()
    force = sum(go1.physics.contact(f"{leg}_calf") for leg in ("FR", "FL", "RR", "RL"))
    assert force == pytest.approx([0, 0, 9.81 * go1.physics.mass], abs=2.0)
