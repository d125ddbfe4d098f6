"""Capsules hold the shapes that they stand for, and the gaps between them are MuJoCo's."""

import mujoco
import numpy as np
import pytest
from support.capsule_robots import binary_stl, box_triangles, deployed, gantry, joint, link, mesh

from sim2real_ros.deployment.collision_model import sampled_poses
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.capsules import Capsule, bounding_capsules
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.mesh_files import read_triangles

ELL = np.concatenate(
    [box_triangles((0, 0, 0), (0.5, 0.06, 0.06)), box_triangles((0.44, 0, 0), (0.5, 0.3, 0.06))]
)
ASCII_STL = "solid é\r\nfacet normal 0 0 1\r\nouter loop\r\n{}endloop\r\nendfacet\r\nendsolid\r\n"
CORNERS = " vertex 0 0 0\r\n\tVERTEX 1e0 0 0\r\n vertex 0 2 0\r\n"


def outside_by(points, capsules):
    """How far the worst point is from the nearest capsule."""
    distances = []
    for capsule in capsules:
        start, end = capsule.ends
        share = np.clip((points - start) @ (end - start) / max((end - start) @ (end - start), 1e-12), 0, 1)
        distances.append(
            np.linalg.norm(points - start - share[:, None] * (end - start), axis=1) - capsule.radius
        )
    return np.min(distances, axis=0).max()


def capsules_of(path):
    return [capsule for shape in load_robot(path).shapes for capsule in bounding_capsules(shape, path.parent)]


def surface(model, geom):
    """Points on a geom, in its body's frame, as MuJoCo has compiled it."""
    random = np.random.default_rng(0)
    size = model.geom_size[geom]
    ball = random.normal(size=(2000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_")
    if kind == "MESH":
        points = model.mesh_vert.astype(float)
    else:
        rim = ball[:, :2] / np.linalg.norm(ball[:, :2], axis=1, keepdims=True)
        points = {
            "SPHERE": ball * size[0],
            "ELLIPSOID": ball * size,
            "BOX": np.clip(3 * ball, -1, 1) * size,
            "CAPSULE": ball * size[0] + np.sign(ball) * [0, 0, size[1]],
            "CYLINDER": np.column_stack([rim * size[0], np.sign(ball[:, 2]) * size[1]]),
        }[kind]
    turn = np.zeros(9)
    mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
    return points @ turn.reshape(3, 3).T + model.geom_pos[geom]


@pytest.mark.parametrize(
    ("geom", "widest"),
    [
        ('size="0.1" pos="1 2 3"', 0.1),
        ('type="capsule" size="0.05 0.2" euler="10 20 30"', 0.05),
        ('type="capsule" size="0.05" fromto="0 0 1 0.3 0.2 0.1"', 0.05),
        ('type="cylinder" size="0.05" fromto="0 0 0 0 0 0.4"', 0.05),
        ('type="cylinder" size="0.12 0.05" zaxis="1 1 0"', 0.13),
        ('type="box" size="0.03 0.3 0.04" quat="1 2 3 4"', 0.05),
        ('type="box" size="0.3 0.09 0.03"', 0.0425),
        ('type="box" size="0.03" fromto="0.1 0 0 0.3 0.2 0.1"', 0.0425),
        ('type="ellipsoid" size="0.05 0.3 0.1"', 0.1),
        ('class="rod"', 0.02),
        ('type="mesh" mesh="ell" pos="0 0.1 0" euler="0 40 0"', 0.12),
        ('type="mesh" mesh="wedge"', 0.1),
    ],
)
def test_an_mjcf_geom_lies_within_its_capsules_as_mujoco_places_it(tmp_path, geom, widest):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/ell.stl").write_bytes(binary_stl(ELL))
    asset = '<mesh file="ell.stl" scale="1 0.8 1.2" refpos="0.1 0.2 0" refquat="2 1 0 1"/>'
    if "wedge" in geom:
        asset = '<mesh name="wedge" vertex="0 0 0  0.3 0 0  0 0.1 0  0 0 0.1"/>'
    path = tmp_path / "robot.xml"
    path.write_text(
        '<mujoco><compiler meshdir="parts"/><default><default class="rod"><geom type="capsule" size="0.02 0.3"/>'
        f'</default></default><asset>{asset}</asset><worldbody><body name="a"><frame pos="0.2 0 0" euler="0 0 50">'
        f"<geom {geom}/></frame></body></worldbody></mujoco>"
    )
    capsules = capsules_of(path)
    assert outside_by(surface(mujoco.MjModel.from_xml_path(str(path)), 0), capsules) < 1e-6
    assert max(capsule.radius for capsule in capsules) < widest + 3e-4


def test_a_urdf_and_an_sdf_cylinder_give_the_capsule_along_it(tmp_path):
    (tmp_path / "a.urdf").write_text(
        '<robot name="r"><link name="a"><collision><origin xyz="1 0 0" rpy="0 1.5707963267949 0"/>'
        '<geometry><cylinder radius="0.05" length="0.4"/></geometry></collision></link></robot>'
    )
    (tmp_path / "a.sdf").write_text(
        '<sdf><model name="r"><link name="a"><collision name="c"><pose>1 0 0 0 1.5707963267949 0</pose><geometry>'
        "<cylinder><radius>0.05</radius><length>0.4</length></cylinder></geometry></collision></link></model></sdf>"
    )
    for name in ("a.urdf", "a.sdf"):
        assert capsules_of(tmp_path / name) == [Capsule(0.05, (0.8, 0, 0), (1.2, 0, 0))]


def test_a_bent_mesh_gets_slim_capsules_that_hold_its_faces_and_not_only_its_corners(tmp_path):
    (tmp_path / "ell.stl").write_bytes(binary_stl(1000 * ELL))
    capsules = deployed(tmp_path, gantry(mesh("ell.stl", "0.001 0.001 0.001"))).limits.collisions.capsules[
        "head"
    ]
    on_faces = (np.random.default_rng(0).dirichlet([0.5] * 3, (len(ELL), 300)) @ ELL).reshape(-1, 3)
    assert outside_by(on_faces, capsules) < 1e-6
    assert max(capsule.radius for capsule in capsules) < 0.07  # one capsule around both legs needs 0.13


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.STL", binary_stl(np.array([[[0, 0, 0], [1, 0, 0], [0, 2, 0]]])) + b"\n"),
        ("a.stl", ASCII_STL.format(CORNERS).encode("latin-1")),
        ("a.stl", ASCII_STL.format(CORNERS).encode("utf-16")),
        ("a.obj", b"\xef\xbb\xbfv 0 0 0 # a\nv 1 0 0 1\n\nvn 0 0 1\nv 0 2 0\nf 1//1 -2/1 \\\n 3\n"),
    ],
)
def test_a_mesh_file_is_read_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_triangles(tmp_path / name).tolist() == [[[0, 0, 0], [1, 0, 0], [0, 2, 0]]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.dae", b"<COLLADA/>", "only STL and OBJ"),
        ("a.stl", b"", "cut short"),
        ("a.stl", binary_stl(ELL)[:-60], "cut short"),
        ("a.stl", b"version https://git-lfs.github.com/spec/v1\n", "no STL file"),
        ("a.stl", binary_stl(ELL * np.nan), "not finite"),
        ("a.stl", ASCII_STL.format("vertex 0,5 0 0\n" * 3).encode(), "malformed"),
        ("a.stl", ASCII_STL.format("").encode(), "no triangles"),
        ("a.obj", b"v 0 0 0\nf 1 2 3\n", "malformed"),
        ("a.obj", b"v 0 0 0\nf 0 1 1\n", "malformed"),
    ],
)
def test_a_broken_mesh_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_triangles(tmp_path / name)


