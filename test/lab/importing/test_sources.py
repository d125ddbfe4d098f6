"""Sources as people really keep them, sources that are broken, and what the command writes."""

import json
import re
import shutil

import pytest
from support.policies import random_model, write_robot
from support.trainers import REAL, import_real, imported, random_states, real_rows, run_import, write_samples

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError

ORDER = ("--joint-order", "robot")


@pytest.fixture
def copy(data, tmp_path):
    """Returns a real source's copy, its YAML file and its robot."""

    def make(name, folder="run"):
        source = shutil.copytree(
            data / "policies" / REAL[name][0], tmp_path / folder, copy_function=shutil.copyfile
        )
        source.chmod(0o755)
        return source, next(source.glob("*.yaml")), data / REAL[name][1]

    return make


@pytest.mark.parametrize("name", ["rl_mjlab_g1", "lstm_g1", "bringup_go1", "ur10"])
def test_crlf_a_bom_exponents_and_a_non_ascii_path_change_nothing(data, tmp_path, copy, name):
    source, file, robot = copy(name, "Läufe, 步行 #1")
    text = re.sub(r"\b0\.0+(\d)\b", lambda found: f"{found[1]}e-{len(found[0]) - 2}", file.read_text())
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (source / f"._{file.name}").write_bytes(b"\0\5\x16\7")
    (source / "notes.yaml").write_text("not: [valid")
    saved = imported(source, robot, tmp_path / "выход", *REAL[name][2:])
    assert fingerprint(saved) == fingerprint(import_real(data, name, tmp_path / "clean"))


