"""The latency margin: the policy must be known to survive a multiple of the latency that was measured."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.loading import HARDWARE, SIMULATORS, Deployment
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import Check, read_check
from sim2real_ros.gates.entries import Entry
from sim2real_ros.policy.terms import PLUGINS_VARIABLE

EVIDENCE = "stress"  # the check whose details hold these two delays, in s
SURVIVED = "survived_delay"
FAILED = "failed_delay"
NEGLIGIBLE = 1e-5  # s: lockstep has no latency but the rounding of its stamps
ANY_STRESS = "sim2real stress DEPLOYMENT"
_NAME = "latency margin"


def stress_command(deployment: Deployment, storage: Storage) -> str:
    """The `stress` command, for any folder, whose evidence these gates will find."""
    ours = deployment.settings
    named = parse_settings(deployment.text, deployment.path)
    files = [("--policy", ours.policy.model)] * (ours.policy.model != named.policy.model)
    files += [("--robot", ours.robot.description)] * (ours.robot.description != named.robot.description)
    files += [
        ("--plugin", Path(file)) for file in os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep) if file
    ]
    words = ["sim2real", "stress", str(deployment.path.resolve())]
    words += [
        word for flag, file in [*files, ("--home", storage.home)] for word in (flag, str(file.resolve()))
    ]
    words += ["--backend", deployment.backend] * (deployment.backend not in (HARDWARE, SIMULATORS[0]))
    return shlex.join(words)


def margin_checks(
    runs: Sequence[Entry],
    factor: float | None,
    mark: Fingerprint,
    storage: Storage,
    command: str = ANY_STRESS,
) -> list[Check]:
    """The margin over these runs' latency, as a check. None where it is off, or there is no latency to cover."""
    if factor is None or not runs:
        return []
    worst = max(runs, key=lambda run: _number(run.get("latency"), math.inf))
    latency = _number(worst.get("latency"), math.inf)
    if latency == math.inf:
        return [Check(_NAME, mark.portable, False, f"run {worst['run']} has no measured latency.", time=0)]
    if latency <= NEGLIGIBLE:
        return []
    evidence = read_check(storage.checks, EVIDENCE, mark.portable)
    passed, finding = judge_margin(latency, factor, evidence.details, command)
    summary = f"run {worst['run']} measured {finding}"
    if evidence.time == 0 and not evidence.summary.startswith("not run"):
        summary += f" ({evidence.summary})"
    details = {"latency": latency, "factor": factor, SURVIVED: evidence.details.get(SURVIVED)}
    return [Check(_NAME, mark.portable, passed, summary, details, evidence.time)]


def judge_margin(
    latency: float, factor: float, details: dict[str, Any], command: str = ANY_STRESS
) -> tuple[bool, str]:
    """Whether a stress sweep covers `factor` times `latency`, and the sentences that say so."""
    needed = factor * latency
    survived = _number(details.get(SURVIVED), -math.inf)
    failed = _number(details.get(FAILED), math.inf)
    demand = f"{_ms(latency)} from sensor to command, so the policy must survive {_ms(needed)}."
    if needed <= survived + 1e-9:
        return True, f"{demand} It survived {_ms(survived)}."
    if failed == 0:
        return False, f"{demand} Under stress it fails with no delay at all."
    if failed < math.inf and survived >= 0:
        return False, (
            f"{demand} It survives {_ms(survived)} and fails at {_ms(failed)}. Bring the latency to "
            f"{_ms(survived / factor)} or less, or train the policy with more delay."
        )
    known = f"It was tested only up to {_ms(survived)}." if survived >= 0 else "That has not been tested."
    sweep = f"{command} --axis observation_delay --latency {math.ceil(latency * 1e4 - 1e-9) / 1e4:g}"
    return False, f"{demand} {known} Run `{sweep}`."


def _number(value: Any, otherwise: float) -> float:
    sound = type(value) in (int, float) and 0 <= value < 1e9
    return float(value) if sound else otherwise


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms"
