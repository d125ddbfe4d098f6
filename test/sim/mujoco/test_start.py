"""Where the joints that the policy does not drive start."""

import numpy as np
import pytest
from support.small_robots import asking, joint, link, mjcf, settled, urdf

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.robot import SimulatedRobot

ROD = '<geom type="capsule" fromto="0 0 0 {}" size=".01" contype="0" conaffinity="0"/>'
# A parallelogram: the rocker turns with the crank, and the coupler stays level.
FOUR_BAR = mjcf(
    f"""<body name="frame">
      <body name="crank"><joint name="motor" axis="0 1 0" range="-2 2"/>{ROD.format("0 0 .2")}
        <body name="coupler" pos="0 0 .2"><joint type="ball"/>{ROD.format(".3 0 0")}</body></body>
      <body name="rocker" pos=".3 0 0"><joint name="rocker" axis="0 1 0"/>{ROD.format("0 0 .2")}</body></body>""",
    '<equality><connect body1="coupler" body2="rocker" anchor=".3 0 0"/></equality>',
)
TAILED = mjcf(
    f"""<body name="arm"><joint name="motor" range="-2 2"/>{ROD.format(".2 0 0")}
      <body name="tail"><joint name="tail" range="-1 1"/>{ROD.format(".2 0 0")}</body></body>
    <body name="box" pos="1 0 0"><freejoint name="box"/><geom size=".1"/></body>""",
    '<keyframe><key name="far" qpos="1 .7 3 0 0 1 0 0 0"/><key name="near" qpos=".1 .3 2 0 0 1 0 0 0"/></keyframe>',
)
MIMIC = urdf(
    link("palm"),
    link("one"),
    link("two"),
    joint("motor", "palm", "one"),
    joint("follower", "palm", "two", more='<mimic joint="motor" multiplier="-2" offset=".1"/>'),
)


def test_a_linkage_with_a_ball_joint_starts_closed_with_no_keyframe(tmp_path):
    robot = SimulatedRobot(asking(tmp_path, FOUR_BAR, {"motor": 0}, start_pose=1.2))
    data = robot.physics.data
    assert data.joint("rocker").qpos[0] == pytest.approx(1.2, abs=1e-5)
    assert data.body("coupler").xmat[:3] == pytest.approx([1, 0, 0], abs=1e-5)
    assert robot.flaws() == []


@pytest.mark.parametrize(
    ("simulation", "tail", "box"),
    [
        ({}, 0.3, 1),
        ({"keyframe": "far"}, 0.7, 3),
        ({"start_pose": {"tail": -0.5}}, -0.5, 1),
        ({"start_pose": {"*": 1}}, 0.7, 1),
    ],
)
def test_passive_joints_start_from_the_nearest_keyframe_unless_told(tmp_path, simulation, tail, box):
    data = SimulatedRobot(asking(tmp_path, TAILED, {"motor": 0}, **simulation)).physics.data
    assert data.joint("tail").qpos[0] == tail
    assert data.joint("box").qpos[0] == box


@pytest.mark.parametrize(
    ("simulation", "message"),
    [
        ({"keyframe": "neer"}, "simulation.keyframe: robot.xml has no keyframe 'neer'. Did you mean 'near'"),
        ({"start_pose": {"tail": 30}}, "start_pose.tail: 30 is outside the joint's range, -1 to 1"),
    ],
)
def test_a_start_that_the_model_cannot_have_is_refused(tmp_path, simulation, message):
    with pytest.raises(InputError, match=message):
        SimulatedRobot(asking(tmp_path, TAILED, {"motor": 0}, **simulation))


def test_a_start_that_breaks_a_linkage_is_named(tmp_path):
    both = asking(tmp_path, FOUR_BAR, {"motor": 0, "rocker": 0}, start_pose=[1, 0])
    assert "misses the model's equality constraints" in SimulatedRobot(both).flaws()[0].text
    overruled = asking(tmp_path, FOUR_BAR, {"motor": 0}, start_pose={"motor": 1, "rocker": 0.8})
    assert "rocker starts at 1 and not 0.8" in SimulatedRobot(overruled).flaws()[0].text


def test_a_mimic_joint_starts_at_its_leader_and_follows_it(tmp_path):
    deployment = asking(tmp_path, MIMIC, {"motor": 0.3})
    assert SimulatedRobot(deployment).physics.data.joint("follower").qpos[0] == pytest.approx(0.1)
    assert settled(deployment).data.joint("follower").qpos[0] == pytest.approx(-2 * 0.3 + 0.1, abs=0.002)


def test_a_mimic_joint_that_the_policy_drives_too_is_its_own(tmp_path):
    physics = settled(asking(tmp_path, MIMIC, {"motor": 0.3, "follower": 0.3}))
    np.testing.assert_allclose(physics.position, 0.3, atol=0.002)


def test_a_base_on_three_slides_and_a_ball_floats_and_starts_on_the_floor(tmp_path):
    slides = "".join(f'<joint type="slide" axis="{axis}"/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))
    leg = '<body pos="0 0 -.5"><joint name="motor"/><geom size=".1"/></body>'
    text = mjcf(f'<body name="pelvis" pos="0 0 3">{slides}<joint type="ball"/><geom size=".1"/>{leg}</body>')
    deployment = asking(tmp_path, text, {"motor": 0}, safety={"safe_state": "damp"})
    assert (deployment.robot.base, deployment.robot.floating) == ("pelvis", True)
    assert SimulatedRobot(deployment).physics.frame("pelvis").position == pytest.approx([0, 0, 0.6])
