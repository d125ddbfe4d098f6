"""Motor currents where efforts are wanted. Amperes are never passed on as N·m without a word."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from sim2real_ros.logs.column_map import ColumnMap
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.logs.table import stored
from sim2real_ros.logs.units import CURRENT

UR_JOINTS = tuple(
    f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
)
_HOW_TO_CONVERT = "give --torque-constant in N·m/A, or a deployment that has robot.motors.torque_constant"
_UR_DOUBT = (
    "its joints are named as a Universal Robots arm's, whose ROS driver may report motor currents as efforts. "
    "If they are amperes, give --effort-unit A and a --torque-constant. If not, give --effort-unit Nm"
)


def settle_efforts(recording: Recording, layout: ColumnMap) -> Recording:
    """Return the recording with its efforts in N·m, as far as the map's `effort_unit` and `torque_constant` allow."""
    is_simulated = recording.format == "run" and recording.metadata.get("backend") != "hardware"
    if layout.effort_unit in CURRENT and not is_simulated:
        recording = _as_currents(recording, CURRENT[layout.effort_unit])
    elif layout.effort_unit is None and not is_simulated and _may_be_amperes(recording):
        recording = replace(recording, effort_doubt=_UR_DOUBT, notes=(*recording.notes, _UR_DOUBT))
    if layout.torque_constant is None:
        return recording
    if not _lacking_efforts(recording):
        note = "the torque constant was not used, as no joint has a current and no effort"
        return replace(recording, notes=(*recording.notes, note))
    joints = _joints(recording)
    constants = layout.torque_constant.resolve(joints, math.nan)
    return with_efforts(recording, dict(zip(joints, constants.tolist(), strict=True)), "the given")


def with_efforts(recording: Recording, constants: Mapping[str, float], origin: str) -> Recording:
    """Give each joint that has a current and no effort the effort current × constant, with a note.

    `constants` are in N·m/A at the joint, and NaN where unknown. `origin` says whose they are.
    """
    joints = [joint for joint in _lacking_efforts(recording) if math.isfinite(constants.get(joint, math.nan))]
    if not joints:
        return recording
    columns = dict(recording.columns)
    for joint in joints:
        current = recording.series(joint, "current")
        columns[f"{joint}.effort"] = Series(current.time, stored(constants[joint] * current.values))
    shown = ", ".join(f"{joint} {constants[joint]:g}" for joint in joints)
    notes = [f"efforts were computed from currents, by {origin} torque constants in N·m/A: {shown}"]
    if all(recording.series(joint, "current").values.min() >= 0 for joint in joints):
        notes.append("no current is ever negative; if the log holds only magnitudes, these efforts are wrong")
    return replace(recording, columns=columns, notes=(*recording.notes, *notes))


def currents_advice(recording: Recording) -> str:
    """Return how to get efforts from a log that has currents in their place, or '' if it has none."""
    joints = _lacking_efforts(recording)
    if not joints:
        return ""
    return f"it has currents but no efforts for {', '.join(joints[:12])}; to convert them, {_HOW_TO_CONVERT}"


def _joints(recording: Recording) -> list[str]:
    """Return the log's joints, with those of which it has only a current."""
    return list(dict.fromkeys([*recording.joints, *_having(recording, "current")]))


def _having(recording: Recording, channel: str) -> list[str]:
    return [name.removesuffix(f".{channel}") for name in recording.columns if name.endswith(f".{channel}")]


def _lacking_efforts(recording: Recording) -> list[str]:
    return [joint for joint in _having(recording, "current") if not recording.get(joint, "effort")]


def _as_currents(recording: Recording, factor: float) -> Recording:
    """Return the recording with its efforts as currents, except those that state their own unit."""
    joints = [joint for joint in _having(recording, "effort") if joint not in recording.stated_efforts]
    columns = dict(recording.columns)
    for joint in joints:
        logged = columns.pop(f"{joint}.effort")
        columns.setdefault(f"{joint}.current", Series(logged.time, stored(factor * logged.values)))
    notes = [f"the efforts of {len(joints)} joints were read as currents"] if joints else []
    if kept := sorted(recording.stated_efforts):
        notes.append(f"the efforts of {', '.join(kept)} have a unit or scale of their own, and stay efforts")
    return replace(recording, columns=columns, notes=(*recording.notes, *notes))


def _may_be_amperes(recording: Recording) -> bool:
    """Return whether the log has efforts of no stated unit under the joint names of Universal Robots' driver."""
    is_ur = all(any(joint.endswith(name) for joint in recording.joints) for name in UR_JOINTS)
    return is_ur and any(
        joint.endswith(UR_JOINTS)
        and joint not in recording.stated_efforts
        and recording.series(joint, "effort").values.any()
        for joint in _having(recording, "effort")
    )
