import mujoco
import numpy as np
import pytest
from support.unitree_skeletons import write_skeleton

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.robot.feet import find_feet
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.legs import Legs
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.mujoco.model import load_spec

G1 = "robots/g1_playground/scene_mjx_feetonly_flat_terrain.xml"
FOUR = {"FL_foot", "FR_foot", "RL_foot", "RR_foot"}


def feet_of(path):
    robot = load_robot(path)
    return set(find_feet(robot, tuple(robot.joints), np.zeros(len(robot.joints)), Where(path, "feet")))


@pytest.mark.parametrize(
    ("file", "feet"),
    [
        ("robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml", {"FL", "FR", "RL", "RR"}),
        ("robots/go2_mujoco/go2.xml", FOUR),
        ("robots/unitree_rl_gym/go2.urdf", FOUR),
        ("robots/example_robot_data/go1.urdf", FOUR),
        (G1, {"left_foot", "right_foot"}),
        ("robots/unitree_rl_gym/g1_29dof_rev_1_0.urdf", {"left_ankle_roll_link", "right_ankle_roll_link"}),
    ],
)
def test_the_feet_of_real_robots_are_found_and_their_hands_are_not(data, file, feet):
    assert feet_of(data / file) == feet


def test_a_leg_whose_last_frame_is_at_the_knee_is_refused(tmp_path):
    path, _ = write_skeleton(tmp_path, "go2")
    with pytest.raises(InputError, match=r"feet: robot.urdf has no frame at the foot below .* Name a link"):
        feet_of(path)


def test_an_arm_has_no_feet(data):
    with pytest.raises(InputError, match="fewer than two limbs"):
        feet_of(data / "robots/example_robot_data/ur5_robot.urdf")


def test_the_feet_and_an_imu_on_the_torso_move_as_in_mujoco(data):
    model = load_spec(data / G1).compile()
    physics = mujoco.MjData(model)
    random = np.random.default_rng(0)
    physics.qpos[3:] = 0.5, 0.5, -0.5, 0.5, *random.uniform(-0.5, 0.5, 29)
    physics.qvel[3:] = random.uniform(-2, 2, 32)
    mujoco.mj_forward(model, physics)
    sites = ("left_foot", "right_foot", "imu_in_torso")
    expected = np.zeros((3, 6))
    for site, row in zip(sites, expected, strict=True):
        mujoco.mj_objectVelocity(model, physics, mujoco.mjtObj.mjOBJ_SITE, model.site(site).id, row, 0)

    robot = load_robot(data / G1)
    *feet, imu = (Chain(robot, site, tuple(robot.joints), Where()) for site in sites)
    orientation = physics.body("pelvis").xquat
    motion = Legs(feet, imu, 0.0).motion(orientation, physics.qvel[3:6], physics.qpos[7:], physics.qvel[6:])
    np.testing.assert_allclose([*motion.foot_velocity, motion.imu_velocity], expected[:, 3:], atol=1e-9)
