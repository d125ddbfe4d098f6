"""Compare the training remedies on the bundled arm, with payloads and frictions outside the training ranges."""

import dataclasses
import sys

import numpy as np
import yaml
from scipy import stats

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.recipe import Recipe
from sim2real_ros.lab.train.training import train
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study

ROBOTS = 12  # randomized models in each column, for each seed
SECONDS = 3.0  # of each run
RECIPE = Recipe(rounds=3, episodes=30, trials=4)
# A correction that sees only what the policy sees is a change to the policy, whose own weights stay frozen.
_OWN = tuple(yaml.safe_load(ARM.read_text())["policy"]["observations"])
# Whether it trains on randomized models, and how its recipe differs.
REMEDIES = {
    "base": None,
    "randomization alone": (True, {"observations": _OWN}),
    "adaptation": (True, {"observations": _OWN, "latent": 6}),
    "residual alone": (False, {}),
    "residual, randomized": (True, {}),
    "all together": (True, {"latent": 6}),
}
# Training draws 0 to 1 kg, and a friction of 0 to 2% of each effort limit. Swaps take those to 1.5 kg and 2.8%.
PAYLOADS = (1.5, 2.0)
FRICTIONS = (0.03, 0.04)
COLUMNS = {
    "in range": (None, None),
    "payload held out": (PAYLOADS, None),
    "friction held out": (None, FRICTIONS),
    "both": (PAYLOADS, FRICTIONS),
}


def ranges():
    """Return the randomization ranges that the remedies are trained on."""
    return derive_ranges(load_deployment(ARM), latency=0.005, payload=1.0)


def trained(remedy, seed, folder):
    """Train a remedy, and return its deployment. One that is in `folder` already is not trained again."""
    if REMEDIES[remedy] is None:
        return load_deployment(ARM)
    randomized, changes = REMEDIES[remedy]
    training_ranges = ranges()
    folder = folder / f"{remedy.replace(',', '').replace(' ', '-')}-{seed}"
    if not (folder / FILE).exists():
        print(f"training {folder.name}", file=sys.stderr)
        if not randomized:  # one robot, in the middle of every range, as a calibration would give
            middles = {key: (span.low + span.high) / 2 for key, span in training_ranges.ranges.items()}
            middles |= {"friction_swap": 1.0, "action_hold": 0.0, "push.tool": 0.0}
            fixed = {
                key: dataclasses.replace(span, low=middles[key], high=middles[key], nominal=None)
                for key, span in training_ranges.ranges.items()
                if not key.startswith("initial_pose")
            }
            training_ranges = dataclasses.replace(training_ranges, ranges=training_ranges.ranges | fixed)
        runner = CaseRunner(Study(load_deployment(ARM), training_ranges, RECIPE.seconds))
        train(runner, dataclasses.replace(RECIPE, seed=seed, **changes), folder, keep=True)
    return load_deployment(folder / FILE)


def _cases(deployment, seed, payloads, frictions):
    """Yield one column's cases. Every remedy gets the same ones.

    All but the payload and the friction is randomized, and nothing changes during a run.
    """
    for number in range(seed * ROBOTS, (seed + 1) * ROBOTS):
        fixed = {"payload_swap.tool": 0.0, "friction_swap": 1.0}
        payload_draw, friction_draw = np.random.default_rng(number).random(2)
        if payloads:
            fixed["payload.tool"] = float(np.interp(payload_draw, (0, 1), payloads))
        if frictions:
            share = float(np.interp(friction_draw, (0, 1), frictions))
            fixed |= {f"coulomb_friction.{n}": share * j.effort for n, j in deployment.robot.joints.items()}
        yield Case(number, fixed=fixed)


def interval(values):
    """Return the mean and its 95% Student interval, as text."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.1f} ± {half:.1f}"


def comparison(folder, seeds):
    """Print a Markdown table of each remedy's mean error in mm. It has no target, so it returns True."""
    print(f"| Remedy | {' | '.join(COLUMNS)} | Within tolerance | Stopped |\n{'|---' * (len(COLUMNS) + 3)}|")
    for remedy in REMEDIES:
        means = []
        results = []
        for seed in range(seeds):
            deployment = trained(remedy, seed, folder)
            runner = CaseRunner(Study(deployment, ranges(), SECONDS))
            found = [
                [runner.run(case) for case in _cases(deployment, seed, *held)] for held in COLUMNS.values()
            ]
            means.append([1e3 * np.mean([r.error for r in runs if r.error is not None]) for runs in found])
            results += [result for runs in found for result in runs]
        cells = [remedy, *map(interval, np.transpose(means))]
        cells.append(f"{np.mean([result.passed for result in results]):.0%}")
        cells.append(f"{sum(result.seconds < SECONDS - 0.05 for result in results)} of {len(results)}")
        print(f"| {' | '.join(cells)} |", flush=True)
    return True
