"""What a simulated camera sees, against geometry worked out by hand and against MuJoCo's own renderer.

The lens has a focal length of 12 pixels, so the pixel (row, column) looks (15.5 − column) / 12 to the left
and (11.5 − row) / 12 up, for each metre ahead.
"""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from support.policies import deployment_of, random_model
from support.watchers import COLOR, DEPTH, EYE, frames_of, needs_opengl, picture, watcher
from transforms3d.euler import euler2mat

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.cameras.optics import Pose, pixel_rays
from sim2real_ros.sim.cameras.rays import Rays
from sim2real_ros.sim.cameras.seen_model import pose_model, seen_model
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.wire.camera_info import CameraInfo

WALL = (11, 15)
BOX = (11, 7)
HAND = (11, 23)
MUJOCO_RENDERS = """
import sys, mujoco, numpy
model = mujoco.MjModel.from_xml_path(sys.argv[1])
model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
model.vis.map.znear = 0.001  # of the extent. By default, the hand would be too near to draw.
data = mujoco.MjData(model)
mujoco.mj_forward(model, data)
renderer = mujoco.Renderer(model, 96, 128)
options = mujoco.MjvOption()
options.sitegroup[:] = 0
renderer.update_scene(data, "eye", options)
color = renderer.render()
renderer.enable_depth_rendering()
numpy.savez(sys.argv[2], color=color, depth=renderer.render())
renderer.close()
"""


def test_depth_is_along_the_axis_and_the_sky_is_too_far(tmp_path):
    depths = picture(tmp_path)
    assert depths.dtype == np.float32
    assert depths[14] == pytest.approx(np.full(32, 3.0))  # a flat wall, from edge to edge
    assert [depths[BOX], depths[HAND]] == pytest.approx([1.5, 0.5])
    assert depths[16:, 20] == pytest.approx(12 / (np.arange(16, 24) - 11.5))  # the floor
    assert np.isposinf(depths[:8]).all()


def test_a_robot_need_not_see_itself(tmp_path):
    assert picture(tmp_path, DEPTH, {"sees_robot": False})[HAND] == pytest.approx(3)


def test_depths_outside_the_range_are_marked_too_near_and_too_far(tmp_path):
    depths = picture(tmp_path, DEPTH, {"range": [1, 2]})
    assert [depths[HAND], depths[BOX], depths[WALL]] == pytest.approx([-math.inf, 1.5, math.inf])


@pytest.mark.parametrize(
    "mount",
    [
        {"frame": "post", "position": [0, 0, 1]},
        {"frame": "brow"},
        {"frame": "brow", "rpy": [-math.pi / 2, 0, -math.pi / 2], "optical": True},
    ],
)
def test_a_camera_on_a_frame_sees_what_the_models_does(tmp_path, mount):
    mounted = picture(tmp_path, DEPTH, {**mount, "vertical_fov": 90}, inside="")
    assert mounted == pytest.approx(picture(tmp_path))


def test_a_positive_pitch_looks_down(tmp_path):
    above = {"frame": "world", "position": [-2, 0, 0.7], "rpy": [0, math.pi / 2, 0]}
    assert picture(tmp_path, {**DEPTH, "vertical_fov": 40}, above) == pytest.approx(np.full((24, 32), 0.7))


def test_a_mounting_error_is_in_the_cameras_own_frame(tmp_path):
    assert picture(tmp_path, DEPTH, {"mount_error": {"position": [0.02, 0, 0]}})[WALL] == pytest.approx(2.98)
    turned = picture(tmp_path, DEPTH, {"mount_error": {"rpy": [0, 0, -0.2]}})
    assert turned[WALL] == pytest.approx(3 / (math.cos(0.2) + math.sin(0.2) * 0.5 / 12))


def test_the_camera_turns_with_its_link(tmp_path):
    depths = picture(tmp_path, simulation={"start_pose": [-0.2]})
    assert depths[WALL] == pytest.approx(3 / (math.cos(0.2) + math.sin(0.2) * 0.5 / 12))
    assert depths[HAND] == pytest.approx(0.5)


def test_hidden_shapes_are_not_seen_and_shapes_that_do_not_collide_are(tmp_path):
    things = """<geom type="box" pos="1 0 1" size=".1 .1 .1" group="3"/>
        <body pos="2 -3 1"><geom size=".1" contype="1"/><geom type="box" pos="0 3 0" size=".1 .2 .2"/></body>"""
    assert picture(tmp_path, outside=things)[WALL] == pytest.approx(1.9)


