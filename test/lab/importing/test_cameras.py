"""Policies that see, and training's models whose base is another link. No import here is simulated."""

import shutil

import mujoco
import numpy as np
import onnxruntime
import pytest
import yaml
from support.depth_walker import FOLDER, camera_flags, processed, stacked
from support.policies import save_model, write_robot
from support.trainers import Model, imported, joint_values, mujoco_joints, random_states, run_import
from support.training_runs import save

from benchmarks.stairs import BASE_FLAGS, CAMERA, WAIST
from sim2real_ros.camera.frame import Frame
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.trained_base import base_warnings
from sim2real_ros.lab.importing import writing
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.roots import other_base

INSTINCT = "instinctlab.utils.noise.noise_model"


@pytest.fixture(autouse=True)
def unsimulated(monkeypatch):
    """The trial takes many seconds, and has its own tests."""

    def refuse(*_):
        raise InputError("these tests read the contract alone.")

    monkeypatch.setattr(writing, "measure_healthy_runs", refuse)
    monkeypatch.setattr("sim2real_ros.lab.importing.trial.rollout", refuse)


@pytest.fixture
def hiking(data):
    return data / FOLDER


def import_hiking(hiking, folder, *flags):
    return run_import(hiking, hiking / "stairs.xml", folder / "out", *flags)


def show(runner, depth, number):
    runner.inputs.cameras["depth_image"].newest = Frame(number, 0.0, 0.0, depth)


def test_the_depth_policy_observes_and_acts_as_its_authors_code_does(hiking, tmp_path):
    assert import_hiking(hiking, tmp_path, *BASE_FLAGS, *camera_flags(tmp_path)) == 0
    deployment = load_deployment(tmp_path / "out/deployment.yaml")
    state = deployment.new_assembler().state
    runner = deployment.new_runner(state)
    text = (hiking / "params/deploy.yaml").read_text()
    config = yaml.load(text, yaml.BaseLoader)
    default = np.array(config["default_joint_pos"], float)
    scale = np.array(config["actions"]["JointPositionAction"]["scale"], float)
    model, motors = mujoco_joints(hiking / "g1.xml")
    simulated = mujoco.MjData(model)
    names = [motors[int(motor)] for motor in config["joint_ids_map"]]
    signs = np.ones(29)
    signs[[2, 5, 8]] = -1
    encoder = onnxruntime.InferenceSession(str(hiking / "exported/0-depth_encoder.onnx"))
    actor = Model(hiking / "exported/actor.onnx")
    random = np.random.default_rng(0)
    action = np.zeros(29)
    frames = []
    past = []
    for step, each in enumerate(random_states(names, default, steps=40)):
        position, velocity = joint_values(each, motors)
        simulated.qpos[3:] = *each["orientation"], *position
        simulated.qvel[3:] = *each["angular_velocity"], *velocity
        mujoco.mj_forward(model, simulated)
        gyro = simulated.sensor("secondary_imu_gyro").data
        down = simulated.site("secondary_imu").xmat.reshape(3, 3).T @ [0, 0, -1]
        position, velocity = joint_values(each, names)
        now = [0.25 * gyro, down, each["goal"], signs * position - default, 0.05 * signs * velocity, action]
        past = [*(past or [now] * 8)[1:], now]
        depth = random.uniform(0.3, 4, (36, 64)).astype(np.float32)
        frames.append(processed(depth))
        (latent,) = encoder.run(None, {"input": stacked(frames)[None].astype(np.float32)})
        observation = np.hstack([*(row[term] for term in range(6) for row in past), latent[0]])
        action = actor(observation)

        state.position[:], state.velocity[:] = position, velocity
        state.orientation[:] = each["orientation"]
        state.angular_velocity[:] = each["angular_velocity"]
        show(runner, depth[18:, 16:48].copy(), step)
        runner.step(each["goal"])
        np.testing.assert_allclose(runner.observation, observation, atol=1e-4)
        np.testing.assert_allclose(runner.request[POSITION], signs * (default + scale * action), atol=1e-4)
    assert deployment.settings.policy.cameras["depth_image"].kept_size == (32, 18)
    assert deployment.robot.joints["left_knee_joint"].velocity == 20  # the scene includes a G1


def test_the_folder_alone_is_refused_with_all_that_only_its_code_says(hiking, tmp_path, capsys):
    assert import_hiking(hiking, tmp_path) == 2
    said = capsys.readouterr().err
    assert "Pass --base-link torso_link, or --base-link pelvis" in said
    assert f"--reversed-joints {','.join(WAIST)}" in said
    assert "No file gives depth_image.steps, depth_image.missing" in said
    assert not (tmp_path / "out").exists()


