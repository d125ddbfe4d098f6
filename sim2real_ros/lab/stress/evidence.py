"""Keep a stress sweep as evidence for the gates' latency margin."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import write_check
from sim2real_ros.lab.stress.axes import DELAY
from sim2real_ros.lab.stress.report import LEAST_PACE, LEAST_SECONDS, LEAST_TRIALS, StressReport


def keep_evidence(report: StressReport, home: Path | None) -> str:
    """Write the check `stress` under `home`, if the sweep of the delay was thorough enough.

    Return a line that says where it went or why it does not count, or '' if the delay was not swept.
    """
    check = report.evidence()
    if check is not None:
        deployment = report.study.deployment
        storage = Storage.of(home, deployment.settings.name, deployment.backend)
        return f"wrote {write_check(storage.checks, check)}"
    if DELAY not in report.found.sweeps:
        return ""
    return (
        f"This is no evidence for the gates, which need {LEAST_TRIALS} powered trials of {LEAST_SECONDS:g} s, "
        f"with any velocity goal drawn, or at {LEAST_PACE:.0%} of its bound or more."
    )
