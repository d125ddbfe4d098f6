"""Write a self-contained HTML page for a run's log, or for a campaign of many.

For one run, it exits 1 if the run failed. Several logs, or a folder, give success by initial state, the
drop from simulation to hardware, energy, smoothness and interventions.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.campaign import add_campaign_flags, report_campaign
from sim2real_ros.cli.terminal.output import add_json_flag, print_json
from sim2real_ros.gates.keeper import passed_or_failed
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.reports.run_report import write_run_report
from sim2real_ros.record.reader import read_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, nargs="+", metavar="LOG", help="run logs, or folders of them")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="HTML", help="default: beside one log, or campaign.html"
    )
    add_json_flag(parser)
    add_campaign_flags(parser)


def run(args: argparse.Namespace) -> int:
    path = args.logs[0]
    if len(args.logs) > 1 or path.is_dir() or args.bin_by:
        return report_campaign(args.logs, args.output or Path("campaign.html"), args)
    page = args.output or path.with_suffix(".html")
    refuse_to_overwrite([page], [path])
    log = read_run(path)
    verdict = judge(log)
    write_run_report(log, verdict, page)
    if args.json:
        figures = {figure.name: figure.value for figure in verdict.figures}
        print_json(
            {"report": page, "passed": verdict.passed, "failures": verdict.failures, "figures": figures}
        )
    else:
        print(f"Run {log.header['run']} {passed_or_failed(verdict.failures)}")
        print(one_line(f"Report: {page}"))
    return 0 if verdict.passed else 1
