"""PPO against imitation on the Playground Go1, whose policy tracks its velocity goal poorly on its own model too."""

import concurrent.futures
import json
import multiprocessing
import os
import shutil
import sys
import time

import numpy as np
from scipy import stats

from benchmarks.transfer import go1
from benchmarks.transfer.comparison import interval
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.ppo.budget import Budget
from sim2real_ros.lab.train.ppo.scores import Outcome, OutcomeRunner
from sim2real_ros.lab.train.recipe import Recipe
from sim2real_ros.lab.train.training import train
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study

FIRST_SEED = 1  # PPO's settings were chosen on seed 0
LATENCY = 0.003  # s. With none measured, the ranges go to 40 ms, and the delay would be what fails.
WORKERS = min(2, len(os.sched_getaffinity(0)))
CORE_MINUTES = 40  # the target for all of it: 20 minutes on two cores
ROBOTS = 32  # for each seed. No training saw them, not even to judge its result.
METHODS = ("Base", "Imitation", "PPO")


def _cases(seed):
    """Return each column's cases. Every method gets the same ones."""
    numbers = range(seed * ROBOTS, (seed + 1) * ROBOTS)
    return {
        "Randomized": [Case(number) for number in numbers],
        "Nominal": [Case(number, drawn=()) for number in numbers[: ROBOTS // 2]],
        "Told to stand": [Case(number, goal=(0.0, 0.0, 0.0)) for number in numbers[: ROBOTS // 4]],
    }


def _measure(data, output, method, seed):
    """Return one method's results for one seed. Those in the folder `output` are not measured again."""
    file = output / f"go1-{method.lower()}-{seed}.json"
    if not file.exists():
        folder = file.with_suffix("")
        shutil.rmtree(folder, ignore_errors=True)  # left by a run that was interrupted
        write_whole(file, json.dumps(_train_and_try(data, folder, method, seed), default=vars))
    result = json.loads(file.read_text())
    for runs in result["outcomes"].values():
        runs[:] = [Outcome(**each) for each in runs]
    return result


def _train_and_try(data, folder, method, seed):
    """Train with the command's defaults. Return each column's outcomes, the verdict, and the CPU time."""
    from sim2real_ros.lab.train.ppo.training import (
        train_ppo,
    )  # here, so that the other figures need no PyTorch

    deployment = go1.deployment(data)
    ranges = derive_ranges(deployment, latency=LATENCY)
    recipe = Recipe(seed=seed)
    study = Study(deployment, ranges, recipe.seconds)
    accepted = False
    start = time.process_time()
    if method == "PPO":
        accepted = train_ppo(study, recipe, Budget(), folder, keep=True).helps
    elif method == "Imitation":
        accepted = train(CaseRunner(study), recipe, folder, keep=True).helps
    seconds = time.process_time() - start
    if method != "Base":
        deployment = load_deployment(folder / FILE)
    runner = OutcomeRunner(Study(deployment, ranges, recipe.seconds))
    outcomes = {name: [runner.outcome(case) for case in cases] for name, cases in _cases(seed).items()}
    error = _mean_error(outcomes["Randomized"])
    print(
        f"{method}, seed {seed}: {error:.1f} mm/s, after {seconds:.0f} s of training",
        file=sys.stderr,
        flush=True,
    )
    return {
        "outcomes": outcomes,
        "accepted": accepted,
        "seconds": seconds,
        "cpu": time.process_time() - start,
    }


def _mean_error(outcomes):
    """Return the mean velocity error of the runs that lasted, in mm/s."""
    return 1e3 * np.mean([each.error for each in outcomes if each.error is not None])


def _errors(results, column):
    return np.array([_mean_error(result["outcomes"][column]) for result in results])


def _runs(results):
    return [each for result in results for column in result["outcomes"].values() for each in column]


def _print_table(by_method):
    columns = list(_cases(0))
    heads = [
        "Method",
        *columns,
        "Change, randomized",
        "Passed",
        "Trips",
        "Falls",
        "Accepted",
        "CPU s to train",
    ]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    base = _errors(by_method["Base"], "Randomized")
    for method, results in by_method.items():
        runs = _runs(results)
        is_trained = method != "Base"
        cells = [method, *(interval(_errors(results, column)) for column in columns)]
        cells.append(interval(_errors(results, "Randomized") - base) if is_trained else "–")
        cells.append(f"{sum(each.passed for each in runs)} of {len(runs)}")
        cells.append(str(sum(each.tripped for each in runs)))
        cells.append(str(sum(each.fell for each in runs)))
        if is_trained:
            cells.append(f"{sum(result['accepted'] for result in results)} of {len(results)}")
            cells.append(f"{np.mean([result['seconds'] for result in results]):.0f}")
        else:
            cells += ["–", "–"]
        print(f"| {' | '.join(cells)} |")


def _beats_base(results, base):
    """Return whether the 95% interval of the change in error lies under 0, with no more trips or falls."""
    changes = _errors(results, "Randomized") - _errors(base, "Randomized")
    highest = changes.mean() + stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes)
    stopped = sum(each.tripped or each.fell for each in _runs(results))
    stopped_before = sum(each.tripped or each.fell for each in _runs(base))
    return bool(highest < 0 and stopped <= stopped_before)


def against_imitation(data, output, seeds):
    """Print a Markdown table of errors in mm/s. Return whether PPO beats the base in time, and imitation does not."""
    start = time.monotonic()
    output.mkdir(parents=True, exist_ok=True)
    numbers = range(FIRST_SEED, FIRST_SEED + seeds)
    with concurrent.futures.ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool:
        jobs = {
            (method, n): pool.submit(_measure, data, output, method, n) for n in numbers for method in METHODS
        }
        by_method = {method: [jobs[method, n].result() for n in numbers] for method in METHODS}
    _print_table(by_method)
    minutes = (time.monotonic() - start) / 60
    core_minutes = sum(result["cpu"] for results in by_method.values() for result in results) / 60
    print(f"It took {core_minutes:.1f} core-minutes, and {minutes:.1f} minutes on {WORKERS} workers.")
    beats = {method: _beats_base(by_method[method], by_method["Base"]) for method in METHODS[1:]}
    for method, does in beats.items():
        print(f"{method} {'beats' if does else 'does not beat'} the base.")
    return beats["PPO"] and not beats["Imitation"] and core_minutes <= CORE_MINUTES
