"""Feed a run's log through the policy and the supervisor again, and compare bit for bit.

With another --policy or --deployment, it shows what that would have done on the same inputs.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_file_arguments, use_plugins
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.examples import example_path
from sim2real_ros.lab.checking.run_replay import replay_run
from sim2real_ros.record.reader import read_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real replay`."""
    parser.add_argument("log", type=Path, help="A run's log.")
    parser.add_argument(
        "--deployment", type=example_path, help="Use this deployment (default: the one in the log)."
    )
    add_file_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Replay the run, and print the comparison. Return 1 unless it is identical."""
    use_plugins(args)
    log = read_run(args.log)
    result, notes = replay_run(log, args.deployment, args.policy, args.robot)
    if args.json:
        print_json({"identical": result.identical, **dataclasses.asdict(result), "notes": notes})
    else:
        rows: list[tuple[object, ...]] = [("", "compared", "different", "first at", "largest gap")]
        for name, found in vars(result).items():
            first = "" if found.first is None else found.first
            rows.append((name, found.compared, found.different, first, f"{found.largest:.3g}"))
        print_table(rows)
        same = "Identical, bit for bit." if log.complete else "Identical, as far as the log goes."
        print(*notes, same if result.identical else "Not identical.", sep="\n")
    return 0 if result.identical else 1
