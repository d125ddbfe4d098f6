"""Play a catalogue of faults against a deployment in simulation, and measure each stop.

The processes run on a private graph, on loopback. A whole drill that passes is evidence for leaving shadow.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, add_home_argument, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.drill.catalogue import (
    drill_goal,
    implausible_settings,
    in_process,
    keep,
    on_the_graph,
    warnings_of,
)
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.sim.goals import goal_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser)
    add_home_argument(parser)
    add_goal_flag(parser, "the policy's goal during the drills (default: one that suits the deployment)")
    parser.add_argument(
        "--in-process", action="store_true", help="only the drills that need no ROS; not evidence"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    deployment = deployment_from(args)
    goal = drill_goal(deployment, args.goal)
    results = []
    for warning in goal_warnings(deployment, goal):
        progress(f"warning: {warning}")
    drills = in_process(deployment, goal)
    if not args.in_process:
        require("rclpy", "ros")
        bringup = Bringup(args.deployment, args.backend, args.policy, args.robot, plugins=tuple(args.plugin))
        drills = itertools.chain(drills, on_the_graph(bringup, goal))
    for result in implausible_settings(deployment) or drills:
        results.append(result)
        progress(f"{len(results):3d} {result.status:4s} {result.name}")
    counts = {
        status: sum(result.status == status for result in results) for status in ("pass", "FAIL", "n/a")
    }
    evidence = keep(deployment, args.home, results) if counts["FAIL"] or not args.in_process else None
    if args.json:
        print_json(
            {
                "passed": not counts["FAIL"],
                "evidence": evidence,
                "warnings": warnings_of(results),
                "drills": list(map(dataclasses.asdict, results)),
            }
        )
    else:
        rows = [
            (
                r.status,
                r.name,
                r.expected,
                r.actual,
                *(_milliseconds(t) for t in (r.seconds, r.bound)),
                _millimetres(r.travel),
            )
            for r in results
        ]
        print_table([("", "fault", "expected", "actual", "safe after", "bound", "travelled"), *rows])
        print(
            "The travel is the tool's or the base's, from the fault to rest. It includes any sinking or fall."
        )
        print_table([("warning:", text) for text in warnings_of(results)])
        print(f"{counts['pass']} passed, {counts['FAIL']} failed, {counts['n/a']} do not apply.")
        print(
            f"Kept as evidence in {evidence}" if evidence else "This part alone is no evidence for the gates."
        )
    return 1 if counts["FAIL"] else 0


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e3:.0f} ms"


def _millimetres(metres: float | None) -> str:
    return "" if metres is None else f"{metres * 1e3:.1f} mm"
