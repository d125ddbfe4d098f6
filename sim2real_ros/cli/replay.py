"""Feed a run's log through the policy and the supervisor again, and compare bit for bit.

With another --policy or --deployment, it shows what that would have done on the same inputs.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_file_arguments, use_plugins
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import Where
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import logged_deployment, replay


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path)
    parser.add_argument("--deployment", type=example_path, help="use this, not the one in the log")
    add_file_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    use_plugins(args)
    log = read_run(args.log)
    if not len(log.supervisor) or not len(log.policy):
        raise Where(args.log).error(f"holds no cycles to replay: {log.why_empty()}")
    if args.deployment is None:
        deployment = logged_deployment(log, args.policy, args.robot)
    else:
        deployment = load_deployment(args.deployment, args.policy, args.robot, log.header["backend"])
    if list(deployment.joints) != log.header["joints"]:
        raise Where(args.log).error(f"has other joints than {deployment.path}")
    result = replay(log, deployment)
    changed = fingerprint(deployment).differences(log.header["fingerprint_parts"])
    notes = [f"These differ from the logged run's: {', '.join(changed)}."] * bool(changed)
    notes += [
        f"The log lost {count} {what}, so what follows a gap may differ."
        for what, count in log.losses.items()
    ]
    notes += [f"The log is incomplete: {log.damage}."] * (not log.complete)
    if args.json:
        print_json({"identical": result.identical, **dataclasses.asdict(result), "notes": notes})
    else:
        rows = [
            (name, c.compared, c.different, "" if c.first is None else c.first, f"{c.largest:.3g}")
            for name, c in vars(result).items()
        ]
        print_table([("", "compared", "different", "first at", "largest gap"), *rows])
        same = "Identical, bit for bit." if log.complete else "Identical, as far as the log goes."
        print(*notes, same if result.identical else "Not identical.", sep="\n")
    return 0 if result.identical else 1
