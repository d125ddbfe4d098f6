import math

import numpy as np
import pytest

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.meshes import find_mesh

CRANE = """<sdf version="1.9"><model name="crane"><pose>1 0 0 0 0 0</pose>
  <link name="mast"/>
  <joint name="bolts" type="fixed"><parent>world</parent><child>mast</child></joint>
  <link name="jib"><pose degrees="true">0 0.5 2 0 0 90</pose></link>
  <joint name="slew" type="revolute"><parent>mast</parent><child>jib</child><pose>-0.5 0 0 0 0 0</pose>
    <axis><xyz>0 0 1</xyz><limit><lower>-1e16</lower><upper>1e16</upper><effort>-1</effort></limit></axis></joint>
  <link name="trolley"><pose relative_to="jib" rotation_format="quat_xyzw">0.5 0 0 0 0 0 1</pose></link>
  <joint name="travel" type="prismatic"><parent>jib</parent><child>trolley</child>
    <axis><xyz expressed_in="__model__">0 1 0</xyz><dynamics><damping>3</damping></dynamics>
      <limit><lower>0</lower><upper>2</upper><effort>40</effort><velocity>0.5</velocity></limit></axis></joint>
  <frame name="hook" attached_to="trolley"><pose>0 0 -1 0 0 0</pose></frame>
</model></sdf>"""
MACROS = """<robot name="twins" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="reach" default="2"/><link name="base"/>
  <xacro:macro name="limb" params="side"><link name="${side}"/>
    <joint name="${side}_joint" type="revolute"><parent link="base"/><child link="${side}"/>
      <limit lower="0" upper="${pi / $(arg reach)}" effort="1" velocity="1"/></joint></xacro:macro>
  <xacro:limb side="left"/><xacro:limb side="right"/></robot>"""


def loaded(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return load_robot(tmp_path / name)


def test_an_sdf_models_frames_move_as_worked_out_by_hand(tmp_path):
    robot = loaded(tmp_path, "crane.sdf", CRANE)
    hook = Chain(robot, "hook", ["slew", "travel"], Where())
    assert hook.point(np.zeros(2)) == pytest.approx([1, 1, 1])
    assert hook.point(np.array([math.pi / 2, 0.5])) == pytest.approx([-0.5, 0, 1])
    slew = robot.joints["slew"]
    travel = robot.joints["travel"]
    assert (slew.kind, slew.effort) == ("continuous", math.inf)
    assert (travel.upper, travel.effort, travel.velocity, travel.damping) == (2, 40, 0.5, 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('relative_to="jib"', 'relative_to="jibb"', "no link, joint or frame 'jibb'. Did you mean 'jib'"),
        ('relative_to="jib"', 'relative_to="hook"', "relative to itself"),
        ("0 0.5 2 0 0 90", "0 0,5 2 0 0 90", "jib.pose: needs 6 numbers"),
        ('type="prismatic"', 'type="ball"', "'ball' is not supported"),
        ('<link name="mast"/>', "<include><uri>model://mast</uri></include>", "nests or includes"),
        ("model", "world", "A world goes in simulation.world"),
    ],
)
def test_a_broken_sdf_model_is_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, "crane.sdf", CRANE.replace(old, new))


def test_xacro_is_expanded_only_in_a_file_so_named(tmp_path):
    pytest.importorskip("xacro")
    robot = loaded(tmp_path, "twins.urdf.xacro", MACROS)
    assert {name: joint.upper for name, joint in robot.joints.items()} == dict.fromkeys(
        ["left_joint", "right_joint"], pytest.approx(math.pi / 2)
    )
    with pytest.raises(InputError, match="xacro"):
        loaded(tmp_path, "twins.urdf", MACROS)
    with pytest.raises(InputError, match=r"xacro cannot expand it.*tau_"):
        loaded(tmp_path, "broken.xacro", MACROS.replace("pi /", "tau_ /"))


def test_a_packages_mesh_is_found_in_the_source_tree_and_in_an_install(tmp_path, monkeypatch):
    for file in ("src/bot/meshes/a.stl", "install/share/parts/b.dae"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    folder = tmp_path / "src/bot/urdf"
    assert find_mesh("package://bot/meshes/a.stl", folder) == tmp_path / "src/bot/meshes/a.stl"
    assert find_mesh("package://parts/b.dae", folder) == tmp_path / "install/share/parts/b.dae"
    assert find_mesh("package://parts/c.dae", folder) is None
