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
    count,
    new_batches,
    new_rig,
)
from sim2real_ros.cli.flags.values import duration, whole_number
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.randomize.exports import TRAINERS, export
from sim2real_ros.lab.randomize.parameters import PARAMETERS, split
from sim2real_ros.lab.randomize.randomization import ParameterRange, Randomization, save_randomization
from sim2real_ros.lab.stress.widening import Widening, widen
from sim2real_ros.lab.trials.cases import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser)
    add_range_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="YAML", help="write the ranges here")
    add(
        "--export",
        nargs=2,
        action="append",
        default=[],
        metavar=("TRAINER", "PY"),
        help=f"write them as Python for one of: {', '.join(TRAINERS)}",
    )
    add("--widen", action="store_true", help="widen each parameter until the policy just begins to fail")
    add("--trials", type=count(1, 1000), default=8, help="runs at each width (default: %(default)s)")
    add("--seconds", type=duration, default=5.0, help="of each run (default: %(default)s)")
    add_goal_flag(parser, "the policy's goal in every run (default: each run draws its own)")
    add("--seed", type=whole_number, default=0)
    add_worker_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    deployment = deployment_from(args)
    for trainer, _ in args.export:
        if trainer not in TRAINERS:
            raise InputError(f"--export: '{trainer}' is not a trainer. {suggest(trainer, TRAINERS)}")
    ranges = chosen_ranges(args, deployment)
    widths: dict[str, Widening] = {}
    inputs = itertools.chain(input_files(args, "output", "home"), [ranges.calibration])
    refuse_to_overwrite([args.output, *(Path(file) for _, file in args.export)], inputs)
    rig = new_rig(args, Study(deployment, ranges, args.seconds, args.goal))
    if args.widen:
        with new_batches(args, rig) as batches:
            ranges, widths = widen(batches, args.trials, args.seed)
    if args.json:
        print_json(ranges.plain() | {"widened": {name: dataclasses.asdict(w) for name, w in widths.items()}})
    else:
        print_table(_rows(ranges, widths, args.trials))
    if args.output:
        save_randomization(ranges, args.output)
        progress(f"wrote {args.output}")
    for trainer, file in args.export:
        written = export(ranges, rig.twin, trainer)
        write_whole(Path(file), written.text)
        progress(
            f"wrote {file}" + f", which cannot hold: {', '.join(written.left_out)}" * bool(written.left_out)
        )
    if not (args.output or args.export):
        progress("Add --output FILE to keep the ranges.")
    return 0


def _rows(ranges: Randomization, widths: dict[str, Widening], trials: int) -> list[tuple[object, ...]]:
    """One for each parameter, over all its joints or links."""
    kinds: dict[str, list[ParameterRange]] = {}
    for key, span in ranges.ranges.items():
        kinds.setdefault(split(key)[0], []).append(span)
    rows: list[tuple[object, ...]] = [
        ("parameter", "ranges", "measured", "lowest", "highest", "unit", "widened" * bool(widths))
    ]
    for name, spans in kinds.items():
        width = widths.get(name)
        rows.append(
            (
                name,
                len(spans),
                sum(span.source == "measured" for span in spans),
                f"{min(span.low for span in spans):.4g}",
                f"{max(span.high for span in spans):.4g}",
                PARAMETERS[name].unit,
                f"×{width.factor:g}: {width.failures} of {trials} fail" if width else "",
            )
        )
    return rows
