"""Bool and integer inputs: what reaches the model, and what is never cast."""

import numpy as np
import pytest
from onnx import TensorProto as T
from support.policies import Rig, deployment_of, linear, save_model
from support.trainers import random_states, row, write_samples

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.against_samples import against_samples
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.robot.command import POSITION
from sim2real_ros.sim.rollout import rollout

RAW = {"offset": 0}
MODE = {"term": "goal", "input": "mode"}
ONE_NUMBER = {"type": "array", "size": 1}


def adds_mode(path, kind, shape=(1, 1)):
    """actions = obs + mode."""
    nodes = [("Cast", "mode", "number", {"to": T.FLOAT}), ("Add", "obs number", "actions")]
    save_model(path, nodes, {"obs": [1, 3], "mode": (list(shape), kind)}, {"actions": [1, 3]})


def mode_rig(folder, kind, term=MODE, shape=(1, 1)):
    adds_mode(folder / "policy.onnx", kind, shape)
    return Rig(deployment_of(folder, observations=["joint_vel", term], goal=ONE_NUMBER, action=RAW))


@pytest.mark.parametrize("shape", [(), (1,), ("batch", 1)])
@pytest.mark.parametrize(("kind", "value"), [(T.BOOL, 1), (T.UINT8, 255), (T.INT32, -7), (T.INT64, 2**20)])
def test_a_term_feeds_a_bool_or_an_integer_beside_floats(tmp_path, kind, value, shape):
    rig = mode_rig(tmp_path, kind, shape=shape)
    rig.joints([0, 0, 0], [0.5, 0, 0])
    assert rig.act([value])[POSITION].tolist() == [value + 0.5, value, value]
    assert rig.runner.observation.tolist() == [0.5, 0, 0, value]


def test_a_product_that_is_whole_but_for_rounding_goes_to_the_nearest_integer(tmp_path):
    assert 0.29 * 100 < 29
    assert mode_rig(tmp_path, T.INT32, {**MODE, "scale": 100}).act([0.29])[POSITION, 0] == 29


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (T.BOOL, 2),
        (T.BOOL, 0.5),
        (T.BOOL, np.nan),
        (T.UINT8, -1),
        (T.UINT8, 256),
        (T.INT32, 2**31),
        (T.INT64, 1.999),
        (T.INT64, 2**53),
        (T.INT64, np.nan),
        (T.INT64, np.inf),
        (T.FLOAT16, 70_000),
    ],
)
def test_a_value_that_its_input_cannot_hold_spoils_the_request_and_is_named(tmp_path, kind, value):
    rig = mode_rig(tmp_path, kind)
    assert np.isnan(rig.act([value])[POSITION]).all()
    assert rig.runner.builder.names[rig.runner.outside] == "goal[0]"
    np.testing.assert_equal(rig.runner.observation[3], value)
    assert rig.act([1])[POSITION].tolist() == [1, 1, 1]


@pytest.mark.parametrize("part", ["stages", "residual"])
def test_a_fraction_for_a_stage_or_a_residual_spoils_the_request_too(tmp_path, part):
    adds_mode(tmp_path / "other.onnx", T.INT64)
    linear(tmp_path / "policy.onnx", np.eye(3))
    model = {"model": "other.onnx", "observations": ["joint_vel", MODE]}
    parts = {
        "stages": {"first": {**model, "outputs": {"actions": 3}}},
        "residual": {**model, "type": "position", "limit": 1, "slew": 1},
    }
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], goal=ONE_NUMBER, **{part: parts[part]}))
    assert np.isfinite(rig.act([2])).all()
    assert np.isnan(rig.act([2.5])[POSITION]).all()


def test_a_constant_may_be_true_and_is_refused_if_its_input_cannot_hold_it(tmp_path):
    def constant(kind, value, scale=1):
        term = {"term": "constant", "params": {"values": [value]}, "scale": scale, "input": "mode"}
        return mode_rig(tmp_path, kind, term)

    assert constant(T.BOOL, True).act([0])[POSITION, 0] == 1
    with pytest.raises(InputError, match=r"observations\[1\]: gives 1.5, and the input mode is int64"):
        constant(T.INT64, 3, scale=0.5)
    with pytest.raises(InputError, match="bool, which takes 0 or 1"):
        constant(T.BOOL, 2)


@pytest.mark.parametrize("kind", [T.BOOL, T.INT16])
def test_a_time_step_that_would_wrap_within_a_run_is_refused(tmp_path, kind):
    adds_mode(tmp_path / "policy.onnx", kind)
    with pytest.raises(InputError, match="cannot count a run's steps"):
        Rig(deployment_of(tmp_path, observations=["joint_vel"], time_step="mode"))


