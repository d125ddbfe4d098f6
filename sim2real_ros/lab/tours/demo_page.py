"""The one page that the demo ends with. It tells what happened, and leads to the runs' reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.lab.figures.page import Page
from sim2real_ros.lab.reports.run_report import write_run_report
from sim2real_ros.record.reader import read_run


@dataclass(frozen=True)
class RunReport:
    """A run's own page, and what to look for in it."""

    file: Path
    title: str
    note: str


@dataclass(frozen=True)
class GateRecord:
    """What the demo did at the gates."""

    steps: Sequence[tuple[str, str]]  # the gate, and what happened there
    reports: Sequence[RunReport]
    ledger: Path
    logs: Path


def write_report(path: Path, note: str) -> RunReport:
    """Write a run's report beside its log."""
    log = read_run(path)
    file = path.with_suffix(".html")
    write_run_report(log, judge(log), file)
    return RunReport(file, f"Run {log.header['run']}, {log.header['mode']}", note)


def write_demo_page(
    file: Path, gates: GateRecord, drills: Mapping[str, Sequence[DrillResult]], caveat: str
) -> None:
    """Write the page. The reports must be under its folder. `caveat` says how the demo was shortened."""
    page = Page("sim2real demo: the bundled arm through three gates")
    page.banner("The arm passed shadow, tethered and powered, and an e-stop then stopped it.", good=True)
    page.text(" ".join(["It ran on real ROS 2 nodes, in simulation only.", *caveat.replace("`", "").split()]))

    page.heading("Reports of the runs")
    for report in gates.reports:
        page.link(report.title, quote(report.file.relative_to(file.parent).as_posix()), report.note)

    page.heading("What happened")
    page.table(("gate", "step"), gates.steps)
    page.text(f"The ledger holds each run and approval. To verify it, run: sim2real audit {gates.ledger}")

    for part, results in reversed(list(drills.items())):  # the few on the graph come first
        page.heading(f"Faults played {part}")
        page.table(("fault", "response", "safe after (ms)", "bound (ms)"), map(_drill_row, results))
    page.save(file)


def _drill_row(result: DrillResult) -> tuple[object, ...]:
    return result.name, result.actual, _milliseconds(result.seconds), _milliseconds(result.bound)


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1e3)
