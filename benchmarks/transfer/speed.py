"""How fast `stress` runs the Go1: on one core beside a bare loop, and on two workers beside one."""

import functools
import statistics
import time

from benchmarks.transfer import go1
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.stress.axes import DELAY, stress_axes
from sim2real_ros.lab.stress.boundaries import axis_case
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study

SECONDS = 10.0
REPEATS = 15
CASES = 60


def _runner(data):
    deployment = go1.deployment(data)
    return CaseRunner(Study(deployment, derive_ranges(deployment, latency=0.005), SECONDS, go1.GOAL))


def _real_time_factor(run):
    """Return simulated seconds per CPU second. A run that falls counts only for as long as it lasted."""
    began = time.process_time()
    return run() / (time.process_time() - began)


def per_core(data):
    """Print each loop's speed on one core, and return whether `stress` has at least half the bare loop's.

    The loops take turns, so that each ratio's two sides see the same machine.
    """
    runner = _runner(data)
    bare = go1.BareLoop(data)
    delay = stress_axes(runner)[DELAY]

    def walk(seed):
        assert bare.run(SECONDS) > 0.8 * go1.GOAL[0] * SECONDS, "the bare loop does not walk"
        return SECONDS

    loops = {
        "bare loop": walk,
        "`stress`, along an axis (8 ms of delay)": lambda seed: (
            runner.run(axis_case(delay, 0.008, seed)).seconds
        ),
        "`stress`, randomized models": lambda seed: runner.run(Case(seed)).seconds,
    }
    factors = []
    for seed in range(REPEATS + 1):
        factors.append([_real_time_factor(functools.partial(loop, seed)) for loop in loops.values()])
    del factors[0]  # the first round warms up
    print("| Loop | × real time | Of the bare loop: median (quartiles) |\n|---|---|---|")
    medians = []
    for column, name in enumerate(loops):
        low, median, high = statistics.quantiles([row[column] / row[0] for row in factors])
        medians.append(median)
        factor = statistics.median(row[column] for row in factors)
        print(f"| {name} | {factor:.0f} | {median:.2f} ({low:.2f} to {high:.2f}) |")
    return min(medians) >= 0.5


def two_workers(data):
    """Print the speed of two workers beside one, and return whether it is 1.7 times as high, with equal results.

    It goes by the wall clock, so it needs two idle cores.
    """
    runner = _runner(data)
    times = {}
    results = {}
    for workers in (1, 2):
        began = time.perf_counter()
        with Batches(runner, workers) as batches:
            batches.run([Case(CASES + seed) for seed in range(6)])
            ready = time.perf_counter()
            results[workers] = batches.run([Case(seed) for seed in range(CASES)])
            times[workers] = time.perf_counter() - ready
        print(
            f"{workers}: {ready - began:.1f} s to start and warm up, then {times[workers]:.1f} s for {CASES} runs"
        )
    same = results[1] == results[2]
    print(
        f"Two workers are {times[1] / times[2]:.2f}× one. The results {'are identical' if same else 'DIFFER'}."
    )
    return same and times[1] / times[2] >= 1.7
