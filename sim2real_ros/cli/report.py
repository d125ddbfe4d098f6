"""Write a self-contained HTML page for a run's log, or for a campaign of many.

For one run, it exits 1 if the run failed. Several logs, or a folder, give success by initial state, the
drop from simulation to hardware, energy, smoothness and interventions.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.cli.flags.values import number_list, whole_number
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.gates.replies import passed_or_failed
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.reports.campaign import DEFAULT_BINS, campaign
from sim2real_ros.lab.reports.campaign_logs import find_run_logs, read_trials
from sim2real_ros.lab.reports.campaign_page import campaign_page, figure_rows, jerk_method, success_rows
from sim2real_ros.lab.reports.run_report import write_run_report
from sim2real_ros.record.reader import read_run

MAX_BINS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real report`."""
    add = parser.add_argument
    add("logs", type=Path, nargs="+", metavar="LOG", help="Run logs, or folders of them.")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="HTML",
        help="Write the page to this file (default: beside a single log, or else campaign.html).",
    )
    add_json_flag(parser)
    add_campaign_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Write the page. Return 1 if it is of one run, and that run failed."""
    first = args.logs[0]
    if len(args.logs) > 1 or first.is_dir() or args.bin_by:
        return report_campaign(args.logs, args.output or Path("campaign.html"), args)
    return _report_run(first, args.output or first.with_suffix(".html"), args.json)


def add_campaign_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that apply to a report on many runs."""
    add = parser.add_argument_group("many runs").add_argument
    add(
        "--bin-by",
        type=_variable,
        action="append",
        default=[],
        metavar="NAME[=EDGES]",
        help="Split success by a variable of the start, as in goal_distance or goal[2]=0.2,0.3. It may be repeated.",
    )
    add(
        "--bins",
        type=whole_number,
        default=DEFAULT_BINS,
        help="Use this many bins for a variable without edges (default: %(default)s).",
    )


def report_campaign(paths: Sequence[Path], page: Path, args: argparse.Namespace) -> int:
    """Write and print the figures of many runs. A folder stands for every run log under it."""
    too_many_edges = any(len(edges) >= MAX_BINS for _, edges in args.bin_by)
    if too_many_edges or not 1 <= args.bins <= MAX_BINS:
        raise InputError(f"A variable takes from 1 to {MAX_BINS} bins.")
    files = find_run_logs(paths)
    refuse_to_overwrite([page], [file.resolve() for file in files])
    if page.suffix == ".mcap":
        raise Where(page).error("would be taken for a run log. Choose another name.")
    trials, left_out = read_trials(files, progress)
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


def _report_run(path: Path, page: Path, as_json: bool) -> int:
    refuse_to_overwrite([page], [path])
    log = read_run(path)
    verdict = judge(log)
    write_run_report(log, verdict, page)
    if as_json:
        figures = {figure.name: figure.value for figure in verdict.figures}
        print_json(
            {"report": page, "passed": verdict.passed, "failures": verdict.failures, "figures": figures}
        )
    else:
        print(f"Run {log.header['run']} {passed_or_failed(verdict.failures)}")
        print(one_line(f"Report: {page}"))
    return 0 if verdict.passed else 1


def _variable(text: str) -> tuple[str, tuple[float, ...]]:
    name, has_edges, edges = text.partition("=")
    return name.strip(), number_list(edges) if has_edges else ()
