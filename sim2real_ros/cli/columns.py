"""List the signals in a log of any format, as the other commands will see them.

Use it to write a column map and to check the result.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from sim2real_ros.cli.flags.logs import add_log_flags, read_log
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.inputs.text import one_line
from sim2real_ros.logs.recording import Series


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, help="a run log, bag, CSV file, or SAGE, BAM or LeRobot recording")
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    recording = read_log(args.log, args)
    columns = {name: _summary(series) for name, series in recording.columns.items()}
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
        return 0
    length = f"{recording.end - recording.start:.6g} s" if columns else "no numeric signals"
    print(one_line(f"{recording.format}, {length}; joints: {', '.join(recording.joints) or 'none'}"))
    if columns:
        head = ("column", "samples", "rate, Hz", "longest gap, s", "repeated stamps", "lowest", "highest")
        rows = [
            (name, *(v if isinstance(v, int) else f"{v:.5g}" for v in row.values()))
            for name, row in columns.items()
        ]
        print_table([head, *rows])
    if recording.format == "bag":
        print_table([("topic", "messages"), *recording.metadata["messages"].items()])
    return 0


def _summary(series: Series) -> dict[str, float]:
    steps = np.diff(series.time)
    return {
        "samples": len(series),
        "rate": 1 / series.period,
        "longest_gap": float(steps.max(initial=0.0)),
        "repeated_stamps": int(np.count_nonzero(steps == 0)),
        "lowest": float(series.values.min()),
        "highest": float(series.values.max()),
    }