def test_a_camera_inside_a_mesh_sees_out_of_it(tmp_path):
    corners = " ".join(f"{x} {y} {z}" for x in (-0.3, 0.3) for y in (-0.3, 0.3) for z in (0.7, 1.3))
    outside = f'</worldbody><asset><mesh name="case" vertex="{corners}"/></asset><worldbody>'
    assert picture(tmp_path, inside=EYE + '<geom type="mesh" mesh="case"/>', outside=outside)[
        WALL
    ] == pytest.approx(3)


def test_a_missing_texture_is_reported(tmp_path):
    lost = (
        '</worldbody><asset><texture type="2d" file="oak.png"/><material name="oak" texture="oak"/></asset>'
    )
    _, [flaw] = seen_model(watcher(tmp_path, COLOR, outside=f"{lost}<worldbody>"), in_colour=True)
    assert "The first is oak.png" in flaw.text


def test_rays_cast_together_hit_what_single_rays_do_among_shapes_of_every_kind(tmp_path):
    """mj_multiRay skips bodies and shapes by their bounds, which mj_ray does not."""
    random = np.random.default_rng(0)

    def numbers(low, high, count=3):
        return " ".join(map(str, random.uniform(low, high, count)))

    kinds = ['"sphere"', '"capsule"', '"box"', '"cylinder"', '"ellipsoid"', '"mesh" mesh="rock"']
    things = f"""</worldbody><asset><mesh name="rock" vertex="{numbers(-0.4, 0.4, 30)}"/>
        <hfield name="hills" nrow="5" ncol="5" size="2 2 .3 .1" elevation="{numbers(0, 1, 25)}"/></asset>
        <worldbody><geom type="hfield" hfield="hills"/>"""
    for _ in range(8):
        things += f'<body pos="{numbers(-2, 2)}" euler="{numbers(-3, 3)}">'
        for kind in random.choice(kinds, 3):
            place = f'pos="{numbers(-1, 1)}" euler="{numbers(-3, 3)}"'
            things += (
                f'<geom type={kind} size="{numbers(0.05, 0.6)}" {place} contype="{random.integers(2)}"/>'
            )
        things += "</body>"
    model, _ = seen_model(watcher(tmp_path, outside=things), in_colour=False)
    data = mujoco.MjData(model)
    pose_model(model, data, model.qpos0)
    lens = CameraInfo.pinhole((16, 12), 100)
    for _ in range(60):
        pose = Pose(random.uniform([-2, -2, 0.3], 2), euler2mat(*random.uniform(-3.2, 3.2, 3)))
        rays = pixel_rays(lens) @ pose.rotation.T
        single = np.array(
            [mujoco.mj_ray(model, data, pose.position, ray, None, True, -1, None) for ray in rays]
        )
        assert Rays(model, lens).depths(data, pose).ravel() == pytest.approx(
            np.where(single < 0, np.inf, single)
        )


def test_a_camera_on_a_urdf_sees_its_visual_shapes(tmp_path):
    random_model(tmp_path / "policy.onnx", 3, 3)
    deployment = deployment_of(tmp_path, observations=["joint_pos"], cameras={"eye": DEPTH})
    plate = '<visual><origin xyz="0 0 -0.1"/><geometry><box size="9 9 0.2"/></geometry></visual>'
    urdf = deployment.robot.path
    urdf.write_text(urdf.read_text().replace('<link name="base">', f'<link name="base">{plate}'))
    mount = f"{{frame: tip, rpy: [0, {math.pi / 2 - 0.2}, 0], vertical_fov: 60}}"
    text = f"{deployment.text}  cameras: {{eye: {mount}}}\n"
    [(_, frame)] = frames_of(load_deployment(deployment.path, text=text))
    assert frame.pixels == pytest.approx(np.full((24, 32), 0.5 - math.sin(0.2)))  # the arm slopes by 0.2 rad


