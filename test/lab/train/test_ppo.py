"""A residual trained by PPO: its export, its episodes, its verdict and its command."""

import contextlib
import dataclasses
import json
import random

import numpy as np
import onnxruntime
import pytest

pytest.importorskip("stable_baselines3")

import gymnasium
import torch
from support.studies import arm_rig, command

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM, example_path
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.train.derived import as_text, source_data
from sim2real_ros.lab.train.environment import TRIP_PENALTY, TwinEnv
from sim2real_ros.lab.train.ppo import learner as learning
from sim2real_ros.lab.train.ppo.budget import Budget
from sim2real_ros.lab.train.ppo.episodes import TrainingEpisodes
from sim2real_ros.lab.train.ppo.learner import Learner, own_random_state
from sim2real_ros.lab.train.ppo.scores import Comparison, Outcome, OutcomeRunner
from sim2real_ros.lab.train.ppo.training import train_ppo, validation_cases
from sim2real_ros.lab.train.recipe import Recipe
from sim2real_ros.lab.trials.cases import Case, Study
from sim2real_ros.record.reader import read_run

pytestmark = pytest.mark.xdist_group("ppo")
LIMIT = np.array([0.5, 2.0])
RECIPE = Recipe(seconds=1.0, trials=4)
ARM_LIMIT = 0.25 * np.array([60, 80, 50, 15, 15, 10]) / [200, 300, 200, 60, 40, 20]
# A payload that the arm's policy does not know, so that it stops under its goal.
SAGGING = "{version: 1, ranges: {payload.tool: {low: 0.9, high: 1.1}}}"


