"""Turn a calibration into randomization ranges, with priors for whatever was not measured.

Nothing is written unless asked for. `stress` and `train` take the file as --ranges.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.study import (
    add_range_arguments,
    add_worker_arguments,
    chosen_ranges,
    new_batches,
    new_case_runner,
)
from sim2real_ros.cli.flags.values import count, duration, whole_number
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress, say_wrote
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.randomize.exports import TRAINERS, export
from sim2real_ros.lab.randomize.parameters import PARAMETERS, split
from sim2real_ros.lab.randomize.randomization import ParameterRange, Randomization, save_randomization
from sim2real_ros.lab.stress.widening import Widening, widen
from sim2real_ros.lab.trials.cases import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real randomize`."""
    add_deployment_arguments(parser)
    add_range_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="YAML", help="Write the ranges to this file.")
    add(
        "--export",
        nargs=2,
        action="append",
        default=[],
        metavar=("TRAINER", "PY"),
        help=f"Write the ranges as Python for a trainer, one of {', '.join(TRAINERS)}. It may be repeated.",
    )
    add("--widen", action="store_true", help="Widen each parameter until the policy just begins to fail.")
    add(
        "--trials",
        type=count(1, 1000),
        default=8,
        help="With --widen, make this many runs at each width (default: %(default)s).",
    )
    add("--seconds", type=duration, default=5.0, help="Each run lasts this many seconds (default: 5).")
    add_goal_flag(parser, "The policy's goal in every run (default: each run draws its own).")
    add("--seed", type=whole_number, default=0, help="The seed of the first run (default: 0).")
    add_worker_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Print the ranges, and write the files that the flags ask for."""
    deployment = deployment_from(args)
    for trainer, _ in args.export:
        if trainer not in TRAINERS:
            raise InputError(f"--export: '{trainer}' is not a trainer. {suggest(trainer, TRAINERS)}")
    ranges = chosen_ranges(args, deployment)
    inputs = itertools.chain(input_files(args, "output", "home"), [ranges.calibration])
    refuse_to_overwrite([args.output, *(Path(file) for _, file in args.export)], inputs)
    runner = new_case_runner(args, Study(deployment, ranges, args.seconds, args.goal))
    widths: dict[str, Widening] = {}
    if args.widen:
        with new_batches(args, runner) as batches:
            ranges, widths = widen(batches, args.trials, args.seed)
    if args.json:
        widened = {name: dataclasses.asdict(width) for name, width in widths.items()}
        print_json({**ranges.plain(), "widened": widened})
    else:
        print_table(_rows(ranges, widths, args.trials))
    if args.output:
        save_randomization(ranges, args.output)
        progress(f"wrote {args.output}")
    for trainer, file in args.export:
        exported = export(ranges, runner.twin, trainer)
        write_whole(Path(file), exported.text)
        say_wrote(file, exported.left_out)
    if not (args.output or args.export):
        progress("Add --output FILE to keep the ranges.")
    return 0


def _rows(ranges: Randomization, widths: dict[str, Widening], trials: int) -> list[tuple[object, ...]]:
    """Return a head, and one row for each parameter over all its joints or links."""
    by_parameter: dict[str, list[ParameterRange]] = {}
    for key, span in ranges.ranges.items():
        name, _ = split(key)
        by_parameter.setdefault(name, []).append(span)
    rows: list[tuple[object, ...]] = [
        ("parameter", "ranges", "measured", "lowest", "highest", "unit", "widened" if widths else "")
    ]
    for name, spans in by_parameter.items():
        measured = sum(span.source == "measured" for span in spans)
        lowest = min(span.low for span in spans)
        highest = max(span.high for span in spans)
        width = widths.get(name)
        widened = f"×{width.factor:g}: {width.failures} of {trials} fail" if width else ""
        rows.append(
            (name, len(spans), measured, f"{lowest:.4g}", f"{highest:.4g}", PARAMETERS[name].unit, widened)
        )
    return rows
