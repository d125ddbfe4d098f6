"""What the collision guard watches and leaves out, and what `check` says of it."""

import json
import math

import numpy as np
import pytest
from support.capsule_robots import BALL, binary_stl, box_triangles, deployed, gantry, joint, link, mesh

from sim2real_ros.deployment.collision_model import CANNOT_TOUCH, labels, resolve_collisions, saved_shapes
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.collisions import collision_warnings, describe_collisions
from sim2real_ros.lab.checking.run_replay import replay_run
from sim2real_ros.record.reader import read_run
from sim2real_ros.sim.rollout import rollout
from sim2real_ros.sim.witness import watched_frames

WALL = {"name": "wall", "keep": "outside", "min": [2, -9, -9], "max": [3, 9, 9]}
SMALL = BALL.replace("0.1", "0.01")


def gaps(deployment, *position):
    clearances = deployment.limits.collisions.clearances
    (widths,) = clearances.measure(np.array([position], float))
    return {
        " ".join(labels(gap)): round(width, 3) for gap, width in zip(clearances.gaps, widths, strict=True)
    }


def fingers(mimic=""):
    """Two small balls 0.3 m to the sides of the head, which close by up to 0.2 m."""
    left = link("left", SMALL) + joint("finger", "head", "left", xyz="0 0 0.3", axis="0 0 -1", span=(0, 0.2))
    right = joint("other", "head", "right", xyz="0 0 -0.3", axis="0 0 1", span=(0, 0.2), more=mimic)
    return gantry(more=left + link("right", SMALL) + right)


@pytest.mark.parametrize(
    ("version", "floating", "setting", "is_on"),
    [
        (2, False, None, True),
        (2, False, False, False),
        (1, False, None, False),
        (1, False, True, True),
        (2, True, None, False),
        (2, True, {"margin": 0.03}, True),
    ],
)
def test_it_is_on_by_default_only_for_a_fixed_base_in_version_2(tmp_path, version, floating, setting, is_on):
    deployment = deployed(tmp_path, version=version, robot={"floating": floating}, collisions=setting)
    assert (deployment.limits.collisions is not None) == is_on
    assert ("collisions" in fingerprint(deployment).parts) == is_on
    assert describe_collisions(deployment)[0].startswith("Not guarded") != is_on


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ({"frame": "carriage"}, 0.9),
        ({"links": "*"}, 0.9),
        ({"links": ["h*"], "keep": "inside", "min": [-2, -2, -0.5], "max": [2, 2, 2]}, 0.4),
        ({"frame": "carriage", "links": []}, None),
        ({"frame": "carriage", "keep": "inside"}, None),
        ({"frame": "carriage", "space": "odometry"}, None),
    ],
)
def test_a_box_to_keep_outside_guards_every_moving_link_and_another_only_those_it_names(
    tmp_path, zone, expected
):
    deployment = deployed(tmp_path, zones=[{**WALL, **zone}])
    assert gaps(deployment, 0, 0).get("head 'wall'") == expected
    assert "base 'wall'" not in gaps(deployment, 0, 0)
    assert len(deployment.limits.zones) == ("frame" in zone)


def test_check_names_what_is_guarded_and_each_pair_that_is_left_out():
    lines = describe_collisions(load_deployment(ARM))
    # Seven links make 21 pairs, of which six are neighbours. The wrist's links are 5 mm apart.
    assert lines[0] == "7 capsules on 7 links. 14 pairs of links are kept apart. The margin is 2.5 to 20 mm."
    assert lines[1].startswith("Kept outside 'table': the origin of tool, shoulder_link, upper_arm_link,")
    assert lines[2].startswith("Left out (joined by one joint): base_link and shoulder_link; ")
    assert lines[3] == "Left out (capsules overlap in the default pose): base_link and upper_arm_link."


