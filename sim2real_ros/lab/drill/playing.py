"""Play the catalogue of drills against a deployment, as `sim2real drill` does."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.files import MEGABYTE
from sim2real_ros.lab.drill.catalogue import (
    among_policies,
    implausible_settings,
    in_process,
    keep,
    on_the_graph,
    start_on_the_graph,
)
from sim2real_ros.lab.drill.family import Family
from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.lab.trials.workers import local_cores
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.sim.cameras.recorded import refuse_recorded_frames

MOST_WORKERS = 4  # by default. With more, the longest drill alone sets the time.
_LARGE_MODEL = 100 * MEGABYTE


def default_workers(deployment: Deployment) -> int:
    """Return how many stacks to drill on: one for each core, unless a single one may already fill the computer."""
    policy = deployment.settings.policy
    is_large = policy.inference_time > 0 or policy.model.stat().st_size > _LARGE_MODEL
    if is_large or deployment.backend != "mujoco":
        return 1
    return min(local_cores(), MOST_WORKERS)


def play_drills(
    deployment: Deployment,
    bringup: Bringup | None,
    goal: Sequence[float] | None,
    home: Path | None,
    progress: Callable[[str], None],
    family: Family | None = None,
    workers: int = 1,
) -> tuple[list[DrillResult], Path | None]:
    """Return each drill's result, and the file under `home` that keeps them for the gates, if any.

    Without a `bringup`, the drills on the graph are left out. A pass is then no evidence, but a failure is.
    A further policy's `family` adds the drills of its switches. With several `workers`, that many stacks share the
    drills on the graph, while this process plays the others.
    """
    refuse_recorded_frames(deployment, "a drill")
    results = []
    with contextlib.closing(_every_drill(deployment, bringup, goal, family, workers)) as drills:
        # No drill means anything with implausible settings, so then none is played.
        for result in implausible_settings(deployment) or drills:
            results.append(result)
            progress(f"{len(results):3d} {result.status:4s} {result.name}")
    failed = any(result.status == "FAIL" for result in results)
    if bringup is None and not failed:
        return results, None
    return results, keep(deployment, home, results)


def _every_drill(
    deployment: Deployment,
    bringup: Bringup | None,
    goal: Sequence[float] | None,
    family: Family | None,
    workers: int,
) -> Generator[DrillResult, None, None]:
    with contextlib.ExitStack() as background:
        graph_results: Iterable[DrillResult] = ()
        if bringup is not None and workers > 1:
            graph_results = background.enter_context(start_on_the_graph(bringup, goal, workers)).results()
        elif bringup is not None:
            graph_results = on_the_graph(bringup, goal)
        yield from in_process(deployment, goal)
        if family is not None:
            yield from among_policies(family)
        yield from graph_results
