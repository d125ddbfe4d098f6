"""A finished run as the ledger keeps it: its verdict, bound to the hash of its log."""

from __future__ import annotations

import math
from typing import Any

from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.entries import Entry
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import sha256
from sim2real_ros.record.reader import read_run


def outcome(started: Entry, storage: Storage, problem: str = "", trip: str = "") -> dict[str, Any]:
    """`problem` and `trip` are what the gate manager saw for itself. They can only make things worse."""
    path = storage.log(started["run"], started["mode"])
    failures = list(filter(None, (problem, trip)))
    figures = {}
    log_hash = None
    latency = None
    try:
        log_hash, log = sha256(path), read_run(path)
        if (log.header["ledger"], log.header["mode"]) != (started["hash"], started["mode"]):
            raise InputError(f"{path}: belongs to another run")
        verdict = judge(log)
    except InputError as error:
        failures.append(f"no usable log: {error}")
    except Exception as error:  # or one odd log would crash the gate manager, and again at every restart
        failures.append(f"no usable log: {path} cannot be judged ({error!r})")
    else:
        failures = failures + verdict.failures
        trip = (verdict.trips or [trip])[0]
        figures = {figure.name: _finite(figure.value) for figure in verdict.figures}
        latency = _finite(verdict.latency)
    return {
        "run": started["run"],
        "mode": started["mode"],
        "passed": not failures,
        "failures": failures,
        "trip": trip,
        "figures": figures,
        "latency": latency,
        "log": path.relative_to(storage.folder).as_posix(),
        "log_sha256": log_hash,
    }


def interrupted(started: Entry, storage: Storage) -> dict[str, Any]:
    """A run that the gate manager did not live to end. Its log may still be open, so none is bound."""
    return {**outcome(started, storage, trip="The gate manager died during the run."), "log_sha256": None}


def log_problem(run: Entry, storage: Storage) -> str | None:
    try:
        if sha256(storage.folder / run["log"]) != run["log_sha256"]:
            return f"The log of run {run['run']} has changed since its verdict."
    except InputError as error:
        return f"The log of run {run['run']} is gone: {error}"
    return None


def unrecorded_logs(storage: Storage, last_run: int) -> list[str]:
    """A chain cannot show that its end was cut off, but the logs of the missing runs can."""
    return [
        f"{log} has no entry: the ledger's end may have been cut off."
        for run, log in storage.logs()
        if run > last_run
    ]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