def test_a_link_that_can_never_leave_a_zone_is_left_out_and_one_that_starts_in_it_is_warned_of(tmp_path):
    floor = {"name": "floor", "keep": "outside", "links": "*", "min": [-9, -9, -1], "max": [9, 9, -0.05]}
    deployment = deployed(tmp_path, zones=[floor, {**WALL, "links": "*", "min": [1, -9, -9]}])
    assert gaps(deployment, 0, 0) == {"base head": 0.8, "head 'wall'": -0.1}
    assert "in every pose): head and 'floor'." in describe_collisions(deployment)[-1]
    assert "the boundary of 'wall' is crossed by head" in collision_warnings(deployment)[-1]


def test_a_pattern_ignores_pairs_of_links_and_only_its_name_a_zone(tmp_path):
    zones = [{**WALL, "links": "*"}]
    assert list(gaps(deployed(tmp_path, zones=zones, collisions={"ignore": [["head", "*"]]}), 0, 0)) == [
        "head 'wall'"
    ]
    assert list(gaps(deployed(tmp_path, zones=zones, collisions={"ignore": [["wall", "h*"]]}), 0, 0)) == [
        "base head"
    ]


def test_a_mimic_joint_follows_its_leader_and_the_fingers_may_meet(tmp_path):
    deployment = deployed(
        tmp_path, fingers('<mimic joint="finger" multiplier="0.5" offset="0.05"/>'), ("x", "y", "finger")
    )
    expected = {"base head": -0.2, "base left": 0.3 - 0.1 - 0.11, "base right": 0.3 - 0.1 - 0.11}
    assert gaps(deployment, -1, 0, 0.1) == pytest.approx(expected)
    assert deployment.limits.collisions.left_out["a gripper's fingers"] == [("left", "right")]


def test_a_finger_that_the_policy_does_not_drive_is_guarded_wherever_it_may_be(tmp_path):
    found = gaps(deployed(tmp_path, fingers()), -1, 0)
    assert found["base left"] == found["base right"] == pytest.approx(0.3 - 0.2 - 0.11, abs=1e-3)


def test_what_hangs_on_a_joint_outside_the_policy_is_named(tmp_path):
    boom = link("boom", BALL.replace("<geometry>", '<origin xyz="0.5 0 0"/><geometry>'))
    deployment = deployed(
        tmp_path, gantry(more=boom + joint("swing", "head", "boom", "revolute", axis="0 0 1"))
    )
    assert (
        "boom (it moves far with swing, which is not in policy.joints)" in collision_warnings(deployment)[0]
    )
    deployment = deployed(tmp_path, joints=("y",), zones=[{**WALL, "links": "*"}])
    assert describe_collisions(deployment)[-1].endswith(
        "not in policy.joints): base and head; head and 'wall'."
    )


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (mesh("package://r/absent.stl"), "absent.stl: the mesh file was not found"),
        (mesh("absent.stl", tag="visual"), "absent.stl: the mesh file was not found"),
        (mesh("large.stl"), "reaches 200 m from the link. Is it in millimetres?"),
        (BALL.replace("0.1", "wide"), "collision.sphere.radius: needs a number"),
        (BALL.replace("0.1", "-1"), "negative size"),
        (BALL.replace("sphere", "cone"), "is no box, sphere"),
        ("", "gives it no shape"),
    ],
)
def test_a_link_whose_shape_cannot_be_read_is_named_until_it_is_given_capsules(tmp_path, shape, cause):
    (tmp_path / "large.stl").write_bytes(binary_stl(box_triangles((0, 0, 0), (200, 50, 50))))
    (warning,) = [text for text in collision_warnings(deployed(tmp_path, gantry(shape))) if "head" in text]
    assert cause in warning
    capsules = {"head": [{"radius": 0.05, "start": [-0.3, 0, 0], "end": [0.3, 0, 0]}], "carriage": []}
    mended = deployed(tmp_path, gantry(shape), collisions={"capsules": capsules})
    assert (gaps(mended, 0, 0), collision_warnings(mended)) == ({"base head": 0.55}, [])


