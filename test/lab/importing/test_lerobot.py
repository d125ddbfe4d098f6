"""Importing a LeRobot checkpoint. Expected values are worked out by hand, in LeRobot's units and in ticks."""

import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image
from support.lerobot_files import JOINTS, STATE, TOP, TRAVEL, WRIST, Checkpoint, in_foreground, write_json
from support.policies import save_model
from support.trainers import imported, run_import

from sim2real_ros.cli import main
from sim2real_ros.drivers.feetech_calibration import TICK, plan_servos
from sim2real_ros.record.reader import read_run
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.state import RobotState
from sim2real_ros.sim.rollout import rollout

ENVIRONMENT = "observation.environment_state"
# Normalized, top gives 0.4, 0, −0.8, and wrist gives 0.2, 0.1, −0.1.
COLOURS = {"top": [102, 102, 102], "wrist": [204, 153, 51]}
STATE_NOW = [20, -20, 20, 45, 30, 30]  # normalized: 1, 0, −1, 1, 1, 1
ACTION_NOW = [1.4, 0, -1.8, 1.2, 1.1, 0.9]
TARGET_NOW = [40, -20, 12, 46, 33, 34]


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path)


@pytest.fixture
def arm(data):
    return data / "robots/so101/so101_new_calib.xml"


@pytest.fixture
def load(checkpoint, arm):
    def load(*flags, units="degrees", calibration=None, robot=arm):
        answers = ["--units", units]
        if units != "radians":
            answers += ["--calibration", calibration or checkpoint.root / "follower.json"]
        return imported(checkpoint.root / "run", robot, checkpoint.root / "out", "--force", *answers, *flags)

    return load


@pytest.fixture
def refusal(checkpoint, arm, capsys):
    def refusal(*flags, answers=("--units", "degrees", "--calibration", "robot"), robot=arm):
        assert run_import(checkpoint.folder, robot, checkpoint.root / "refused", *answers, *flags) == 2
        assert not (checkpoint.root / "refused").exists()
        return capsys.readouterr().err

    return refusal


def first_step(deployment, position, colours=COLOURS, arrays=()):
    state = RobotState(len(position))
    state.position[:] = position
    runner = in_foreground(deployment).new_runner(state)
    for name, feed in runner.inputs.cameras.items():
        width, height = feed.settings.size
        feed.hear(np.full((height, width, 3), colours[name], np.uint8), 0.0, 0.0)
    runner.inputs.arrays.update(arrays)
    runner.step(None)
    return runner


def ticks(values, units):
    """Return the servos' readings at which LeRobot reports these values."""
    low, high = np.array(TRAVEL).T
    per_unit = 4095 / 360 if units == "degrees" else (high - low) / 200
    readings = (low + high) / 2 + per_unit * np.array(values)
    readings[-1] = low[-1] + (high[-1] - low[-1]) * values[-1] / 100
    return readings


def as_the_driver_reads(deployment, readings):
    return (readings - [servo.zero for servo in plan_servos(deployment)]) * TICK


@pytest.mark.parametrize("has_buffers", [False, True])
@pytest.mark.parametrize("units", ["degrees", "percent"])
def test_the_servos_get_the_goals_that_lerobot_would_send(checkpoint, load, units, has_buffers):
    checkpoint.has_buffers = has_buffers
    checkpoint.write()
    deployment = load(units=units)
    runner = first_step(deployment, as_the_driver_reads(deployment, ticks(STATE_NOW, units)))
    assert runner.action == pytest.approx(ACTION_NOW, abs=1e-5)
    wanted = as_the_driver_reads(deployment, ticks(TARGET_NOW, units))
    assert runner.request[POSITION] == pytest.approx(wanted, abs=1e-5)
    policy = deployment.settings.policy
    assert policy.period == 0.04
    assert (policy.action.chunk.length, policy.action.chunk.execute, policy.action.chunk.background) == (
        4,
        3,
        True,
    )


def test_a_percentage_is_kept_within_the_calibrated_travel_both_ways(checkpoint, load):
    checkpoint.statistics["action"]["std"] = [20, 20, 10, 5, 30, 50]
    checkpoint.write()
    deployment = load()
    runner = first_step(deployment, as_the_driver_reads(deployment, ticks([*STATE_NOW[:5], -3], "degrees")))
    assert runner.observation[5] == pytest.approx(-2)  # as at 0
    assert runner.request[POSITION][5] == pytest.approx(deployment.robot.joints["gripper"].lower)


