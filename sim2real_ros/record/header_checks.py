"""Whether a run log's header is as it was written."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.safety.authority import Mode

CHECKSUM = "crc32"  # beside "json" in the header's record

# What every header without a checksum holds. Damage to such a header shows only where it breaks this.
_FIELDS = {
    "": "name backend fingerprint fingerprint_parts files sha256 versions joints floating observation_names "
    "sources sources_used fault_names limit_names policy_period command_period blend_time goal task "
    "task_chain has_observation_range lower upper peak_current rated_current temperature run mode criteria "
    "envelope clock clock_offset started simulator simulator_step ledger",
    "files": "deployment policy robot",
    "sha256": "policy robot",
    "task": "type tolerance frame yaw_tolerance",
    "task_chain": "terms columns references slides axes tip",
    "temperature": "warn derate trip",
    "criteria": "min_duration max_rate_error max_late_cycles max_latency max_state_age max_outside_range "
    "max_saturation max_tracking_error max_current max_load min_heat_margin",
    "envelope": "lower upper velocity effort slew",
}
_SOURCES = ["joints", "imu", "odometry", "current", "temperature", "voltage"]
_FAULTS = (
    "estop estop_silent stale_lease stalled competing_publisher no_data stale_state frozen_state "
    "non_finite_state late_command stale_command non_finite_command runaway observation_range no_goal position "
    "overspeed tracking oscillation tilt zone peak_current overload_derating overload warm heating "
    "heat_derating overheat cooling undervoltage overvoltage"
)


def checksum(text: str) -> str:
    """Return the CRC-32 of a header's JSON, in hex."""
    return f"{zlib.crc32(text.encode()):08x}"


def header_problem(stored: dict[str, str], header: dict[str, Any]) -> str:
    """Return what is wrong with a header, or ''. `stored` is its record, and `header` the JSON in that."""
    if CHECKSUM in stored:
        return "" if stored[CHECKSUM] == checksum(stored["json"]) else "does not match its checksum"
    missing = next(_missing_fields(header), None)
    if missing:
        return f"lacks {missing}"
    if header["mode"] not in [mode.label for mode in Mode]:
        return "names no mode"
    if header["sources"] != _SOURCES or not set(header["sources_used"]) <= set(_SOURCES):
        return "names an unknown source"
    if not set(_FAULTS.split()) <= set(header["fault_names"]):
        return "lacks the name of a fault"
    return "" if _has_sound_arrays(header) else "has a list of the wrong length"


def _missing_fields(header: dict[str, Any]) -> Iterator[str]:
    for part, fields in _FIELDS.items():
        held = header[part] if part else header
        if held is None:
            continue
        prefix = f"{part}." if part else ""
        yield from (prefix + field for field in fields.split() if field not in held)


def _has_sound_arrays(header: dict[str, Any]) -> bool:
    """Return whether each list has one value per joint. One that is ragged or holds text raises ValueError."""
    for values in (header["task_chain"] or {}).values():
        np.array(values, dtype=float)
    per_joint = [header[name] for name in ("lower", "upper", "peak_current", "rated_current")]
    for part in ("envelope", "temperature", "criteria"):
        per_joint += [values for values in (header[part] or {}).values() if isinstance(values, list)]
    return all(np.array(values, dtype=float).shape == (len(header["joints"]),) for values in per_joint)
