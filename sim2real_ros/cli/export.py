"""Write runs as episodes for learning: a LeRobot data set, or plain arrays.

Each frame has the state, the policy's command, the operator's where one drove, and what was applied.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.folders import files_under
from sim2real_ros.inputs.outputs import require_new
from sim2real_ros.inputs.text import one_line, sendable
from sim2real_ros.lab.export.episodes import Episode, read_episode, why_no_episode
from sim2real_ros.lab.export.folder import FORMATS, export_episodes
from sim2real_ros.record.reader import read_run

_FILTERS = {
    "success": lambda about: about["outcome"] == "success",
    "failure": lambda about: about["outcome"] == "failure",
    "intervened": lambda about: about["takeovers"] > 0,
    "passed": lambda about: about["passed"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, nargs="+", metavar="LOG", help="run logs, or folders of them")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], help="default: %(default)s")
    parser.add_argument("--task", help="what the robot was to do, in words (default: the deployment's name)")
    text = "keep runs that were marked so, that an operator drove in, or that passed; may be repeated"
    parser.add_argument("--only", choices=_FILTERS, action="append", default=[], help=text)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    require_new(args.output, "Name a new folder.")
    episodes, left_out = _gather(args.logs, args.only)
    if not episodes:
        raise InputError("\n- ".join(["There is no episode to export.", *map(one_line, left_out[:20])]))
    task = sendable(args.task or episodes[0].about["name"])
    notes = export_episodes(episodes, args.output, args.format, task)
    rows = [
        {
            "episode": index,
            "log": episode.source,
            "frames": len(episode),
            "intervention": int(episode.arrays["intervention"].sum()),
            "recovery": int(episode.arrays["recovery"].sum()),
            "outcome": episode.about["outcome"],
        }
        for index, episode in enumerate(episodes)
    ]
    if args.json:
        print_json({"output": args.output, "episodes": rows, "left_out": left_out, "notes": notes})
    else:
        print_table(
            [list(rows[0]), *(["" if cell is None else cell for cell in row.values()] for row in rows)]
        )
        print_table([*(("left out:", text) for text in left_out), *(("note:", text) for text in notes)])
        print(one_line(f"Wrote {args.output}."))
    return 0


def _gather(given: list[Path], only: list[str]) -> tuple[list[Episode], list[str]]:
    """A file that was named must be a run log. One that was only found in a folder need not be."""
    paths = [file for path in given for file in files_under(path) if file == path or file.suffix == ".mcap"]
    episodes: dict[str, Episode] = {}
    left_out = []
    for number, path in enumerate(paths, 1):
        progress(f"reading log {number} of {len(paths)}")
        try:
            log = read_run(path)
        except InputError as error:
            if path in given:
                raise
            left_out.append(str(error))
            continue
        if not (cause := why_no_episode(log)):
            episode = read_episode(log)
            if unmet := [name for name in only if not _FILTERS[name](episode.about)]:
                cause = f"--only {unmet[0]}"
            elif (same := episodes.setdefault(episode.about["log_sha256"], episode)) is not episode:
                cause = f"it is the same log as {same.source}"
        left_out += [f"{path}: {cause}"] if cause else []
    return list(episodes.values()), left_out
