"""Write a self-contained HTML page for a run's log. Exits 1 if the run failed."""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.analysis.run_report import write_run_report
from sim2real_ros.cli._output import add_json_flag, print_json, printable
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import Where
from sim2real_ros.record.reader import read_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path)
    parser.add_argument("-o", "--output", type=Path, metavar="HTML", help="default: beside the log")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    log, page = read_run(args.log), args.output or args.log.with_suffix(".html")
    if page.resolve() == args.log.resolve():
        raise Where(page).error("is the log itself")
    verdict = judge(log)
    write_run_report(log, verdict, page)
    if args.json:
        figures = {figure.name: figure.value for figure in verdict.figures}
        print_json(
            {"report": page, "passed": verdict.passed, "failures": verdict.failures, "figures": figures}
        )
    else:
        failures = "".join(f"\n- {text}" for text in verdict.failures)
        print(
            printable(
                f"Run {log.header['run']} {'passed.' if verdict.passed else 'failed:'}{failures}\nReport: {page}"
            )
        )
    return 0 if verdict.passed else 1
