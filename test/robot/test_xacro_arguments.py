"""Arguments for a xacro file, from a deployment and from flags."""

import argparse
import math

import pytest
from support.small_robots import asking, joint, link

from sim2real_ros.cli.flags.model import add_model_flags, chosen_model
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.archive.named_files import named_files
from sim2real_ros.lab.checking.preflight import preflight
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.mujoco.physics import MujocoPhysics

pytest.importorskip("xacro")
ARM = f"""<robot name="$(arg name)" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="size" default="unset"/><xacro:arg name="hook" default="false"/><xacro:arg name="mass" default="1"/>
  <xacro:include filename="$(find small_description)/$(arg size).xacro"/>
  {link("base")}{link("arm", mass="$(arg mass)")}{joint("pan", "base", "arm", "0 0 ${height}")}
  <xacro:if value="$(arg hook)">{link("hook")}{joint("bolt", "arm", "hook", kind="fixed")}</xacro:if></robot>"""
GIVEN = {"name": "crane", "size": "tall", "hook": True, "mass": 2.5}


@pytest.fixture
def package(tmp_path):
    (tmp_path / "package.xml").write_text("<package><name>small_description</name></package>")
    (tmp_path / "tall.xacro").write_text(
        '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:property name="height" value="3"/></robot>'
    )
    (tmp_path / "arm.urdf.xacro").write_text(ARM)
    return tmp_path


def test_a_deployments_arguments_reach_the_simulator_the_check_and_an_archive(package):
    deployment = asking(package, ARM, {"pan": 0}, "arm.urdf.xacro", {"xacro_arguments": GIVEN})
    assert deployment.robot.frames["arm"].position == (0, 0, 3)
    assert math.isclose(MujocoPhysics(deployment).model.body("arm").subtreemass[0], 2.5 + 1)
    assert preflight(deployment, package).failures == []
    named = named_files(deployment)
    assert named.others == [package / "tall.xacro"]
    flat = asking(package, named.flat.decode(), {"pan": 0}, "flat.urdf")
    assert fingerprint(flat) == fingerprint(deployment)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"size": "tall"},
            "needs the xacro argument 'name'. Give it in robot.xacro_arguments, or with --xacro-arg name=",
        ),
        (
            {"name": "crane"},
            "'unset' is the default of the argument 'size'. Give it in robot.xacro_arguments",
        ),
        ({**GIVEN, "hok": True}, "has no xacro argument 'hok'. Did you mean 'hook'"),
    ],
)
def test_a_missing_or_misspelt_argument_is_named(package, arguments, message):
    with pytest.raises(InputError, match=message):
        load_robot(package / "arm.urdf.xacro", xacro_arguments=arguments)


def test_flags_give_the_arguments_of_a_bare_model(package):
    parser = argparse.ArgumentParser()
    add_model_flags(parser)
    flags = [
        "--robot",
        str(package / "arm.urdf.xacro"),
        "--xacro-arg",
        "name=a=b",
        "--xacro-arg",
        "size:=tall",
    ]
    robot, _, _ = chosen_model(parser.parse_args(flags))
    assert robot.name == "a=b"
    with pytest.raises(InputError, match="gives 'size' twice"):
        chosen_model(parser.parse_args([*flags, "--xacro-arg", "size=short"]))
