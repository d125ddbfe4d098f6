"""The delay that Playground's walkers survive with a predictor and without, on the velocity estimator."""

import contextlib
import dataclasses
import io
import json
import sys
import time

import numpy as np
from scipy import stats

from benchmarks.transfer import go1
from sim2real_ros.cli import main as sim2real
from sim2real_ros.deployment.loading import load_deployment, resolve
from sim2real_ros.lab.figures.proportions import success_rate
from sim2real_ros.lab.predictor.contract import PredictorRecipe
from sim2real_ros.lab.predictor.training import train_predictor
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.stress.boundaries import stress
from sim2real_ros.lab.stress.selection import choose_axes
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.recipe import RECORD, Recipe
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study

TARGET = 0.06  # s that the Go1 must survive, and that each predictor is trained for
MAX_DELAY = 0.12  # s at which the sweeps end
MOST_ADDED_ERROR = 0.005  # m/s with no delay, at the top of its interval
AXES = ("observation_delay", "command_delay")
TRIALS = 3  # at each delay, as `stress` has by default
SECONDS = 10.0
MODELS = 40  # randomized, and none of them seen in training


def go1_delay(data, folder):
    """Print the Go1's figures, and return whether they meet their targets."""
    base = go1.deployment(data).without_odometry()
    predicting = _trained(base, folder / "go1-predictor")
    survived = _boundaries("Go1", base, predicting)
    no_worse = _no_worse(base, predicting)
    passed = [result.passed for result in _randomized(predicting, TARGET)]
    print(f"With the predictor and {1e3 * TARGET:g} ms, {_share(passed)} randomized models pass.")
    return min(survived) >= TARGET and no_worse


def g1_delay(data, folder):
    """Print the G1's figures. It has no target, so this returns True."""
    imported = folder / "g1"
    if not imported.exists():
        policy = data / "policies/playground/g1_policy.onnx"
        robot = data / "robots/g1_playground/scene_mjx_feetonly_flat_terrain.xml"
        with contextlib.redirect_stdout(io.StringIO()):
            sim2real(
                [
                    "import",
                    str(policy),
                    "--robot",
                    str(robot),
                    "--preset",
                    "playground-g1",
                    "-o",
                    str(imported),
                ]
            )
    base = load_deployment(imported / FILE, no_odometry=True)
    predicting = _trained(base, folder / "g1-predictor")
    with contextlib.closing(CaseRunner(Study(base, derive_ranges(base), SECONDS, go1.GOAL))) as runner:
        failures = [runner.run(Case(seed, ("initial_pose",))).failure for seed in range(TRIALS)]
    print(f"As it is, with its task and no delay: {next(filter(None, failures), 'It passes.')}")
    _boundaries("G1, with no task", _without_task(base), _without_task(predicting))
    return True


def _without_task(deployment):
    """Return the deployment with only a stop or a fall left to fail a run."""
    gates = dataclasses.replace(deployment.settings.gates, task=None)
    settings = dataclasses.replace(deployment.settings, gates=gates)
    return resolve(settings, deployment.path, deployment.text, deployment.backend)


def _trained(base, folder):
    """Return the base with a predictor, as `train predictor` makes it. One that is in `folder` is used again."""
    if not (folder / FILE).exists():
        began = time.process_time()
        runner = CaseRunner(Study(base, derive_ranges(base), Recipe.seconds))
        train_predictor(
            runner, PredictorRecipe(TARGET), folder, lambda text: print(text, file=sys.stderr), keep=True
        )
        print(f"Training took {time.process_time() - began:.0f} s of CPU time.")
    record = json.loads((folder / RECORD).read_text())
    for score in (record["delayed"], record["undelayed"]):
        before = score["before"]["survival"]["value"]
        after = score["after"]["survival"]["value"]
        print(
            f"Held out, at {_ms(score['delay'])}: {before:.0%} survive, and {after:.0%} with it ({score['verdict']})."
        )
    print(f"Held-out RMS error: {json.dumps(record['error'])}")
    return load_deployment(folder / FILE)


def _boundaries(name, base, predicting):
    """Print a Markdown row for each sweep, and return the delays that the predictor's deployment survives."""
    print(f"| {name} | Axis | Survives | Fails at | First failure |\n{'|---' * 5}|")
    _sweep("As it is", base)
    return _sweep("With the predictor", predicting)


def _sweep(label, deployment):
    runner = CaseRunner(Study(deployment, derive_ranges(deployment), SECONDS, go1.GOAL))
    with Batches(runner) as batches:
        sweeps = stress(batches, choose_axes(runner, AXES, 0.0, MAX_DELAY), TRIALS, draws=0).sweeps
    for axis in AXES:
        sweep = sweeps[axis]
        failure = sweep.first_failure[1].failure if sweep.first_failure else "none"
        print(f"| {label} | {axis} | {_ms(sweep.survived)} | {_ms(sweep.failed)} | {failure} |", flush=True)
    return [sweeps[axis].survived or 0.0 for axis in AXES]


def _no_worse(base, predicting):
    """Print how the same randomized models do with no delay, and return whether the predictor costs nothing."""
    before = _randomized(base, 0.0)
    after = _randomized(predicting, 0.0)
    pairs = [(a.error, b.error) for a, b in zip(before, after, strict=True) if a.passed and b.passed]
    errors = np.array(pairs)
    added = errors[:, 1] - errors[:, 0]
    half = stats.t.ppf(0.975, len(added) - 1) * stats.sem(added)
    passed_before = [result.passed for result in before]
    passed_after = [result.passed for result in after]
    print(
        f"With no delay, {_share(passed_before)} pass as it is, and {_share(passed_after)} with the predictor."
    )
    print(
        f"On the {len(added)} that pass both, the velocity error is {errors[:, 0].mean():.4f} and "
        f"{errors[:, 1].mean():.4f} m/s: a change of {added.mean():+.4f} ± {half:.4f}."
    )
    return sum(passed_after) >= sum(passed_before) and added.mean() + half <= MOST_ADDED_ERROR


def _randomized(deployment, delay):
    """Run the randomized models, each with its own goal and pushes. A lost command would be more delay, so none is."""
    fixed = {"observation_delay": delay, "action_hold": 0.0}
    with contextlib.closing(CaseRunner(Study(deployment, derive_ranges(deployment), SECONDS))) as runner:
        return [runner.run(Case(seed, fixed=fixed)) for seed in range(MODELS)]


def _share(outcomes):
    rate = success_rate(outcomes)
    return f"{sum(outcomes)} of {len(outcomes)} ({rate.low:.0%} to {rate.high:.0%})"


def _ms(seconds):
    return "–" if seconds is None else f"{1e3 * seconds:g} ms"
