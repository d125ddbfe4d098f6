"""Fit a twin of the robot to its logs, and validate it on data that the fit never saw.

Exits 1 if the twin does worse than the model it started from. Nothing is written unless asked for.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.logs import add_log_flags, read_log
from sim2real_ros.cli.flags.model import add_model_flags, chosen_model
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, printable, progress
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.identify.export import export_model
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.mechanisms import NAMES
from sim2real_ros.lab.identify.report import identification_page, parameter_rows, undetermined_rows
from sim2real_ros.robot.calibration import save_calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="LOG")
    add_model_flags(parser)
    add("--validate", nargs="+", type=Path, default=[], metavar="LOG", help="score on these logs")
    add(
        "--holdout",
        type=float,
        metavar="SHARE",
        help="score on this much of the end of each log (default: every third block)",
    )
    add("--only", metavar="A,B,…", help=f"fit only these of: {', '.join(NAMES)}")
    add("-o", "--output", type=Path, metavar="YAML", help="write the calibration here")
    add("--model", type=Path, metavar="FILE", help="write an updated copy of the MJCF or URDF here")
    add("--html", type=Path, metavar="FILE", help="write a page with plots here")
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    robot, drive, start = chosen_model(args)
    if robot is None:
        raise InputError("Say which robot the logs are of: --robot MODEL, or --deployment FILE.")
    if args.holdout is not None and not 0 < args.holdout < 1:
        raise InputError(f"--holdout must be between 0 and 1, not {args.holdout:g}")
    if {path.resolve() for path in args.logs} & {path.resolve() for path in args.validate}:
        raise InputError("A log cannot be both fitted and given to --validate.")
    refuse_to_overwrite([args.output, args.model, args.html], input_files(args, "output", "model", "html"))
    result = identify(
        [read_log(path, args) for path in args.logs],
        robot,
        drive,
        validation_logs=[read_log(path, args) for path in args.validate],
        holdout=args.holdout,
        only=[name.strip() for name in args.only.split(",")] if args.only else NAMES,
        start=start,
        progress=progress,
    )
    if args.json:
        print_json(result.as_json())
    else:
        for rows in (parameter_rows(result), undetermined_rows(result)):
            if rows[1:]:
                print_table(rows)
                print()
        print(printable("\n".join([*map(one_line, result.notes), result.validation.summary])))
    if args.html:
        identification_page(result).save(args.html)
    if not result.validation.passed:
        progress("The twin is worse than the model it started from, so no calibration or model is written.")
        return 1
    if args.output:
        save_calibration(result.calibration, args.output)
        progress(f"wrote {args.output}")
    if args.model:
        missing = export_model(result, args.model)
        progress(f"wrote {args.model}" + (f", which cannot hold: {', '.join(missing)}" if missing else ""))
    if not (args.output or args.model):
        progress("Add --output FILE to keep the calibration.")
    return 0
