"""`gap --check`: put the result before the gates."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_home_argument
from sim2real_ros.cli.flags.logs import column_map
from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.gap.evidence import evidence_log, record_gap_check
from sim2real_ros.lab.gap.figures import GapFigures
from sim2real_ros.logs import ColumnMap
from sim2real_ros.record.reader import RunLog

# Each of these would let the figures describe something other than the deployment and its whole run.
_BARRED = ("simulated", "calibration", "kp", "kd", "commands", "target", "end_effector", "start", "end")


@dataclass(frozen=True)
class GapCheck:
    deployment: Deployment
    log: RunLog
    home: Path | None

    def record(self, figures: GapFigures) -> bool:
        check = record_gap_check(self.deployment, self.log, figures, self.home)
        progress(f"The gate check `gap` {'passed' if check.passed else 'FAILED'}: {check.summary}.")
        return check.passed


def add_check_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check", action="store_true", help="judge by the deployment's gates.gap, and tell the gates"
    )
    add_home_argument(parser)


def requested_check(args: argparse.Namespace) -> GapCheck | None:
    if not args.check:
        return None
    if args.deployment is None:
        raise InputError("--check needs --deployment.")
    if any(getattr(args, name) not in (None, []) for name in _BARRED) or column_map(args) != ColumnMap():
        raise InputError(
            "--check judges a whole run by its deployment alone. It takes no second log, and no flag that "
            "changes the model, the targets or how the log is read."
        )
    deployment = load_deployment(args.deployment, args.policy, args.robot)
    return GapCheck(deployment, evidence_log(deployment, args.log), args.home)
