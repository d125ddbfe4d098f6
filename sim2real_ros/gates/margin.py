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
from sim2real_ros.gates.entries import RunFinished
from sim2real_ros.policy.terms import PLUGINS_VARIABLE

EVIDENCE = "stress"  # the check whose details hold the next two keys
MARGIN = "latency margin"  # the name of its check in a review
SURVIVED = "survived_delay"  # s: the longest delay that the policy survived
FAILED = "failed_delay"  # s: the shortest at which it failed
NEGLIGIBLE = 1e-5  # s: the rounding of stamps, which is all the latency of a quick policy in lockstep
ANY_STRESS = "sim2real stress DEPLOYMENT"
_ROUNDING = 1e-9  # allowed for in comparisons of floats
_LONGEST_DELAY = 1e9  # s; a longer one is no measurement
_DEFAULT_SIMULATOR = SIMULATORS[0]


def stress_command(deployment: Deployment, storage: Storage, named_as: str = "") -> str:
    """Return the `stress` command whose evidence these gates will find. It works from any folder.

    `named_as` is how a command names the deployment, if not by its path.
    """
    in_use = deployment.settings
    in_file = parse_settings(deployment.text, deployment.path)
    words = ["sim2real", "stress", named_as or str(deployment.path.resolve())]
    if in_use.policy.model != in_file.policy.model:
        words += ["--policy", str(in_use.policy.model.resolve())]
    if in_use.robot.description != in_file.robot.description:
        words += ["--robot", str(in_use.robot.description.resolve())]
    for plugin in os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep):
        if plugin:
            words += ["--plugin", str(Path(plugin).resolve())]
    words += ["--home", str(storage.home.resolve())]
    if deployment.backend not in (HARDWARE, _DEFAULT_SIMULATOR):
        words += ["--backend", deployment.backend]
    return shlex.join(words)


def margin_checks(
    runs: Sequence[RunFinished],
    factor: float | None,
    fingerprint: Fingerprint,
    storage: Storage,
    command: str = ANY_STRESS,
) -> list[Check]:
    """Return the margin over the worst latency of `runs`, as a list of one check.

    The list is empty if the margin is off, or if there is no latency to cover.
    """
    if factor is None or not runs:
        return []
    worst = max(runs, key=_latency_of)
    latency = _latency_of(worst)
    portable = fingerprint.portable
    if latency == math.inf:
        return [Check(MARGIN, portable, False, f"run {worst['run']} has no measured latency.", time=0)]
    if latency <= NEGLIGIBLE:
        return []
    stress = read_check(storage.checks, EVIDENCE, portable)
    passed, finding = judge_margin(latency, factor, stress.details, command)
    summary = f"run {worst['run']} measured {finding}"
    stress_is_unreadable = stress.time == 0 and not stress.summary.startswith("not run")
    if stress_is_unreadable:
        summary += f" ({stress.summary})"
    details = {"latency": latency, "factor": factor, SURVIVED: stress.details.get(SURVIVED)}
    return [Check(MARGIN, portable, passed, summary, details, stress.time)]


def judge_margin(
    latency: float, factor: float, details: dict[str, Any], command: str = ANY_STRESS
) -> tuple[bool, str]:
    """Return whether a stress test covers `factor` times `latency`, and the sentences that say so.

    `latency` is in s. `details` are those of the stress test's check.
    """
    needed = factor * latency
    survived = _delay(details.get(SURVIVED), otherwise=-math.inf)
    failed = _delay(details.get(FAILED), otherwise=math.inf)
    demand = f"{_ms(latency)} from sensor to command, so the policy must survive {_ms(needed)}."
    if needed <= survived + _ROUNDING:
        return True, f"{demand} It survived {_ms(survived)}."
    if failed == 0:
        return False, f"{demand} Under stress it fails with no delay at all."
    if failed < math.inf and survived >= 0:
        return False, (
            f"{demand} It survives {_ms(survived)} and fails at {_ms(failed)}. Bring the latency to "
            f"{_ms(survived / factor)} or less, or train the policy with more delay."
        )
    known = f"It was tested only up to {_ms(survived)}." if survived >= 0 else "That has not been tested."
    sweep = f"{command} --axis observation_delay --latency {typed_latency(latency)}"
    return False, f"{demand} {known} Run `{sweep}`."


def typed_latency(latency: float) -> str:
    """Return a latency in s as `stress --latency` takes it, rounded up to 0.1 ms."""
    return f"{math.ceil(latency * 1e4 - _ROUNDING) / 1e4:g}"


def _latency_of(run: RunFinished) -> float:
    return _delay(run.get("latency"), otherwise=math.inf)


def _delay(stored: Any, otherwise: float) -> float:
    """Return a stored value as a delay in s, or `otherwise` if it is not one."""
    if type(stored) in (int, float) and 0 <= stored < _LONGEST_DELAY:
        return float(stored)
    return otherwise


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms"
