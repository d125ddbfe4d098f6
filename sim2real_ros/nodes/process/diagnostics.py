"""The gate manager's status as `/diagnostics`."""

from __future__ import annotations

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.faults import Fault
from sim2real_ros.wire.cdr import split_time


def diagnostics(status: dict[str, Any], namespace: str, stamp: float) -> Any:
    def entry(name: str, errors: list[str], warnings: list[str], healthy: str, values: dict[str, Any]) -> Any:
        return DiagnosticStatus(
            name="/".join(filter(None, (namespace, "sim2real", name))),
            hardware_id=status["name"],
            level=DiagnosticStatus.ERROR
            if errors
            else DiagnosticStatus.WARN
            if warnings
            else DiagnosticStatus.OK,
            message=one_line(" ".join(errors + warnings)) or healthy,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )

    supervisor = status["supervisor"]
    gates = {
        key: status[key]
        for key in ("clearance", "mode", "phase", "run", "passes", "needed_runs", "fingerprint")
    }
    faults = [text for _, _, text in supervisor.get("faults", [])]
    alarms = [text for fault, _, text in supervisor.get("faults", []) if fault == Fault.HOT_HOLD.label]
    stops = supervisor.get("latched", ["The supervisor is silent."]) or list(filter(None, [status["latch"]]))
    message = DiagnosticArray()
    message.header.stamp.sec, message.header.stamp.nanosec = split_time(stamp)
    message.status = [
        entry(
            "gates",
            list(status["problems"].values()),
            status.get("warnings", []),
            f"Cleared for {status['clearance']}.",
            gates,
        ),
        entry(
            "supervisor",
            alarms + stops,
            [text for text in faults if text not in alarms],
            "No faults.",
            {key: supervisor.get(key) for key in ("activity", "engaged", "latency")},
        ),
    ]
    return message
