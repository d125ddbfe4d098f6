"""A BAM run: one servo swinging a pendulum, raw or resampled, as JSON."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs.column_map import ColumnMap
from sim2real_ros.logs.json_file import read_json
from sim2real_ros.logs.recording import Recording
from sim2real_ros.logs.table import MAX_COLUMNS, ColumnTable, Timeline

# `load` and `control` keep their names: their units depend on the servo.
_CHANNELS = {
    "goal_position": "command",
    "position": "position",
    "speed": "velocity",
    "input_volts": "voltage",
    "temp": "temperature",
    "torque_enable": "enabled",
}


def read_bam(path: Path, layout: ColumnMap) -> Recording:
    """Read a BAM run. The joint is `servo`, unless the map lists one. The run's `kp` is in the firmware's units."""
    run = read_json(path)
    entries = run.get("entries") if isinstance(run, dict) else None
    if not isinstance(entries, list) or not entries:
        raise Where(path).error("is JSON, but not a BAM run: it has no list of 'entries'")
    where = Where(path) / "entries"
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or "timestamp" not in entry:
            raise (where / index).error("must be a map with a 'timestamp'")
    keys = list(dict.fromkeys(["timestamp", *(key for entry in entries for key in entry)]))
    if len(keys) > MAX_COLUMNS:
        raise where.error(f"have more than {MAX_COLUMNS} different keys")
    table = ColumnTable(len(keys))
    for index, entry in enumerate(entries):
        table.append([_number(entry.get(key), key, where, index) for key in keys])
    joint = layout.joints[0] if len(layout.joints) == 1 else "servo"
    names = [f"{joint}.{_CHANNELS[key]}" if key in _CHANNELS else key for key in keys[1:]]
    notes: list[str] = []
    time = table.column(0) if layout.rate is None else np.arange(len(table)) / layout.rate
    columns = Timeline(time, Where(path), notes).signals(table, [None, *names])
    metadata = {key: value for key, value in run.items() if key != "entries"}
    return Recording(path, "bam", columns, metadata, tuple(notes))


def _number(value: Any, key: str, where: Where, index: int) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError) as error:
        if value is not None and (key in _CHANNELS or key == "timestamp"):
            raise (where / index / key).error(f"must be a number, not {repr(value)[:60]}") from error
        return math.nan
