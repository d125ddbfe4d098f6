"""The evidence for the next promotion, and every criterion that it does not meet."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from sim2real_ros.deployment.fingerprint import Fingerprint, digest
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import PER_BACKEND, read_check
from sim2real_ros.gates.entries import Entry
from sim2real_ros.gates.margin import ANY_STRESS, margin_checks
from sim2real_ros.gates.outcome import log_problem
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.authority import Mode


@dataclass(frozen=True)
class Review:
    fingerprint: str
    clearance: str
    next_mode: str | None
    evidence: str  # an id that changes with every check, and with every ledger entry but a first approval
    needed_runs: int
    runs: list[Entry]  # the latest consecutive passes, up to the number needed
    checks: list[dict[str, Any]]
    approved_by: list[str]
    approved_at: list[float]
    unmet: list[str]

    def __str__(self) -> str:
        return "\n".join(map(one_line, self._lines()))

    def _lines(self) -> list[str]:
        lines = [
            f"Clearance: {self.clearance}. {len(self.runs)} of {self.needed_runs} consecutive runs have passed."
        ]
        lines += [f"  run {run['run']}: passed, {run['log']}" for run in self.runs]
        lines += [f"  {check['name']}: {check['summary']}" for check in self.checks if check["passed"]]
        lines += [f"  approved so far by {name}" for name in self.approved_by]
        if self.next_mode is None:
            return [*lines, "Powered is the last gate."]
        lines += [f"Not ready for {self.next_mode}:" if self.unmet else f"Ready for {self.next_mode}."]
        return [*lines, *(f"- {reason}" for reason in self.unmet), f"Evidence: {self.evidence}"]


def check_digests(checks: list[dict[str, Any]]) -> dict[str, str]:
    return {check["name"]: digest(check) for check in checks}


def review(
    standing: Standing,
    settings: GateSettings,
    mark: Fingerprint,
    storage: Storage,
    problems: list[str],
    stress: str = ANY_STRESS,
) -> Review:
    clearance = standing.clearance
    unmet = list(problems)
    runs = standing.streak[-settings.runs :]
    target = None if clearance == Mode.POWERED else Mode(clearance + 1).label
    checks = [
        read_check(storage.checks, name, mark.value if name in PER_BACKEND else mark.portable)
        for name in getattr(settings.checks, target or "", ())
    ]
    checks += margin_checks(runs if target else [], settings.latency_margin, mark, storage, stress)
    if target is None:
        unmet.append("The clearance is powered, and there is no gate after it.")
    if len(runs) < settings.runs:
        unmet.append(f"consecutive passing {clearance.label} runs: {len(runs)}, needs {settings.runs}")
        if standing.setback is not None:
            unmet += [
                f"run {standing.setback['run']} failed on {cause}" for cause in standing.setback["failures"]
            ]
    unmet += [f"{check.name}: {check.summary}" for check in checks if not check.passed]
    if standing.latch:
        unmet.append(f"A stop is latched, and needs a reset: {standing.latch}")
    if standing.open_run is not None:  # and hashing logs now would starve its lease
        unmet.append(f"Run {standing.last_run} is not over.")
    else:
        unmet += filter(None, (log_problem(run, storage) for run in runs))
    results = [asdict(check) for check in checks]
    evidence = standing.evidence(check_digests(results))
    given = standing.approvers(evidence)
    names = [entry["operator"] for entry in given]
    times = [entry["time"] for entry in given]
    return Review(
        mark.value, clearance.label, target, evidence, settings.runs, runs, results, names, times, unmet
    )