def test_without_a_calibration_the_description_gives_the_travel_and_there_is_no_driver(
    checkpoint, load, capsys
):
    checkpoint.write()
    deployment = load(calibration="robot")
    runner = first_step(deployment, np.radians([*STATE_NOW[:5], -10 + 0.3 * 110]))
    assert np.degrees(runner.request[POSITION]) == pytest.approx(
        [*TARGET_NOW[:5], -10 + 0.34 * 110], abs=1e-3
    )
    assert deployment.settings.robot.driver is None
    assert "import again with its calibration file" in capsys.readouterr().err


def in_radians(checkpoint):
    for key in (STATE, "action"):
        checkpoint.statistics[key] = {
            name: [x / 100 for x in values] for name, values in checkpoint.statistics[key].items()
        }


def test_radians_are_taken_as_they_are(checkpoint, load):
    in_radians(checkpoint)
    checkpoint.write()
    runner = first_step(load(units="radians"), np.array(STATE_NOW) / 100)
    assert 100 * runner.request[POSITION] == pytest.approx(TARGET_NOW, abs=1e-3)


@pytest.mark.parametrize(
    ("mode", "has_buffers", "seen", "target"),
    [
        ("MIN_MAX", False, 0.25, 42.5),
        ("MIN_MAX", True, 0.25, 42.5),
        ("QUANTILES", False, 0.5, 28),
        ("QUANTILE10", False, 1, 24),
        ("IDENTITY", False, 20, 20.4),
    ],
)
def test_each_mode_of_normalization(checkpoint, load, mode, has_buffers, seen, target):
    checkpoint.has_buffers = has_buffers
    checkpoint.modes |= {"STATE": mode, "ACTION": mode}
    for key in (STATE, "action"):
        checkpoint.statistics[key] |= {"q01": [-10] * 6, "q99": [30] * 6, "q10": [0] * 6, "q90": [20] * 6}
    checkpoint.write()
    runner = first_step(load(calibration="robot"), np.radians(STATE_NOW))
    assert runner.observation[0] == pytest.approx(seen, abs=1e-5)
    assert math.degrees(runner.request[POSITION][0]) == pytest.approx(target, abs=1e-3)


def test_a_joint_that_never_moved_is_divided_by_the_epsilon_and_noted(checkpoint, load, capsys):
    checkpoint.statistics[STATE]["std"] = [0, 20, 10, 5, 30, 10]
    checkpoint.write()
    runner = first_step(load(calibration="robot"), np.radians([10 + 3e-8, *STATE_NOW[1:]]))
    assert runner.observation[0] == pytest.approx(3, abs=1e-3)
    assert "Training hardly moved shoulder_pan," in capsys.readouterr().err


def test_cameras_go_by_name_whatever_their_order_and_keep_the_names_of_the_recording(checkpoint, load):
    features = checkpoint.config["input_features"]
    checkpoint.config["input_features"] = {key: features[key] for key in (WRIST, TOP, STATE)}
    checkpoint.renames = {"observation.images.side-view": TOP}
    checkpoint.ports = ["state", "images_top", "wrist"]
    checkpoint.write()
    colours = {"side_view": COLOURS["top"], "wrist": COLOURS["wrist"]}
    runner = first_step(load(calibration="robot"), np.radians([*STATE_NOW[:5], 23]), colours)
    assert runner.action == pytest.approx(ACTION_NOW, abs=1e-4)


def test_the_state_and_the_action_each_keep_the_order_of_their_names(checkpoint, load, arm):
    checkpoint.names[STATE][:2] = ["shoulder_lift.pos", "shoulder_pan.pos"]
    checkpoint.write()
    deployment = load(calibration="robot", robot=arm.with_suffix(".urdf"))  # which lists the gripper first
    assert list(deployment.joints) == JOINTS
    runner = first_step(deployment, np.radians([-20, 20, *STATE_NOW[2:5], 23]))
    assert runner.action == pytest.approx(ACTION_NOW, abs=1e-4)


