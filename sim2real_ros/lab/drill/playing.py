"""Play the catalogue of drills against a deployment, as `sim2real drill` does."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.drill.catalogue import (
    among_policies,
    implausible_settings,
    in_process,
    keep,
    on_the_graph,
)
from sim2real_ros.lab.drill.family import Family
from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.sim.cameras.recorded import refuse_recorded_frames


def play_drills(
    deployment: Deployment,
    bringup: Bringup | None,
    goal: Sequence[float] | None,
    home: Path | None,
    progress: Callable[[str], None],
    family: Family | None = None,
) -> tuple[list[DrillResult], Path | None]:
    """Return each drill's result, and the file under `home` that keeps them for the gates, if any.

    Without a `bringup`, the drills on the graph are left out. A pass is then no evidence, but a failure is.
    A further policy's `family` adds the drills of its switches.
    """
    refuse_recorded_frames(deployment, "a drill")
    drills = in_process(deployment, goal)
    if family is not None:
        drills = itertools.chain(drills, among_policies(family))
    if bringup is not None:
        drills = itertools.chain(drills, on_the_graph(bringup, goal))
    refusals = implausible_settings(deployment)
    if refusals:  # no drill means anything with such settings, so none is played
        drills = iter(refusals)
    results = []
    for result in drills:
        results.append(result)
        progress(f"{len(results):3d} {result.status:4s} {result.name}")
    failed = any(result.status == "FAIL" for result in results)
    if bringup is None and not failed:
        return results, None
    return results, keep(deployment, home, results)
