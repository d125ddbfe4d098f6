"""The URDF and MJCF readers, with MuJoCo's own compiler and kinematics as the oracle."""

import math

import mujoco
import numpy as np
import pytest
from support.policies import URDF

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.mujoco.model import load_spec

NO_ROBOTS = ("package.xml", "joints_properties.xml")  # the second is a <default> to paste into a model
MJCF = """<mujoco model="odd">
  <compiler {compiler}/>
  <default>
    <joint damping="0.3" range="-40 50"/>
    <default class="strong"><joint axis="1 1 0" actuatorfrcrange="-9 9"/><motor gear="3" ctrlrange="-2 2"/>
      <default class="free"><joint limited="false"/></default></default>
  </default>
  <worldbody>
    <body name="crate"><freejoint/><geom size=".1"/></body>
    <body name="base" pos="0 0 1"><freejoint/><geom size=".1"/>
      <body name="one" pos=".1 .2 .3" euler="10 20 30" childclass="strong"><geom size=".1"/>
        <joint name="a" pos=".1 0 .2" ref="5"/> <joint name="b" type="slide" axis="0 1 2" range="0 .5"/>
        <frame pos="0 .3 0" axisangle="1 2 3 40">
          <body name="two" xyaxes="1 1 0 0 1 1"><geom size=".1"/><joint name="c" class="free"/>
            <site name="tool" pos=".1 0 0" zaxis="1 2 -3"/><site name="down" zaxis="0 0 -1"/>
            <body name="three" quat="2 1 0 1"><geom size=".1"/><joint name="d" class="main"/></body>
          </body>
        </frame>
      </body>
    </body>
  </worldbody>
  <actuator><motor class="strong" joint="a"/><position joint="d" kp="5" forcerange="-4 4"/></actuator>
  <keyframe><key name="home" qpos="0 0 0 1 0 0 0  0 0 1 1 0 0 0  .1 .2 .3 .4"/></keyframe>
</mujoco>"""


def assert_agrees_with_mujoco(robot, model):
    data = mujoco.MjData(model)
    names = list(robot.joints)
    single = [i for i in range(model.njnt) if model.jnt_type[i] >= int(mujoco.mjtJoint.mjJNT_SLIDE)]
    assert sorted(names) == sorted(model.joint(i).name for i in single)
    position = np.random.default_rng(0).uniform(-1, 1, len(names))
    for value, (name, ours) in zip(position, robot.joints.items(), strict=True):
        theirs = model.joint(name)
        data.qpos[theirs.qposadr] = value
        assert (ours.lower, ours.upper) == pytest.approx(
            tuple(theirs.range) if theirs.limited else (-math.inf, math.inf)
        )
        assert ours.damping == pytest.approx(theirs.damping[0])
    # Full command on every actuator shows the effort that MuJoCo lets each joint have.
    data.ctrl[:], model.actuator_gainprm[:, 0] = (
        1e9,
        np.where(model.actuator_biastype, 1e9, model.actuator_gainprm[:, 0]),
    )
    model.actuator_ctrllimited[model.actuator_biastype != 0] = 0
    mujoco.mj_forward(model, data)
    for name, ours in robot.joints.items():
        joint = model.joint(name)
        most = model.jnt_actfrcrange[joint.id, 1] if model.jnt_actfrclimited[joint.id] else math.inf
        effort = abs(data.qfrc_actuator[joint.dofadr[0]]) or most
        assert min(ours.effort, 1e6) == pytest.approx(min(effort, 1e6)), name

    base = data.body(robot.base)
    turn = base.xmat.reshape(3, 3)
    compared = 0
    frames = [
        data.body(i)
        for i in range(1, model.nbody)
        if model.body_rootid[i] == model.body_rootid[base.id] or not base.id
    ]
    frames += [
        data.site(i)
        for i in range(model.nsite)
        if model.site_bodyid[i] and model.site(i).name not in [f.name for f in frames]
    ]
    for frame in (frame for frame in frames if frame.name and model.body(robot.base).parentid[0] != frame.id):
        pose = Chain(robot, frame.name, names, Where()).pose(position)
        np.testing.assert_allclose(
            pose[:3, 3], turn.T @ (frame.xpos - base.xpos), atol=1e-6, err_msg=frame.name
        )
        np.testing.assert_allclose(
            pose[:3, :3], turn.T @ frame.xmat.reshape(3, 3), atol=1e-6, err_msg=frame.name
        )
        compared += 1
    assert compared >= len(names) - 1