def test_the_environments_state_comes_from_a_topic_and_other_features_are_listed(checkpoint, load):
    checkpoint.config["input_features"][ENVIRONMENT] = {"type": "ENV", "shape": [2]}
    checkpoint.config["input_features"]["observation.velocity"] = {"type": "STATE", "shape": [6]}
    checkpoint.modes["ENV"] = "MEAN_STD"
    checkpoint.statistics[ENVIRONMENT] = {"mean": [1, -2], "std": [0.5, 4]}
    checkpoint.ports.append(ENVIRONMENT)
    checkpoint.write()
    deployment = load()
    runner = first_step(deployment, np.zeros(6), arrays={"environment_state": np.array([2.0, 0])})
    assert runner.network.feed[ENVIRONMENT][0] == pytest.approx([2, 0.5])
    assert "observation.velocity (ACT does not read it)" in deployment.text


def test_it_asks_for_the_units_and_then_for_the_calibration(checkpoint, refusal):
    checkpoint.write()
    asked = refusal(answers=())
    assert "I cannot tell them" in asked
    assert "is 70, which fits both degrees and percent" in asked
    assert "Pass --calibration" in refusal(answers=("--units", "percent"))


@pytest.mark.parametrize(
    ("change", "units", "said"),
    [
        ({"min": [-30, -104, -10, 20, -60, 0]}, "percent", "shoulder_lift reaches -104, outside -100 to 100"),
        ({"max": [50, 190, 70, 60, 60, 60]}, "degrees", "shoulder_lift reaches 190, which would be 3.32 rad"),
        ({"min": [-1] * 6, "max": [1.5] * 6}, "degrees", "looks like radians"),
        ({}, "radians", "shoulder_pan reaches -30, which would be -30 rad"),
    ],
)
def test_units_that_the_statistics_contradict_are_refused(checkpoint, refusal, change, units, said):
    checkpoint.statistics[STATE] |= change
    checkpoint.write()
    calibration = () if units == "radians" else ("--calibration", "robot")
    error = refusal(answers=("--units", units, *calibration))
    assert said in error
    assert "--trust units=flags" in error


def test_the_user_can_insist_and_is_told_of_a_range_that_the_supervisor_will_not_allow(
    checkpoint, load, capsys
):
    checkpoint.statistics[STATE]["max"] = [50, 190, 70, 60, 60, 60]
    checkpoint.write()
    load("--trust", "units=flags", calibration="robot")
    assert "Training took shoulder_lift to 3.32 rad" in capsys.readouterr().err


def test_the_old_calibration_and_the_old_description_are_refused(checkpoint, refusal, arm):
    checkpoint.write()
    assert "not centred on 0" in refusal(robot=arm.with_name("so101_old_calib.xml"))
    checkpoint.names = {key: [f"main_{name}" for name in JOINTS] for key in checkpoint.names}
    checkpoint.write()
    assert "has no joint main_shoulder_pan" in refusal()
    assert "before LeRobot changed its calibration" in refusal("--joint-order", "robot")


def test_without_the_data_set_it_asks_and_holds_the_answer_against_the_bus(checkpoint, load, refusal, arm):
    checkpoint.write()
    shutil.rmtree(checkpoint.dataset)
    assert "Pass --dataset with the folder of the data set 'lab/arm'" in refusal()
    assert "Or pass --period" in refusal("--joint-order", "robot")
    assert "they record shoulder_pan," in refusal("--joint-order", "robot", robot=arm.with_suffix(".urdf"))
    assert list(load("--joint-order", ",".join(JOINTS), "--period", "0.04").joints) == JOINTS


def test_the_data_set_is_found_where_lerobot_keeps_it(checkpoint, load, monkeypatch):
    checkpoint.write()
    write_json(checkpoint.folder / "train_config.json", {"dataset": {"repo_id": "lab/arm", "root": None}})
    shutil.move(checkpoint.dataset, checkpoint.root / "home/lab/arm")
    monkeypatch.setenv("HF_LEROBOT_HOME", str(checkpoint.root / "home"))
    assert load().settings.policy.period == 0.04


def test_a_data_set_that_has_changed_counts_only_if_it_is_named(checkpoint, load, refusal, capsys):
    checkpoint.write()
    write_json(checkpoint.dataset / "meta/stats.json", {STATE: {"mean": [-20, 10, 30, 40, 0, 20]}})
    assert "the mean of observation.state is not the checkpoint's" in refusal()
    load("--dataset", checkpoint.dataset)
    assert "The checkpoint's statistics are used" in capsys.readouterr().err


