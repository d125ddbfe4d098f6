"""The latency that the gates have measured for a deployment, as its ledgers hold it."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.ledger import read_ledger
from sim2real_ros.gates.margin import NEGLIGIBLE


def measured_latency(deployment: Deployment, home: Path | None) -> float | None:
    """Return the worst latency of the latest passing runs, in s, or None.

    Runs on hardware count if there are any, and otherwise those of every back end.
    """
    name = deployment.settings.name
    found = {}
    backends = Storage.of(home, name, HARDWARE).folder.parent
    for ledger in sorted(backends.glob("*/ledger.jsonl")):
        entries = read_ledger(ledger)[0]
        passed = [entry for entry in entries if entry["kind"] == "run_finished" and entry["passed"]]
        latest = passed[-deployment.settings.gates.runs :]
        worst = max((run.get("latency") or 0.0 for run in latest), default=0)
        if worst > NEGLIGIBLE:
            found[ledger.parent.name] = worst
    real = [worst for backend, worst in found.items() if backend.partition("@")[0] == HARDWARE]
    return max(real or found.values(), default=None)
