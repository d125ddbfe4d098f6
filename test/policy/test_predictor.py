"""What a policy is given behind a predictor, with models whose outputs can be worked out by hand."""

import json
import math

import numpy as np
import pytest
from support.policies import Rig, deployment_of, linear, save_model

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.record.cycles import PolicyRecord
from sim2real_ros.robot.command import POSITION

HISTORY = 2
FRAME = 6  # three positions, and three drives
STATED = {
    "version": 1,
    "joints": ["a", "b", "c"],
    "period": 0.02,
    "kp": [20, 20, 20],
    "kd": [2, 2, 2],
    "predictor.delay": 0.04,
    "predictor.twin_delay": 0,
    "predictor.history": HISTORY,
    "predictor.limits": ["position"],
}


def write_model(folder, bias=0.0, weights=None, stated=STATED):
    """Its change is history @ weights + bias. Its memory, and so its delay, counts its runs."""
    weights = np.zeros((HISTORY * FRAME, 3)) if weights is None else weights
    nodes = [
        ("Clip", "history low high", "clipped"),
        ("Gemm", "clipped w b", "change"),
        ("Add", "memory one", "next_memory"),
        ("Identity", "next_memory", "delay"),
        ("Mul", "memory half", "certainty"),
    ]
    size = weights.shape[1]
    constants = {
        "w": weights,
        "b": np.zeros(size) + bias,
        "one": 1.0,
        "half": 0.5,
        "low": -99.0,
        "high": 99.0,
    }
    outputs = {"change": [1, size], "delay": [1, 1], "certainty": [1, 1], "next_memory": [1, 1]}
    metadata = [("sim2real.predictor", json.dumps(stated))] if stated else []
    inputs = {"history": [1, len(weights)], "memory": [1, 1]}
    save_model(folder / "predictor.onnx", nodes, inputs, outputs, constants, metadata)


def predicting(folder, predictor=(), size=3, **policy):
    """A policy that observes the joints' positions, and asks for its default pose."""
    linear(folder / "policy.onnx", np.zeros((size, 3)))
    settings = {"model": "predictor.onnx", "delay": 0.04, "history": HISTORY, "limits": {"position": 0.5}}
    return deployment_of(
        folder, predictor=settings | dict(predictor), **{"observations": ["joint_pos"], **policy}
    )


def filled(deployment):
    rig = Rig(deployment)
    for _ in range(HISTORY):
        rig.observe()
    return rig


def test_each_run_is_given_the_measured_state_until_the_history_is_full(tmp_path):
    write_model(tmp_path, bias=0.25)
    rig = Rig(predicting(tmp_path))
    for _ in range(2):
        assert [rig.observe()[0] for _ in range(4)] == [0, 0, 0.25, 0.25]
        assert rig.runner.parts["predictor.delay"] == 2
        rig.runner.reset()


def test_the_delay_is_logged_only_once_the_model_is_certain_of_it(tmp_path):
    write_model(tmp_path)
    rig = filled(predicting(tmp_path))
    rig.observe()
    assert math.isnan(rig.runner.parts["predictor.delay"][0])
    rig.observe()
    assert rig.runner.parts["predictor.delay"] == 2


def test_the_supervisor_and_the_log_keep_the_measured_state(tmp_path):
    write_model(tmp_path, bias=0.25)
    rig = filled(predicting(tmp_path))
    rig.joints([1, 2, 3])
    before = rig.state.values.copy()
    assert rig.observe() == [1.25, 2.25, 3.25]
    assert np.array_equal(rig.state.values, before, equal_nan=True)
    assert before.tobytes() in PolicyRecord(rig.runner).encode(1, 0.0, 0.0, 0.0, True, None)


def test_the_history_pairs_each_state_with_the_request_as_it_was_sent_before_it(tmp_path):
    write_model(tmp_path)
    rig = filled(predicting(tmp_path))
    rig.runner.request[:3] = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]  # as an operator's would replace it
    rig.joints([1, 2, 3])
    rig.observe()
    assert rig.runner.predictor.history.tolist() == [[1, 2, 3, 20, 2, 1], [0, 0, 0, 2, 4, 6]]


def test_a_change_is_cut_at_its_limit(tmp_path):
    write_model(tmp_path, bias=np.array([3, -3, 0.125]))
    assert filled(predicting(tmp_path)).observe() == [0.5, -0.5, 0.125]