@contextlib.contextmanager
def small_updates():
    """256 steps in an update, from 4 robots."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learning, "ROLLOUT", 64)
        patch.setattr(learning, "ENVIRONMENTS", 4)
        yield


class Pointing(gymnasium.Env):
    """The best action is 0.5 and −0.5 times a signal, which comes far from zero and at a large scale."""

    observation_space = gymnasium.spaces.Box(-1e6, 1e6, (2,), np.float32)
    action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)

    def __init__(self, signals):
        self._random = signals

    def reset(self, *, seed=None, options=None):
        self._signal = self._random.uniform(-1, 1)
        return np.array([1000 + 100 * self._signal, 7], np.float32), {}

    def step(self, action):
        miss = action - self._signal * np.array([0.5, -0.5])
        return self.reset()[0], float(1 / (1 + miss @ miss)), True, False, {}


def pointer(seed, updates):
    with own_random_state(), small_updates():
        signals = np.random.default_rng(0)
        learner = Learner(lambda: Pointing(signals), LIMIT, 1.0, seed)
        for _ in range(updates):
            learner.update(0.0)
    return learner


def run_model(model, rows):
    session = onnxruntime.InferenceSession(model)
    return np.vstack([session.run(None, {"obs": row[None].astype(np.float32)})[0] for row in rows])


def test_the_residual_starts_at_zero():
    assert not run_model(pointer(0, 0).onnx(), np.array([[900, 7], [1100, -50]])).any()


def test_it_learns_and_its_onnx_model_is_the_librarys_deterministic_policy():
    learner = pointer(0, 15)
    best = np.outer([-0.6, 0.6], [0.5, -0.5]) * LIMIT
    assert run_model(learner.onnx(), np.array([[940, 7], [1060, 7]])) == pytest.approx(best, rel=0.4)

    weights = learner.weights()
    weights["action_net.weight"] *= 3  # so that the action's clip acts too
    learner.restore(weights)
    rows = np.column_stack([np.linspace(0, 2000, 201), np.full(201, 7)])  # far past the observation's clip
    exported = run_model(learner.onnx(), rows)
    assert exported == pytest.approx(learner.act(rows), abs=1e-5)
    assert np.abs(exported).max(axis=0) == pytest.approx(LIMIT)
    with_the_constant_changed = rows + np.array([0, 5])
    assert run_model(learner.onnx(), with_the_constant_changed) == pytest.approx(exported, abs=1e-6)


def test_a_seed_decides_the_weights_and_the_callers_generators_are_left_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    assert pointer(1, 2).onnx() == pointer(1, 2).onnx() != pointer(2, 2).onnx()
    assert states() == before


def train_briefly(seed, folder):
    with small_updates():
        recipe = dataclasses.replace(RECIPE, seed=seed)
        return train_ppo(arm_rig(RECIPE.seconds).study, recipe, Budget(768), folder, keep=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """So short a training beats the base by chance, so this takes the first seed that does."""
    for seed in range(10):
        folder = tmp_path_factory.mktemp("ppo")
        if train_briefly(seed, folder).chosen:
            return folder / "deployment.yaml"
    pytest.fail("No seed's checkpoint was chosen over the base.")


def record_of(deployment):
    return json.loads((deployment.parent / "training.json").read_text())


@pytest.mark.long
def test_the_same_seed_writes_the_same_files_and_no_others(trained, tmp_path):
    train_briefly(record_of(trained)["recipe"]["seed"], tmp_path)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert set(files) == {"deployment.yaml", "ranges.yaml", "residual.onnx", "samples.jsonl", "training.json"}
    assert files == {path.name: path.read_bytes() for path in trained.parent.iterdir()}


def test_the_written_model_is_the_checkpoint_that_did_best_on_other_robots_than_the_held_out(trained):
    record = record_of(trained)
    recipe = dataclasses.replace(RECIPE, seed=record["recipe"]["seed"])
    assert (record["version"], record["method"], record["steps"]) == (2, "ppo", 768)
    errors = {each["steps"]: each["score"]["error"] for each in record["checkpoints"]}
    assert list(errors) == [0, 256, 512, 768]
    assert record["chosen"] == min(errors, key=errors.get)
    assert not set(validation_cases(recipe)) & set(recipe.held_out)
    rig = arm_rig(recipe.seconds, trained)
    on_validation = np.mean([rig.run(Case(seed)).error for seed in validation_cases(recipe)])
    on_held_out = np.mean([rig.run(Case(seed)).error for seed in recipe.held_out])
    assert on_validation == pytest.approx(min(errors.values()))
    assert on_held_out == pytest.approx(record["after"]["error"])


def test_the_result_passes_check_keeps_its_bounds_and_replays(trained, tmp_path, capsys):
    assert command(capsys, "check", trained, "--home", tmp_path)[0] == 0
    arm_rig(1.0, trained).run(Case(0), tmp_path / "run.mcap")
    residual = read_run(tmp_path / "run.mcap").policy["part.residual"]
    assert residual.any()
    settings = load_deployment(trained).settings.policy.residual
    assert settings.limit.resolve(load_deployment(ARM).joints) == pytest.approx(ARM_LIMIT, rel=1e-3)
    assert (np.abs(residual) <= ARM_LIMIT * 1.001).all()
    assert command(capsys, "replay", tmp_path / "run.mcap", "--json")[1]["identical"]


def test_the_environment_with_the_networks_own_actions_repeats_the_deployments_run(trained):
    rig = arm_rig(1.0, trained)
    env = TwinEnv(trained, rig.study.randomization, "residual", seconds=1.0)
    session = onnxruntime.InferenceSession(trained.parent / "residual.onnx")
    errors = {}
    for share in (1.0, 0.0):
        observation, _ = env.reset(options={"case": 3})
        over = False
        while not over:
            wanted = session.run(None, {"obs": observation[None]})[0][0]
            observation, _, _, over, info = env.step(share * wanted / env.bounds.limit)
        errors[share] = info["task_error"]
    assert errors[1.0] == pytest.approx(rig.run(Case(3)).error, abs=1e-7)
    assert errors[0.0] != pytest.approx(errors[1.0], abs=1e-5)


def test_an_action_is_held_to_the_residuals_limit_and_rise_time(trained):
    env = TwinEnv(trained, control="residual")
    names = load_deployment(trained).builder.residual.names
    places = [index for index, name in enumerate(names) if name.startswith("last_residual")]
    first = env.reset(options={"case": 0})[0][places]
    seen = np.array([env.step(np.array([0, 0, 0, 0, 0, 50.0]))[0][places] for _ in range(8)])
    expected = np.minimum(first[5] + 0.2 * ARM_LIMIT[5] * np.arange(1, 9), ARM_LIMIT[5])  # 0.1 s is 5 steps
    assert seen[:, 5] == pytest.approx(expected, rel=1e-3)


def test_no_episode_gains_by_tripping_however_heavy_the_penalties(trained):
    recipe = dataclasses.replace(RECIPE, effort_penalty=1e3, slew_penalty=1e6)
    episodes = TrainingEpisodes(arm_rig(1.0, trained).study, recipe, iter([0]))
    episodes.reset()
    rewards = [episodes.step(np.full(6, (-1.0) ** step))[1] for step in range(6)]
    assert 0 < min(rewards) <= max(rewards) < 1e-5
    assert episodes.step(np.full(6, np.nan))[1:3] == (-TRIP_PENALTY, True)


def test_a_fall_is_counted_and_its_error_is_not():
    deployment = load_deployment(example_path("example:quadruped"))
    runner = OutcomeRunner(Study(deployment, derive_ranges(deployment), 4.0, (0.0, 0.0, 0.0)))
    push = next(key for key in runner.study.randomization.ranges if key.startswith("push"))
    calm = runner.outcome(Case(0, ()))
    assert (calm.tripped, calm.fell, calm.error < 0.1) == (False, False, True)
    assert runner.outcome(Case(0, (), {push: 300.0})) == Outcome(False, None, tripped=True, fell=True)


def lasted(*errors):
    return [Outcome(error < 10, error, False, False) for error in errors]


@pytest.mark.parametrize(
    ("after", "shortfall"),
    [
        (lasted(4, 4, 4.5, 4.5), ""),
        (lasted(5, 5, 5, 5), "It does not lower"),
        (lasted(1, 7, 2, 6), "less than chance"),
        (lasted(0, 0, 0, 11), "Fewer runs pass"),
        ([*lasted(1, 1, 1), Outcome(False, None, True, False)], "stops more runs"),
        ([*lasted(1, 1, 1), Outcome(False, None, False, True)], "More robots fall"),
    ],
)
def test_a_residual_beats_the_base_only_with_a_sure_gain_and_no_more_trips_or_falls(after, shortfall):
    found = Comparison.of(lasted(5, 5, 5, 5), after).shortfall
    assert shortfall in found
    assert bool(found) == bool(shortfall)


def test_errors_are_compared_robot_by_robot_where_both_runs_lasted():
    tripped = Outcome(False, None, True, False)
    found = Comparison.of([*lasted(5, 6, 7, 9), tripped], [*lasted(4, 4, 4), tripped, *lasted(0)])
    assert found.error_change == pytest.approx(-2)
    assert found.error_margin == pytest.approx(4.303 / np.sqrt(3), rel=1e-3)  # Student's t for 2 degrees
    assert "Too few" in Comparison.of([tripped] * 4, lasted(1, 1, 1, 1)).shortfall


@pytest.mark.parametrize(
    ("budget", "share"),
    [
        (Budget(), 0.01),
        (Budget(3000), 0.5),
        (Budget(None, 2), 0.25),
        (Budget(15_000, 2), 0.1),
        (Budget(15_000, 0.5), 1),
    ],
)
def test_the_clock_paces_training_only_where_no_steps_are_given(budget, share):
    assert budget.share_used(1500, 30.0) == share


def test_the_command_says_when_it_does_not_beat_the_base_and_writes_nothing(tmp_path, capsys):
    (tmp_path / "r.yaml").write_text(SAGGING)
    words = ["--method=ppo", "--timesteps=1", "--minutes=60", "--trials=4", "--seconds=1", "--home", tmp_path]
    data = source_data(load_deployment(ARM))
    data["safety"]["blend_time"] = 1.5  # so the runs end before their error counts
    (tmp_path / "slow.yaml").write_text(as_text(data, "The arm, with a long blend."))
    words += ["--ranges", tmp_path / "r.yaml", "-o", tmp_path / "out"]
    with small_updates():
        code, text = command(capsys, "train", "residual", tmp_path / "slow.yaml", *words)
    assert code == 1
    assert "It does not beat the base, so nothing is written. No checkpoint did better" in text
    assert "100%: 256 steps" in text
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["adapter", "--method=ppo"], "PPO trains no adapter"),
        (["residual", "--method=ppo", "--rounds=2"], "--method ppo takes no --rounds"),
        (["residual", "--minutes=2"], "needs --method ppo"),
        (["vision", "--method=ppo"], "`train vision` takes no --method"),
    ],
)
def test_flags_of_another_method_are_refused(tmp_path, capsys, words, cause):
    code, text = command(capsys, "train", words[0], ARM, *words[1:], "-o", tmp_path / "out")
    assert (code, cause in text) == (2, True), text


def test_a_deployment_with_no_task_has_no_reward(tmp_path, capsys):
    data = source_data(load_deployment(ARM))
    del data["gates"]
    (tmp_path / "idle.yaml").write_text(as_text(data, "The arm, with no task."))
    words = ["--method=ppo", "--home", tmp_path, "-o", tmp_path / "out"]
    code, text = command(capsys, "train", "residual", tmp_path / "idle.yaml", *words)
    assert (code, "gates.task" in text, (tmp_path / "out").exists()) == (2, True, False), text


@pytest.mark.long
def test_the_command_lifts_a_sagging_arm(tmp_path, capsys):
    (tmp_path / "r.yaml").write_text(SAGGING)
    words = ["--method=ppo", "--timesteps=80000", "--trials=12", "--seconds=3", "--json"]
    words += ["--ranges", tmp_path / "r.yaml", "--home", tmp_path, "-o", tmp_path / "out"]
    code, found = command(capsys, "train", "residual", ARM, *words)
    assert code == 0
    assert found["after"]["error"] < 0.7 * found["before"]["error"]
    assert command(capsys, "check", found["deployment"], "--home", tmp_path)[0] == 0
