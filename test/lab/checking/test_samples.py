"""Reference samples: the file, `sim2real check`, the reference range and the gates' evidence."""

import json

import numpy as np
import pytest
from support.policies import Rig, deployment_of, linear, save_model
from support.trainers import gravity, joint_values, random_states, row, write_samples

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.gates.checks import read_check
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.mismatch import TOLERANCE, SampleComparison
from sim2real_ros.policy.samples import read_samples

POSE = np.array([0.1, 0.2, 0.3])
WEIGHTS = np.random.default_rng(2).normal(size=(12, 3)) * 0.2
TERMS = ["projected_gravity", "joint_pos_rel", {"term": "joint_vel", "scale": 0.1}, "last_action"]
NOISE = np.random.default_rng(3)


@pytest.fixture(autouse=True)
def same_noise_whatever_ran_before():
    NOISE.bit_generator.state = np.random.default_rng(3).bit_generator.state


def same(value):
    return value


def record(folder, see=same, feed=same, act=same, aim=lambda q, action: POSE + 0.5 * action, **header):
    """Samples of a trainer that may differ from the contract in one step."""
    action = np.zeros(3)
    rows = []
    for index, state in enumerate(random_states("abc", POSE, 80)):
        q, dq = joint_values(state, "abc")
        action = action * (index != 40)
        observation = see(np.hstack([gravity(state), q - POSE, 0.1 * dq, action]))
        action = act(feed(observation) @ WEIGHTS)
        rows.append({**row(state, observation, action, "abc", aim(q, action)), "reset": index == 40})
    return write_samples(folder / "samples.jsonl", rows, **header)


def contract(folder, **changes):
    linear(folder / "policy.onnx", WEIGHTS)
    return deployment_of(
        folder, **{"observations": TERMS, "action": {"scale": 0.5}, "samples": "samples.jsonl", **changes}
    )


def check(deployment, capsys):
    code = main(["check", str(deployment.path), "--json", "--home", str(deployment.path.parent)])
    mistakes = json.loads(capsys.readouterr().out)["mistakes"]
    assert code == bool(mistakes)
    return [(mistake["kind"], mistake["term"], "".join(mistake["entries"])) for mistake in mistakes]


def test_a_true_contract_passes_and_its_evidence_is_tied_to_it(tmp_path, capsys):
    record(tmp_path, period=0.02, kp=[20] * 3, kd=[2] * 3)
    true = contract(tmp_path)
    checks = tmp_path / "probe/checks"
    assert check(true, capsys) == []
    assert read_check(checks, "check", fingerprint(true).portable).passed
    wrong = contract(tmp_path, action={"scale": [0.5, 0.25, 0.5]})
    assert check(wrong, capsys) == [("scale", "target", "b")]
    assert "target[b]" in read_check(checks, "check", fingerprint(wrong).portable).summary


def test_a_check_without_samples_is_no_evidence(tmp_path, capsys):
    assert check(contract(tmp_path, samples=None), capsys) == []
    assert not (tmp_path / "probe").exists()


def test_one_wrong_default_pose_is_named_by_its_joint(tmp_path, capsys):
    record(tmp_path)
    found = check(contract(tmp_path, default_pose=[0.1, 0.2, 0.31]), capsys)
    assert found == [("offset", "joint_pos_rel", "c"), ("offset", "target", "c")]


def standardize(observation):
    return (observation - np.linspace(0.1, 0.5, 12)) / np.linspace(1.5, 3, 12)


def noisy(observation):
    return observation + np.r_[np.zeros(6), NOISE.uniform(-0.05, 0.05, 3), np.zeros(3)]


@pytest.mark.parametrize(
    ("trainer", "expected"),
    [
        ({"feed": standardize}, ("missing normalizer", "network", "abc")),
        ({"see": standardize}, ("missing normalizer", "observation", "")),
        ({"see": noisy}, ("noise", "joint_vel", "abc")),
        ({"see": lambda x: np.r_[x[:6], np.clip(x[6:9], -0.2, 0.2), x[9:]]}, ("clip", "joint_vel", "abc")),
        (
            {"see": lambda x: np.r_[x[:9], x[9:] if x[9:].any() else np.ones(3)]},
            ("start", "last_action", "abc"),
        ),
        ({"act": lambda x: x + NOISE.normal(size=3) * 0.1}, ("noise", "network", "abc")),
        ({"act": lambda x: x[[1, 0, 2]]}, ("permutation", "network", "ab")),
        ({"aim": lambda q, action: q + 0.5 * action}, ("action type", "target", "abc")),
        ({"period": 0.01}, ("timing", "period", "")),
        ({"kp": [20, 40, 20]}, ("gain", "kp", "b")),
    ],
)
def test_a_trainer_that_differs_in_one_step_is_named(tmp_path, capsys, trainer, expected):
    record(tmp_path, **trainer)
    assert check(contract(tmp_path), capsys) == [expected]


