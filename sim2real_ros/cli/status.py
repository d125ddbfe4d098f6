"""Show the clearance, the run, the processes and any faults.

It exits 1 if a problem or a latched stop bars a run.
"""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, operator_from
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.cli.terminal.status import summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real status`."""
    add_graph_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Print the status. Return 1 if something bars a run."""
    with operator_from(args) as operator:
        status = operator.status()
    if args.json:
        print_json(status)
    else:
        print_table(summary(status))
    return 1 if status["problems"] or status["latch"] else 0
