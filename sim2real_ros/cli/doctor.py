"""Look at the live graph before anything moves, and say what to fix.

It commands nothing. With a built-in driver, the stack need not be up. Exits 1 if it finds anything.
"""

from __future__ import annotations

import argparse
import dataclasses

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.operator import add_namespace_argument
from sim2real_ros.cli.flags.values import duration
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, printable, progress
from sim2real_ros.deployment.loading import HARDWARE
from sim2real_ros.doctor.diagnosis import diagnose
from sim2real_ros.doctor.feetech import diagnose_feetech, has_feetech_bus
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.clients.survey import take_survey

LONGEST = 120.0  # s; every message is kept


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real doctor`."""
    add_deployment_arguments(parser, hardware=True)
    parser.set_defaults(backend=HARDWARE)
    add_namespace_argument(parser)
    parser.add_argument(
        "--seconds",
        type=duration,
        default=3.0,
        help=f"Listen for this many seconds, from 1 to {LONGEST:g} (default: 3).",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Listen, and print each finding with its fix. Return 1 if there is any."""
    if not 1 <= args.seconds <= LONGEST:
        raise InputError(f"--seconds must be from 1 to {LONGEST:g}.")
    deployment = deployment_from(args)
    progress(f"Finding the nodes, then listening for {args.seconds:g} s.")
    survey = take_survey(deployment, args.namespace, args.seconds, ros_args=args.ros_args)
    examine = diagnose_feetech if has_feetech_bus(deployment) else diagnose
    diagnosis = examine(deployment, survey)
    findings = diagnosis.findings
    if args.json:
        print_json(dataclasses.asdict(diagnosis))
    else:
        print_table((topic, f"{rate:.1f} Hz") for topic, rate in diagnosis.rates.items())
        for line in diagnosis.unchecked:
            print(printable(f"note: {line}"))
        for finding in findings:
            print(printable(f"\n{finding.check}: {finding.problem}\n  fix: {finding.fix}"))
        noun = "finding" if len(findings) == 1 else "findings"
        print(f"\n{len(findings) or 'No'} {noun}.")
    return 1 if findings else 0
