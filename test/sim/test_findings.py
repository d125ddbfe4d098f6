"""What `check` and `rollout` say of a simulated robot that is not the real one, or that goes wrong."""

import json

import pytest
from support.gripper import grasp
from support.small_robots import CUBE, asking, joint, link, mjcf, urdf

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import rollout

DAMP = {"safe_state": "damp"}
FLOATING = {"floating": True}
SLAB = '<box size=".5 .5 .04"/>'
# 1 kg at 0.5 m on a level hinge: 4.9 N·m. A positive angle lowers it.
BOOM = '<body name="boom"><joint name="lift" axis="0 1 0" range="-1 1"/><geom size=".05" pos=".5 0 0" mass="1"/></body>'


def stander(foot):
    return urdf(link("trunk", CUBE), link("foot", foot), joint("ankle", "trunk", "foot", "0 0 -.5", "0 1 0"))


def run(capsys, command, deployment, *flags):
    code = main([command, str(deployment.path), *flags])
    return code, capsys.readouterr().out


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [("package://bot/foot.stl", "the mesh file was not found"), ("foot.dae", "no .dae files")],
)
def test_a_robot_without_its_feet_passes_neither_check_nor_rollout(tmp_path, capsys, mesh, cause):
    (tmp_path / "foot.dae").write_text("<COLLADA/>")
    deployment = asking(
        tmp_path, stander(f'<mesh filename="{mesh}"/>'), {"ankle": 0}, robot=FLOATING, safety=DAMP
    )
    for command, flags in (("check", []), ("rollout", ["--seconds", "0.5"])):
        for form in ([], ["--json"]):
            code, text = run(capsys, command, deployment, *flags, *form)
            assert code == 1
            assert f"{cause}: foot ({mesh})" in text
            assert "sinks through the floor" in text
            assert "would pass" not in text
    assert not json.loads(text)["verdict"]["passed"]


def test_an_mjcfs_missing_meshes_are_named_only_where_they_collide_or_weigh(tmp_path):
    geoms = {
        "shell": 'contype="0" conaffinity="0" density="0"',
        "bumper": 'mass="0"',
        "ballast": 'contype="0" conaffinity="0"',
    }
    bodies = "".join(
        f'<body name="{name}"><geom type="mesh" mesh="part" {kind}/></body>' for name, kind in geoms.items()
    )
    text = mjcf(BOOM.replace("</body>", bodies + "</body>"), '<asset><mesh file="part.stl"/></asset>')
    assert [flaw.text for flaw in SimulatedRobot(asking(tmp_path, text, {"lift": 0})).flaws()] == [
        "Collision shapes are left out, because the mesh file was not found: bumper (part.stl).",
        "Links that take their mass from a mesh lack it, because the mesh file was not found: ballast (part.stl).",
    ]


def test_a_base_that_starts_under_the_floor_fails_the_check(tmp_path, capsys):
    low = asking(tmp_path, stander(SLAB), {"ankle": 0}, robot=FLOATING, safety=DAMP, start_height=0.2)
    code, text = run(capsys, "check", low)
    assert code == 1
    assert "Links start under the floor: foot (up to 0.30 m). Raise simulation.start_height" in text
    buried = asking(tmp_path, mjcf('<geom type="plane" size="1 1 1" pos="0 0 .3"/>' + BOOM), {"lift": 0})
    code, text = run(capsys, "check", buried)
    assert code == 1
    assert "Links start under the floor: boom (up to 0.30 m). Its base is fixed there" in text


@pytest.mark.parametrize(
    ("world", "target", "settings", "cause", "code"),
    [
        ("", -0.5, {"joint_friction": 40}, "its dry friction of 40 holds it", 1),
        (
            "",
            -0.5,
            {"calibration": {"version": 1, "joints": {"lift": {"coulomb_friction": 12}}}},
            "dry friction of 12",
            0,
        ),
        ("", -0.5, {"robot": {"limits": {"velocity": 20, "effort": 4}}}, "at its effort limit of 4", 0),
        ("", 0, {"policy": {"kp": 8}}, "its kp is too low", 0),
        ("", -1.3, {}, "its range ends at -1", 0),
        (
            '<geom name="shelf" type="box" size=".1 .1 .1" pos=".5 0 -.3"/>',
            0.7,
            {},
            "between boom and shelf",
            0,
        ),
    ],
)
def test_a_joint_that_cannot_follow_is_named_with_the_cause(
    tmp_path, capsys, world, target, settings, cause, code
):
    deployment = asking(tmp_path, mjcf(world + BOOM), {"lift": target}, **settings)
    returned, text = run(capsys, "rollout", deployment, "--seconds", "3", "--json")
    result = json.loads(text)
    assert result["faults"] == []
    assert "lift cannot follow its target" in result["findings"][-1]
    assert cause in result["findings"][-1]
    assert returned == code