def test_the_policys_own_history_and_its_increments_are_of_predicted_states(tmp_path):
    write_model(tmp_path, bias=0.25)
    action = {"type": "position_increment", "increment_from": "measured"}
    rig = filled(predicting(tmp_path, size=6, history=2, action=action))
    assert rig.observe() == [0, 0, 0, 0.25, 0.25, 0.25]
    assert rig.observe() == [0.25] * 6
    assert rig.runner.request[POSITION].tolist() == [0.25] * 3


def test_a_turn_tilts_gravity_in_the_base_frame_whatever_the_heading(tmp_path):
    stated = STATED | {"predictor.limits": ["orientation"]}
    write_model(tmp_path, bias=np.array([0.1, 0, 0]), stated=stated)
    limits = {"limits": {"orientation": 1}}
    rig = filled(predicting(tmp_path, limits, observations=["projected_gravity"]))
    rig.imu(orientation=(0.5**0.5, 0, 0, 0.5**0.5))
    assert rig.observe() == pytest.approx([0, -math.sin(0.1), -math.cos(0.1)], abs=1e-4)


@pytest.mark.parametrize("bias", [math.nan, math.inf])
def test_an_output_that_is_not_finite_makes_the_request_nan(tmp_path, bias):
    write_model(tmp_path, bias)
    assert np.isnan(filled(predicting(tmp_path)).act()[POSITION]).all()


def test_an_infinite_input_that_the_model_would_clip_makes_the_request_nan(tmp_path):
    write_model(tmp_path)
    rig = filled(predicting(tmp_path, observations=["joint_vel"]))
    rig.state.position[0] = math.inf
    assert np.isnan(rig.act()[POSITION]).all()


def test_the_supervisor_watches_what_only_the_predictor_reads(tmp_path):
    write_model(tmp_path)
    deployment = predicting(tmp_path, {"limits": {"angular_velocity": 1}})
    assert "angular_velocity" in deployment.limits.needs
    assert "angular_velocity" not in deployment.without_predictor().limits.needs


def test_the_fingerprint_covers_the_model_and_its_limits(tmp_path):
    write_model(tmp_path)
    marks = [fingerprint(predicting(tmp_path)), fingerprint(predicting(tmp_path).without_predictor())]
    marks.append(fingerprint(predicting(tmp_path, {"limits": {"position": 0.4}})))
    write_model(tmp_path, bias=0.001)
    marks.append(fingerprint(predicting(tmp_path)))
    assert len({mark.portable for mark in marks}) == 4


@pytest.mark.parametrize(
    ("predictor", "policy", "error"),
    [
        ({"delay": 0.08}, {}, r"policy\.predictor\.delay: is not what .* trained for, which is 0\.04"),
        ({"history": 3}, {}, r"policy\.predictor\.history: is not what"),
        ({"limits": {"velocity": 1}}, {}, r"policy\.predictor\.limits: is not what"),
        ({}, {"kp": 30}, r"policy\.kp: is not what"),
        ({}, {"period": 0.01}, r"policy\.period: is not what"),
        ({}, {"joints": ["b", "a", "c"]}, r"policy\.joints: is not what"),
        ({"limits": {"effort": 1}}, {}, r"limits\.effort: cannot be predicted"),
        ({"limits": {}}, {}, r"limits: needs between"),
        ({"twin_delay": 0.05}, {}, r"twin_delay: must not be over `delay`"),
        ({"model": "policy.onnx"}, {}, r"predictor\.model: is not a predictor of version 1"),
        ({}, {"action": {"chunk": {"length": 4, "background": True}}}, "cannot serve chunks"),
    ],
)
def test_a_contract_that_the_predictor_does_not_fit_is_refused(tmp_path, predictor, policy, error):
    write_model(tmp_path)
    with pytest.raises(InputError, match=error):
        Rig(predicting(tmp_path, predictor, **policy))


@pytest.mark.parametrize(
    ("model", "error"),
    [
        ({"stated": STATED | {"version": 2}}, "is not a predictor of version 1"),
        ({"weights": np.zeros((5, 3))}, "give 2 steps of 6 values, and the model does not run"),
        ({"weights": np.zeros((12, 4))}, r"gives `change` the shape \(1, 4\)"),
    ],
)
def test_a_model_of_another_version_or_size_is_refused(tmp_path, model, error):
    write_model(tmp_path, **model)
    with pytest.raises(InputError, match=error):
        Rig(predicting(tmp_path))
