"""Gazebo's pictures of the watcher's room, against geometry worked out by hand and against MuJoCo's."""

import contextlib

import numpy as np
import pytest
import yaml
from support.gazebo import needs_gazebo
from support.watchers import COLOR, DEPTH, frames_of, needs_opengl, watch, write_watcher

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.simulated_cameras import CameraFlaws, MountError
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.robot import SimulatedRobot

pytestmark = needs_gazebo()

MASS = '<inertial><mass value="1"/><inertia ixx=".1" iyy=".1" izz=".1" ixy="0" ixz="0" iyz="0"/></inertial>'
POST = f"""<robot name="watcher">
  <link name="base">{MASS}</link>
  <link name="post">{MASS}
    <visual><origin xyz="0 0 1"/><geometry><sphere radius="0.1"/></geometry></visual>
    <visual><origin xyz="0.55 -0.3 1"/><geometry><box size="0.1 0.1 0.1"/></geometry>
      <material name="green"><color rgba="0 1 0 1"/></material></visual>
  </link>
  <link name="brow"/>
  <joint name="pan" type="revolute"><parent link="base"/><child link="post"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" velocity="10" effort="50"/></joint>
  <joint name="mount" type="fixed"><parent link="post"/><child link="brow"/><origin xyz="0 0 1"/></joint>
  <gazebo reference="brow">
    <sensor name="eye" type="depth_camera"><camera><horizontal_fov>1.8545904</horizontal_fov></camera></sensor>
  </gazebo>
</robot>"""
BLOCK = """<model name="{}"><static>{}</static><pose>{} 0 0 0</pose><link name="link"><pose>0 0 0.5 0 0 0</pose>
  <visual name="seen"><geometry><box><size>{}</size></box></geometry>
    <material><ambient>{colour} 1</ambient><diffuse>{colour} 1</diffuse></material></visual>
</link></model>"""
WORLD = f"""<sdf version="1.9"><world name="room">
  <light name="sun" type="directional"><direction>0.5 0.3 -1</direction><diffuse>1 1 1 1</diffuse></light>
  {BLOCK.format("floor", "true", "0 0 -1", "40 40 1", colour=".6 .6 .8")}
  {BLOCK.format("wall", "true", "3.1 0 0.5", "0.2 40 2", colour=".8 .8 .6")}
  {BLOCK.format("box", "false", "1.75 1.02 0.51", "0.5 0.5 0.5", colour="1 0 0")}
</world></sdf>"""
SIZE = {"size": [128, 96]}
CAMERAS = {"eye": DEPTH | SIZE, "color": COLOR | SIZE, "blind": DEPTH | SIZE | {"topic": "blind"}}
SIMULATED = {"color": {"camera": "eye"}, "blind": {"frame": "brow", "vertical_fov": 90, "sees_robot": False}}


def both_deployments(folder):
    simulation = {"cameras": SIMULATED, "start_pose": [0.1]}
    path = write_watcher(folder, CAMERAS["eye"], policy={"cameras": CAMERAS}, simulation=simulation)
    (folder / "post.urdf").write_text(POST)
    (folder / "room.sdf").write_text(WORLD)
    settings = yaml.safe_load(path.read_text())
    settings["simulation"]["world"] = "room.sdf"
    return load_deployment(path), load_deployment(
        path, None, folder / "post.urdf", "gazebo", yaml.safe_dump(settings)
    )


def pictures(frames):
    return {frame.plan.name: frame.pixels for _, frame in frames}


def redness(pixels):
    red, green, blue = np.moveaxis(pixels.astype(int), -1, 0)
    return red > 2 * np.maximum(green, blue) + 20


@needs_opengl
def test_gazebo_sees_what_mujoco_does_and_follows_the_robot_and_a_falling_box(tmp_path):
    in_mujoco, in_gazebo = both_deployments(tmp_path)
    theirs = pictures(frames_of(in_mujoco))
    with contextlib.closing(SimulatedRobot(in_gazebo)) as robot:
        ours = pictures(watch(robot, 4))
        for _ in range(300):
            robot.physics.step(np.zeros(1))
        robot.physics.place(np.array([-0.2]), 0)
        robot.cameras.by_name["eye"].flaws = CameraFlaws(mount_error=MountError(rpy=(0, 0, 0.2)))
        later = pictures(watch(robot, 4))
    for name in ("eye", "blind"):
        near = theirs[name] < 10
        assert np.mean(np.abs(ours[name][near] - theirs[name][near]) < 0.002) > 0.999
        assert np.isposinf(ours[name][:20, :64]).all()
    assert ours["eye"][48, 93] == pytest.approx(0.5, abs=1e-3)  # the hand
    assert ours["blind"][48, 93] > 2
    assert np.mean(redness(ours["color"]) == redness(theirs["color"])) > 0.995

    assert later["eye"][40, 40:80] == pytest.approx(3, abs=1e-3)  # the error undoes the turn
    # In 0.3 s the box falls by 0.44 m, which is 14 pixels at 1.5 m.
    assert np.flatnonzero(later["eye"][:, 30] < 1.501)[0] == pytest.approx(48 - 0.26 * 32 + 14, abs=1.5)


def test_where_gazebo_cannot_draw_it_says_so(tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_DIRS", str(tmp_path))
    with pytest.raises(InputError, match=r"The camera \w+ needs Gazebo to draw, and here it cannot.*libegl"):
        SimulatedRobot(both_deployments(tmp_path)[1])
