"""Verify a ledger against itself, the gate rules, its signatures and its logs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.breaches import breaches
from sim2real_ros.gates.entries import Entry
from sim2real_ros.gates.ledger import read_ledger
from sim2real_ros.gates.outcome import log_problem, unrecorded_logs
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
    standing = Standing()
    storage = Storage(path.parent)
    try:
        entries, torn = read_ledger(path)
    except InputError as error:
        return Audit([], standing, [str(error)], [])
    problems = [] if entries else [f"{path} holds no entry."]
    terms: Entry = {}
    for number, entry in enumerate(entries, 1):
        terms = entry if entry["kind"] == "deployment" else terms
        found = breaches(entry, standing, terms)
        if entry["kind"] == "run_finished" and entry["log_sha256"] is not None:
            found += filter(None, [log_problem(entry, storage)])
        problems += [f"entry {number}: {problem}" for problem in found]
        standing.apply(entry)
    problems += unrecorded_logs(storage, standing.last_run)
    notes = ["The last line is unfinished. It was never acknowledged, and does not count."] if torn else []
    return Audit(entries, standing, problems, notes)
