"""The evidence for the next promotion, and every criterion that it does not meet."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from sim2real_ros.deployment.fingerprint import Fingerprint, digest
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import PER_BACKEND, Check, read_check
from sim2real_ros.gates.entries import RunFinished
from sim2real_ros.gates.margin import ANY_STRESS, margin_checks
from sim2real_ros.gates.outcome import log_problem
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.authority import Mode


@dataclass(frozen=True)
class Review:
    """What an operator reads before an approval. The next gate can be approved if `unmet` is empty."""

    fingerprint: str
    clearance: str
    next_mode: str | None
    evidence: str  # an id that changes with every check, and with every ledger entry but a first approval
    needed_runs: int
    runs: list[RunFinished]  # the latest consecutive passes, up to the number needed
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
        if self.unmet:
            lines.append(f"Not ready for {self.next_mode}:")
            lines += [f"- {reason}" for reason in self.unmet]
        else:
            lines.append(f"Ready for {self.next_mode}.")
        lines.append(f"Evidence: {self.evidence}")
        return lines


def check_digests(checks: list[dict[str, Any]]) -> dict[str, str]:
    """Return a digest of each check's result, by the check's name."""
    return {check["name"]: digest(check) for check in checks}


def review(
    standing: Standing,
    settings: GateSettings,
    fingerprint: Fingerprint,
    storage: Storage,
    problems: list[str],
    stress: str = ANY_STRESS,
) -> Review:
    """Gather the runs and checks for the next gate.

    `problems` are obstacles that the caller already knows. `stress` is the command that a refusal suggests.
    """
    runs = standing.passes[-settings.runs :]
    unmet = list(problems)
    if standing.clearance == Mode.POWERED:
        next_mode = None
        checks = []
        unmet.append("The clearance is powered, and there is no gate after it.")
    else:
        next_mode = Mode(standing.clearance + 1).label
        checks = [_stored_check(name, fingerprint, storage) for name in getattr(settings.checks, next_mode)]
        checks += margin_checks(runs, settings.latency_margin, fingerprint, storage, stress)
    unmet += _missing_passes(standing, len(runs), settings.runs)
    unmet += [f"{check.name}: {check.summary}" for check in checks if not check.passed]
    if standing.latch:
        unmet.append(f"A stop is latched, and needs a reset: {standing.latch}")
    if standing.open_run is None:
        unmet += _changed_logs(runs, storage)
    else:  # hashing the logs now would hold up the run's lease
        unmet.append(f"Run {standing.last_run} is not over.")

    results = [asdict(check) for check in checks]
    evidence = standing.evidence(check_digests(results))
    approvals = standing.approvers(evidence)
    return Review(
        fingerprint=fingerprint.value,
        clearance=standing.clearance.label,
        next_mode=next_mode,
        evidence=evidence,
        needed_runs=settings.runs,
        runs=runs,
        checks=results,
        approved_by=[approval["operator"] for approval in approvals],
        approved_at=[approval["time"] for approval in approvals],
        unmet=unmet,
    )


def _stored_check(name: str, fingerprint: Fingerprint, storage: Storage) -> Check:
    tested = fingerprint.value if name in PER_BACKEND else fingerprint.portable
    return read_check(storage.checks, name, tested)


def _missing_passes(standing: Standing, passed: int, needed: int) -> list[str]:
    if passed >= needed:
        return []
    found = [f"consecutive passing {standing.clearance.label} runs: {passed}, needs {needed}"]
    failure = standing.last_failure
    if failure is not None:
        found += [f"run {failure['run']} failed on {cause}" for cause in failure["failures"]]
    return found


def _changed_logs(runs: list[RunFinished], storage: Storage) -> list[str]:
    problems = [log_problem(run, storage) for run in runs]
    return [problem for problem in problems if problem]
