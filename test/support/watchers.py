"""A robot that turns a camera on a post, in a room whose every distance is known.

The camera is 1 m above the floor and looks along x, with a field of view of 90°. A wall stands 3 m ahead.
The near face of a red box is 1.5 m ahead, on the left, and that of the robot's own green hand 0.5 m ahead.
"""

import contextlib
import ctypes.util
import math
import os

import numpy as np
import pytest
import yaml

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.sim.robot import SimulatedRobot
from support.policies import save_model

needs_opengl = pytest.mark.skipif(
    not ctypes.util.find_library("OSMesa") and not os.environ.get("CI"),
    reason="colour needs `apt install libosmesa6`",
)

EYE = '<camera name="eye" pos="0 0 1" xyaxes="0 -1 0 0 0 1" fovy="90"/>'
ROOM = """<mujoco>
  <compiler angle="radian"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64" rgb1=".9 .9 .9" rgb2=".3 .3 .6"/>
    <material name="tiles" texture="tiles" texuniform="true"/>
  </asset>
  <worldbody>
    <light pos="0 0 4" dir="0.5 0.3 -1" directional="true"/>
    <geom name="floor" type="plane" size="0 0 1" material="tiles"/>
    <geom name="wall" type="box" pos="3.1 0 1" size="0.1 20 1" rgba=".8 .8 .6 1"/>
    <geom name="box" type="box" pos="1.75 1.02 1.01" size="0.25 0.25 0.25" rgba="1 0 0 1"/>
    <body name="post">
      <joint name="pan" axis="0 0 1" range="-2 2" actuatorfrcrange="-50 50"/>
      <inertial pos="0 0 0.5" mass="1" diaginertia=".1 .1 .1"/>
      <geom name="head" size="0.1" pos="0 0 1"/>
      <geom name="hand" type="box" pos="0.55 -0.3 1" size="0.05 0.05 0.05" rgba="0 1 0 1"/>
      <site name="brow" pos="0 0 1"/>
      {inside}
    </body>
    {outside}
  </worldbody>
  <actuator><motor joint="pan"/></actuator>
</mujoco>"""
DEPTH = {"topic": "eye/depth", "type": "depth", "size": [32, 24], "rate": 25}
# It looks straight down at the floor from 2 m, so that with depth the policy asks for 0.2 rad.
ABOVE = {"frame": "world", "position": [-3, 0, 2], "rpy": [0, math.pi / 2, 0], "vertical_fov": 30}
COLOR = {"topic": "eye/color", "size": [32, 24], "rate": 25}


def write_watcher(folder, camera=DEPTH, simulated=None, inside=EYE, outside="", **sections):
    """Write a deployment whose policy turns the post by the mean of what the camera `eye` gives it."""
    (folder / "room.xml").write_text(ROOM.format(inside=inside, outside=outside))
    width, height = camera["size"]
    for step in camera.get("steps", ()):
        width, height = step.get("resize") or (step["crop"]["width"], step["crop"]["height"])
    is_depth = camera.get("type") == "depth"
    nodes = [("ReduceMean", "pixels", "mean", {"axes": [1, 2], "keepdims": 0}.items())]
    nodes += [("ReduceMean", "mean", "level", {"axes": [1]}.items()), ("Mul", "level k", "actions")]
    inputs = {"obs": [1, 1], "pixels": [1, 1 if is_depth else 3, height, width]}
    save_model(folder / "policy.onnx", nodes, inputs, {"actions": [1, 1]}, {"k": 0.1 if is_depth else 0.002})
    policy = {
        "model": "policy.onnx",
        "period": 0.02,
        "joints": ["pan"],
        "default_pose": [0],
        "kp": 20,
        "kd": 2,
    }
    policy |= {"observations": ["joint_pos"], "cameras": {"eye": camera}, "images": {"pixels": "eye"}}
    settings = {
        "version": 1,
        "name": "watcher",
        "robot": {"description": "room.xml", "limits": {"velocity": 10}},
        "policy": policy,
        "safety": {"safe_state": {"kind": "hold", "kp": 20, "kd": 2}},
        "simulation": {"state_period": 0.01, "cameras": {"eye": simulated} if simulated else {}},
    }
    for name, keys in sections.items():
        settings[name] = settings.get(name, {}) | keys
    (folder / "deployment.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return folder / "deployment.yaml"


def watcher(folder, *arguments, **options):
    return load_deployment(write_watcher(folder, *arguments, **options))


def frames_of(deployment, ticks=1, seed=0):
    """Return (arrival, frame) for each frame that a still robot sends in this many ticks."""
    with contextlib.closing(SimulatedRobot(deployment, seed=seed)) as robot:
        return watch(robot, ticks)


def watch(robot, ticks):
    frames = []
    for _ in range(ticks):
        frames += [(robot.time, frame) for frame in robot.cameras.read(robot.time, robot.time)]
        robot.advance()
    return frames


def picture(folder, *arguments, **options):
    """Return the first frame of the watcher with these settings."""
    [(_, frame)] = frames_of(watcher(folder, *arguments, **options))
    return np.array(frame.pixels)