def test_flags_that_contradict_the_data_set_or_do_nothing_are_refused(checkpoint, refusal, arm, capsys):
    checkpoint.write()
    assert "disagree on the period" in refusal("--period", "0.02")
    assert "disagree on the joint order" in refusal("--joint-order", ",".join(reversed(JOINTS)))
    assert "--gait-period: a LeRobot checkpoint has no use" in refusal("--gait-period", "1")
    assert (
        run_import(checkpoint.folder / "policy.onnx", arm, checkpoint.root / "out", "--units", "degrees") == 2
    )
    assert "not a LeRobot checkpoint's folder" in capsys.readouterr().err


@pytest.mark.parametrize("names", [["ee.x", "ee.y"], ["x.vel", "y.vel"], ["delta_x", "delta_y"]])
def test_an_action_that_is_not_of_joints_is_refused(checkpoint, refusal, names):
    checkpoint.names["action"][:2] = names
    checkpoint.write()
    assert "only joints' positions can be imported" in refusal()


def test_unnamed_actions_that_vary_like_increments_are_refused(checkpoint, refusal):
    checkpoint.names = {key: {"motors": JOINTS} for key in checkpoint.names}
    checkpoint.statistics["action"]["std"] = [0.5] * 6
    checkpoint.write()
    assert "as increments would" in refusal()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            {"type": "diffusion"},
            "type: is 'diffusion', and of LeRobot's policies only ACT can be imported. It draws",
        ),
        ({"type": "pi0"}, "reads a task's text"),
        ({"type": "smolvla"}, "reads a task's text"),
        ({"type": "novel"}, "only ACT can be imported"),
        ({"input_features": None, "input_shapes": {STATE: [6]}}, "first format"),
        ({"n_action_steps": 5}, "must not be over chunk_size"),
        ({"chunk_size": 8}, "the checkpoint's action is [1, 8, 6]"),
        ({"temporal_ensemble_coeff": 0.01, "n_action_steps": 1}, "was exported without temporal ensembling"),
        ({"input_features": {STATE: {"type": "STATE", "shape": [6]}}}, "which config.json does not have"),
        ({"input_features": {}}, "lacks 'observation.state'"),
        ({"output_features": {"action": {"type": "ACTION", "shape": []}}}, "one value for each joint"),
    ],
)
def test_a_config_that_cannot_be_imported_says_why(checkpoint, refusal, change, said):
    checkpoint.write()
    write_json(checkpoint.folder / "config.json", checkpoint.config | change)
    assert said in refusal()


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("policy.onnx", None, "import-lerobot.md has the script"),
        ("model.safetensors", b"other weights", "was exported from other weights"),
        ("before.safetensors", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("after.safetensors", b"\x80\x04cos\nsystem\n", "not a whole safetensors file"),
        ("policy_postprocessor.json", None, "policy_postprocessor.json: cannot be read"),
        ("config.json", b'{"type": "act",', "config.json: line 1: is not valid JSON"),
    ],
)
def test_a_missing_or_damaged_file_is_named(checkpoint, refusal, file, content, said):
    checkpoint.write()
    (checkpoint.folder / file).unlink()
    if content is not None:
        (checkpoint.folder / file).write_bytes(content)
    assert said in refusal()


def test_statistics_that_lerobot_would_skip_in_silence_are_refused(checkpoint, refusal):
    del checkpoint.statistics[WRIST]
    checkpoint.write()
    assert "observation.images.wrist.mean: must hold 3 values" in refusal()
    for file in checkpoint.folder.glob("policy_*.json"):
        file.unlink()
    assert "has no statistics" in refusal()


def test_a_step_that_changes_the_values_is_refused_unless_it_is_off(checkpoint, load, refusal):
    checkpoint.more_steps = [{"registry_name": "relative_actions_processor", "config": {"enabled": True}}]
    checkpoint.write()
    assert "steps[3]: is the step 'relative_actions_processor'" in refusal()
    checkpoint.more_steps[0]["config"]["enabled"] = False
    checkpoint.write()
    assert list(load().joints) == JOINTS


