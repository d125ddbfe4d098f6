"""Show the evidence for the next gate, and what is missing. Exits 1 unless it can be approved."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, operator_from
from sim2real_ros.cli.terminal.output import add_json_flag, print_json
from sim2real_ros.gates.review import Review
from sim2real_ros.inputs.text import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        found = operator.review()
        folder = operator.status()["folder"]
    if args.json:
        print_json({**found, "folder": folder})
    else:
        print(Review(**found))
        print(one_line(f"The logs are under {folder}"))
    return 1 if found["unmet"] else 0