def test_a_time_step_that_runs_out_spoils_the_request(tmp_path):
    adds_mode(tmp_path / "policy.onnx", T.INT32)
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], time_step="mode"))
    rig.runner.inputs.tick = 2**31 - 1
    assert np.isfinite(rig.act()).all()
    assert np.isnan(rig.act()[POSITION]).all()


def resetting_counter(folder, **policy):
    """Its count starts at 5 when `is_init` is true, and its flag turns over at each step.

    actions = 0.01 × count + 0.1 × flag, whatever it observes.
    """
    nodes = [
        ("Where", "is_init five count_in", "count"),
        ("Add", "count one", "count_out"),
        ("Not", "flag_in", "flag_out"),
        ("Cast", "count", "n", {"to": T.FLOAT}),
        ("Cast", "flag_in", "f", {"to": T.FLOAT}),
        ("Mul", "n hundredth", "x"),
        ("Mul", "f tenth", "y"),
        ("Mul", "obs zero", "z"),
        ("Sum", "x y z", "actions"),
    ]
    inputs = {"obs": [1, 3], "is_init": ([1], T.BOOL), "count_in": ([1], T.INT64), "flag_in": ([1], T.BOOL)}
    outputs = {"actions": [1, 3], "count_out": ([1], T.INT64), "flag_out": ([1], T.BOOL)}
    constants = {"five": [5], "one": [1], "hundredth": 0.01, "tenth": 0.1, "zero": 0.0}
    save_model(folder / "policy.onnx", nodes, inputs, outputs, constants)
    return deployment_of(
        folder,
        observations=["joint_vel", {"term": "first_step", "input": "is_init"}],
        recurrent={"count_in": "count_out", "flag_in": "flag_out"},
        action=RAW,
        **policy,
    )


@pytest.mark.parametrize(
    ("initial", "expected"), [({}, [0.05, 0.16, 0.07]), ({"flag_in": True}, [0.15, 0.06, 0.17])]
)
def test_a_reset_flag_is_true_at_each_runs_first_step_and_typed_state_is_carried(tmp_path, initial, expected):
    rig = Rig(resetting_counter(tmp_path, initial_state=initial))
    for _ in range(2):
        assert [rig.act()[POSITION, 0] for _ in range(3)] == pytest.approx(expected)
        rig.runner.reset()


def test_a_residual_sees_its_first_step_too(tmp_path):
    adds_mode(tmp_path / "other.onnx", T.BOOL)
    linear(tmp_path / "policy.onnx", np.eye(3))
    residual = {"model": "other.onnx", "type": "position", "limit": 2, "slew": 100}
    residual["observations"] = ["joint_vel", {"term": "first_step", "input": "mode"}]
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], action=RAW, residual=residual))
    assert [rig.act()[POSITION, 0] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("initial", "message"),
    [
        ({"count_in": 0.5}, "has 0.5, and the input is int64"),
        ({"count_in": [1, 2]}, "has 2 values, and the input takes 1"),
        ({"obs": 1}, "initial_state.obs: is not an input that holds carried state"),
    ],
)
def test_an_initial_state_that_does_not_fit_is_refused(tmp_path, initial, message):
    with pytest.raises(InputError, match=message):
        Rig(resetting_counter(tmp_path, initial_state=initial))


def test_state_that_would_be_truncated_on_its_way_back_is_refused(tmp_path):
    adds_mode(tmp_path / "policy.onnx", T.INT64, (1, 3))
    with pytest.raises(InputError, match="is int64, which cannot hold the float32 of its output"):
        Rig(
            deployment_of(
                tmp_path, observations=["joint_vel"], output="actions", recurrent={"mode": "actions"}
            )
        )


def test_a_run_with_typed_inputs_is_logged_and_replays_exactly(tmp_path):
    deployment = resetting_counter(tmp_path)
    rollout(deployment, 0.3, None, log=tmp_path / "run.mcap")
    log = read_run(tmp_path / "run.mcap")
    assert log.policy["observation"][:3, 3].tolist() == [1, 0, 0]
    result = replay(log, deployment)
    assert (result.observation.largest, result.action.largest) == (0, 0)


@pytest.mark.parametrize(("flagged", "wrong"), [(0, set()), (1, {"first_step"})])
def test_samples_may_hold_true_and_false_and_show_a_flag_at_the_wrong_step(tmp_path, flagged, wrong):
    rows = []
    count = 0
    for step, state in enumerate(random_states("abc", np.zeros(3))):
        count = 5 if step == flagged else count
        action = np.full(3, 0.01 * count + 0.1 * (step % 2))
        observation = np.array([*map(float, state["velocity"].values()), step == flagged], dtype=object)
        rows.append(row(state, observation, action, "abc", action))
        count += 1
    path = write_samples(tmp_path / "samples.jsonl", rows)
    assert "true" in path.read_text()
    assert {mistake.term for mistake in against_samples(resetting_counter(tmp_path), path).mistakes} == wrong
