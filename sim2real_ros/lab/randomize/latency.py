"""The latency that the gates have measured for a deployment, as its ledgers hold it."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.ledger import read_ledger
from sim2real_ros.gates.margin import NEGLIGIBLE


def measured_latency(deployment: Deployment, home: Path | None) -> float | None:
    """The worst of the latest passing runs, in s: on hardware if it has any, else on any back end."""
    name = deployment.settings.name
    found = {}
    for ledger in sorted(Storage.of(home, name, HARDWARE).folder.parent.glob("*/ledger.jsonl")):
        runs = [e for e in read_ledger(ledger)[0] if e["kind"] == "run_finished" and e["passed"]]
        worst = max((run.get("latency") or 0.0 for run in runs[-deployment.settings.gates.runs :]), default=0)
        if worst > NEGLIGIBLE:
            found[ledger.parent.name] = worst
    real = [worst for backend, worst in found.items() if backend.partition("@")[0] == HARDWARE]
    return max(real or found.values(), default=None)
