"""Goals in other frames. The expected values are worked by hand."""

import math

import numpy as np
import pytest
from support.policies import URDF

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.policy.goal import GoalKeeper
from sim2real_ros.policy.goal_frames import FixedFrame, ForeignFrame, GoalFrames
from sim2real_ros.robot.loading import load_robot

HALF = math.sqrt(0.5)
WHERE = Where("deployment.yaml", "topics.goal_frames")
# A mast 1 m ahead of the base's origin and 0.5 m up, which faces left.
MAST = f"""<link name="mast"/><joint name="m" type="fixed"><parent link="base"/><child link="mast"/>
<origin xyz="1 0 0.5" rpy="0 0 {math.pi / 2}"/></joint></robot>"""
FLOATING = """<link name="world"/><joint name="f" type="floating"><parent link="world"/><child link="base"/>
</joint></robot>"""


def frames_of(folder, ending=MAST, **declared):
    (folder / "robot.urdf").write_text(URDF.replace("</robot>", ending))
    return GoalFrames(load_robot(folder / "robot.urdf"), declared, WHERE)


def in_base(frames, kind, frame, *values):
    return frames.in_base(kind, frame, np.array(values, dtype=float)).tolist()


@pytest.mark.parametrize("frame", ["", "base", "/base"])
def test_a_goal_in_the_base_frame_or_in_none_is_unchanged(tmp_path, frame):
    frames = frames_of(tmp_path)
    assert in_base(frames, "point", frame, 0.1, 0.2, 0.3) == [0.1, 0.2, 0.3]
    assert in_base(frames, "velocity", frame, 1, 2, 3, 4, 5, 6) == [1, 2, 6]


def test_points_and_poses_are_turned_and_shifted(tmp_path):
    frames = frames_of(tmp_path)
    assert in_base(frames, "point", "mast", 2, 0, 0) == pytest.approx([1, 2, 0.5])
    rolled = in_base(frames, "pose", "mast", 2, 0, 0, HALF, HALF, 0, 0)
    assert rolled == pytest.approx([1, 2, 0.5, 0.5, 0.5, 0.5, 0.5])


def test_a_twist_becomes_that_of_the_bases_origin(tmp_path):
    frames = frames_of(tmp_path)
    assert in_base(frames, "velocity", "mast", 1, 0, 0, 0, 0, 0) == pytest.approx([0, 1, 0])
    # Turning left about the mast swings the origin, which is 1 m behind it, to the right.
    assert in_base(frames, "velocity", "mast", 0, 0, 0, 0, 0, 2) == pytest.approx([0, -2, 2])


def test_a_deployment_can_name_the_base_anew_and_place_a_camera(tmp_path):
    optical = FixedFrame("mast", (0.1, 0, 0), (-math.pi / 2, 0, -math.pi / 2))  # z ahead, x right, y down
    frames = frames_of(tmp_path, base_link=FixedFrame(), camera=optical)
    assert in_base(frames, "point", "base_link", 1, 2, 3) == [1, 2, 3]
    assert in_base(frames, "point", "camera", 0.2, 0.3, 1) == pytest.approx([1.2, 1.1, 0.2])


@pytest.mark.parametrize("frame", ["map", "torso", "tip", "robot1/base"])
def test_a_frame_that_is_unknown_or_moves_is_refused_by_name(tmp_path, frame):
    with pytest.raises(ForeignFrame, match=f"'{frame}' was refused.*base frame, 'base'"):
        in_base(frames_of(tmp_path), "point", frame, 1, 2, 3)


def test_the_world_is_not_fixed_to_a_floating_base(tmp_path):
    with pytest.raises(ForeignFrame, match="'world'"):
        in_base(frames_of(tmp_path, FLOATING), "velocity", "world", 1, 0, 0, 0, 0, 0)


def test_an_mjcfs_mount_is_fixed_and_its_loose_object_is_not(tmp_path):
    (tmp_path / "scene.xml").write_text(
        """<mujoco><worldbody><body name="cube" pos="1 0 0"><freejoint/></body>
        <body name="mount" pos="0 0 1"><body name="arm"><joint name="a"/></body></body></worldbody></mujoco>"""
    )
    frames = GoalFrames(load_robot(tmp_path / "scene.xml"), {}, WHERE)
    assert in_base(frames, "point", "mount", 1, 2, 3) == [1, 2, 4]
    with pytest.raises(ForeignFrame, match="'cube'"):
        in_base(frames, "point", "cube", 1, 2, 3)


def test_a_urs_base_is_half_a_turn_from_its_base_link(data):
    frames = GoalFrames(load_robot(data / "robots/example_robot_data/ur10_robot.urdf"), {}, WHERE)
    assert in_base(frames, "point", "base_link", 0.5, 0.2, 0.3) == pytest.approx([0.5, 0.2, 0.3])
    assert in_base(frames, "point", "base", 0.5, 0.2, 0.3) == pytest.approx([-0.5, -0.2, 0.3])


def test_a_senders_frame_stays_one_short_line(tmp_path):
    with pytest.raises(ForeignFrame) as refusal:
        in_base(frames_of(tmp_path), "point", "map\n" * 1000, 1, 2, 3)
    assert "\n" not in str(refusal.value)
    assert len(str(refusal.value)) < 500


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"mast": FixedFrame()}, "goal_frames.mast: is already placed"),
        ({"tip": FixedFrame()}, "goal_frames.tip: is already placed"),
        ({"/camera": FixedFrame()}, "without the leading /"),
        ({"camera": FixedFrame("tip")}, "parent: 'tip' is not fixed to the base"),
    ],
)
def test_a_deployment_cannot_fix_what_the_description_moves(tmp_path, declared, message):
    with pytest.raises(InputError, match=message):
        frames_of(tmp_path, **declared)


def test_a_refused_goal_ends_the_initial_one_and_the_last_one():
    keeper = GoalKeeper(GoalSettings("point", initial=(1, 2, 3)))
    keeper.begin_run(0.0)
    keeper.refuse("foreign")
    assert keeper.current(0.0) is None
    assert keeper.hear((4, 5, 6), 0.1)
    assert not keeper.refusal
    keeper.refuse("foreign")
    assert keeper.current(0.1) is None
