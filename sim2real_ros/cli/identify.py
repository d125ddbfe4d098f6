"""Fit a twin of the robot to its logs, and validate it on data that the fit never saw.

It exits 1 if the twin does worse than the model it started from. Nothing is written unless asked for.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.logs import add_log_flags, read_log
from sim2real_ros.cli.flags.model import add_model_flags, chosen_model
from sim2real_ros.cli.flags.values import word_list
from sim2real_ros.cli.terminal.output import (
    add_json_flag,
    print_json,
    print_paragraphs,
    print_tables,
    progress,
    say_wrote,
)
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.identify.export import export_model
from sim2real_ros.lab.identify.findings import DATA_FAULTS, data_fault_lines, remainder_rows
from sim2real_ros.lab.identify.fit import Identification, identify
from sim2real_ros.lab.identify.mechanisms import NAMES
from sim2real_ros.lab.identify.report import (
    headline,
    identification_page,
    parameter_rows,
    refusal,
    scope,
    undetermined_rows,
)
from sim2real_ros.robot.calibration import save_calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real identify`."""
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="LOG", help="The logs to fit, of any format.")
    add_model_flags(parser)
    add(
        "--validate",
        nargs="+",
        type=Path,
        default=[],
        metavar="LOG",
        help="Score the twin on these logs (default: on held-out parts of the others).",
    )
    add(
        "--holdout",
        type=float,
        metavar="SHARE",
        help="Score on this share of the end of each log, from 0 to 1 (default: on every third block).",
    )
    add("--only", metavar="A,B,…", help=f"Fit only these mechanisms, of {', '.join(NAMES)} (default: all).")
    add("-o", "--output", type=Path, metavar="YAML", help="Write the calibration to this file.")
    add("--model", type=Path, metavar="FILE", help="Write an updated copy of the MJCF or URDF to this file.")
    add("--html", type=Path, metavar="FILE", help="Write a page with plots to this file.")
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Fit and print the twin. Return 1, and write no calibration or model, if it is worse than its start."""
    robot, drive, start = chosen_model(args)
    if robot is None:
        raise InputError("Say which robot the logs are of: --robot MODEL, or --deployment FILE.")
    if args.holdout is not None and not 0 < args.holdout < 1:
        raise InputError(f"--holdout must be between 0 and 1, not {args.holdout:g}")
    if {path.resolve() for path in args.logs} & {path.resolve() for path in args.validate}:
        raise InputError("A log cannot be both fitted and given to --validate.")
    refuse_to_overwrite([args.output, args.model, args.html], input_files(args, "output", "model", "html"))
    result = identify(
        [read_log(path, args, drive.deployment) for path in args.logs],
        robot,
        drive,
        validation_logs=[read_log(path, args, drive.deployment) for path in args.validate],
        holdout=args.holdout,
        only=word_list(args.only) if args.only else NAMES,
        start=start,
        progress=progress,
    )
    if args.json:
        print_json(result.as_json())
    else:
        _print(result)
    if args.html:
        identification_page(result).save(args.html)
    if reason := refusal(result):
        progress(f"{reason} No calibration or model is written.")
        return 1
    _save(result, args.output, args.model)
    return 0


def _print(result: Identification) -> None:
    print_paragraphs([headline(result)])
    print_paragraphs(data_fault_lines(result.data_faults), DATA_FAULTS)
    if result.diagnosis != "explained":
        print_tables(remainder_rows(result.remainders))
    lines = list(result.notes)
    if not result.refusal:
        print_tables(parameter_rows(result), undetermined_rows(result))
        lines += [result.validation.summary, *scope(result)]
    for line in lines:
        print(one_line(line))


def _save(result: Identification, calibration: Path | None, model: Path | None) -> None:
    if calibration:
        save_calibration(result.calibration, calibration)
        progress(f"wrote {calibration}")
    if model:
        say_wrote(model, export_model(result, model))
    if not (calibration or model):
        progress("Add --output FILE to keep the calibration.")
