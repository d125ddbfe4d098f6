"""A SAGE motion folder: control.csv, state_motor.csv, joint_list.txt and, from hardware, event.csv."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_text
from sim2real_ros.logs import csv_cells as cells
from sim2real_ros.logs.column_map import ColumnMap
from sim2real_ros.logs.csv_text import line_blocks, split
from sim2real_ros.logs.recording import Recording
from sim2real_ros.logs.table import ColumnTable, Timeline
from sim2real_ros.logs.units import TIME

_FILES = {
    "control.csv": {"positions": "command"},
    "state_motor.csv": {
        "positions": "position",
        "velocities": "velocity",
        "torques": "effort",
        "currents": "current",
        "temperatures": "temperature",
    },
}
_SLOWEST_STEP = 5.0  # SAGE stamps simulations in s and hardware in µs; neither steps by 5


def read_sage(path: Path, layout: ColumnMap) -> Recording:
    """Read a SAGE motion folder. Its events, if it has any, are in the metadata."""
    joints = _joints(path, layout)
    notes: list[str] = []
    columns = {}
    unit = layout.time_unit
    for file, channels in _FILES.items():
        names, table = _read_vectors(path / file, channels, joints, notes)
        time = table.column(0)
        if not unit:
            span = np.nanmax(time) - np.nanmin(time)
            unit = "us" if span > _SLOWEST_STEP * len(time) else "s"
        time = time / round(1 / TIME[unit]) if layout.rate is None else np.arange(len(time)) / layout.rate
        columns.update(Timeline(time, Where(path, file), notes).signals(table, [None, *names]))
    events = {}
    if (path / "event.csv").exists():
        for row, where in _rows(path / "event.csv", ("timestamp", "event"), notes):
            events[row["event"]] = _number(row["timestamp"], where) * TIME[unit or "s"]
    return Recording(path, "sage", columns, {"events": events}, tuple(notes))


def _joints(path: Path, layout: ColumnMap) -> list[str]:
    file = path / "joint_list.txt"
    if not file.exists() and layout.joints:
        return list(layout.joints)
    if not file.exists():
        raise Where(path).error("has no joint_list.txt. List the joints in the log's order with --joints.")
    lines = map(cells.tidy, read_text(file, MEGABYTE).split("\n"))
    joints = [line.rpartition("/")[2] for line in lines if line]
    if not joints or len(set(joints)) < len(joints):
        raise Where(file).error("must list each joint once, one to a line")
    return joints


def _read_vectors(
    file: Path, channels: dict[str, str], joints: list[str], notes: list[str]
) -> tuple[list[str], ColumnTable]:
    table = None
    present = []
    for row, where in _rows(file, ("timestamp", "positions"), notes):
        if table is None:
            present = [key for key in channels if key in row]
            table = ColumnTable(1 + len(present) * len(joints))
        values = [_number(row["timestamp"], where)]
        for key in present:
            items = row[key].strip("[]() ").split(",")
            if len(items) == 1 and cells.is_blank(items[0]):
                items *= len(joints)
            if len(items) != len(joints):
                raise where.error(f"'{key}' has {len(items)} values for {len(joints)} joints")
            values += [_number(item, where) for item in items]
        table.append(values)
    if table is None:
        raise Where(file).error("has no rows of numbers")
    return [f"{joint}.{channels[key]}" for key in present for joint in joints], table


def _rows(file: Path, needed: tuple[str, ...], notes: list[str]) -> Iterator[tuple[dict[str, str], Where]]:
    names: list[str] = []
    delimiter = ","
    lines = (line for block in line_blocks(file) for line in block)
    for number, line in enumerate(lines, 1):
        if not names:
            delimiter = max(",;\t", key=line.count)
            row = [cells.tidy(cell).lower() for cell in split(line, delimiter)]
            names = row if set(needed) <= set(row) else []
        elif cells.tidy(line).strip(delimiter) and not line.startswith("#"):
            row = split(line, delimiter)
            where = Where(file, f"line {number}")
            if not line.endswith("\n") and (len(row) < len(names) or line.count("[") > line.count("]")):
                notes.append(f"{file.name}: line {number}, the last, is cut short and was left out")
            elif len(row) < len(names) or any(map(cells.tidy, row[len(names) :])):
                raise where.error(f"has {len(row)} values under {len(names)} column names")
            else:
                yield dict(zip(names, map(cells.tidy, row), strict=False)), where
    if not names:
        raise Where(file).error(f"has no row naming the columns {' and '.join(needed)}")


def _number(cell: str, where: Where) -> float:
    try:
        return float(cell)
    except ValueError:
        # Lists of NumPy 2 scalars print as `np.float64(0.1)`.
        bare = cell.rpartition("(")[2].rstrip(") ")
    try:
        return cells.number(bare, cells.decimal_mark(bare) or ".")
    except ValueError as error:
        raise where.error(str(error)) from error