def test_an_mjcfs_scenery_is_no_part_of_the_robot_and_a_link_on_a_ball_joint_is_named(tmp_path):
    text = """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
      <body name="cube"><freejoint/><geom size="0.1"/></body>
      <body name="base"><geom size="0.1"/><geom size="0.5" contype="0" conaffinity="0"/>
        <body name="head" pos="1 0 0"><joint name="x" type="slide" axis="1 0 0"/><joint name="y"/><geom size="0.1"/>
          <site name="tool" pos="0.2 0 0"/><body name="bob"><joint type="ball"/><geom size="0.1"/></body>
      </body></body></worldbody></mujoco>"""
    deployment = deployed(tmp_path, text, name="r.xml", collisions={"capsules": {"tool": [{"radius": 0.05}]}})
    assert gaps(deployment, 0, math.pi) == {"base head": 0.8, "tool base": 0.65}
    assert "bob (r.xml: geom '': moves with a ball joint" in collision_warnings(deployment)[0]


@pytest.mark.parametrize(
    ("safety", "message"),
    [
        (
            {"collisions": {"ignore": [["haed", "base"]]}},
            r"ignore\[0\]: 'haed' matches no link. Did you mean 'head'",
        ),
        ({"collisions": {"capsules": {"tol": []}}}, "capsules.tol: robot.urdf has no such link"),
        ({"collisions": {"capsules": {"head": [{"radius": 50}]}}}, "capsules.head: .* millimetres"),
        (
            {"collisions": {"capsules": {"head": [{"radius": 0.1}] * 150}}},
            "151 capsules, and the most is 150",
        ),
        ({"collisions": {"margin": 20}}, "margin: must be at most 0.5"),
        ({"zones": [{**WALL, "links": "arm*"}]}, r"zones\[0\].links: 'arm\*' matches no link"),
        ({"zones": [{**WALL, "links": []}]}, "would guard nothing"),
        ({"zones": [{**WALL, "links": "*", "space": "odometry"}]}, "only to a box in the base frame"),
        ({"zones": [{**WALL, "links": "*"}], "collisions": False}, "Set safety.collisions: true"),
        ({"zones": [{**WALL, "links": "*", "min": [4, 0, 0]}]}, "min must be under max"),
    ],
)
def test_a_setting_that_would_guard_nothing_is_refused(tmp_path, safety, message):
    with pytest.raises(InputError, match=message):
        deployed(tmp_path, **safety)


def test_the_fingerprint_follows_the_mesh_and_the_settings_and_not_their_spelling(tmp_path):
    def part(length, **collisions):
        (tmp_path / f"{length}.stl").write_bytes(binary_stl(box_triangles((0, 0, 0), (length, 0.1, 0.1))))
        return fingerprint(
            deployed(tmp_path, gantry(mesh(f"{length}.stl")), collisions=collisions or None)
        ).value

    assert part(0.3) == part(0.3, enabled=True, margin=0.02)
    changes = [{}, {"margin": 0.03}, {"lookahead": 0.1}, {"ignore": [["head", "base"]]}]
    assert len({part(0.31), *(part(0.3, **change) for change in changes)}) == 5


def test_a_run_that_a_mesh_tripped_replays_without_the_mesh(tmp_path):
    tool = tmp_path / "tool.stl"
    tool.write_bytes(binary_stl(box_triangles((-0.01, -0.01, 0), (0.01, 0.01, 0.15))))
    urdf = ARM.with_name("arm.urdf").read_text()
    shape = mesh("tool.stl", tag="visual")
    (tmp_path / "arm.urdf").write_text(
        urdf.replace('<link name="tool"/>', f'<link name="tool">{shape}</link>')
    )
    deployment = load_deployment(ARM, robot=tmp_path / "arm.urdf")
    result = rollout(deployment, 2, (0.4, 0, 0.15), log=tmp_path / "run.mcap")
    assert result.faults[0].startswith("tool is entering 'table'"), json.dumps(result.faults)
    tool.unlink()
    replayed, notes = replay_run(read_run(tmp_path / "run.mcap"), None, None, None)
    assert (replayed.identical, notes) == (True, [])