BOMB = "\nl0: &l0 [0, 0, 0, 0, 0, 0]\n" + "".join(
    f"l{i + 1}: &l{i + 1} [{f'*l{i}, ' * 9}]\n" for i in range(9)
)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed: 42", "decimation: 4", "the key 'decimation' repeats"),
        ("seed: 42", "seed: " + "[" * 200 + "]" * 200, "nests more than"),
        ("seed: 42", "#" * 3_000_000, "over the limit of 2 MB"),
        ("seed: 42", BOMB, "holds more than"),
        ("decimation: 2", "decimation: 0", "policy.period: must be at least"),
        ("stiffness: 800.0", "stiffness: stiff", "actuators.arm.stiffness: must be a number"),
        ("stiffness: 800.0", "stiffness: null", "gives no kp. Pass --kp"),
        ("observations:joint_vel_rel", "observations:joint_vel_real", "Did you mean 'joint_vel_rel'"),
        (
            "observations:joint_vel_rel",
            "observations:base_lin_vel",
            "builds 22 values, and policy.onnx takes 25",
        ),
        ("modifiers: null", "modifiers: [x]", "cannot be imported"),
        (":JointPositionAction", ":OperationalSpaceControllerAction", "is not supported"),
        ("    - .*\n    scale", "    - (.*)*x\n    scale", "too intricate"),
        ("    - .*\n    scale", "    - '['\n    scale", "not a regular expression"),
        ("    - .*\n    scale", "    - finger\n    scale", "matches none of the joints"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_source_is_refused_and_nothing_is_written(tmp_path, copy, capsys, old, new, message):
    source, file, robot = copy("ur10")
    file.write_text(file.read_text().replace(old, new))
    assert run_import(source, robot, tmp_path / "out", *ORDER) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_python_tag_is_data_and_is_never_run(tmp_path, copy):
    _, file, robot = copy("ur10")
    file.write_text(file.read_text() + f"\nmore: !!python/object/apply:os.mkdir [{tmp_path}/ran]\n")
    assert run_import(file, robot, tmp_path / "out", *ORDER) == 0
    assert not (tmp_path / "ran").exists()


def test_what_a_folder_leaves_open_is_asked_for(tmp_path, copy, capsys):
    source, file, robot = copy("ur10")

    def refusal(*flags):
        assert run_import(source, robot, tmp_path / "out", *flags) == 2
        return capsys.readouterr().err

    assert "Pass --joint-order" in refusal()
    assert "Did you mean 'elbow_joint'" in refusal("--joint-order", "elbo_joint,wrist_1_joint")
    assert "Did you mean 'joint_pos_rel'" in refusal(*ORDER, "--term", "joint_pos_rle=joint_pos")
    assert "has no gait clock" in refusal(*ORDER, "--gait-period", 1)
    assert "no file of that kind" in refusal("--kind", "rl_sar")
    assert "fits no task with 25 observations" in refusal("--preset", "playground")
    shutil.copy(source / "policy.onnx", source / "older.onnx")
    assert "Choose one with --policy" in refusal(*ORDER)
    (source / "older.onnx").write_bytes((source / "policy.onnx").read_bytes()[:9000])
    assert "truncated" in refusal(*ORDER, "--policy", source / "older.onnx")
    shutil.copy(file, source / "second.yaml")
    assert "are of one kind" in refusal(*ORDER)


def test_a_file_with_edits_is_not_replaced_unasked(data, tmp_path, capsys):
    source, robot, *flags = data / "policies" / REAL["ur10"][0], data / REAL["ur10"][1], *ORDER
    path = imported(source, robot, tmp_path, *flags).path
    assert run_import(source, robot, tmp_path, *flags) == 0
    path.write_text(edited := path.read_text() + "# mine\n")
    assert run_import(source, robot, tmp_path, *flags) == 2
    assert "--force" in capsys.readouterr().err
    assert path.read_text() == edited


def test_a_bare_model_gets_a_template_that_loads_only_once_it_is_filled_in(tmp_path, capsys):
    policy = random_model(tmp_path / "policy.onnx", 6, 3)
    assert run_import(policy, write_robot(tmp_path), tmp_path / "out", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    path = tmp_path / "out/deployment.yaml"
    assert (found["observation_size"], found["joints"], found["kind"]) == (6, None, "template")
    text = path.read_text()
    assert "obs [1, 6]" in text
    assert "actions [1, 3]" in text
    answers = {
        "period": 0.02,
        "joints": "[a, b, c]",
        "default_pose": 0,
        "kp": 9,
        "kd": 1,
        "type": "position",
        "scale": 1,
    }
    for key, value in {**answers, "observations": "[joint_pos, joint_vel]"}.items():
        with pytest.raises(InputError):
            load_deployment(path, text=text)
        text = text.replace(f" {key}:\n", f" {key}: {value}\n")
    path.write_text(text)
    assert main(["check", str(path)]) == 0


def test_text_from_a_model_cannot_add_a_setting(tmp_path):
    metadata = [
        ("note", "x\nsafety: {overspeed: 99}\u2028tilt: 3\x85a: b"),
        ("note", "y"),
        ("joint_names", "a,b,c"),
    ]
    metadata += [("observation_names", "joint_pos"), ("default_joint_pos", "0,0,0"), ("action_scale", "1")]
    policy = random_model(tmp_path / "policy.onnx", 3, 3, metadata=metadata)
    deployment = imported(
        policy, write_robot(tmp_path), tmp_path / "out", "--period", 0.02, "--kp", 9, "--kd", 1
    )
    assert "overspeed: 99" in deployment.text
    assert deployment.settings.safety.overspeed == 1.25


def test_samples_given_to_import_are_checked_and_set_the_range(data, tmp_path, capsys):
    plain = import_real(data, "lstm_g1", tmp_path / "plain")
    rows = list(real_rows(data, "lstm_g1", random_states(plain.joints, plain.setup.default_pose)))
    source = data / "policies" / REAL["lstm_g1"][0]
    robot = data / REAL["lstm_g1"][1]
    samples = write_samples(tmp_path / "samples.jsonl", rows)
    policy = imported(source, robot, tmp_path / "out", "--samples", samples).settings.policy
    assert (policy.samples.resolve(), policy.observation_range.margin) == (samples, 1)
    assert run_import(source, robot, tmp_path / "slow", "--samples", samples, "--gait-period", 0.9) == 1
    assert re.search(r"gait_phase.*Likely mistake: timing", capsys.readouterr().err)
