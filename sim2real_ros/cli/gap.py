"""Measure the gap between a log and a model or a second log, and name its causes.

Exits 1 if a figure misses its target.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path

from sim2real_ros.cli.flags.gap_check import add_check_flags, requested_check
from sim2real_ros.cli.flags.gap_targets import add_target_flags, gap_targets
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.logs import add_log_flags, read_log
from sim2real_ros.cli.flags.model import add_model_flags, chosen_model
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, printable, progress
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.gap.report import cause_rows, gap_page, headline, layer_rows, remedy_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="the run to explain, usually from hardware")
    add(
        "simulated",
        nargs="?",
        type=Path,
        metavar="SIMULATED",
        help="a run to compare with instead of a replay, or a deployment",
    )
    add_model_flags(parser)
    add(
        "--training",
        type=Path,
        metavar="LOG",
        help="a run from the training simulator: splits the gap in layers",
    )
    add("--html", type=Path, metavar="FILE", help="write a page with plots here")
    add_target_flags(parser)
    add_check_flags(parser)
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    second = str(args.simulated or "")
    if (
        not args.deployment
        and (second.endswith((".yaml", ".yml")) or second.startswith("example:"))
        and args.simulated.name != "metadata.yaml"
    ):
        args.deployment = example_path(second)
        args.simulated = None
    robot, drive, calibration = chosen_model(args)
    check = requested_check(args)
    drive = dataclasses.replace(drive, commands="held") if check else drive
    targets = check.deployment.settings.gates.gap if check else gap_targets(args)
    refuse_to_overwrite([args.html], input_files(args, "html", "home"))
    gap = measure_gap(
        read_log(args.log, args),
        robot,
        drive,
        calibration=calibration,
        simulated=args.simulated and read_log(args.simulated, args),
        training=args.training and read_log(args.training, args),
        end_effector=args.end_effector,
        targets=targets,
        progress=progress,
    )
    if args.json:
        print_json(gap.as_json())
    else:
        for rows in (gap.figures.rows(), layer_rows(gap), cause_rows(gap), remedy_rows(gap)):
            if rows[1:]:
                print_table(rows)
                print()
        print(
            printable(
                "\n".join(
                    [
                        *map(one_line, gap.notes),
                        *([gap.layers[0].summary] if gap.layers else []),
                        headline(gap),
                    ]
                )
            )
        )
    if args.html:
        gap_page(gap, f"Gap of {args.log.name}").save(args.html)
    passed = check.record(gap.figures) if check else gap.figures.passed
    return 0 if passed else 1
