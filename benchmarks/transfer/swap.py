"""The arm holds a goal, and is handed a payload at half time."""

import numpy as np

from benchmarks.transfer.comparison import interval, ranges, trained
from sim2real_ros.lab.figures.page import new_plot
from sim2real_ros.lab.train.recipe import LATENT, STAGE
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study

SECONDS = 6.0
PAYLOAD = 1.0  # kg
GOALS = 6  # for each seed
REMEDIES = ("base", "residual, randomized", "all together")


def _trace(runner, seed):
    """Run one swap, and return a row for each tick: the time from the swap, the distance in mm, and any latent."""
    loop = runner.episode(Case(seed, ("initial_pose",), {"payload_swap.tool": PAYLOAD}))
    rows = []
    while not loop.over:
        loop.tick()
        latent = loop.policy.runner.parts.get(f"{STAGE}.{LATENT}", np.empty(0)).ravel()
        rows.append([loop.ticks * loop.robot.period - SECONDS / 2, 1e3 * runner.distance(loop), *latent])
    assert not loop.stops, loop.stops
    return np.array(rows)


def _figures(trace, tolerance):
    """Return the distance before, at its peak and after, the latent's shift and spread, and the time to recover."""
    time = trace[:, 0]
    distance = trace[:, 1]
    latent = trace[:, 2:]
    before = (time > -0.5) & (time <= 0)
    after = time > SECONDS / 2 - 0.5
    outside = time[(time > 0) & (distance > tolerance)]
    return (
        distance[before].mean(),
        distance[time > 0].max(),
        distance[after].mean(),
        np.linalg.norm(latent[after].mean(axis=0) - latent[before].mean(axis=0)),
        np.linalg.norm(latent[before].std(axis=0)),
        np.inf if distance[after].max() > tolerance else outside.max(initial=0.0),
    )


def swap(folder, seeds):
    """Print how each remedy recovers, and draw payload-swap.png in `folder`.

    Return whether the last remedy recovers in most runs, with a latent that clearly moves.
    """
    print("| Remedy | Before, mm | Peak, mm | After, mm | Back within tolerance | The latent moves by |")
    print("|---" * 6 + "|")
    figure, (errors, latents) = new_plot(2, 2, 2.6)
    for remedy in REMEDIES:
        found = []
        for seed in range(seeds):
            deployment = trained(remedy, seed, folder)
            runner = CaseRunner(Study(deployment, ranges(), SECONDS))
            tolerance = 1e3 * deployment.settings.gates.task.tolerance
            traces = [_trace(runner, number) for number in range(seed * GOALS, (seed + 1) * GOALS)]
            found.append([_figures(trace, tolerance) for trace in traces])
            if seed == 0:
                shown = traces[0][traces[0][:, 0] > -1]
                errors.plot(shown[:, 0], shown[:, 1], label=remedy)
        *means, moved, spread, _ = np.mean(found, axis=1).T
        times = np.array(found)[..., -1].ravel()
        back = times[np.isfinite(times)]
        cells = [remedy, *map(interval, means), f"{len(back)} of {len(times)}"]
        if len(back):
            cells[-1] += f", after {np.median(back):.2f} s (median)"
        cells.append(f"{interval(moved)}; at rest it varies by {spread.mean():.2f}" if moved.any() else "–")
        print(f"| {' | '.join(cells)} |", flush=True)
    errors.axhline(tolerance, color="grey", linestyle="--", linewidth=1, label="tolerance")
    errors.set(xlabel="s from the swap", ylabel="distance from the goal, mm", ylim=(0, None))
    errors.legend(frameon=False)
    latents.plot(shown[:, 0], shown[:, 2:])
    latents.set(xlabel="s from the swap", ylabel="latent, standard deviations")
    figure.savefig(folder / "payload-swap.png", dpi=80)
    return bool(np.median(times) < np.inf and moved.mean() > 3 * spread.mean())
