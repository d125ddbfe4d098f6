"""What the gates would say to a start, read from the files while no gate manager need run."""

from __future__ import annotations

from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.ledger import read_ledger
from sim2real_ros.gates.outcome import unrecorded_logs
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.safety.authority import Mode


def impassable_gates(settings: GateSettings) -> list[str]:
    """The modes in which no run that ends by itself could pass."""
    return [
        f"gates.run_seconds ends a run after {settings.run_seconds:g} s, and the {mode.label} gate needs {least:g} s."
        for mode in Mode
        if settings.run_seconds is not None
        and settings.run_seconds < (least := getattr(settings, mode.label).min_duration)
    ]


def ledger_obstacles(storage: Storage, mark: Fingerprint) -> list[str]:
    """What the ledger holds against a start, or against the clearance that its owner may expect."""
    standing = Standing()
    try:
        for entry in read_ledger(storage.ledger)[0] if storage.ledger.exists() else ():
            standing.apply(entry)
    except InputError as error:
        return [f"The gate manager will not start: {error}"]
    found = [
        f"Every start will be refused: {text}" for text in unrecorded_logs(storage, standing.last_run)[:1]
    ]
    if standing.latch:
        found.append(
            f"Every start will be refused until `sim2real reset`. A stop is latched: {standing.latch}"
        )
    if standing.clearance and standing.parts != mark.parts:
        changed = ", ".join(mark.differences(standing.parts))
        found.append(
            f"The {standing.clearance.label} clearance will fall to shadow, since this changed: {changed}."
        )
    return found
