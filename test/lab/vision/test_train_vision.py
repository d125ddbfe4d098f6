"""`sim2real train vision` from a deployment to a stage that runs in it, on a small scene."""

import contextlib
import io
import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from support.images import hub_model
from support.policies import linear
from support.vision import table_task
from support.watchers import frames_of, needs_opengl

from sim2real_ros.camera.keeper import CameraKeeper
from sim2real_ros.cli import main
from sim2real_ros.deployment.advice import advice
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.vision.record import read_record
from sim2real_ros.lab.vision.renders import render
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.task import NO_RANDOMIZATION, VisionRecipe
from sim2real_ros.lab.vision.weights import load_network
from sim2real_ros.wire.cameras import decode_frame, encode_frame

pytestmark = [needs_opengl, pytest.mark.xdist_group("train_vision")]

TASK = "--camera eye --target cube --relative-to base --low 0.25,-0.3,0.04 --high 0.75,0.3,0.04 --size 128x96"
SMALL = f"{TASK} --width 64 --ranges mild.yaml"
DEPLOYMENT = """
version: 1
name: post
robot: {description: table.xml, limits: {velocity: 10}}
policy: {model: policy.onnx, period: 0.02, joints: [pan], default_pose: [0], kp: 20, kd: 2, observations: [joint_pos]}
safety: {safe_state: {kind: hold, kp: 20, kd: 2}}
"""