def test_every_real_robot_loads_and_agrees_with_mujoco(data):
    files = sorted(
        file for kind in ("*.urdf", "*.xml") for file in data.rglob(kind) if file.name not in NO_ROBOTS
    )
    compared = 0
    for file in files:
        robot = load_robot(file)
        if robot.joints:  # the rest are fragments that the others include
            spec = load_spec(file)
            for element in (*spec.sensors, *spec.pairs):
                spec.delete(element)
            spec.compiler.boundmass = spec.compiler.boundinertia = (
                1e-3  # some links weigh nothing without meshes
            )
            assert_agrees_with_mujoco(robot, spec.compile())
            compared += 1
    print(f"{len(files)} files, {compared} with joints")
    assert compared >= 25


@pytest.mark.parametrize("compiler", ["", 'angle="radian"', 'eulerseq="ZYX"', 'eulerseq="zXz"'])
def test_classes_orientations_and_anchors_agree_with_mujoco(tmp_path, compiler):
    (tmp_path / "odd.xml").write_text(text := MJCF.format(compiler=compiler))
    robot = load_robot(tmp_path / "odd.xml")
    assert_agrees_with_mujoco(robot, mujoco.MjModel.from_xml_string(text))
    assert (robot.base, robot.floating) == ("base", True)
    assert [joint.effort for joint in robot.joints.values()] == [6, 9, 9, 4]
    assert [joint.kind for joint in robot.joints.values()] == [
        "revolute",
        "prismatic",
        "continuous",
        "revolute",
    ]
    assert robot.keyframes == {"home": {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4}}


def test_urdf_limits_are_read_and_an_unknown_one_is_infinite(tmp_path):
    (tmp_path / "r.urdf").write_text(URDF.replace('velocity="30" effort="5"', 'velocity="-1" effort="0"'))
    joints = load_robot(tmp_path / "r.urdf").joints
    assert [(j.lower, j.upper, j.velocity, j.effort) for j in joints.values()][1:] == [
        (-1, 3, 10, 50),
        (-math.inf, *[math.inf] * 3),
    ]


@pytest.mark.parametrize("text", [URDF, MJCF.format(compiler="")], ids=["urdf", "mjcf"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_crlf_a_bom_comments_and_a_non_ascii_path_change_nothing(tmp_path, text, encoding):
    (tmp_path / "clean.xml").write_text(text)
    saved = '<?xml version="1.0"?>\n<!-- 30° -- Größe -->\n' + text.replace('"0 0 1"', '"0  0\t1e0 "')
    (tmp_path / "机器人 é.txt").write_bytes(saved.replace("\n", "\r\n").encode(encoding))
    assert load_robot(tmp_path / "机器人 é.txt") == load_robot(tmp_path / "clean.xml")


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (URDF, "</robot>", "", "not valid XML"),
        (URDF, "</robot>", "<link name=bare/></robot>", "<link name=bare/>"),
        (URDF, 'joint name="b"', 'joint name="a"', "a name of its own"),
        (URDF, 'parent link="torso"', 'parent link="trso"', "Did you mean 'torso'"),
        (URDF, 'child link="wheel"', 'child link="arm"', "second parent"),
        (
            URDF,
            '<parent link="base"/><child link="torso"/>',
            '<parent link="arm"/><child link="torso"/>',
            "loop",
        ),
        (URDF, 'lower="-1"', 'lower="4"', "above its upper limit"),
        (URDF, 'lower="-1"', 'lower="-1,5"', "needs a number"),
        (URDF, 'lower="-1"', 'lower="nan"', "needs a number"),
        (URDF, 'xyz="0 0 0.5"', 'xyz="0 0 inf"', "finite"),
        (URDF, 'axis xyz="0 0 1"', 'axis xyz="0 0 0"', "no direction"),
        (URDF, '"continuous"', '"planar"', "not supported"),
        (URDF, "<robot", '<!DOCTYPE r [<!ENTITY a "b">]><robot', "entities"),
        (URDF, "</robot>", "<a>" * 200 + "</a>" * 200 + "</robot>", "nests more than"),
        (MJCF, 'class="free"/>', 'class="fre"/>', "Did you mean 'free'"),
        (MJCF, 'joint name="b"', 'joint name="a"', "repeats a name"),
        (MJCF, 'pos=".1 .2 .3"', 'pos=".1 .2 inf"', "finite"),
        (MJCF, "{compiler}", 'angle="radians"', "Did you mean 'radian'"),
        (MJCF, "{compiler}", 'eulerseq="xy"', "eulerseq"),
        (MJCF, "<actuator>", '<include file="robot.xml"/><actuator>', "included twice"),
        (MJCF, "<actuator>", '<include file="gone.xml"/><actuator>', "cannot be read"),
        (MJCF, '<body name="crate">', '<replicate count="2"/><body name="crate">', "not supported"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_description_is_refused(tmp_path, text, old, new, message):
    assert old in text
    (tmp_path / "robot.xml").write_text(text.replace(old, new).replace("{compiler}", ""))
    with pytest.raises(InputError, match=message):
        load_robot(tmp_path / "robot.xml")
