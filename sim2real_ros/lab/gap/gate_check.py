"""A run whose gap is to be put before the gates."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.gates.checks import Check
from sim2real_ros.lab.gap.evidence import evidence_log, record_gap_check
from sim2real_ros.lab.gap.figures import GapFigures
from sim2real_ros.record.reader import RunLog


@dataclass(frozen=True)
class GapCheck:
    """A run that may speak for its deployment, and the home folder in which the gates look."""

    deployment: Deployment
    log: RunLog
    home: Path | None

    @classmethod
    def of(cls, deployment: Deployment, log: Path, home: Path | None) -> GapCheck:
        """Read `log`, and refuse it unless it is a whole, driven run of this very deployment."""
        return cls(deployment, evidence_log(deployment, log), home)

    def record(self, figures: GapFigures, miswired: bool = False) -> Check:
        """Judge the figures by the deployment's targets, and keep and return the check `gap`."""
        return record_gap_check(self.deployment, self.log, figures, self.home, miswired)
