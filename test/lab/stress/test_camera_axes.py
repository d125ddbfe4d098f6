"""The ranges, axes and exports of a deployment with cameras."""

import ast
import contextlib
import math

import numpy as np
import pytest
import yaml
from support.studies import command
from support.watchers import ABOVE, COLOR, DEPTH, needs_opengl, watcher, write_watcher

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM, QUADRUPED
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.randomize.exports import export
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.randomize.randomization import (
    ParameterRange,
    Randomization,
    load_randomization,
    save_randomization,
)
from sim2real_ros.lab.stress.axes import CAMERA_AXES, stress_axes
from sim2real_ros.lab.stress.banner import reservations, scope
from sim2real_ros.lab.stress.boundaries import Stress, axis_case
from sim2real_ros.lab.train.environment import TwinEnv
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study

MOUNT = ["camera_mount_down", "camera_mount_up", "camera_mount_yaw", "camera_mount_shift"]


def runner_of(deployment, ranges=None):
    return CaseRunner(Study(deployment, ranges or derive_ranges(deployment), 0.1))


def seen(runner, case):
    """Return the frame that the policy has as the case begins."""
    return runner.episode(case).policy.runner.inputs.cameras["eye"].newest.pixels


def camera_axes(deployment):
    return [name for name in stress_axes(runner_of(deployment)) if name in CAMERA_AXES]


def test_each_type_of_camera_has_the_axes_of_its_flaws_and_a_blind_robot_none(tmp_path):
    assert camera_axes(load_deployment(ARM)) == []
    assert camera_axes(watcher(tmp_path)) == [
        "camera_latency",
        "camera_noise",
        "camera_holes",
        "camera_blur",
        *MOUNT,
    ]
    assert camera_axes(watcher(tmp_path, COLOR)) == [
        *("camera_latency", "camera_noise", "camera_blur", "camera_underexposure", "camera_overexposure"),
        *(*MOUNT, "dim_light", "textures"),
    ]


def test_an_axis_adds_to_the_deployments_flaw_and_ends_where_that_can_go_no_further(tmp_path):
    halved = {**DEPTH, "steps": [{"resize": [16, 12]}]}
    deployment = watcher(tmp_path, halved, {"holes": 0.5, "blur": 1, "latency": 0.02})
    axes = stress_axes(runner_of(deployment))
    assert axes["camera_latency"].values(0.03) == {"camera_latency.eye": 0.05}
    assert axes["camera_blur"].values(2) == {"camera_blur.eye": 5}  # a network's pixel is two of the camera's
    assert axes["camera_holes"].end == 0.5


def test_a_case_on_an_axis_changes_what_the_policy_sees_and_leaves_nothing_behind(tmp_path):
    runner = runner_of(watcher(tmp_path, DEPTH, ABOVE))
    axes = stress_axes(runner)
    tilted = seen(runner, axis_case(axes["camera_mount_down"], 0.2, 0))
    assert tilted[11:13, 15].mean() == pytest.approx(2 / math.cos(0.2), abs=1e-3)
    assert seen(runner, axis_case(axes["camera_noise"], 0.1, 0)).std() == pytest.approx(0.2, rel=0.1)
    assert seen(runner, Case(0, ())) == pytest.approx(np.full((24, 32), 2), abs=1e-4)


def test_stress_finds_the_latency_at_which_a_camera_goes_stale(tmp_path, capsys):
    deployment = write_watcher(tmp_path, {**DEPTH, "timeout": 0.15, "rate": 50}, ABOVE)
    words = ["--axis", "camera_latency", "--trials", 1, "--seconds", 0.3, "--workers", 1, "--home", tmp_path]
    code, result = command(capsys, "stress", deployment, *words, "--json")
    assert code == 0
    # A frame is used until the next arrives, a period of 0.02 s later.
    assert result["axes"]["camera_latency"]["survived"] == pytest.approx(0.13)
    assert "The camera eye" in result["failures"][0]["failure"]


def test_a_walker_that_is_still_halting_for_its_camera_has_failed():
    settings = yaml.safe_load(QUADRUPED.read_text())
    settings["policy"]["cameras"] = {"eye": DEPTH}
    settings["simulation"]["cameras"] = {"eye": ABOVE}
    del settings["gates"]["task"]
    deployment = load_deployment(QUADRUPED, text=yaml.safe_dump(settings))
    runner = CaseRunner(Study(deployment, Randomization(1), 0.5, (0.3, 0, 0)))
    assert runner.run(Case(0)).passed
    # The first frames arrive in time for the start, and then each is too old before the next comes.
    assert "The camera eye is" in runner.run(Case(0, fixed={"camera_latency.eye": 0.19})).failure


