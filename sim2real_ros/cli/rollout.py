"""Run the policy behind the supervisor in simulation, in one process.

It needs no ROS, and earns no clearance. It prints the verdict that the mode's gate would give, and exits 1 only
if something tripped.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.values import duration, whole_number
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.goals import unjudged_notes
from sim2real_ros.sim.rollout import rollout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real rollout`."""
    add_deployment_arguments(parser)
    add = parser.add_argument
    add("--seconds", type=duration, default=10.0, help="Run for this many seconds (default: 10).")
    add_goal_flag(parser, "The policy's goal (default: the deployment's initial goal).")
    add(
        "--mode",
        choices=[mode.label for mode in Mode],
        default="powered",
        help="Run in this mode (default: powered).",
    )
    add("--seed", type=whole_number, help="Scatter the start pose with this seed (default: no scatter).")
    add(
        "--log",
        type=Path,
        metavar="MCAP",
        help="Write the run's log, until the robot is at rest, to this new file.",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Make the run, and print its figures. Return 1 if something tripped."""
    mode = Mode[args.mode.upper()]
    deployment = deployment_from(args)
    result = rollout(deployment, args.seconds, args.goal, mode, args.log, args.seed)
    figures = dataclasses.asdict(result)
    if args.json:
        print_json(figures)
    else:
        verdict = figures.pop("verdict")
        rows = [
            (name.replace("_", " "), _shown(value)) for name, value in figures.items() if value is not None
        ]
        rows += labelled("note", unjudged_notes(deployment, args.goal))
        rows.append(("verdict", f"would {'pass' if verdict['passed'] else 'FAIL'} the {args.mode} gate"))
        print_table(rows + labelled("", verdict["failures"]))
    return 1 if result.faults else 0


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_shown, value)) or "none"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