def test_another_export_is_refused_if_it_normalizes_or_its_cameras_cannot_be_told_apart(checkpoint, refusal):
    checkpoint.is_stamped = False
    checkpoint.ports = [STATE, "cam0", "cam1"]
    checkpoint.write()
    assert "no input that is surely observation.images.top" in refusal()
    nodes = [("Sub", "state mean", "action")]
    save_model(
        checkpoint.folder / "policy.onnx", nodes, {"state": [1, 6]}, {"action": [1, 6]}, {"mean": np.ones(6)}
    )
    assert "seems to normalize" in refusal()


def test_a_camera_of_another_size_needs_steps_that_give_trainings(checkpoint, load, refusal):
    checkpoint.write()
    cameras = checkpoint.root / "cameras.yaml"
    cameras.write_text("top: {topic: /usb_cam/image_raw, size: [64, 48]}")
    assert "gives frames of 64×48, and training had 32×24" in refusal("--cameras", cameras)
    cameras.write_text("top: {topic: /usb_cam/image_raw, size: [64, 48], steps: [resize: [32, 24]]}")
    deployment = load("--cameras", cameras, calibration="robot")
    assert deployment.settings.policy.cameras["top"].topic == "/usb_cam/image_raw"
    runner = first_step(deployment, np.radians([*STATE_NOW[:5], 23]))
    assert runner.action == pytest.approx(ACTION_NOW, abs=1e-4)


def record_steps(checkpoint, **changes):
    """Write what the export script would, with a state that rises by a tenth of its deviation at each step."""
    folder = checkpoint.folder / "lerobot_samples"
    folder.mkdir(exist_ok=True)
    for name, colour in COLOURS.items():
        Image.fromarray(np.full((24, 32, 3), colour, np.uint8)).save(folder / f"{name}.png")
    steps = []
    for step in range(24):
        steps.append(
            {
                "state": (STATE_NOW + step * np.array([1, 2, 1, 0.5, 3, 1])).tolist(),
                "frames": {TOP: "top.png", WRIST: "wrist.png"},
                "observation": (np.array([1, 0, -1, 1, 1, 1]) + step / 10).tolist(),
                "action": (np.array(ACTION_NOW) + step / 10).tolist(),
                "target": (TARGET_NOW + step * np.array([2, 2, 1, 0.5, 3, 1])).tolist(),
            }
        )
    record = {"version": 1, "weights_sha256": checkpoint.stamp, "n_action_steps": 3, "steps": steps}
    write_json(folder / "steps.json", record | changes)


def test_check_holds_the_contract_against_the_recorded_steps(checkpoint, load, capsys):
    record_steps(checkpoint.write())
    path = load().path
    capsys.readouterr()
    assert main(["check", str(path), "--json", "--home", str(checkpoint.root / "home")]) == 0
    assert json.loads(capsys.readouterr().out)["samples"] == 24
    path.write_text(path.read_text().replace("mean: [0.2, 0.4, 0.6]", "mean: [0.6, 0.4, 0.2]"))
    assert main(["check", str(path), "--home", str(checkpoint.root / "home")]) == 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"n_action_steps": 4}, "config.json now has 3"),
        ({"weights_sha256": "0"}, "not recorded with policy.onnx"),
    ],
)
def test_steps_of_another_export_are_refused(checkpoint, refusal, changes, said):
    record_steps(checkpoint.write(), **changes)
    assert said in refusal()


def test_a_refused_import_leaves_no_samples_behind(checkpoint, load, arm):
    checkpoint.write()
    out = load().path.parent
    record_steps(checkpoint)
    assert run_import(checkpoint.folder, arm, out, "--units", "degrees", "--calibration", "robot") == 2
    assert [path.name for path in out.iterdir()] == ["deployment.yaml"]


def test_in_a_rollout_the_arm_follows_its_chunks_in_front_of_stand_in_cameras(checkpoint, load):
    checkpoint.statistics["action"]["std"] = [1, 1, 1, 1, 1, 1]  # so that it settles near the actions' mean
    checkpoint.statistics["action"]["mean"] = [35, -20, 30, 40, 0, 25]
    checkpoint.write()
    log = checkpoint.root / "run.mcap"
    result = rollout(load(), 1.5, log=log)
    assert result.faults == []
    pan = read_run(log).supervisor["state.position"][:, 0]
    assert np.degrees(pan[[0, -1]]) == pytest.approx([10, 39], abs=2)
