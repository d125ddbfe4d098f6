"""Run every drill, and keep the result as evidence for the gates."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.deployment.units import implausible_values
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.drill import (
    authority,
    cameras,
    chunks,
    collisions,
    conventions,
    estimate,
    heat,
    posture_faults,
    postures,
    recovery,
    sensing,
    stopping,
    switching,
    training,
)
from sim2real_ros.lab.drill.family import Family
from sim2real_ros.lab.drill.result import DrillResult, broken_graph, judge_response
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.policy.goal import plain_goal
from sim2real_ros.sim.goals import check_goal
from sim2real_ros.sim.robot import SimulatedRobot

if TYPE_CHECKING:
    from sim2real_ros.lab.drill.lanes import Lanes
    from sim2real_ros.lab.drill.scene import GraphDrill


def drill_goal(deployment: Deployment, given: Sequence[float] | None) -> Sequence[float] | None:
    """Return the goal to drill with: the user's, or else the initial one, or else the middle of its bounds."""
    check_goal(deployment, given)
    goal = deployment.settings.policy.goal
    if given is None and goal is not None:
        return plain_goal(goal)
    return given


def implausible_settings(deployment: Deployment) -> list[DrillResult]:
    """Return a failed result for each setting whose unit looks wrong.

    Every bound of a drill comes from the settings, so with a wrong unit in them a pass would mean nothing.
    """
    return [
        judge_response("the settings' units are plausible", "they are", text)
        for text in implausible_values(deployment)
    ]


def in_process(deployment: Deployment, goal: Sequence[float] | None) -> Iterator[DrillResult]:
    """Run the drills that need no ROS, and yield each result."""
    robot = SimulatedRobot(deployment)
    try:
        for drill in (
            *authority.DRILLS,
            *sensing.DRILLS,
            *cameras.DRILLS,
            *stopping.DRILLS,
            *chunks.DRILLS,
            *collisions.DRILLS,
            *postures.DRILLS,
            *posture_faults.DRILLS,
            *estimate.DRILLS,
            *heat.DRILLS,
            *conventions.DRILLS,
            *training.DRILLS,
        ):
            yield from drill(Stage(deployment, robot, goal))
    finally:
        robot.close()


def among_policies(family: Family) -> Iterator[DrillResult]:
    """Run the drills of a further policy's switches, or of its recovery, and yield each result. They need no ROS."""
    main = family.main
    robot = SimulatedRobot(main)
    stage = Stage(main, robot, drill_goal(main, None), family.policies)
    try:
        for drill in recovery.DRILLS if family.is_recovery(family.name) else switching.DRILLS:
            yield from drill(stage, family)
    finally:
        robot.close()


def on_the_graph(bringup: Bringup, goal: Sequence[float] | None) -> Iterator[DrillResult]:
    """Run the drills on the real processes, and yield each result. A broken graph is a failed result."""
    from sim2real_ros.lab.drill.scene import open_scene  # this needs ROS

    try:
        with open_scene(bringup, goal) as scene:
            for drill in _graph_drills():
                yield from drill(scene)
    except InputError as error:
        yield broken_graph(str(error))


def start_on_the_graph(bringup: Bringup, goal: Sequence[float] | None, stacks: int) -> Lanes:
    """Start the same drills as `on_the_graph` in the background, shared among this many stacks."""
    from sim2real_ros.lab.drill.lanes import Lanes  # this needs ROS

    return Lanes(bringup, goal, _graph_drills(), stacks)


def _graph_drills() -> tuple[GraphDrill, ...]:
    from sim2real_ros.lab.drill import posture_processes, processes  # these need ROS

    return (*posture_processes.DRILLS, *processes.DRILLS)


def warnings_of(results: list[DrillResult]) -> list[str]:
    """Return the results' warnings in order, each once."""
    return list(dict.fromkeys(result.warning for result in results if result.warning))


def keep(deployment: Deployment, home: Path | None, results: list[DrillResult], name: str = "drill") -> Path:
    """Store the results as the check `name` for the gates, and return its path."""
    failed = [result.name for result in results if result.status == "FAIL"]
    passed = sum(result.status == "pass" for result in results)
    summary = f"{passed} passed on {deployment.backend}"
    if failed:
        summary = f"{len(failed)} failed: {'; '.join(failed[:3])}"
    if warnings := warnings_of(results):
        summary += f". {' '.join(warnings)}"
    details = {"results": [dataclasses.asdict(result) for result in results]}
    check = Check(name, fingerprint(deployment).portable, not failed, summary, details)
    return write_check(Storage.of(home, deployment.settings.name, deployment.backend).checks, check)