def train(folder, line):
    """Return the exit code, and the JSON or else the error."""
    out = io.StringIO()
    errors = io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
    ):
        patch.chdir(folder)
        code = main(["train", "vision", *line.split(), "--json"])
    return code, json.loads(out.getvalue()) if out.getvalue() else errors.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The scene, its deployment, and pictures by a camera that is 6 cm from where the scene has it."""
    hub_model(VisionRecipe.encoder)
    folder = tmp_path_factory.mktemp("vision")
    task = table_task(folder, camera_position=(0.56, 0, 1))
    (folder / "deployment.yaml").write_text(DEPLOYMENT)
    (folder / "mild.yaml").write_text(
        "{appearance: {color: 0.2, texture: 0.2}, camera: {position: 0, rotation: 0, zoom: 0}, distractors: 3}"
    )
    linear(folder / "policy.onnx", np.zeros((1, 1)))
    pictures = render(task, NO_RANDOMIZATION, (128, 96), 24, [9])
    for name, part in zip(("few", "unseen"), np.array_split(pictures[pictures["visible"]], 2), strict=True):
        (folder / name).mkdir()
        rows = ["image,x,y"]
        for index, each in enumerate(part):
            Image.fromarray(each["image"]).save(folder / name / f"{index}.png")
            rows.append(f"{name}/{index}.png,{each['position'][0]},{each['position'][1]}")
        (folder / f"{name}.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    code, result = train(
        folder, f"deployment.yaml {SMALL} --renders 400 --steps 150 --score unseen.csv -o first"
    )
    assert code == 0, result
    return result


def test_it_learns_the_renders_and_shows_the_error_of_a_camera_that_has_moved(trained):
    assert trained["on_renders"]["mean"] < 0.03
    assert trained["on_real"]["mean"] == pytest.approx(0.06, abs=0.02)


def test_the_policy_reads_the_networks_own_answer_for_a_simulated_cameras_message(folder, trained):
    data = yaml.safe_load((folder / trained["deployment"]).read_text())
    data["policy"]["model"] = str(linear(folder / "reader.onnx", np.zeros((4, 1))))
    outputs = {"stage": "vision", "output": ["position", "confidence"]}
    data["policy"]["observations"] = [{"term": "stage_output", "params": outputs}]
    (folder / "first/reader.yaml").write_text(yaml.safe_dump(data))
    deployment = load_deployment(folder / "first/reader.yaml")
    assert deployment.settings.policy.unread_stages == ()
    camera = deployment.settings.policy.cameras["vision"]
    [(_, frame)] = frames_of(deployment)
    stamp, pixels = decode_frame(camera, encode_frame(camera, 1.0, frame.pixels))
    runner = deployment.new_runner(deployment.new_assembler().state)
    CameraKeeper(runner.inputs.cameras).hear(camera.topic, pixels, stamp, stamp)
    runner.step(None)

    record = read_record(folder / "first")
    network = load_network(folder / "first", record, TrainingScene(record.task, NO_RANDOMIZATION))
    halved = np.floor(pixels.reshape(48, 2, 64, 2, 3).mean((1, 3)) + 0.5) / 255
    wanted = torch.cat(network(torch.tensor(halved).float().permute(2, 0, 1)[None]), 1)
    assert runner.observation.tolist() == pytest.approx(wanted[0].tolist(), abs=1e-4)
    assert runner.observation[:3].tolist() == pytest.approx(
        [0.45, 0.1, 0.04], abs=0.03
    )  # as the scene has it


def test_fine_tuning_takes_out_the_cameras_error_and_its_images_can_no_longer_score(folder, trained):
    code, tuned = train(folder, "first --labels few.csv --adapt-steps 40 --score unseen.csv -o tuned")
    assert code == 0
    assert tuned["on_real"]["mean"] < trained["on_real"]["mean"] / 2
    assert tuned["warnings"] == trained["warnings"]
    stage = load_deployment(folder / tuned["deployment"]).settings.policy.stages["vision"]
    assert stage.model == folder / "tuned/vision.onnx"
    code, error = train(folder, "tuned --score few.csv")
    assert code == 2
    assert "is the same image as few/0.png" in error


def test_labels_on_a_wrong_scale_and_origin_get_a_warning_and_so_does_the_worse_score(folder, trained):
    head, *rows = (row.split(",") for row in (folder / "few.csv").read_text().splitlines())
    shifted = [head, *([image, x, str(float(y) / 4 + 0.2)] for image, x, y in rows)]
    (folder / "shifted.csv").write_text("\n".join(map(",".join, shifted)))
    _, result = train(folder, "first --labels shifted.csv --adapt-steps 20 --score unseen.csv -o shifted")
    *_, labels, score = result["warnings"]
    assert "Check their signs" in labels
    assert "rose from" in score


def test_check_warns_of_a_stage_that_the_policy_does_not_read(folder, trained):
    assert any(
        "reads the stage vision" in gap for gap in advice(load_deployment(folder / trained["deployment"]))
    )


def test_predictions_on_a_folder_are_those_that_were_scored_and_an_empty_table_is_unsure(folder, trained):
    shutil.copytree(folder / "unseen", folder / "more")
    empty = render(table_task(folder), NO_RANDOMIZATION, (128, 96), 60, [0])
    Image.fromarray(empty["image"][~empty["visible"]][0]).save(folder / "more/empty.png")
    *scored, last = train(folder, "first --predict more")[1]["predictions"]
    assert [each["position"] for each in scored] == [each["position"] for each in trained["predictions"]]
    assert last["confidence"] < 0.5 < np.median([each["confidence"] for each in scored])
    (folder / "more.csv").write_text((folder / "unseen.csv").read_text() + "\nmore/empty.png,0.25,0.3")
    score = train(folder, "first --score more.csv")[1]["on_real"]
    assert score["unsure"] == trained["on_real"]["unsure"] + 1
    assert score["mean_if_sure"] == trained["on_real"]["mean_if_sure"] != score["mean"]


def test_the_frames_of_a_simulated_runs_log_can_be_predicted_on(folder, trained):
    log = folder / "run.mcap"
    assert main(["rollout", str(folder / trained["deployment"]), "--seconds", "0.2", "--log", str(log)]) == 0
    predictions = train(folder, "first --predict run.mcap")[1]["predictions"]
    assert len(predictions) > 3
    for each in predictions:
        assert each["position"] == pytest.approx([0.45, 0.1, 0.04], abs=0.03)


@pytest.mark.long
@pytest.mark.parametrize("align", ["dann", "mmd"])
def test_a_seed_gives_the_same_stage_in_one_command_or_in_two(folder, align):
    start = f"table.xml {SMALL} --renders 100 --steps 60"
    real = f"--real few --align {align} --adapt-steps 5"
    assert train(folder, f"{start} {real} --seed 3 -o {align}-whole")[0] == 0
    assert train(folder, f"{start} --seed 3 -o {align}-base")[0] == 0
    for name, more in (
        ("same", "--seed 3"),
        ("other", "--seed 4"),
        ("unaligned", "--seed 3 --align-weight 0"),
    ):
        assert train(folder, f"{align}-base {real} {more} -o {align}-{name}")[0] == 0
        models = [(folder / f"{align}-{each}/vision.onnx").read_bytes() for each in ("whole", name)]
        assert (models[0] == models[1]) == (name == "same")
    assert not (folder / f"{align}-whole/deployment.yaml").exists()


@pytest.mark.long
def test_a_target_that_also_rises_is_located_in_height_by_its_size(folder):
    rising = SMALL.replace("0.75,0.3,0.04", "0.75,0.3,0.44").replace("--width 64", "--width 96")
    _, result = train(folder, f"table.xml {rising} --renders 1500 --steps 300 -o rising")
    assert result["on_renders"]["median"] < 0.05  # the middle height alone would be 0.1 m off


@pytest.mark.long
def test_a_stated_pose_becomes_a_simulated_camera_that_the_stage_can_use(folder):
    pose = "--camera-position 1.1,0.3,0.7 --look-at 0.5,0,0 --fov 45"
    assert train(folder, f"deployment.yaml {SMALL} {pose} --renders 400 --steps 150 -o posed")[0] == 0
    [(_, frame)] = frames_of(load_deployment(folder / "posed/deployment.yaml"))
    Image.fromarray(frame.pixels).save(folder / "posed.png")
    [prediction] = train(folder, "posed --predict posed.png")[1]["predictions"]
    assert prediction["position"] == pytest.approx([0.45, 0.1, 0.04], abs=0.03)


@pytest.mark.long
def test_a_stage_that_has_learned_nothing_is_not_written(folder):
    code, result = train(folder, f"table.xml {SMALL} --renders 16 --steps 1 -o untrained")
    assert code == 1
    assert result["model"] is None
    assert not any((folder / "untrained").iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("table.xml --camera eye", "needs --target, --low, --high"),
        (f"table.xml {TASK} --rounds 2", "`train vision` takes no --rounds"),
        (f"table.xml {TASK} --align dann", "--align needs --real"),
        (f"table.xml {TASK} --real few --score few.csv", "few/0.png is the same image as 0.png"),
        (f"table.xml {TASK} -o few", "few: already exists"),
        (f"table.xml {TASK} --encoder few -o none", "few: is not a model with a config.json"),
        (f"first/deployment.yaml {TASK}", "has a camera or a stage named vision already"),
        ("first --labels few.csv --width 96", "--width is settled by the trained folder"),
        ("first", "Give a trained folder --real or --labels"),
        ("few --predict few", "lacks training.json"),
    ],
)
def test_bad_input_is_refused_before_training(folder, trained, line, message):
    code, error = train(folder, line)
    assert code == 2
    assert message in error


def test_the_other_kinds_of_training_refuse_the_flags_of_vision(capsys):
    assert main(["train", "residual", "example:arm", "--camera", "eye"]) == 2
    assert "`train residual` takes no --camera" in capsys.readouterr().err
