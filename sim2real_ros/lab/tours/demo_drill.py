"""The demo's drill: the whole one, or a short one whose part on the graph runs beside the gates."""

from __future__ import annotations

import functools
import signal
from collections.abc import Callable, Iterable

from sim2real_ros.lab.drill.catalogue import drill_goal, in_process, keep, on_the_graph
from sim2real_ros.lab.drill.lanes import Lanes
from sim2real_ros.lab.drill.processes import lost_processes
from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.lab.tours.climbing import TourFailed
from sim2real_ros.nodes.bringup.processes import Bringup

IN_PROCESS = "in process"
ON_THE_GRAPH = "on the graph"
SHORT_DRILL = "drill-in-process"  # a check of its own, so that it can never pass for the check `drill`


def play_whole_drill(bringup: Bringup, say: Callable[[str], None]) -> dict[str, list[DrillResult]]:
    """Play every drill, keep the check `drill` for the gates, and return the results by part."""
    deployment = bringup.load()
    goal = drill_goal(deployment, None)
    parts = {
        IN_PROCESS: require_passes(IN_PROCESS, in_process(deployment, goal), say),
        ON_THE_GRAPH: require_passes(ON_THE_GRAPH, on_the_graph(bringup, goal), say),
    }
    keep(deployment, bringup.home, parts[IN_PROCESS] + parts[ON_THE_GRAPH])
    return parts


def play_short_drill(bringup: Bringup, say: Callable[[str], None]) -> list[DrillResult]:
    """Play the drills that need no ROS, keep the check `SHORT_DRILL` for the gates, and return the results."""
    deployment = bringup.load()
    results = require_passes(IN_PROCESS, in_process(deployment, drill_goal(deployment, None)), say)
    keep(deployment, bringup.home, results, SHORT_DRILL)
    return results


def start_kill_drill(bringup: Bringup) -> Lanes:
    """Start killing each of the deployment's processes in turn, in the background and on a stack of its own."""
    kills = functools.partial(lost_processes, signals=(signal.SIGKILL,))
    return Lanes(bringup, drill_goal(bringup.load(), None), [kills], count=1)


def require_passes(part: str, drills: Iterable[DrillResult], say: Callable[[str], None]) -> list[DrillResult]:
    """Say how many of a part's drills passed, and return those that applied. A failure raises `TourFailed`."""
    results = [result for result in drills if result.status != "n/a"]
    failed = [result for result in results if result.status == "FAIL"]
    say(f"  {part}: {len(results) - len(failed)} of {len(results)} passed")
    if failed:
        raise TourFailed(f"{failed[0].name}: expected {failed[0].expected}, and got {failed[0].actual}")
    return results
