"""A predictor in front of each kind of policy: it passes `check`, runs, and replays exactly."""

import numpy as np
import pytest
from support.policies import linear
from support.studies import arm_rig, command
from support.trainers import import_real
from support.watchers import watcher

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.predictor.contract import PredictorRecipe
from sim2real_ros.lab.predictor.training import train_predictor
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.train.recipe import Recipe
from sim2real_ros.lab.train.training import train
from sim2real_ros.lab.trials.cases import CaseRunner, Study
from sim2real_ros.record.reader import read_run


def with_a_camera(folder, request):
    return watcher(folder)


def with_chunks(folder, request):
    model = linear(folder / "chunks.onnx", [[0.5, 0.4, 0.3]], bias=0.1)
    return watcher(folder, policy={"model": str(model), "images": {}, "action": {"chunk": 3}})


def with_an_adapter(folder, request):
    pytest.importorskip("sklearn")
    train(
        arm_rig(1.0), Recipe(latent=2, rounds=1, episodes=4, epochs=2, trials=4), folder / "base", keep=True
    )
    return load_deployment(folder / "base/deployment.yaml")


def with_an_lstm(folder, request):
    return import_real(request.getfixturevalue("data"), "lstm_g1", folder)


@pytest.mark.parametrize(
    "base",
    [
        with_a_camera,
        with_chunks,
        *(pytest.param(each, marks=pytest.mark.long) for each in (with_an_adapter, with_an_lstm)),
    ],
)
def test_the_written_deployment_is_checked_run_and_replayed(base, tmp_path, capsys, request):
    deployment = base(tmp_path, request)
    runner = CaseRunner(Study(deployment, derive_ranges(deployment), 1.0))
    train_predictor(runner, PredictorRecipe(0.04, episodes=6, trials=1), tmp_path / "trained", keep=True)
    file = tmp_path / "trained/deployment.yaml"
    log = tmp_path / "run.mcap"
    for words in (("check", file, "--home", tmp_path), ("rollout", file, "--seconds", 1, "--log", log)):
        code, text = command(capsys, *words)
        assert code == 0, text
    assert np.abs(read_run(log).policy["part.predictor.change"]).max() > 0
    assert command(capsys, "replay", log, "--json")[1]["identical"]