@pytest.mark.parametrize(("height", "can_touch"), [(0.03, False), (0.0, True)])
def test_two_flat_meshes_are_held_to_their_own_gap_and_not_to_that_of_their_capsules(
    tmp_path, height, can_touch
):
    """One plate slides over another that is 10 mm thick, or else into its edge."""
    (tmp_path / "plate.stl").write_bytes(binary_stl(box_triangles((-0.05, -0.05, 0), (0.05, 0.05, 0.01))))
    body = link("base", mesh("plate.stl")) + link("carriage", "") + link("head", mesh("plate.stl"))
    body += joint("x", "base", "carriage", xyz=f"0.3 0 {height}", span=(-0.3, 0))
    body += joint("y", "carriage", "head", axis="0 1 0", span=(-0.01, 0.01))
    deployment = deployed(tmp_path, body)
    model = deployment.limits.collisions
    assert (("base", "head") in model.left_out.get(CANNOT_TOUCH, [])) != can_touch
    if can_touch:  # their edges meet at x = −0.2
        assert model.clearances.measure(np.array([[-0.2, 0]])).min() < 0.01
    known = json.loads(json.dumps(saved_shapes(model)))
    (tmp_path / "plate.stl").unlink()
    again = resolve_collisions(deployment.settings, deployment.robot, deployment.where, known)
    assert (again.terms(), again.left_out) == (model.terms(), model.left_out)


def test_capsules_that_overlap_long_before_their_meshes_touch_are_allowed_to(tmp_path):
    """Two plates meet face to face at x = −0.29, where capsules over 50 mm thick are 90 mm into each other."""
    (tmp_path / "plate.stl").write_bytes(binary_stl(box_triangles((0, -0.05, -0.05), (0.01, 0.05, 0.05))))
    body = link("base", mesh("plate.stl")) + link("carriage", "") + link("head", mesh("plate.stl"))
    body += joint("x", "base", "carriage", xyz="0.3 0 0", span=(-0.295, 0))
    body += joint("y", "carriage", "head", axis="0 1 0", span=(-0.01, 0.01))
    deployment = deployed(tmp_path, body)
    model = deployment.limits.collisions
    touching, apart = model.clearances.measure(np.array([[-0.29, 0], [-0.24, 0]])).min(axis=1)
    assert touching < 0.01 and apart > 0.02
    assert "The capsules of base and head overlap by" in describe_collisions(deployment)[1]
    again = resolve_collisions(deployment.settings, deployment.robot, deployment.where, saved_shapes(model))
    assert again.clearances.overlaps == model.clearances.overlaps


def test_a_zone_for_a_link_whose_shape_cannot_be_read_is_refused_until_the_file_deals_with_it(tmp_path):
    (tmp_path / "head.dae").write_text("<COLLADA/>")
    (tmp_path / "head.STL").write_bytes(binary_stl(box_triangles((0, 0, 0), (0.1, 0.1, 0.1))))
    body = gantry(mesh("head.dae"), link("tip") + joint("mount", "head", "tip", kind="fixed"))
    zones = [{**WALL, "links": "*"}]
    with pytest.raises(InputError, match=r"zones\[0\].links: cannot guard head .*the same name beside it"):
        deployed(tmp_path, body, zones=zones)
    given = deployed(tmp_path, body, zones=zones, collisions={"capsules": {"head": [{"radius": 0.1}]}})
    assert gaps(given, 0, 0)["head 'wall'"] == 0.9
    ignored = deployed(tmp_path, body, zones=zones, collisions={"ignore": [["head", "wall"]]})
    assert gaps(ignored, 0, 0)["tip 'wall'"] == 0.9


def test_a_zone_whose_links_have_no_shape_is_refused(tmp_path):
    with pytest.raises(InputError, match="so it would guard nothing"):
        deployed(tmp_path, gantry(""), zones=[{**WALL, "links": "*"}])


def test_the_travel_of_a_limp_finger_is_not_the_arms(tmp_path):
    tied = fingers('<mimic joint="finger"/>')
    assert watched_frames(deployed(tmp_path, tied)) == ["head"]
    assert watched_frames(deployed(tmp_path, tied, joints=("x", "y", "finger"))) == ["left", "right"]