def test_the_gaps_between_the_ur5es_capsules_and_to_a_box_are_mujocos(tmp_path, data):
    text = (data / "robots/ur5e/ur5e.xml").read_text()
    spec = mujoco.MjSpec.from_string(text)
    for element in (*[geom for geom in spec.geoms if geom.meshname], *spec.meshes):
        spec.delete(element)
    post = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=[0.4, 0.3, 0.5], size=[0.02, 0.1, 0.5])
    model = spec.compile()
    state = mujoco.MjData(model)
    joints = [each.name for each in spec.joints]
    zone = {"name": "post", "keep": "outside", "links": "*", "min": [0.38, 0.2, 0], "max": [0.42, 0.4, 1]}
    deployment = deployed(tmp_path, text, joints, name="ur5e.xml", zones=[zone])
    clearances = deployment.limits.collisions.clearances
    poses = sampled_poses(deployment.robot, joints, 40)
    for pose, gaps in zip(poses, clearances.measure(poses), strict=True):
        state.qpos[:] = pose
        mujoco.mj_kinematics(model, state)
        for row, gap in enumerate(clearances.gaps):
            ids = [
                model.body(each.link).geomadr[0] + each.number if hasattr(each, "link") else post.id
                for each in gap
            ]
            true = mujoco.mj_geomDistance(model, state, *ids, 10, None)
            if row < clearances.pair_count:
                assert gaps[row] == pytest.approx(true, abs=3e-4)  # the capsules are rounded outward
            elif true > 0:
                assert true - 2.5e-3 < gaps[row] < true + 1e-6
            else:
                assert gaps[row] < 0


def test_no_gap_changes_faster_than_its_levers_allow(tmp_path):
    body = link("base") + link("a", "") + link("b", "") + link("c")
    body += joint("turn", "base", "a", "revolute", "0.5 0 0", "0 0 1") + joint(
        "slide", "a", "b", xyz="0.2 0 0"
    )
    body += joint(
        "twin", "b", "c", "revolute", "0.1 0.2 0", "0 1 0", more='<mimic joint="turn" multiplier="-3"/>'
    )
    for deployment in (load_deployment(ARM), deployed(tmp_path, body, ("turn", "slide"))):
        model = deployment.limits.collisions
        poses = sampled_poses(deployment.robot, deployment.joints, 500)
        for index, step in enumerate(0.01 * np.eye(poses.shape[1])):
            change = np.abs(model.clearances.measure(poses + step) - model.clearances.measure(poses))
            assert (change <= 0.01 * model.levers[:, index] + 1e-9).all()