@needs_opengl
@pytest.mark.parametrize(
    "lens", ['fovy="70"', 'resolution="128 96" sensorsize="4 3" focal="2 2.2" principal=".3 -.2"']
)
def test_pictures_agree_with_mujocos_own_renderer(tmp_path, lens):
    eye = f'<camera name="eye" pos="0.11 0 1" xyaxes="0.1 -1 0.1 0.3 0 1" {lens}/>'
    size = {"size": [128, 96]}
    cameras = {"eye": DEPTH | size, "gl": DEPTH | size | {"topic": "gl"}, "color": COLOR | size}
    simulated = {
        "gl": {"camera": "eye", "depth_from": "opengl"},
        "color": {"camera": "eye"},
    }
    deployment = watcher(
        tmp_path, cameras["eye"], inside=eye, policy={"cameras": cameras}, simulation={"cameras": simulated}
    )
    ours = {frame.plan.name: frame.pixels for _, frame in frames_of(deployment)}
    words = [sys.executable, "-c", MUJOCO_RENDERS, tmp_path / "room.xml", tmp_path / "theirs.npz"]
    subprocess.run(words, env={**os.environ, "MUJOCO_GL": "osmesa"}, check=True)
    theirs = np.load(tmp_path / "theirs.npz")

    near = ours["eye"] < 10
    assert near.mean() > 0.5
    assert np.mean(np.abs(ours["gl"][near] - ours["eye"][near]) < 1e-3) > 0.998
    assert np.mean(np.abs(theirs["depth"][near] / ours["eye"][near] - 1) < 1e-3) > 0.998
    assert np.mean(np.abs(ours["color"].astype(int) - theirs["color"]) <= 2) > 0.99


@needs_opengl
def test_colour_is_rgb_with_the_top_row_first(tmp_path):
    pixels = picture(tmp_path, COLOR)
    assert pixels.dtype == np.uint8
    assert (pixels[BOX] > 100).tolist() == [True, False, False]
    assert (pixels[HAND] > 100).tolist() == [False, True, False]
    assert pixels[:8].max() <= 1


@needs_opengl
def test_full_quality_casts_shadows(tmp_path):
    roof = '<geom type="box" pos="1.5 0 2" size="1 1 .01"/>'
    fast, full = (picture(tmp_path, COLOR, {"quality": each}, outside=roof) for each in ("fast", "full"))
    assert full[17:19, 12:16].mean() < 0.7 * fast[17:19, 12:16].mean()


def test_depth_needs_no_opengl_and_colour_says_that_it_does(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    assert picture(tmp_path)[WALL] == pytest.approx(3)
    with pytest.raises(InputError, match=r"The camera eye needs OpenGL.*apt install libosmesa6"):
        picture(tmp_path, COLOR)


def test_a_models_only_camera_serves_whatever_it_is_called(tmp_path):
    assert picture(tmp_path, inside=EYE.replace("eye", "d435"))[WALL] == pytest.approx(3)


@pytest.mark.parametrize(
    ("simulated", "inside", "error"),
    [
        (None, "", r"simulation.cameras.eye: is required.*Mount one on a link"),
        (None, '<camera name="track" mode="trackcom"/>', "Give one of track as `camera`"),
        ({"camera": "eyes"}, EYE, r"eye.camera: the model has no camera 'eyes'.*eye"),
        ({"frame": "pots", "vertical_fov": 50}, "", r"eye.frame: the model has no link or site 'pots'.*post"),
        ({"frame": "post"}, "", r"eye.vertical_fov: is required"),
        ({"frame": "post", "camera": "eye"}, EYE, "not both"),
        ({"rpy": [0, 1, 0]}, EYE, r"eye.frame: is required with position"),
        ({"exposure": 1}, EYE, r"eye.exposure: only a camera of the type color"),
        ({"range": [2, 1]}, EYE, "near end 2 must be under"),
    ],
)
def test_a_camera_that_cannot_be_placed_is_refused(tmp_path, simulated, inside, error):
    with pytest.raises(InputError, match=error):
        picture(tmp_path, DEPTH, simulated, inside)


def test_settings_for_an_unknown_camera_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"simulation.cameras.eyes: is not under policy.cameras.*eye"):
        picture(tmp_path, simulation={"cameras": {"eyes": {"latency": 0.1}}})


def test_a_lens_or_a_rate_that_differs_from_the_contract_is_reported(tmp_path):
    robot = SimulatedRobot(watcher(tmp_path, {**DEPTH, "vertical_fov": 58, "rate": 120}))
    assert [flaw.text for flaw in robot.cameras.flaws()] == [
        "The camera eye is simulated at 100 Hz and not 120 Hz. Lower simulation.state_period.",
        "The simulated camera eye has a vertical field of view of 90.0°, and the policy was trained with 58°.",
    ]
