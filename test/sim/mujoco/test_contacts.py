"""Which links collide, and how they slide on the floor."""

import mujoco
import numpy as np
import pytest
from support.small_robots import CUBE, asking, joint, link, mjcf, settled, urdf

from sim2real_ros.sim.mujoco.physics import MujocoPhysics

BOX = '<geom type="box" size=".05 .05 .05" {}/>'
TURRET = f'<body name="turret" pos="0 0 .099"><joint name="pan" range="-2 2"/>{BOX.format("")}</body>'
OVERLAPPING = {
    "the root link": urdf(
        link("base", CUBE), link("turret", CUBE), joint("pan", "base", "turret", "0 0 .099")
    ),
    "a cover fixed to the base": urdf(
        link("base"),
        link("cover", CUBE),
        link("turret", CUBE),
        joint("screws", "base", "cover", kind="fixed"),
        joint("pan", "base", "turret", "0 0 .099"),
    ),
    "a link two joints up": urdf(
        link("base", CUBE),
        link("cross"),
        link("turret", CUBE),
        joint("idle", "base", "cross", "0 0 .05", "1 0 0", more='<dynamics damping="50"/>'),
        joint("pan", "cross", "turret", "0 0 .04"),
    ),
    "an MJCF's base": mjcf(f'<body name="base">{BOX.format("")}{TURRET}</body>'),
    "a shape of the world": mjcf(BOX.format("") + TURRET),
    "the floor": mjcf(f'<geom type="plane" size="1 1 1" pos="0 0 .05"/>{TURRET}'),
}
FINGER = '<body name="{0}" pos="{1} 0 0"><joint name="{0}" type="slide" axis="{2} 0 0" range="-.05 .05"/>{3}</body>'
LEFT = FINGER.format("left", -0.0498, 1, BOX)
RIGHT = FINGER.format("right", 0.0498, -1, BOX)
FINGERS = mjcf(f"<body>{LEFT}{RIGHT}</body>")


@pytest.mark.parametrize("touched", OVERLAPPING)
def test_a_link_that_overlaps_another_at_rest_still_turns(tmp_path, touched):
    physics = settled(asking(tmp_path, OVERLAPPING[touched], {"pan": 0.2}))
    assert physics.position[0] == pytest.approx(0.2, abs=0.002)


def test_a_contact_that_is_turned_off_is_named(tmp_path):
    [flaw] = MujocoPhysics(asking(tmp_path, OVERLAPPING["an MJCF's base"], {"pan": 0.2})).flaws()
    assert "base and turret (by 1 mm)" in flaw.text
    assert not flaw.disqualifies


def test_a_listed_pair_that_jams_a_joint_is_kept_and_disqualifies(tmp_path):
    turret = TURRET.replace("<geom", '<geom name="b"')
    text = mjcf(
        BOX.format('name="a" pos="0 0 .01"') + turret,
        '<contact><pair geom1="a" geom2="b" friction="9 9"/></contact>',
    )
    flaws = MujocoPhysics(asking(tmp_path, text, {"pan": 0.2})).flaws()
    [jam] = [flaw.text for flaw in flaws if flaw.disqualifies]
    assert jam == "pan cannot move either way: it is blocked by a contact between a and turret."


@pytest.mark.parametrize(
    ("masks", "setting", "passes"),
    [("", None, False), ("", False, True), ('conaffinity="0"', None, True), ('conaffinity="0"', True, False)],
)
def test_fingers_that_start_closed_meet_unless_self_collision_is_off(tmp_path, masks, setting, passes):
    targets = {"left": 0.02, "right": 0.02}
    physics = settled(
        asking(tmp_path, FINGERS.format(masks, masks), targets, policy={"kd": 15}, self_collision=setting)
    )
    assert physics.position == pytest.approx([0.02 if passes else 0] * 2, abs=0.002)


@pytest.mark.parametrize(
    ("foot", "more"),
    [
        ("", ""),
        ('friction="2" priority="1"', ""),
        ('friction=".1"', ""),
        ('contype="0" conaffinity="0"', '<contact><pair geom1="ground" geom2="sole" condim="1"/></contact>'),
    ],
)
def test_a_pushed_robot_slides_with_the_floor_friction_that_was_given(tmp_path, foot, more):
    text = mjcf(
        '<geom name="ground" type="plane" size="9 9 1"/><body name="sled"><freejoint/>'
        f'<geom name="sole" type="box" size=".3 .3 .02" mass="9" {foot}/>'
        '<body><joint name="pan"/><geom size=".01" mass="1" contype="0" conaffinity="0"/></body></body>',
        more,
    )
    physics = MujocoPhysics(asking(tmp_path, text, {"pan": 0}, floor_friction=0.4, self_collision=False))
    physics.reset(np.zeros(1))
    physics.set_wrench("sled", np.array([60.0, 0, 0]), np.zeros(3))
    mujoco.mj_step(physics.model, physics.data, round(1 / physics.step_size))
    assert physics.data.qvel[0] == pytest.approx(60 / 10 - 0.4 * 9.81, rel=0.05)


def test_joint_friction_takes_its_torque_from_the_motor(tmp_path):
    physics = MujocoPhysics(asking(tmp_path, OVERLAPPING["the root link"], {"pan": 0}, joint_friction=0.3))
    physics.reset(np.zeros(1))
    for _ in range(round(0.1 / physics.step_size)):
        physics.step(np.array([0.5]))
    assert physics.velocity[0] == pytest.approx((0.5 - 0.3) / 0.01 * 0.1, rel=0.01)


def test_a_search_for_collisions_keeps_the_contacts_that_training_turned_off(tmp_path):
    deployment = asking(tmp_path, OVERLAPPING["the root link"], {"pan": 0}, self_collision=False)
    physics = MujocoPhysics(deployment, keep_contacts=True)
    physics.reset(np.zeros(1))
    assert physics.data.ncon > 0
