"""Every measurement of `sim2real bench`, in its order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.bench.figure import Measurement
from sim2real_ros.lab.bench.logs import log_scaling
from sim2real_ros.lab.bench.step import collision_guard, joint_scaling, whole_step
from sim2real_ros.lab.bench.wire.results import WireResults
from sim2real_ros.lab.drill.catalogue import drill_goal
from sim2real_ros.nodes.bringup.processes import Bringup

PARTS = ("step", "loop", "logs", "wire", "trip")
WALKING_PACE = 0.5  # m/s
_CYCLES_PER_ESTOP = 4  # the e-stop is timed once for every so many cycles of the loop


def bench_goal(deployment: Deployment, given: Sequence[float] | None) -> Sequence[float] | None:
    """Return the goal that was given, or else a walk for a walker, or else the goal of a drill."""
    settings = deployment.settings.policy.goal
    if given is None and settings is not None and settings.type == "velocity":
        given = (WALKING_PACE, 0.0, 0.0)
    return drill_goal(deployment, given)


def measure_all(
    deployment: Deployment,
    bringup: Bringup,
    goal: Sequence[float] | None,
    seconds: float,
    progress: Callable[[str], None],
    parts: Collection[str] = PARTS,
) -> list[Measurement]:
    """Time the step, the loop on the graph for `seconds`, the e-stop, and the reading of logs, if in `parts`."""
    from sim2real_ros.lab.bench.loop import latencies  # needs ROS

    figures = []
    if "step" in parts:
        progress("Timing the step.")
        figures += [whole_step(deployment, goal), joint_scaling()]
        if deployment.limits.collisions is not None:
            figures.append(collision_guard(deployment, goal))
    if "loop" in parts:
        progress("Timing the loop and the e-stop on the graph.")
        cycles = max(round(seconds / deployment.limits.policy_period), 1)
        figures += latencies(bringup, goal, cycles, max(cycles // _CYCLES_PER_ESTOP, 1))
    if "logs" in parts:
        progress("Timing review and report.")
        figures += log_scaling(deployment, goal, seconds / 2)
    return figures


def measure_wire(
    deployment: Deployment,
    bringup: Bringup,
    goal: Sequence[float] | None,
    seconds: float,
    progress: Callable[[str], None],
    parts: Collection[str] = PARTS,
) -> WireResults:
    """Time the wire and the trips, if in `parts`. The trips bring the wire with them, as their baseline."""
    from sim2real_ros.lab.bench.wire.timing import time_the_wire  # needs ROS

    if "wire" not in parts and "trip" not in parts:
        return WireResults()
    progress("Timing the stack, the usual script and the floor from wire to wire.")
    return time_the_wire(deployment, bringup, goal, seconds, "trip" in parts, progress)
