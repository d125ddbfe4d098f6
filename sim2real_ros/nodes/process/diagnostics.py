"""The gate manager's status as `/diagnostics`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from sim2real_ros.control.status import GateStatus
from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.faults import Fault
from sim2real_ros.wire.cdr import split_time

# The fields of the two statuses that are shown as values.
_GATES_FIELDS = ("clearance", "mode", "phase", "run", "passes", "needed_runs", "fingerprint")
_SUPERVISOR_FIELDS = ("activity", "engaged", "latency", "observation_age")


def diagnostics(status: GateStatus, namespace: str, stamp: float) -> Any:
    """Return a `DiagnosticArray` with one entry for the gates and one for the supervisor. `stamp` is in s."""
    prefix = f"{namespace}/sim2real" if namespace else "sim2real"
    message = DiagnosticArray()
    message.header.stamp.sec, message.header.stamp.nanosec = split_time(stamp)
    message.status = [_gates_entry(status, prefix), _supervisor_entry(status, prefix)]
    return message


def _gates_entry(status: GateStatus, prefix: str) -> Any:
    errors = list(status["problems"].values())
    warnings = status.get("warnings", [])
    return DiagnosticStatus(
        name=f"{prefix}/gates",
        hardware_id=status["name"],
        level=_level(errors, warnings),
        message=one_line(" ".join(errors + warnings)) or f"Cleared for {status['clearance']}.",
        values=_values(status, _GATES_FIELDS),
    )


def _supervisor_entry(status: GateStatus, prefix: str) -> Any:
    supervisor = status["supervisor"]
    faults = supervisor.get("faults", [])
    alarms = [text for label, _, text in faults if label == Fault.HOT_HOLD.label]
    warnings = [text for _, _, text in faults if text not in alarms]
    stops = supervisor.get("latched", ["The supervisor is silent."])
    if not stops and status["latch"]:  # in the ledger, a stop outlives the supervisor that latched it
        stops = [status["latch"]]
    errors = alarms + stops
    return DiagnosticStatus(
        name=f"{prefix}/supervisor",
        hardware_id=status["name"],
        level=_level(errors, warnings),
        message=one_line(" ".join(errors + warnings)) or "No faults.",
        values=_values(supervisor, _SUPERVISOR_FIELDS),
    )


def _level(errors: list[str], warnings: list[str]) -> Any:
    if errors:
        return DiagnosticStatus.ERROR
    if warnings:
        return DiagnosticStatus.WARN
    return DiagnosticStatus.OK


def _values(status: Mapping[str, object], fields: tuple[str, ...]) -> list[Any]:
    return [KeyValue(key=field, value=str(status.get(field))) for field in fields]
