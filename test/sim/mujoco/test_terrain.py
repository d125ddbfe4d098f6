"""A robot with a free base among fixed shapes: where it starts, its ropes, and its joints' stops."""

import dataclasses
import math

import numpy as np
import pytest
from support.gazebo import needs_gazebo
from support.small_robots import CUBE, asking, joint, link, mjcf, urdf

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.tether import Tether

# A trunk of 20 kg, 0.5 m above the ankle of a light foot whose sole is 0.02 m lower.
STANDER = """<body name="trunk" pos="0 0 1"><freejoint/><geom size=".1" mass="20"/>
<body name="foot" pos="0 0 -.5"><joint name="ankle" axis="0 1 0" range="-.2 .2" {}/>
<geom type="box" size=".25 .25 .02" mass=".1"/></body></body>"""
STEP = '<geom type="box" pos="3 0 .2" size="1 1 .2"/>'
FLOOR = '<geom type="plane" size="0 0 1"/>'


def stander(folder, scenery=STEP, ankle="", assets="", **simulation):
    text = mjcf(FLOOR + scenery + STANDER.format(ankle), assets)
    return asking(folder, text, {"ankle": 0}, safety={"safe_state": "damp"}, **simulation)


@pytest.mark.parametrize(
    ("scenery", "assets", "height"),
    [
        (STEP, "", 0.4),
        ('<geom type="sphere" pos="3 0 0" size=".3"/>', "", 0.3),
        (
            '<geom type="hfield" hfield="h" pos="3 0 .25"/>',
            '<hfield name="h" nrow="2" ncol="2" size="1 1 1 1"/>',
            0.25,
        ),
        (
            '<geom type="mesh" mesh="m" pos="3 0 0"/>',
            '<mesh name="m" vertex="-1 -1 0 1 -1 0 0 1 0 0 0 .7"/>',
            0.7,
        ),
        (STEP.replace("/>", ' contype="0" conaffinity="0"/>'), "", 0),
        ('<geom type="box" pos="3 0 3" size="1 1 .2"/>', "", 0),
    ],
)
def test_the_ground_is_the_first_solid_fixed_shape_below(tmp_path, scenery, assets, height):
    physics = SimulatedRobot(stander(tmp_path, scenery, assets=f"<asset>{assets}</asset>")).physics
    assert physics.ground_below(np.array([3.0, 0, 2])) == pytest.approx(height, abs=1e-6)
    assert physics.ground_below(np.array([0.0, 0, 2])) == 0  # the robot itself stands here


def test_a_robot_starts_on_the_terrain_at_its_place(tmp_path):
    base = SimulatedRobot(stander(tmp_path, start_place=[3, 0.5, math.pi])).physics.frame("trunk")
    assert base.position == pytest.approx([3, 0.5, 0.4 + 0.52])
    assert base.orientation == pytest.approx([0, 0, 0, 1])


@pytest.mark.parametrize("backend", [pytest.param("gazebo", marks=needs_gazebo())])
def test_a_robot_starts_at_its_place_in_gazebo(tmp_path, backend):
    text = urdf(link("trunk", CUBE), link("foot", CUBE), joint("ankle", "trunk", "foot", "0 0 -.5", "0 1 0"))
    settings = {
        "robot": {"floating": True},
        "safety": {"safe_state": "damp"},
        "start_place": [3, 0.5, math.pi / 2],
    }
    path = asking(tmp_path, text, {"ankle": 0}, **settings).path
    robot = SimulatedRobot(load_deployment(path, backend=backend))
    try:
        base = robot.physics.frame("trunk")
        assert base.position == pytest.approx([3, 0.5, 0.55], abs=0.01)
        assert np.abs(base.orientation) == pytest.approx([0.5**0.5, 0, 0, 0.5**0.5], abs=0.01)
    finally:
        robot.close()


@pytest.mark.parametrize(("start", "end", "ground"), [(0, 3, 0.4), (3, 0, 0)])
def test_a_tether_keeps_its_slack_above_the_ground_that_the_robot_has_reached(tmp_path, start, end, ground):
    deployment = stander(tmp_path, start_place=[start, 0, 0])
    physics = SimulatedRobot(deployment).physics
    tether = Tether(deployment.settings.simulation.tether, "trunk", physics, mass=20)

    def tension_after_sinking(depth):
        physics.data.qpos[[0, 2]] = end, ground + 0.52 - depth
        physics.step(np.zeros(1))
        physics.data.qvel[:] = 0
        physics.come_to_rest()
        tether.wrench()
        return tether.tension

    tension_after_sinking(0)
    for _ in range(50):
        tether.follow_ground(0.02)
    assert tension_after_sinking(0.07) == 0
    assert tension_after_sinking(0.11) == pytest.approx(20 * 9.81, rel=0.05)  # 0.08 of slack, 0.03 of stretch


@pytest.mark.parametrize(
    ("version", "settings", "is_hard"),
    [
        (2, {}, True),
        (1, {}, False),
        (1, {"hard_stops": True}, True),
        (2, {"hard_stops": False}, False),
        (2, {"scenery": ""}, False),
        (2, {"ankle": 'solreflimit=".03 1"'}, False),
    ],
)
def test_on_terrain_a_loaded_joint_does_not_sink_into_its_stop(tmp_path, version, settings, is_hard):
    deployment = stander(tmp_path, **settings)
    deployment = dataclasses.replace(
        deployment, settings=dataclasses.replace(deployment.settings, version=version)
    )
    physics = SimulatedRobot(deployment).physics
    physics.model.opt.gravity[:] = 0
    physics.data.qpos[2] = 5
    for _ in range(300):
        physics.step(np.array([30.0]))
    depth = physics.position[0] - 0.2
    assert 0 < depth < 0.002 if is_hard else depth > 0.02