def test_the_banner_says_when_no_flaw_of_a_camera_was_tried(tmp_path):
    study = Study(watcher(tmp_path), Randomization(1))
    assert "The policy has cameras, and no flaw of theirs was swept or randomized." in reservations(
        study, Stress({}, {})
    )
    assert scope(study, Stress({}, {}))[1].endswith("and no real image.")


@needs_opengl
def test_a_trial_draws_the_scenes_look_from_its_seed_and_spares_what_is_kept(tmp_path):
    ranges = Randomization(1, {"surface_color": ParameterRange(0, 1, 0)}, keep_look=("box",))
    save_randomization(ranges, tmp_path / "ranges.yaml")
    deployment = watcher(tmp_path, COLOR)
    with contextlib.closing(runner_of(deployment, load_randomization(tmp_path / "ranges.yaml"))) as runner:
        plain = seen(runner, Case(0, ())).astype(int)
        wild = {"surface_color": 1, "surface_texture": 1}
        first, other, again = (seen(runner, Case(seed, (), wild)) for seed in (1, 2, 1))
        dim = seen(runner, Case(0, (), {"light": 0.5}))
        assert np.array_equal(seen(runner, Case(0, ())), plain)
    assert np.array_equal(first, again)
    assert np.abs(first - plain).mean() > 10
    assert np.abs(first.astype(int) - other).mean() > 10
    assert first[11, 7] == pytest.approx(plain[11, 7], abs=1)  # the box
    assert dim[11, 15] == pytest.approx(plain[11, 15] / 2, abs=2)  # the wall


@pytest.mark.parametrize(
    ("ranges", "error"),
    [
        ({"ranges": {"camera_noise.eyes": ParameterRange(0, 0.1)}}, "'eyes' is not under policy.cameras"),
        ({"ranges": {"camera_exposure.eye": ParameterRange(0, 1)}}, "has no exposure"),
        ({"ranges": {"light": ParameterRange(0.5, 1)}}, "only a colour camera would see it"),
        ({"keep_look": ("bax",)}, "keep_look: 'bax' is no body or geom.*box"),
    ],
)
def test_a_range_that_would_do_nothing_is_refused(tmp_path, ranges, error):
    with pytest.raises(InputError, match=error):
        runner_of(watcher(tmp_path), Randomization(1, **ranges))


def test_gymnasium_gives_the_images_that_the_network_takes(tmp_path):
    env = TwinEnv(watcher(tmp_path, DEPTH, ABOVE), Randomization(1), seconds=0.1)
    _, info = env.reset(seed=0)
    assert info["images"]["eye"] == pytest.approx(np.full((1, 1, 24, 32), 2), abs=1e-4)


@pytest.fixture
def exported(tmp_path):
    """The camera looks down, so its x is its body's −z, and its z the body's x."""
    ranges = {
        "camera_x.eye": ParameterRange(0.0, 0.02),
        "camera_yaw.eye": ParameterRange(-0.01, 0.03),
        "camera_latency.eye": ParameterRange(0.0, 0.04),
        "camera_noise.eye": ParameterRange(0.0, 0.1),
        "light": ParameterRange(0.5, 1.5),
        "light_tint": ParameterRange(0.0, 0.2),
        "light_direction": ParameterRange(0.0, 0.3),
        "surface_texture": ParameterRange(0.0, 0.5),
    }
    runner = runner_of(watcher(tmp_path, COLOR, inside='<camera name="d435" xyaxes="0 -1 0 1 0 0"/>'))
    return lambda trainer: export(Randomization(1, ranges), runner.twin, trainer)


def test_mjlab_gets_the_mount_on_its_bodys_axes_and_the_terrains_light(exported):
    result = exported("mjlab")
    ast.parse(result.text)
    for line in (
        "camera_names=['d435']), \"ranges\": {0: (0.0, 0.0), 1: (0.0, 0.0), 2: (-0.02, 0.0)}",
        '"roll_range": (-0.01, 0.03), "pitch_range": (0.0, 0.0), "yaw_range": (0.0, 0.0)',
        'SceneEntityCfg("terrain", light_names=[\'.*\']), "ranges": (0.4, 1.5), "operation": ',
        "CAMERA_DELAY = {'eye': (0.0, 0.04)}",
    ):
        assert line in result.text
    assert result.left_out == ["camera_noise", "surface_texture"]


def test_the_other_trainers_name_what_they_leave_out(exported):
    playground = exported("playground")
    ast.parse(playground.text)
    assert "{'d435': ([(0.0, 0.0), (0.0, 0.0), (-0.02, 0.0)], [(-0.01, 0.03), " in playground.text
    assert playground.left_out == ["camera_latency", "camera_noise", "light", "light_tint", "surface_texture"]
    assert len(exported("isaaclab").left_out) == 8
