"""The gate manager's status, in an operator's words."""

from __future__ import annotations

from typing import Any

from sim2real_ros.safety.faults import MILD, Fault

_PHASES = {"prepare": "preparing", "run": "running", "stop": "stopping", "close": "being judged"}


def summary(status: dict[str, Any]) -> list[tuple[str, str]]:
    supervisor = status["supervisor"]
    last = status["last_result"]
    run = (
        "none"
        if status["phase"] == "idle"
        else f"{status['run']}, {status['mode']}, {_PHASES[status['phase']]}"
    )
    motors = "unknown" if not supervisor else "off"
    if supervisor.get("engaged"):
        motors = {"armed": "ON", "stopping": "ramping down", "off": "in the safe state"}[
            supervisor["activity"]
        ]
    rows = [
        ("deployment", f"{status['name']} on {status['backend']}, fingerprint {status['fingerprint']}"),
        ("clearance", f"{status['clearance']} ({status['reason']})"),
        ("passes", f"{status['passes']} in a row, of {status['needed_runs']} needed"),
        ("run", run),
        ("motors", motors),
    ]
    if last["run"] is not None:
        rows.append(
            (
                "last run",
                f"{last['run']} " + ("passed" if last["passed"] else f"failed on {last['failures'][0]}"),
            )
        )
    rows += [("LATCHED", text) for text in supervisor.get("latched") or filter(None, [status["latch"]])]
    rows += [("problem", text) for text in status["problems"].values()]
    rows += [("warn", text) for text in status.get("warnings", [])]
    idle = status["phase"] == "idle"
    for fault, response, text in supervisor.get("faults", []):
        if fault == Fault.HOT_HOLD.label:
            rows.insert(5, ("ALARM", text))
        else:
            rows.append(("bars a start" if idle and response not in MILD else response, text))
    return [*rows, ("folder", status["folder"])]
