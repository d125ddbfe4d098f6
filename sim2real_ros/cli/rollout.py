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
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.rollout import rollout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser)
    parser.add_argument("--seconds", type=duration, default=10.0, help="default: %(default)s")
    add_goal_flag(parser, "the policy's goal (default: the deployment's initial goal)")
    parser.add_argument(
        "--mode", choices=[mode.label for mode in Mode], default="powered", help="default: powered"
    )
    parser.add_argument("--seed", type=whole_number, help="scatter the start pose")
    parser.add_argument(
        "--log",
        type=Path,
        metavar="MCAP",
        help="write the run's log, until the robot is at rest, to this new file",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    result = rollout(
        deployment_from(args), args.seconds, args.goal, Mode[args.mode.upper()], args.log, args.seed
    )
    figures = dataclasses.asdict(result)
    if args.json:
        print_json(figures)
    else:
        verdict = figures.pop("verdict")
        rows = [
            (name.replace("_", " "), _shown(value)) for name, value in figures.items() if value is not None
        ]
        rows.append(("verdict", f"would {'pass' if verdict['passed'] else 'FAIL'} the {args.mode} gate"))
        print_table([*rows, *(("", failure) for failure in verdict["failures"])])
    return 1 if result.faults else 0


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_shown, value)) or "none"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
