"""Our reading of an MJCF, held against MuJoCo's."""

import dataclasses

import pytest
from support.small_robots import asking, mjcf

from sim2real_ros.lab.checking import model_reading
from sim2real_ros.lab.checking.preflight import preflight
from sim2real_ros.robot.description import Frame

ARM = """<body name="arm" euler="0 .3 0">
  <joint name="pan" range="-1 1"/><geom size=".1"/><site name="tip" pos=".2 0 0"/></body>"""


def test_a_file_that_both_read_alike_has_no_differences(tmp_path):
    text = mjcf(ARM, '<actuator><motor joint="pan" gear="4" ctrlrange="-2 2"/></actuator>')
    assert model_reading.reading_differences(asking(tmp_path, text, {"pan": 0})) == ([], [])


def test_an_effort_limit_that_only_mujoco_sees_fails_the_check_until_it_is_given(tmp_path):
    text = mjcf(ARM, '<actuator><general joint="pan" gainprm="4" ctrlrange="-2 2"/></actuator>')
    [failure] = preflight(asking(tmp_path, text, {"pan": 0}), tmp_path).failures
    assert failure.startswith("We read the effort limit of pan in robot.xml as 30, and MuJoCo as 8.")
    given = asking(tmp_path, text, {"pan": 0}, robot={"limits": {"velocity": 5, "effort": 8}})
    assert model_reading.reading_differences(given) == ([], [])


@pytest.mark.parametrize(
    ("joint", "frames", "message"),
    [
        ({"axis": (0, 0, -1)}, {}, "the axis of pan in robot.xml as 0 0 -1, and MuJoCo as 0 0 1"),
        ({"upper": 57.3}, {}, "the range of pan in robot.xml as -1 57.3, and MuJoCo as -1 1"),
        ({"kind": "prismatic"}, {}, "as prismatic, and MuJoCo does not"),
        ({}, {"tip": Frame("arm", (0.25, 0, 0))}, "from where MuJoCo does: tip."),
    ],
)
def test_a_mistake_of_our_reader_is_named(tmp_path, monkeypatch, joint, frames, message):
    deployment = asking(tmp_path, mjcf(ARM), {"pan": 0})
    robot = deployment.robot
    joints = {"pan": dataclasses.replace(robot.joints["pan"], **joint)}
    misread = dataclasses.replace(robot, joints=joints, frames=robot.frames | frames)
    monkeypatch.setattr(model_reading, "load_robot", lambda *_: misread)
    [failure], _ = model_reading.reading_differences(deployment)
    assert message in failure
