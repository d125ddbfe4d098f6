"""Write runs as episodes for learning: a LeRobot data set, or plain arrays.

Each frame has the state, the policy's command, the operator's where one drove, what was applied,
and an image of each camera.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table, progress
from sim2real_ros.inputs.outputs import require_new
from sim2real_ros.inputs.text import one_line, sendable
from sim2real_ros.lab.export.episodes import Episode
from sim2real_ros.lab.export.folder import FORMATS, export_episodes
from sim2real_ros.lab.export.selection import FILTERS, gather_episodes
from sim2real_ros.lab.export.tracks import ALIGNMENTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real export`."""
    add = parser.add_argument
    add("logs", type=Path, nargs="+", metavar="LOG", help="Run logs, or folders of them.")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="Write to this new folder.")
    add("--format", choices=FORMATS, default=FORMATS[0], help="Write this format (default: %(default)s).")
    add("--task", help="What the robot was to do, in words (default: the deployment's name).")
    add(
        "--only",
        choices=FILTERS,
        action="append",
        default=[],
        help="Keep only runs that were marked so, that an operator drove in, or that passed. It may be repeated.",
    )
    add(
        "--align",
        choices=ALIGNMENTS,
        default=ALIGNMENTS[0],
        help="Give each cycle the image that was exposed nearest to it, or the last that had arrived "
        "(default: %(default)s).",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Write the episodes, and print a line for each."""
    require_new(args.output, "Name a new folder.")
    episodes, left_out = gather_episodes(args.logs, args.only, progress, args.align)
    task = sendable(args.task or episodes[0].about["name"])
    notes = export_episodes(episodes, args.output, args.format, task, progress)
    summaries = [_summary(index, episode) for index, episode in enumerate(episodes)]
    if args.json:
        print_json({"output": args.output, "episodes": summaries, "left_out": left_out, "notes": notes})
        return 0
    rows: list[list[object]] = [list(summaries[0])]
    for summary in summaries:
        rows.append(["" if cell is None else cell for cell in summary.values()])
    print_table(rows)
    print_table(labelled("left out:", left_out) + labelled("note:", notes))
    print(one_line(f"Wrote {args.output}."))
    return 0


def _summary(index: int, episode: Episode) -> dict[str, object]:
    return {
        "episode": index,
        "log": episode.source,
        "frames": len(episode),
        "intervention": int(episode.arrays["intervention"].sum()),
        "recovery": int(episode.arrays["recovery"].sum()),
        "outcome": episode.about["outcome"],
    }
