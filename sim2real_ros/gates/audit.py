"""Verify a ledger against itself, its signatures and its logs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.ledger import Entry, read_ledger
from sim2real_ros.gates.outcome import log_problem
from sim2real_ros.gates.signing import approval_message, is_signed
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import check_file


@dataclass(frozen=True)
class Audit:
    entries: list[Entry]
    standing: Standing
    problems: list[str]
    notes: list[str]


def audit(path: Path) -> Audit:
    check_file(path)
    standing, storage = Standing(), Storage(path.parent)
    try:
        entries, torn = read_ledger(path)
    except InputError as error:
        return Audit([], standing, [str(error)], [])
    problems: list[str] = []
    deployment: Entry = {}
    for line, entry in enumerate(entries, 1):
        try:
            deployment = entry if entry["kind"] == "deployment" else deployment
            problems += [
                f"line {line}: {problem}" for problem in _problems(entry, standing, deployment, storage)
            ]
            standing.apply(entry)
        except (KeyError, TypeError, AttributeError) as error:
            problems.append(f"line {line}: is not a whole entry ({error!r})")
    # A chain cannot show that its end was cut off, but the logs of the missing runs can.
    known = {
        storage.log(entry["run"], entry["mode"]) for entry in entries if entry.get("kind") == "run_started"
    }
    for log in sorted(set((storage.folder / "logs").glob("run-*.mcap")) - known):
        problems.append(f"{log} has no entry: the ledger's end may have been cut off")
    notes = ["The last line is unfinished. It was never acknowledged, and does not count."] if torn else []
    return Audit(entries, standing, problems, notes)


def _problems(entry: Entry, before: Standing, deployment: Entry, storage: Storage) -> list[str]:
    kind, problems = entry["kind"], []
    if kind == "run_finished" and entry["log_sha256"] is not None:
        problems += [problem] if (problem := log_problem(entry, storage)) else []
    if kind == "approval":
        if not entry["runs"] or not set(entry["runs"]) <= {run["run"] for run in before.streak}:
            problems.append("The approval cites runs that were not the current passes.")
        message = approval_message(
            deployment["fingerprint"], entry["mode"], entry["evidence"], entry["operator"]
        )
        if deployment["keys"] and not is_signed(
            deployment["keys"], entry["operator"], message, entry["signature"]
        ):
            problems.append("The approval's signature is not valid.")
    return problems


def describe(entry: Entry) -> str:
    kind = entry["kind"]
    if kind == "run_started":
        return f"run {entry['run']} started in {entry['mode']}" + f" by {entry['operator']}" * bool(
            entry["operator"]
        )
    if kind == "run_finished":
        return f"run {entry['run']} " + (
            "passed" if entry["passed"] else f"failed: {'; '.join(entry['failures'])}"
        )
    if kind == "run_refused":
        return f"run {entry['run']} was refused: {' '.join(entry['reasons'])}"
    if kind == "approval":
        signed = " (signed)" * bool(entry["signature"])
        return f"{entry['operator']} approved {entry['mode']} on evidence {entry['evidence']}{signed}"
    if kind == "demotion":
        return f"down to {entry['mode']}, {entry['reason']}"
    if kind == "deployment":
        return f"shadow for fingerprint {entry['fingerprint']}: {entry['reason']}"
    return {"ledger": "ledger opened", "reset": "latched stop reset"}.get(
        kind
    ) or f"stop latched: {entry['reason']}"
