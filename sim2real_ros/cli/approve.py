"""Approve the next gate, naming yourself and the evidence that `review` showed you."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import (
    MODES,
    add_graph_arguments,
    add_key_argument,
    answer,
    operator_from,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mode", choices=MODES[1:])
    parser.add_argument("--operator", required=True, metavar="NAME")
    parser.add_argument("--evidence", required=True, metavar="ID", help="as `sim2real review` printed it")
    parser.add_argument("--note", default="", help="for the ledger")
    add_key_argument(parser)
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        return answer(operator.approve(args.mode, args.operator, args.evidence, args.key, args.note))