def test_the_base_alone_does_not_settle_the_signs(hiking, tmp_path, capsys):
    assert import_hiking(hiking, tmp_path, "--base-link", "torso_link", *camera_flags(tmp_path)) == 2
    assert "or --reversed-joints none" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "doubts"),
    [
        (BASE_FLAGS, []),
        (("--base-link", "torso_link", "--reversed-joints", "none"), ["the other way round"]),
        (("--base-link", "pelvis"), ["{frame: torso_link}", "the other way round"]),
    ],
)
def test_check_doubts_a_contract_that_lacks_the_base_or_the_signs(hiking, tmp_path, flags, doubts):
    assert import_hiking(hiking, tmp_path, *flags, *camera_flags(tmp_path)) == 0
    warnings = base_warnings(load_deployment(tmp_path / "out/deployment.yaml"))
    assert all(doubt in warning for doubt, warning in zip(doubts, warnings, strict=True))


def test_a_camera_whose_steps_are_unknown_is_left_to_fill_in(hiking, tmp_path):
    assert import_hiking(hiking, tmp_path, *BASE_FLAGS) == 0
    path = tmp_path / "out/deployment.yaml"
    with pytest.raises(InputError, match=r"cameras\.depth_image\.steps"):
        load_deployment(path)
    text = path.read_text().replace(" steps:\n", f" steps: {CAMERA['steps']}\n")
    path.write_text(text.replace(" missing:\n", " missing: 0\n"))
    assert load_deployment(path).settings.policy.cameras["depth_image"].shape == (8, 1, 18, 32)


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({"steps": CAMERA["steps"][1:]}, (), "takes the shape [1, 8, 18, 32], and is given [8, 1, 36, 64]"),
        ({"history": {"length": 8, "every": 3}}, (), "--trust camera=deploy.yaml or --trust camera=flags"),
        ({"stepz": []}, (), "cameras.yaml: depth_image.stepz: unknown key"),
        ({"steps": [{"blur": {"size": 4, "sigma": 1}}]}, (), "steps[0].blur.size: must be odd"),
        ({}, ("--base-link", "torso"), "has no link 'torso'"),
        ({}, ("--reversed-joints", "waist"), "has no joint 'waist'"),
        ({}, ("--goal-min", "0,0,-1"), "give both"),
    ],
)
def test_an_answer_that_cannot_be_right_is_refused(hiking, tmp_path, capsys, keys, flags, message):
    assert import_hiking(hiking, tmp_path, *BASE_FLAGS, *camera_flags(tmp_path, **keys), *flags) == 2
    assert message in capsys.readouterr().err


def test_of_two_encoders_the_user_chooses(hiking, tmp_path, capsys):
    copy = tmp_path / "run"
    shutil.copytree(hiking, copy, copy_function=shutil.copyfile)
    (copy / "exported").chmod(0o755)
    other = shutil.copyfile(copy / "exported/0-depth_encoder.onnx", copy / "exported/older.onnx")
    flags = (*BASE_FLAGS, *camera_flags(tmp_path))
    assert import_hiking(copy, tmp_path, *flags) == 2
    assert "Choose one with --encoder" in capsys.readouterr().err
    deployment = imported(copy, copy / "g1.xml", tmp_path / "out", *flags, "--encoder", other)
    assert deployment.settings.policy.stages["encoder"].model.name == "older.onnx"


def test_only_an_order_that_runs_outwards_from_another_link_suggests_another_base(hiking):
    g1 = load_robot(hiking / "g1.xml")
    motors = list(g1.joints)
    legs, arms = motors[:12], motors[15:]
    assert other_base(g1, motors) is None
    assert other_base(g1, sorted(motors)) is None
    assert other_base(g1, [*arms, *legs]) is None
    assert other_base(g1, [*WAIST[::-1], *legs, *arms]) == "torso_link"
    assert other_base(g1, [WAIST[1], WAIST[0], *legs, WAIST[2], *arms]) is None


def instinct_run(folder, pipeline, latent=True, **params):
    """A run as InstinctLab saves it, for the three-joint robot. Its camera is 8×6, and updates every other step."""
    mdp = "isaaclab.envs.mdp"
    camera = {
        "prim_path": "/World/envs/env_.*/Robot/base",
        "update_period": 0.04,
        "offset": {"pos": [0.1, 0, 0.4], "rot": [0.9659258, 0, 0.258819, 0], "convention": "world"},
        "pattern_cfg": {"width": 8, "height": 6, "focal_length": 1.5, "horizontal_aperture": 4},
        "depth_clipping_behavior": "max",
        "max_distance": 9,
        "noise_pipeline": pipeline,
        "data_histories": {"distance_to_image_plane_noised": 4},
    }
    image = {
        "func": "instinctlab.envs.mdp.observations.exteroception:visualizable_image",
        "params": {"data_type": "distance_to_image_plane_noised_history", "history_skip_frames": 3, **params},
    }
    robot = {
        "init_state": {"joint_pos": {"a": 0.1}},
        "actuators": {"all": {"joint_names_expr": [".*"], "stiffness": 30, "damping": 1}},
    }
    action = {
        "class_type": f"{mdp}.actions:JointPositionAction",
        "joint_names": [".*"],
        "scale": 0.5,
        "use_default_offset": True,
        "clip": {"a": [-0.2, 0.3]},
    }
    env = {
        "sim": {"dt": 0.005, "physx": {"solver_type": 1}},
        "decimation": 4,
        "scene": {"robot": robot, "camera": camera},
        "observations": {
            "policy": {"joints": {"func": f"{mdp}.observations:joint_pos_rel"}, "depth_image": image}
        },
        "actions": {"joints": action},
    }
    run = folder / "run"
    save(run / "env.yaml", env)
    weights = {"weights": np.eye(15, 3, dtype=np.float32)}
    save_model(
        run / "actor.onnx", [("MatMul", "obs weights", "act")], {"obs": [1, 15]}, {"act": [1, 3]}, weights
    )
    if latent:
        save_model(run / "0-depth.onnx", [("Flatten", "in", "out")], {"in": [1, 2, 2, 3]}, {"out": [1, 12]})
    return run, write_robot(folder), folder / "out", "--joint-order", "robot"


