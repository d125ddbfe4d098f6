"""What `check` makes of a measured inference. The period is 20 ms, and chunks have 20 actions."""

import json

import numpy as np
import pytest
from pytest import approx
from support.chunk_policies import chunked, ramp
from support.policies import deployment_of, linear

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.checking import inference_time
from sim2real_ros.lab.checking.inference_time import InferenceTime, inference_limit, inference_problems
from sim2real_ros.policy import network
from sim2real_ros.policy.chunks import planner

FOREGROUND = {"background": False}


def problems(deployment, median, best=None):
    return inference_problems(deployment, InferenceTime(median, best or median, inference_limit(deployment)))


class Clock:
    """Stands still but while a model runs, which takes `seconds`."""

    def __init__(self, monkeypatch, seconds):
        self.runs = 0
        self.seconds = seconds
        run = network.Network.run

        def slow_run(model, tick=0):
            self.runs += 1
            run(model, tick)

        monkeypatch.setattr(network.Network, "run", slow_run)
        for module in (inference_time, planner, network):
            monkeypatch.setattr(module, "time", self)

    def perf_counter(self):
        return self.runs * self.seconds


def test_a_quick_policy_has_no_problem(tmp_path):
    assert problems(ramp(tmp_path, chunk=FOREGROUND), 0.001) == ([], [])
    assert problems(ramp(tmp_path), 0.001) == ([], [])
    assert problems(ramp(tmp_path, inference_time=0.15), 0.15) == ([], [])


def test_slow_chunks_in_the_foreground_fail_and_are_sent_to_the_background(tmp_path):
    (failure,), _ = problems(ramp(tmp_path, chunk=FOREGROUND), 0.1234)
    assert "takes 123 ms on this computer. The control loop allows 20 ms" in failure
    assert "`policy.action.chunk.background: true`" in failure
    assert "`policy.inference_time: 0.13`" in failure


def test_a_model_that_its_chunks_cannot_cover_is_told_their_length(tmp_path):
    (failure,), _ = problems(ramp(tmp_path), 0.24)
    assert "Its chunks cover 200 ms. At a period of 20 ms, it needs chunks of 30 actions or more." in failure
    (failure,), _ = problems(ramp(tmp_path, length=1, chunk=FOREGROUND), 0.03)
    assert "chunks of 4 actions or more, with `policy.action.chunk.background: true`" in failure


def test_a_busy_computer_is_only_a_warning(tmp_path):
    failures, warnings = problems(ramp(tmp_path, inference_time=0.2), 0.24, best=0.1)
    assert not failures
    assert "little room" in warnings[0]


def test_the_played_time_must_be_neither_under_the_measured_nor_over_the_limit(tmp_path):
    assert "Set `policy.inference_time: 0.15`" in problems(ramp(tmp_path), 0.15)[1][0]
    assert "no run in lockstep can pass" in problems(ramp(tmp_path, inference_time=0.3), 0.01)[0][0]


def test_gates_that_allow_a_later_chunk_raise_the_limit_as_far_as_the_supervisor_does(tmp_path):
    path = ramp(tmp_path, chunk=FOREGROUND).path
    gates = {mode: {"max_latency": 0.1} for mode in ("shadow", "tethered", "powered")}
    path.write_text(f"{path.read_text()}gates: {json.dumps(gates)}\n")
    assert inference_limit(load_deployment(path)) == approx(0.04)


def test_recurrent_state_at_another_pace_is_a_warning(tmp_path):
    for execute, count in ((10, 0), (20, 1)):
        deployment = ramp(tmp_path, recurrent={"state": "next"}, chunk={"execute": execute})
        assert len(problems(deployment, 0.001)[1]) == count


@pytest.mark.parametrize(("background", "limit"), [(False, 0.02), (True, 0.2)])
def test_check_times_the_stages_with_the_network(tmp_path, monkeypatch, capsys, background, limit):
    linear(tmp_path / "encoder.onnx", np.eye(3))
    stages = {"encoder": {"model": "encoder.onnx", "outputs": {"actions": 3}, "observations": ["joint_pos"]}}
    terms = [{"term": "stage_output", "params": {"stage": "encoder"}}]
    chunk = {"background": background}
    deployment = chunked(tmp_path, np.tile(np.eye(3), 20), observations=terms, stages=stages, chunk=chunk)
    Clock(monkeypatch, 0.06)
    status = main(["check", str(deployment.path), "--json", "--home", str(tmp_path)])
    found = json.loads(capsys.readouterr().out)
    assert (found["inference_time"], found["inference_limit"]) == approx((0.12, limit))
    assert status == (0 if background else 1)


@pytest.mark.parametrize(("seconds", "runs"), [(0.0001, 10), (0.15, 1)])
def test_loading_warms_a_slow_model_up_no_more_than_once(tmp_path, monkeypatch, seconds, runs):
    linear(tmp_path / "policy.onnx", np.eye(3))
    deployment = deployment_of(tmp_path, observations=["joint_pos"])
    clock = Clock(monkeypatch, seconds)
    deployment.new_runner(deployment.new_state())
    assert clock.runs == runs
