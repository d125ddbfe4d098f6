"""Show the clearance, the run, the processes and any faults. Exits 1 if a problem or a latch bars a run."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, operator_from
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.cli.terminal.status import summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        status = operator.status()
    if args.json:
        print_json(status)
    else:
        print_table(summary(status))
    return 1 if status["problems"] or status["latch"] else 0
