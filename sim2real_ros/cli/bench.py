"""Time the control loop beside its baselines, on this machine and with your policy.

It takes about two minutes, in simulation, on a private graph. A missed target is reported and is no
failure: the exit code is 1 only if the policy tripped, or a soak lost records or memory.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Sequence

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.values import duration
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.bench.figure import Measurement, Spoiled
from sim2real_ros.lab.bench.logs import log_scaling
from sim2real_ros.lab.bench.step import joint_scaling, whole_step
from sim2real_ros.lab.drill.catalogue import drill_goal
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.sim.goals import goal_warnings

WALKING_PACE = 0.5  # m/s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser)
    add_goal_flag(parser, "the policy's goal (default: 0.5,0,0 for a velocity, or else the deployment's own)")
    parser.add_argument(
        "--seconds", type=duration, default=20.0, help="of the loop, and of its baseline (default: 20)"
    )
    parser.add_argument(
        "--soak", type=duration, metavar="SECONDS", help="instead, one long run with states at 500 Hz"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    require("rclpy", "ros")
    deployment = deployment_from(args)
    wanted = deployment.settings.policy.goal
    walks = args.goal is None and wanted is not None and wanted.type == "velocity"
    goal = drill_goal(deployment, (WALKING_PACE, 0.0, 0.0) if walks else args.goal)
    for warning in goal_warnings(deployment, goal):
        progress(f"warning: {warning}")
    bringup = Bringup(args.deployment, args.backend, args.policy, args.robot, plugins=tuple(args.plugin))
    try:
        if args.soak is not None:
            return _soak(bringup, goal, args.soak, args.json)
        _show(_figures(deployment, bringup, goal, args.seconds), args.json)
    except Spoiled as cause:
        progress(f"No figures: {cause}")
        return 1
    return 0


def _figures(
    deployment: Deployment, bringup: Bringup, goal: Sequence[float] | None, seconds: float
) -> list[Measurement]:
    from sim2real_ros.lab.bench.loop import latencies  # needs ROS

    progress("Timing the step.")
    figures = [whole_step(deployment, goal), joint_scaling()]
    progress("Timing the loop and the e-stop on the graph.")
    cycles = max(round(seconds / deployment.limits.policy_period), 1)
    figures += latencies(bringup, goal, cycles, max(cycles // 4, 1))
    progress("Timing review and report.")
    return figures + log_scaling(deployment, goal, seconds / 2)


def _show(figures: list[Measurement], as_json: bool) -> None:
    if as_json:
        details = {figure.name: {**dataclasses.asdict(figure), "met": figure.met} for figure in figures}
        print_json({"ratios": {figure.name: figure.ratio for figure in figures}, "figures": details})
        return
    rows = [
        (
            f.what,
            f"{f.seconds * 1e3:.3f}",
            f.baseline,
            f"{f.baseline_seconds * 1e3:.3f}",
            f"{f.ratio:.2f}",
            f"{f.target:g}" + ("" if f.met else ", MISSED"),
        )
        for f in figures
    ]
    print_table([("figure", "ms", "baseline", "ms", "ratio", "target"), *rows])


def _soak(bringup: Bringup, goal: Sequence[float] | None, seconds: float, as_json: bool) -> int:
    from sim2real_ros.lab.bench.soak import MAX_GROWTH, soak  # needs ROS

    found = soak(bringup, goal, seconds, progress)
    if as_json:
        print_json({"passed": found.met, **dataclasses.asdict(found)})
    else:
        print(f"{found.joints} joints for {seconds:g} s, with {found.state_rate:.0f} states a second logged.")
        print(f"{found.records} records, {found.lost_records} lost. The log is {found.damage or 'whole'}.")
        print(f"Memory growth after the warm-up, which must stay under {MAX_GROWTH:g} MB:")
        print_table((f"  {role}", f"{growth:.2f} MB") for role, growth in found.memory_growth.items())
    return 0 if found.met else 1
