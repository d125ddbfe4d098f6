"""Play a catalogue of faults against a deployment in simulation, and measure each stop.

The processes run on a private graph, on loopback. A whole drill that passes is evidence for leaving shadow.
With FILE:NAME, it also drills the switches to and from that policy.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections import Counter
from pathlib import Path

from sim2real_ros.cli.flags.bringup import private_bringup_from
from sim2real_ros.cli.flags.deployment import add_deployment_arguments, add_home_argument, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.values import count
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table, progress
from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.drill.catalogue import (
    drill_goal,
    warnings_of,
)
from sim2real_ros.lab.drill.family import find_family
from sim2real_ros.lab.drill.playing import MOST_WORKERS, default_workers, play_drills
from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.sim.goals import goal_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real drill`."""
    add_deployment_arguments(parser)
    add_home_argument(parser)
    add_goal_flag(
        parser,
        "The policy's goal meanwhile (default: its initial goal, or else standing still or the middle of its bounds).",
    )
    parser.add_argument(
        "--in-process",
        action="store_true",
        help="Play only the drills that need no ROS. A pass is then no evidence for the gates.",
    )
    parser.add_argument(
        "--workers",
        type=count(1, 16),
        metavar="N",
        help=f"Share the drills on the graph among this many stacks (default: one for each core, up to {MOST_WORKERS}, "
        "or 1 for Gazebo or a slow or large model).",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Play the drills, and print each result. Return 1 if any fails."""
    deployment = deployment_from(args)
    goal = drill_goal(deployment, args.goal)
    for warning in goal_warnings(deployment, goal):
        progress(f"warning: {warning}")
    bringup = None
    if not args.in_process:
        require("rclpy", "ros")
        bringup = private_bringup_from(args)
    family = find_family(args.deployment, deployment)
    workers = args.workers or default_workers(deployment)
    results, evidence = play_drills(deployment, bringup, goal, args.home, progress, family, workers)
    passed = all(result.status != "FAIL" for result in results)
    if args.json:
        print_json(
            {
                "passed": passed,
                "evidence": evidence,
                "warnings": warnings_of(results),
                "drills": [dataclasses.asdict(result) for result in results],
            }
        )
    else:
        _print(results, evidence)
    return 0 if passed else 1


def _print(results: list[DrillResult], evidence: Path | None) -> None:
    print_table(
        [("", "fault", "expected", "actual", "safe after", "bound", "travelled"), *map(_row, results)]
    )
    print("The travel is the tool's or the base's, from the fault to rest. It includes any sinking or fall.")
    print_table(labelled("warning:", warnings_of(results)))
    counts = Counter(result.status for result in results)
    print(f"{counts['pass']} passed, {counts['FAIL']} failed, {counts['n/a']} do not apply.")
    print(f"Kept as evidence in {evidence}" if evidence else "This part alone is no evidence for the gates.")


def _row(result: DrillResult) -> tuple[str, ...]:
    return (
        result.status,
        result.name,
        result.expected,
        result.actual,
        _milliseconds(result.seconds),
        _milliseconds(result.bound),
        _millimetres(result.travel),
    )


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e3:.0f} ms"


def _millimetres(metres: float | None) -> str:
    return "" if metres is None else f"{metres * 1e3:.1f} mm"
