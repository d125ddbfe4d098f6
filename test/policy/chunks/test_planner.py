"""A chunk from the background is the one that the foreground computes from the same steps."""

import numpy as np
import pytest
from support.chunk_policies import chunked
from support.policies import Rig, linear, save_model


def staged(folder, background, lag, recurrent):
    linear(folder / "plain.onnx", 2 * np.eye(3))
    ports = {"obs": [1, 3], "sum": [1, 3]}
    nodes = [("Add", "obs sum", "actions"), ("Identity", "actions", "next")]
    save_model(folder / "summing.onnx", nodes, ports, {"actions": [1, 3], "next": [1, 3]})
    stage = {"model": "plain.onnx", "outputs": {"actions": 3}, "observations": ["joint_vel"]}
    if recurrent:
        stage |= {"model": "summing.onnx", "recurrent": {"sum": "next"}}
    terms = [
        {"term": "stage_output", "params": {"stage": "encoder"}, "history": lag + 1},
        {"term": "joint_pos", "history": 4},
    ]
    weights = np.random.default_rng(0).normal(size=(3 * lag + 15, 36))
    chunk = {"execute": 6, "background": background}
    return Rig(chunked(folder, weights, 0, 12, terms, stages={"encoder": stage}, chunk=chunk))


@pytest.mark.parametrize(("lag", "recurrent", "stage_runs"), [(0, False, 3), (1, False, 5), (0, True, 13)])
def test_histories_and_stages_are_as_in_the_foreground_and_no_stage_runs_in_vain(
    tmp_path, monkeypatch, lag, recurrent, stage_runs
):
    foreground = staged(tmp_path, False, lag, recurrent)
    background = staged(tmp_path, True, lag, recurrent)
    encoder = background.runner.stage_networks["encoder"]
    runs = []
    run = encoder.run
    monkeypatch.setattr(encoder, "run", lambda tick: (runs.append(tick), run(tick)))
    random = np.random.default_rng(1)
    for cycle in range(14):
        readings = random.normal(size=(2, 3))
        for rig in (foreground, background):
            rig.joints(*readings)
            rig.act()
        if cycle % 6 == 0:
            observation = foreground.runner.observation.tolist()
            chunk = foreground.runner.network.results["actions"].tolist()
        elif cycle % 6 == 1:
            assert background.runner.observation.tolist() == observation
            assert background.runner.queue.chunk.actions.ravel().tolist() == chunk
    assert len(runs) == stage_runs


def test_last_action_is_the_blended_one_that_was_played(tmp_path):
    rig = Rig(chunked(tmp_path, np.zeros((3, 60)), 1.0, observations=["last_action"]))
    played = [rig.act()[0, 0] for _ in range(12)]
    assert 0 < played[9] < 1
    assert rig.runner.observation[0] == np.float32(played[9])


def test_recurrent_state_advances_once_a_chunk_and_starts_anew_in_each_run(tmp_path):
    deployment = chunked(tmp_path, np.zeros((3, 12)), length=4, recurrent={"count": "next"})
    nodes = [("Add", "count one", "next"), ("MatMul", "obs zero", "none"), ("Add", "none next", "actions")]
    inputs = {"obs": [1, 3], "count": [1, 1]}
    constants = {"one": [[1.0]], "zero": np.zeros((3, 12))}
    save_model(tmp_path / "policy.onnx", nodes, inputs, {"actions": [1, 12], "next": [1, 1]}, constants)
    rig = Rig(deployment)
    for _ in range(2):
        rig.runner.reset()
        counts = []
        for _ in range(7):  # the last asks for a chunk, which the next run must not see
            rig.act()
            chunk = rig.runner.queue.chunk
            counts.append(chunk and chunk.actions[0, 0])
        assert counts == [None, 1, 1, 2, 2, 3, 3]


def test_cancelled_models_compute_nothing_until_they_are_reset(tmp_path):
    models = Rig(chunked(tmp_path, np.zeros((3, 60)))).runner.models
    models.cancel()
    with pytest.raises(Exception, match="terminate"):
        models.network.run()
    models.reset()
    models.network.run()