PIPELINE = {
    "crop": {"func": f"{INSTINCT}:crop_and_resize", "crop_region": [2, 0, 1, 1], "resize_shape": [2, 3]},
    "noise": {"func": f"{INSTINCT}:random_gaussian_noise", "noise_std": 0.1},
    "scale": {"func": f"{INSTINCT}:depth_normalization", "depth_range": [1, 5], "output_range": [-1, 1]},
}


@pytest.mark.parametrize("latent", [True, False])
def test_the_camera_of_an_instinctlab_run_needs_no_answer(tmp_path, latent):
    deployment = imported(*instinct_run(tmp_path, PIPELINE, latent))
    camera = deployment.settings.policy.cameras["depth_image"]
    assert (camera.size, camera.vertical_fov, camera.missing) == ((8, 6), 90, 9)
    assert camera.history.lags == [6, 0]
    assert camera.kept_size == (3, 2)
    mount = deployment.settings.simulation.cameras["depth_image"]
    assert (mount.frame, mount.position, mount.rpy) == ("base", (0.1, 0, 0.4), (0, 0.5236, 0))
    state = deployment.new_assembler().state
    state.position[:] = 0
    runner = deployment.new_runner(state)
    show(runner, np.array([[0.5, 1, 2], [3, 5, 9]], np.float32), 0)
    runner.step(None)
    assert runner.observation[3:] == pytest.approx([-1, -1, -0.5, 0, 1, 1] * 2)
    assert "noise_pipeline.noise = " in deployment.text


def test_a_step_of_training_that_we_lack_is_not_skipped(tmp_path, capsys):
    pipeline = PIPELINE | {"blind": {"func": f"{INSTINCT}:blind_spot_noise", "crop_region": [0, 0, 1, 0]}}
    assert run_import(*instinct_run(tmp_path, pipeline)) == 0
    said = capsys.readouterr()
    assert "is blind_spot_noise, which no step of a camera does" in said.err
    assert "until you fill in: policy.cameras.depth_image.steps" in said.out


def test_a_history_without_the_newest_frame_is_refused(tmp_path, capsys):
    assert run_import(*instinct_run(tmp_path, PIPELINE, history_skip_frames=2)) == 2
    assert "leaves out the newest frame" in capsys.readouterr().err


def test_a_reversed_joint_has_its_pose_and_its_clip_mirrored(tmp_path):
    deployment = imported(*instinct_run(tmp_path, PIPELINE), "--reversed-joints", "a")
    state = deployment.new_assembler().state
    runner = deployment.new_runner(state)
    # The network gives the observed positions back. Training counts a as 0.3, −0.7 and 0.7.
    for position, target in ((-0.3, -0.2), (0.7, 0.2), (-0.7, -0.3)):
        state.position[:] = position, 0.2, 0
        runner.step(None)
        assert runner.request[POSITION] == pytest.approx([target, 0.1, 0])


def test_a_normalizer_that_lies_beside_the_model_is_noted(tmp_path, capsys):
    run, *rest = instinct_run(tmp_path, PIPELINE)
    np.savez(run / "policy_normalizer.npz", mean=np.ones(15))
    assert run_import(run, *rest) == 0
    assert "policy_normalizer.npz seems to hold training's normalizer" in capsys.readouterr().err


def test_any_term_can_be_named_an_image_and_feed_an_input_of_its_own(tmp_path, capsys):
    run, *rest = instinct_run(tmp_path, PIPELINE, latent=False)
    env = yaml.safe_load((run / "env.yaml").read_text())
    joints = env["observations"]["policy"]["joints"]
    env["observations"] = {"obs": {"joints": joints}, "pixels": {"wrist": {"func": "mine:picture"}}}
    save(run / "env.yaml", env)
    inputs = {"obs": [1, 3], "pixels": [1, 3, 6, 8]}
    save_model(run / "actor.onnx", [("Identity", "obs", "act")], inputs, {"act": [1, 3]})
    assert run_import(run, *rest, "--term", "picture=image") == 0
    assert "fill in: policy.cameras.wrist.type, policy.cameras.wrist.size" in capsys.readouterr().out
    cameras = save(tmp_path / "cameras.yaml", {"wrist": {"type": "color", "size": [8, 6], "steps": []}})
    policy = imported(run, *rest, "--term", "picture=image", "--cameras", cameras, "--force").settings.policy
    assert policy.images == {"pixels": "wrist"}
    assert [term.term for term in policy.observations] == ["joint_pos_rel"]