def test_a_joint_that_rests_against_another_link_is_jammed(tmp_path):
    text = mjcf(f'<body name="base"><geom size=".05" pos=".5 0 -.1"/>{BOOM}</body>')
    result = rollout(asking(tmp_path, text, {"lift": 0.4}), 2)
    [finding] = result.findings
    assert "does not move" in finding
    assert "a contact between base and boom" in finding
    assert not result.faithful


def test_a_joint_that_its_own_damping_locks_is_jammed(tmp_path):
    result = rollout(asking(tmp_path, mjcf(BOOM), {"lift": -0.4}, joint_damping=5000), 1.5)
    assert result.findings[0].endswith("because the model's own spring or damping holds it.")
    assert not result.faithful


def test_a_floor_that_nothing_collides_with_disqualifies(tmp_path):
    floor = '<geom type="plane" size="1 1 1" contype="0" conaffinity="0"/>'
    text = mjcf(f'{floor}<body name="trunk"><freejoint/><geom size=".1"/>{BOOM}</body>')
    [flaw] = SimulatedRobot(asking(tmp_path, text, {"lift": 0}, safety=DAMP)).flaws()
    assert flaw.text.startswith("No shape of the robot collides with the floor")
    assert flaw.disqualifies


def test_a_joint_that_sags_a_little_under_its_load_is_no_finding(tmp_path):
    assert rollout(asking(tmp_path, mjcf(BOOM), {"lift": -0.15}, policy={"kp": 30}), 2).findings == []


@pytest.mark.parametrize("name", ["gripper", "second"])
def test_a_firm_grasp_is_no_finding(tmp_path, name):
    result = rollout(load_deployment(grasp(tmp_path, name=name)), 3)
    assert (result.faults, result.findings) == ([], [])


def test_a_robot_that_leans_too_far_falls(tmp_path):
    result = rollout(asking(tmp_path, stander(SLAB), {"ankle": 1.3}, robot=FLOATING, safety=DAMP), 2)
    assert [finding[:15] for finding in result.findings] == ["The robot falls"]
    assert result.faithful


def test_a_robot_whose_leg_gives_way_collapses(tmp_path):
    leg = joint("leg", "trunk", "foot", "0 0 -.5", kind="prismatic").replace('upper="2"', 'upper=".4"')
    text = urdf(link("trunk", CUBE), link("foot", SLAB), leg)
    result = rollout(
        asking(tmp_path, text, {"leg": 0}, robot=FLOATING, safety=DAMP, policy={"kp": 28, "kd": 10}), 2
    )
    assert result.findings == [
        "The robot collapses: after 2.0 s its base has sunk from 0.50 m above its lowest link to 0.15 m."
    ]


def test_a_walker_that_ignores_its_goal_does_not_move(tmp_path):
    policy = {"goal": {"type": "velocity"}}
    deployment = asking(tmp_path, stander(SLAB), {"ankle": 0}, robot=FLOATING, safety=DAMP, policy=policy)
    assert rollout(deployment, 2).findings == []
    [finding] = rollout(deployment, 2, [0.5, 0, 0]).findings
    assert finding.startswith("The robot does not move: its velocity goal added up to 0.5")


def test_joints_with_motors_that_the_policy_leaves_out_are_named(tmp_path):
    text = urdf(link("a"), link("b"), link("c"), joint("one", "a", "b"), joint("two", "b", "c"))
    [warning] = rollout(asking(tmp_path, text, {"one": 0}), 0.1).warnings
    assert warning.endswith("simulated limp: two.")


def test_a_wheel_whose_limit_gives_no_range_cannot_move(tmp_path):
    text = urdf(link("a"), link("b"), joint("wheel", "a", "b").replace('lower="-2" upper="2"', ""))
    result = rollout(asking(tmp_path, text, {"wheel": 0}), 0.1)
    assert result.findings[0].startswith("wheel cannot move: it has a range of no width")
    assert not result.faithful
    with pytest.raises(InputError, match="make the joint's type continuous"):
        asking(tmp_path, text, {"wheel": 0}, policy={"default_pose": 0.1})


def test_an_inertia_that_no_body_can_have_is_mended_and_named(tmp_path):
    hatch = link("hatch").replace('="0"', '=".01"')
    robot = SimulatedRobot(asking(tmp_path, urdf(link("a"), hatch, joint("one", "a", "hatch")), {"one": 0}))
    assert robot.physics.least_inertia == pytest.approx([0.01])
    [flaw] = robot.flaws()
    assert flaw.text.endswith("was evened out: hatch.")
