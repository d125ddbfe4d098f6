"""List the signals in a log of any format, as the other commands will see them.

Use it to write a column map and to check the result.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.logs import add_log_flags, read_log
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.reports.column_summary import column_summary
from sim2real_ros.logs.recording import Recording

_HEAD = ("column", "samples", "rate, Hz", "longest gap, s", "repeated stamps", "lowest", "highest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real columns`."""
    parser.add_argument("log", type=Path, help="A run log, bag, CSV file, or SAGE, BAM or LeRobot recording.")
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Read the log, and print a line for each column."""
    recording = read_log(args.log, args)
    columns = {name: column_summary(series) for name, series in recording.columns.items()}
    if args.json:
        print_json(
            {
                "format": recording.format,
                "start": recording.start,
                "duration": recording.end - recording.start,
                "joints": recording.joints,
                "columns": columns,
                "metadata": recording.metadata,
                "notes": recording.notes,
            }
        )
    else:
        _print(recording, columns)
    return 0


def _print(recording: Recording, columns: dict[str, dict[str, float]]) -> None:
    length = f"{recording.end - recording.start:.6g} s" if columns else "no numeric signals"
    print(one_line(f"{recording.format}, {length}; joints: {', '.join(recording.joints) or 'none'}"))
    if columns:
        rows = [(name, *map(_shown, figures.values())) for name, figures in columns.items()]
        print_table([_HEAD, *rows])
    if recording.format == "bag":
        print_table([("topic", "messages"), *recording.metadata["messages"].items()])


def _shown(figure: float) -> str:
    return str(figure) if isinstance(figure, int) else f"{figure:.5g}"
