"""How the time to judge a run, and to write its report, grows with the length of its log."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.bench.figure import Measurement
from sim2real_ros.lab.bench.step import healthy_log
from sim2real_ros.lab.reports.run_report import write_run_report
from sim2real_ros.record.reader import read_run

TRIES = 3  # the quickest counts


def _review(path: Path) -> None:
    """Do all that the gate manager does with a log: the verdict when the run ends, the hash at each review."""
    judge(read_run(path))
    sha256(path)


def _report(path: Path) -> None:
    log = read_run(path)
    write_run_report(log, judge(log), path.with_suffix(".html"))


def _cpu_time(work: Callable[[Path], None], path: Path) -> float:
    start = time.process_time()
    work(path)
    return time.process_time() - start


def log_scaling(deployment: Deployment, goal: Sequence[float] | None, seconds: float) -> list[Measurement]:
    """Time the review and the report of a log of ten times `seconds`, against one of `seconds`."""
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        logs = [healthy_log(deployment, n * seconds, goal, Path(folder) / f"{n}.mcap") for n in (1, 10)]
        for name, work in (("review", _review), ("report", _report)):
            tries = [[_cpu_time(work, path) for path in logs] for _ in range(TRIES)]
            short, long = map(min, zip(*tries, strict=True))
            what = f"{name} of a {10 * seconds:g} s log"
            baseline = f"of a {seconds:g} s log"
            figures.append(Measurement(name, what, long, baseline, short, target=12.0, samples=TRIES))
    return figures
