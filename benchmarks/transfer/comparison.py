"""The bundled arm with each remedy, on payloads and frictions that training never drew."""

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

ROBOTS, SECONDS = 12, 3.0  # in each column, for each seed
RECIPE = Recipe(rounds=3, episodes=30, trials=4)
# A correction that sees only what the policy sees is a change to the policy, whose own weights stay frozen.
_OWN = tuple(yaml.safe_load(ARM.read_text())["policy"]["observations"])
# Whether it trains on drawn robots, and how its recipe differs.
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
    return derive_ranges(load_deployment(ARM), latency=0.005, payload=1.0)


def trained(remedy, seed, folder):
    """Its deployment. One that is in `folder` already is not trained again."""
    if REMEDIES[remedy] is None:
        return load_deployment(ARM)
    (randomized, changes), spans = REMEDIES[remedy], ranges()
    folder = folder / f"{remedy.replace(',', '').replace(' ', '-')}-{seed}"
    if not (folder / FILE).exists():
        print(f"training {folder.name}", file=sys.stderr)
        if not randomized:  # one robot, in the middle of every range, as a calibration would give
            middles = {key: (span.low + span.high) / 2 for key, span in spans.ranges.items()}
            middles |= {"friction_swap": 1.0, "action_hold": 0.0, "push.tool": 0.0}
            fixed = {
                key: dataclasses.replace(span, low=middles[key], high=middles[key], nominal=None)
                for key, span in spans.ranges.items()
                if not key.startswith("initial_pose")
            }
            spans = dataclasses.replace(spans, ranges=spans.ranges | fixed)
        rig = CaseRunner(Study(load_deployment(ARM), spans, RECIPE.seconds))
        train(rig, dataclasses.replace(RECIPE, seed=seed, **changes), folder, keep=True)
    return load_deployment(folder / FILE)


def _cases(deployment, seed, payloads, frictions):
    """All else is drawn, but nothing changes during the run. Every remedy meets the same robots."""
    for number in range(seed * ROBOTS, (seed + 1) * ROBOTS):
        fixed = {"payload_swap.tool": 0.0, "friction_swap": 1.0}
        load, drag = np.random.default_rng(number).random(2)
        if payloads:
            fixed["payload.tool"] = float(np.interp(load, (0, 1), payloads))
        if frictions:
            share = float(np.interp(drag, (0, 1), frictions))
            fixed |= {f"coulomb_friction.{n}": share * j.effort for n, j in deployment.robot.joints.items()}
        yield Case(number, fixed=fixed)


def interval(values):
    """The mean, and Student's 95% interval of it."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.1f} ± {half:.1f}"


def comparison(folder, seeds):
    print(f"| Remedy | {' | '.join(COLUMNS)} | Within tolerance | Stopped |\n{'|---' * (len(COLUMNS) + 3)}|")
    for remedy in REMEDIES:
        means = []
        results = []
        for seed in range(seeds):
            deployment = trained(remedy, seed, folder)
            rig = CaseRunner(Study(deployment, ranges(), SECONDS))
            found = [[rig.run(case) for case in _cases(deployment, seed, *held)] for held in COLUMNS.values()]
            means.append([1e3 * np.mean([r.error for r in runs if r.error is not None]) for runs in found])
            results += [result for runs in found for result in runs]
        cells = [remedy, *map(interval, np.transpose(means))]
        cells.append(f"{np.mean([result.passed for result in results]):.0%}")
        cells.append(f"{sum(result.seconds < SECONDS - 0.05 for result in results)} of {len(results)}")
        print(f"| {' | '.join(cells)} |", flush=True)
    return True
