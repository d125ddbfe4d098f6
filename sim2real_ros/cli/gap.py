"""Measure the gap between a log and a model or a second log, and name its causes.

It exits 1 if a figure is worse than its target, which you can set, or if a joint is miswired.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_home_argument
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.logs import add_log_flags, column_map, read_log
from sim2real_ros.cli.flags.model import add_model_flags, chosen_model
from sim2real_ros.cli.terminal.output import (
    add_json_flag,
    print_json,
    print_paragraphs,
    print_tables,
    progress,
)
from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.lab.gap.attribution import Gap, measure_gap
from sim2real_ros.lab.gap.gate_check import GapCheck
from sim2real_ros.lab.gap.report import (
    CANDIDATES,
    CANDIDATES_WARNING,
    candidate_rows,
    cause_rows,
    gap_page,
    headline,
    layer_rows,
    onset_sentence,
    remedy_rows,
    scope,
)
from sim2real_ros.lab.identify.findings import DATA_FAULTS, data_fault_lines, remainder_rows
from sim2real_ros.logs import ColumnMap

# Each of these would let the figures describe something other than the deployment and its whole run.
_BARRED_WITH_CHECK = (
    "simulated",
    "calibration",
    "kp",
    "kd",
    "commands",
    "target",
    "end_effector",
    "start",
    "end",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real gap`."""
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="The run to explain, usually from hardware.")
    add(
        "simulated",
        nargs="?",
        type=Path,
        metavar="SIMULATED",
        help="A run to compare with, or a deployment (default: a replay of LOG on the model).",
    )
    add_model_flags(parser)
    add(
        "--training",
        type=Path,
        metavar="LOG",
        help="Split the gap into layers, by this run from the training simulator.",
    )
    add("--html", type=Path, metavar="FILE", help="Write a page with plots to this file.")
    add_target_flags(parser)
    add_check_flags(parser)
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Measure and print the gap. Return 1 if a figure is beyond its bound."""
    if not args.deployment and _is_deployment(args.simulated):
        args.deployment = example_path(str(args.simulated))
        args.simulated = None
    robot, drive, calibration = chosen_model(args)
    check = requested_check(args)
    if check is None:
        targets = gap_targets(args)
    else:
        targets = check.deployment.settings.gates.gap
        drive = dataclasses.replace(drive, commands="held")
    refuse_to_overwrite([args.html], input_files(args, "html", "home"))
    # A gate judges only the efforts that were logged.
    motors_of = drive.deployment if check is None else None
    gap = measure_gap(
        read_log(args.log, args, motors_of),
        robot,
        drive,
        calibration=calibration,
        simulated=read_log(args.simulated, args, motors_of) if args.simulated else None,
        training=read_log(args.training, args, motors_of) if args.training else None,
        end_effector=args.end_effector,
        targets=targets,
        progress=progress,
    )
    if args.json:
        print_json(gap.as_json())
    else:
        _print(gap)
    if args.html:
        gap_page(gap, f"Gap of {args.log.name}").save(args.html)
    if check is None:
        return 0 if gap.figures.passed and not gap.miswired else 1
    evidence = check.record(gap.figures, gap.miswired)
    progress(f"The gate check `gap` {'passed' if evidence.passed else 'FAILED'}: {evidence.summary}.")
    return 0 if evidence.passed else 1


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say what is measured, and against which targets."""
    add = parser.add_argument
    add(
        "--end-effector",
        action="append",
        metavar="FRAME",
        help="Measure at this link or site (default: the tool, or each limb's tip). It may be repeated.",
    )
    add(
        "--target",
        action="append",
        default=[],
        metavar="FIGURE=VALUE",
        help="Set a target in SI units, as in end_effector_rmse=0.02, or drop it with null. It may be repeated.",
    )


def gap_targets(args: argparse.Namespace) -> GapTargets:
    """Return the default targets, with those of `--target` in their place."""
    given = {}
    for text in args.target:
        name, _, value = text.partition("=")
        if not value.strip():
            raise InputError(f"--target needs FIGURE=VALUE, not '{text}'")
        given[name.strip()] = parse_yaml(value, "--target")
    return parse(GapTargets, given, Where("--target"))


def add_check_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that put the result before the gates."""
    parser.add_argument(
        "--check",
        action="store_true",
        help="Judge by the deployment's gates.gap, and keep the result for the gates.",
    )
    add_home_argument(parser)


def requested_check(args: argparse.Namespace) -> GapCheck | None:
    """Return the check that `--check` asks for, or None. Refuse any flag that would make it misleading."""
    if not args.check:
        return None
    if args.deployment is None:
        raise InputError("--check needs --deployment.")
    has_barred_flag = any(getattr(args, name) not in (None, []) for name in _BARRED_WITH_CHECK)
    if has_barred_flag or column_map(args) != ColumnMap():
        raise InputError(
            "--check judges a whole run by its deployment alone. It takes no second log, and no flag that "
            "changes the model, the targets or how the log is read."
        )
    return GapCheck.of(load_deployment(args.deployment, args.policy, args.robot), args.log, args.home)


def _is_deployment(path: Path | None) -> bool:
    if path is None or path.name == "metadata.yaml":  # that is a bag's index
        return False
    return str(path).endswith((".yaml", ".yml")) or str(path).startswith("example:")


def _print(gap: Gap) -> None:
    print_paragraphs([headline(gap)])
    print_paragraphs(data_fault_lines(gap.data_faults), DATA_FAULTS)
    if gap.attribution.causes:
        print_tables(cause_rows(gap), remedy_rows(gap))
    if gap.attribution.candidates:
        print(f"{CANDIDATES}. {CANDIDATES_WARNING}")
        print_tables(candidate_rows(gap))
    if gap.attribution.diagnosis != "explained":
        print_tables(remainder_rows(gap.attribution.remainders))
    print_tables(gap.figures.rows(), layer_rows(gap))
    layers = gap.layers[0].summary if gap.layers else ""
    for line in (*gap.notes, layers, onset_sentence(gap), gap.figures.verdict, *scope(gap)):
        if line:
            print(one_line(line))
