"""A ROS bag as a recording: which topic is the state, and which the command."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.logs.bag_messages import JOINT_TYPES
from sim2real_ros.logs.bag_topics import TopicTable, read_topics
from sim2real_ros.logs.column_map import ColumnMap
from sim2real_ros.logs.recording import Recording, Series

_COMMAND_TOPIC = re.compile(r"command|cmd|target|desired|setpoint|reference|goal", re.IGNORECASE)
_AS_COMMAND = {"position": "command", "velocity": "command_velocity", "effort": "command_effort"}

# Messages that number their joints, by type: the field of each channel.
_NUMBERED = {
    "Float64MultiArray": {"command": "/data[{}]"},
    "LowState": {
        "position": "/motor_state[{}]/q",
        "velocity": "/motor_state[{}]/dq",
        "effort": "/motor_state[{}]/tau_est",
        "temperature": "/motor_state[{}]/temperature",
    },
    "LowCmd": {
        "command": "/motor_cmd[{}]/q",
        "command_velocity": "/motor_cmd[{}]/dq",
        "command_effort": "/motor_cmd[{}]/tau",
        "kp": "/motor_cmd[{}]/kp",
        "kd": "/motor_cmd[{}]/kd",
    },
}


class _Claim(NamedTuple):
    """One topic's version of a joint's signal, which other topics may carry too."""

    rank: int
    topic: str
    series: Series


def read_bag(path: Path, layout: ColumnMap) -> Recording:
    """Read a ROS bag. A field outside the joint topics is named as in `/imu/angular_velocity/x`."""
    notes: list[str] = []
    counts: Counter[str] = Counter()
    chosen = {name for name in (layout.state_topic, layout.command_topic) if name}
    named = chosen | set(layout.topics)
    tables = read_topics(path, named if layout.topics else set(), counts, notes)
    for name in sorted(named):
        if name not in tables:
            raise Where(path).error(f"has no topic '{name}' with numbers. {suggest(name, tables or counts)}")
    reference = _reference_topic(list(tables.values()), layout)
    columns: dict[str, Series] = {}
    claims: dict[str, list[_Claim]] = {}
    for table in tables.values():
        signals = table.signals(reference, notes)
        signals |= _numbered(table, signals, layout, Where(path, table.name), notes)
        meaning = _meaning(table, signals, layout)
        for name, series in signals.items():
            joint, _, channel = name.rpartition(".")
            if name.startswith("/"):
                columns[table.name + name] = series
                continue
            channel = meaning.get(channel, channel)
            claims.setdefault(f"{joint}.{channel}", []).append(
                _Claim(_rank(table, layout), table.name, series)
            )
    joints = {name: _best(name, rivals, path) for name, rivals in claims.items()}
    return Recording(path, "bag", {**joints, **columns}, {"messages": dict(counts)}, tuple(notes))


def _reference_topic(tables: list[TopicTable], layout: ColumnMap) -> TopicTable | None:
    """Return the topic whose headers give the clock, or None to use the recorder's. A state comes first."""
    stamped = [table for table in tables if table.clocks[1] is not None]
    if not stamped or layout.stamps != "header":
        return None
    return min(stamped, key=lambda table: (_is_command(table, layout), _rank(table, layout), -len(table)))


def _is_command(table: TopicTable, layout: ColumnMap) -> bool:
    if table.kind == "JointTrajectoryControllerState" or table.name == layout.state_topic:
        return False
    return table.name == layout.command_topic or bool(_COMMAND_TOPIC.search(table.name))


def _meaning(table: TopicTable, signals: dict[str, Series], layout: ColumnMap) -> dict[str, str]:
    """Return the channels that a topic's fields stand for, where they differ from the fields' names.

    JointState also carries commands and, in its effort field alone, currents and temperatures.
    """
    if _is_command(table, layout):
        return _AS_COMMAND
    for word in ("current", "temperature"):
        if word in table.name.rpartition("/")[2] and all(name.endswith(".effort") for name in signals):
            return {"effort": word}
    return {}


def _rank(table: TopicTable, layout: ColumnMap) -> int:
    """Return a topic's priority. The lower wins where two topics carry the same signal."""
    if table.name in (layout.state_topic, layout.command_topic):
        return 0
    if table.name.rpartition("/")[2] in ("joint_states", "joint_commands"):
        return 1
    return 2 + [*JOINT_TYPES, table.kind].index(table.kind)


def _best(name: str, claims: list[_Claim], path: Path) -> Series:
    best, *others = sorted(claims, key=lambda claim: (claim.rank, claim.topic))
    if others and others[0].rank == best.rank:
        flag = "--command-topic" if name.rpartition(".")[2].startswith("command") else "--state-topic"
        raise Where(path).error(f"both {best.topic} and {others[0].topic} carry {name}. Choose with {flag}.")
    return best.series


def _numbered(
    table: TopicTable, signals: dict[str, Series], layout: ColumnMap, where: Where, notes: list[str]
) -> dict[str, Series]:
    """Take the joints' channels out of the signals of a message without names. Their order is never guessed."""
    if table.kind not in _NUMBERED:
        return {}
    if table.kind == "Float64MultiArray" and table.name != layout.command_topic:
        if _is_command(table, layout) and not layout.columns:
            notes.append(f"if {table.name} holds position targets, give it as --command-topic with --joints")
        return {}
    if not layout.joints:
        if table.name in (layout.state_topic, layout.command_topic):
            raise where.error("does not name its joints. List them in its order with --joints.")
        notes.append(f"{table.name} does not name its joints; list them in its order with --joints")
        return {}
    named = {}
    for channel, pattern in _NUMBERED[table.kind].items():
        slots = next(index for index in range(len(signals) + 1) if pattern.format(index) not in signals)
        spare = table.kind != "Float64MultiArray"  # Unitree's messages have unused slots
        too_few = 0 < slots < len(layout.joints)
        too_many = slots > len(layout.joints) and not spare
        if too_few or too_many:
            raise where.error(f"has {slots} values for {len(layout.joints)} joints")
        for index, joint in enumerate(layout.joints[:slots]):
            named[f"{joint}.{channel}"] = signals.pop(pattern.format(index))
    return named
