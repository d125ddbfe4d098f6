"""`report` on many runs."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.cli.flags.values import number_list, whole_number
from sim2real_ros.cli.terminal.output import print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.reports.campaign import DEFAULT_BINS, campaign
from sim2real_ros.lab.reports.campaign_page import campaign_page, figure_rows, jerk_method, success_rows
from sim2real_ros.lab.reports.campaign_trial import read_trial, why_no_trial
from sim2real_ros.record.reader import read_run

MAX_BINS = 20


def add_campaign_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("many runs")
    group.add_argument(
        "--bin-by",
        type=_variable,
        action="append",
        default=[],
        metavar="NAME[=EDGES]",
        help="a variable of the start, such as goal_distance or goal[2]=0.2,0.3; repeatable",
    )
    group.add_argument("--bins", type=whole_number, default=DEFAULT_BINS, help="default: %(default)s")


def report_campaign(paths: Sequence[Path], page: Path, args: argparse.Namespace) -> int:
    """A folder stands for every run log under it."""
    if not 1 <= args.bins <= MAX_BINS or any(len(edges) >= MAX_BINS for _, edges in args.bin_by):
        raise InputError(f"A variable takes from 1 to {MAX_BINS} bins.")
    files = _files(paths)
    refuse_to_overwrite([page], files)
    if page.suffix == ".mcap":
        raise Where(page).error("would be taken for a run log. Choose another name.")
    trials = []
    left_out = []
    seen: dict[tuple[object, ...], Path] = {}
    for count, file in enumerate(files.values(), 1):
        if count % 25 == 0:
            progress(f"reading run {count} of {len(files)}")
        log = read_run(file)
        identity = log.header["fingerprint"], log.header["run"], log.header["started"]
        reason = f"a copy of {seen[identity]}" if identity in seen else why_no_trial(log)
        seen.setdefault(identity, file)
        if reason:
            left_out.append(f"{file}: {reason}")
            progress(f"left out {left_out[-1]}")
        else:
            trials.append(read_trial(log))
    if not trials:
        raise InputError(f"None of the {len(files)} logs is of a run that drove the robot.")
    result = campaign(trials, dict(args.bin_by), args.bins)
    campaign_page(result, left_out).save(page)
    if args.json:
        print_json({**result.as_json(), "left_out": left_out, "page": page})
        return 0
    for rows in (success_rows(result), figure_rows(result)):
        print_table(rows)
        print()
    for line in (jerk_method(result), *result.notes, f"Wrote {page}"):
        print(one_line(line))
    return 0


def _files(paths: Sequence[Path]) -> dict[Path, Path]:
    """Each once, by where it really is."""
    files = {}
    for path in paths:
        found = sorted(path.rglob("*.mcap")) if path.is_dir() else [path]
        if not found:
            raise Where(path).error("holds no run log")
        files.update({file.resolve(): file for file in found})
    return files


def _variable(text: str) -> tuple[str, tuple[float, ...]]:
    name, given, edges = text.partition("=")
    return name.strip(), number_list(edges) if given else ()
