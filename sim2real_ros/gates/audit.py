"""Verify a ledger against itself, the gate rules, its signatures and its logs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.breaches import breaches
from sim2real_ros.gates.entries import Entry, Terms
from sim2real_ros.gates.ledger import read_ledger
from sim2real_ros.gates.outcome import log_problem, unrecorded_logs
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import check_file


@dataclass(frozen=True)
class Audit:
    """What was found in one ledger. It is sound if `problems` is empty."""

    entries: list[Entry]
    standing: Standing
    problems: list[str]
    notes: list[str]


def audit(path: Path) -> Audit:
    """Read the ledger at `path`, and check each entry against those before it and against its log."""
    check_file(path)
    standing = Standing()
    storage = Storage(path.parent)
    try:
        entries, unfinished_line = read_ledger(path)
    except InputError as error:
        return Audit([], standing, [str(error)], [])

    problems = []
    if not entries:
        problems.append(f"{path} holds no entry.")
    terms: Terms | None = None
    for number, entry in enumerate(entries, 1):
        if entry["kind"] == "deployment":
            terms = entry
        found = breaches(entry, standing, terms) + _log_problems(entry, storage)
        problems += [f"entry {number}: {problem}" for problem in found]
        standing.apply(entry)
    problems += unrecorded_logs(storage, standing.last_run)

    notes = []
    if unfinished_line:
        notes.append("The last line is unfinished. It was never acknowledged, and does not count.")
    return Audit(entries, standing, problems, notes)


def _log_problems(entry: Entry, storage: Storage) -> list[str]:
    if entry["kind"] != "run_finished" or entry["log_sha256"] is None:
        return []
    problem = log_problem(entry, storage)
    return [problem] if problem else []