def test_a_value_that_hardly_moves_is_not_taken_for_a_clipped_one():
    level = np.linspace(-1, -0.9965, 20)
    ours = np.c_[np.linspace(0.1, 0.2, 20) ** 2, level[np.r_[1:20, 0]]]
    found = SampleComparison(ours, ours[:, ::-1], ["goal", "gravity"], TOLERANCE)
    assert found.explain(0) == ("permutation", "training has gravity here")


def test_an_observation_that_lags_is_a_matter_of_timing(tmp_path, capsys):
    earlier = [np.zeros(3)]

    def delayed(observation):
        earlier.append(observation[6:9].copy())
        return np.r_[observation[:6], earlier[-2], observation[9:]]

    record(tmp_path, see=delayed)
    assert check(contract(tmp_path), capsys) == [("timing", "joint_vel", "abc")]


def test_a_quaternion_in_the_wrong_order_is_a_matter_of_frames(tmp_path, capsys):
    header, *rows = map(json.loads, record(tmp_path).read_text().splitlines())
    rows = [{**each, "orientation": np.roll(each["orientation"], -1).tolist()} for each in rows]
    (tmp_path / "samples.jsonl").write_text("\n".join(map(json.dumps, [header, *rows])))
    assert check(contract(tmp_path), capsys) == [("frame", "projected_gravity", "012")]


def test_another_checkpoint_is_told_from_a_missing_normalizer(tmp_path, capsys):
    record(tmp_path)
    deployment = contract(tmp_path)
    nodes = [("Sub", "obs mean", "x"), ("MatMul", "x w", "y")]
    save_model(
        tmp_path / "policy.onnx", nodes, {"obs": [1, 12]}, {"y": [1, 3]}, {"mean": 0.0, "w": WEIGHTS[::-1]}
    )
    assert check(deployment, capsys) == [("wrong model", "network", "abc")]


def test_samples_set_the_range_that_is_watched(tmp_path):
    seen = read_samples(record(tmp_path)).columns["observation"][:, 7]
    rig = Rig(contract(tmp_path, observations=TERMS, observation_range={"margin": 2}))
    edge = 10 * (seen.max() + 2 * np.ptp(seen))
    for velocity, outside in ((edge - 0.01, -1), (edge + 0.01, 7)):
        rig.runner.reset()
        rig.joints(POSE, [0, velocity, 0])
        rig.observe()
        assert rig.runner.outside == outside


def test_values_that_never_vary_are_pointed_out(tmp_path, capsys):
    record(tmp_path, see=lambda x: x * np.r_[np.ones(8), 0, np.ones(3)])
    terms = [*TERMS[:2], {"term": "joint_vel", "scale": [0.1, 0.1, 0]}, TERMS[3]]
    assert main(["check", str(contract(tmp_path, observations=terms).path), "--home", str(tmp_path)]) == 0
    assert "never vary joint_vel[c]" in capsys.readouterr().out


def test_a_bom_crlf_blank_lines_and_a_batch_axis_read_the_same(tmp_path):
    path = record(tmp_path)
    clean, (header, *rows) = read_samples(path), map(json.loads, path.read_text().splitlines())
    rows = [{**each, "action": [each["action"]]} for each in rows]
    path.write_bytes("\r\n\r\n".join(map(json.dumps, [header, *rows])).encode("utf-8-sig"))
    np.testing.assert_equal(read_samples(path).columns, clean.columns)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "has the version 2"),
        (lambda text: text[:-50], "line 81: is not one whole JSON object"),
        (lambda text: "\n".join(text.split("\n")[:5]), "has 4 samples, and needs from 20"),
        (lambda text: text.replace('"goal"', '"action"'), "repeats the key 'action'"),
        (lambda text: text.replace('"target"', '"targets"'), "Did you mean 'target'"),
        (lambda text: text.replace('"target"', '"effort"'), "target: is missing"),
        (lambda text: text.replace('"action": [', '"action": [NaN, '), "not finite"),
        (lambda text: text.replace('"action": [', '"action": [0, '), "has 4 values in each sample"),
        (lambda text: text.replace('"action": [', '"action": [0, ', 1), "and the first sample has 4"),
        (lambda text: text.replace('"b"', '"z"'), "lacks 'b'"),
        (lambda text: text + "[" * 100_000, "nests too deeply"),
    ],
)
def test_a_bad_file_of_samples_is_refused(tmp_path, capsys, edit, message):
    path = record(tmp_path)
    path.write_text(edit(path.read_text()))
    assert main(["check", str(contract(tmp_path).path), "--home", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


def test_a_margin_needs_samples(tmp_path):
    with pytest.raises(InputError, match=r"needs policy\.samples"):
        contract(tmp_path, samples=None, observation_range={"margin": 1})
