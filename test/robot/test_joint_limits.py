"""`joint_limits.yaml` over a description."""

import math

import pytest
from support.policies import write_robot

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.joint_limits import read_joint_limits
from sim2real_ros.robot.loading import load_robot


def joints_under(folder, *texts):
    files = [folder / f"limits{index}.yaml" for index in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_bytes(text.encode())
    return load_robot(write_robot(folder), files).joints


def test_every_real_limits_file_loads_over_its_robot(data):
    files = sorted((data / "formats").rglob("*joint_limits.yaml"))
    assert len(files) == 7
    for file in files:
        maker = file.parts[-3].partition("_")[0]
        urdf = data / (
            f"formats/moveit/{maker}_description/urdf/{maker}.urdf"
            if maker != "ur"
            else "robots/example_robot_data/ur10_robot.urdf"
        )
        assert all(
            0 < load_robot(urdf, [file]).joints[name].velocity < 20 for name in read_joint_limits(file)
        )


def test_universal_robots_degrees_become_radians(data):
    files = [data / "formats/ur_joint_limits/ur5e/joint_limits.yaml"]
    elbow = load_robot(data / "robots/example_robot_data/ur5_robot.urdf", files).joints["elbow_joint"]
    assert (elbow.lower, elbow.upper, elbow.velocity, elbow.effort) == pytest.approx(
        (-math.pi, math.pi, math.pi, 150)
    )


@pytest.mark.parametrize(
    "text",
    [
        "joint_limits: {a: {has_velocity_limits: true, max_velocity: 0.001}}",
        "\ufeffjoint_limits:\r\n  a:\r\n    has_velocity_limits: True\r\n    max_velocity: 1e-3\r\n",
        "/**: {ros__parameters: {joint_limits: {a: {has_velocity_limits: true, max_velocity: 0.001}}}}",
        "robot_description_planning: {joint_limits: {a: {has_velocity_limits: true, max_velocity: 1.0E-3}}}",
    ],
)
def test_the_map_is_found_wherever_it_sits_and_however_it_is_saved(tmp_path, text):
    joint = joints_under(tmp_path, text)["a"]
    assert (joint.velocity, joint.effort, joint.upper) == (0.001, 50, 3)


def test_a_false_flag_cancels_a_limit_and_a_later_file_wins(tmp_path):
    first = "joint_limits: {a: {has_effort_limits: false, max_effort: 1}, b: {has_effort_limits: true, max_effort: 2}}"
    joints = joints_under(tmp_path, first, "joint_limits: {b: {has_effort_limits: true, max_effort: 3}}")
    assert (joints["a"].effort, joints["b"].effort) == (math.inf, 3)


def test_soft_limits_narrow_a_range_and_a_range_changes_a_joints_kind(tmp_path):
    joints = joints_under(
        tmp_path,
        """joint_limits:
          a: {has_position_limits: false, angle_wraparound: true}
          b: {has_soft_limits: true, soft_lower_limit: -2, soft_upper_limit: 2}
          c: {has_position_limits: true, min_position: -1, max_position: 1}""",
    )
    found = [(joint.kind, joint.lower, joint.upper) for joint in joints.values()]
    assert found == [("continuous", -math.inf, math.inf), ("revolute", -1, 2), ("revolute", -1, 1)]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("a: {max_velocity: 1}", "no effect without has_velocity_limits"),
        ("a: {has_velocity_limits: true}", "needs max_velocity"),
        ("a: {has_velocity_limits: true, max_velocty: 1}", "Did you mean 'max_velocity'"),
        ("a: {has_velocity_limits: true, max_velocity: 0}", "must be above 0"),
        ("a: {has_velocity_limits: true, max_velocity: .nan}", "must be finite"),
        ("a: {has_position_limits: true, min_position: 1, max_position: 0}", "above its upper limit"),
        ("a: {}, a: {}", "repeats"),
        ("z: {}", "has no joint 'z'"),
    ],
)
def test_half_a_limit_or_a_wrong_one_is_refused(tmp_path, entries, message):
    with pytest.raises(InputError, match=message):
        joints_under(tmp_path, f"joint_limits: {{{entries}}}")
