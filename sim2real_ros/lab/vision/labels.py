"""A CSV file that says where the target is in each real image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.lab.vision.task import AXES, Task
from sim2real_ros.logs import csv_cells as cells
from sim2real_ros.logs.csv_header import COMMENT, fits, split
from sim2real_ros.logs.csv_text import line_blocks
from sim2real_ros.logs.units import split_unit
from sim2real_ros.robot.quantities import Array

MAX_BYTES = MEGABYTE
MAX_LABELS = 2000
_IMAGE_HEADINGS = ("image", "file", "filename", "path")
_DELIMITERS = ",;\t| "
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_SLACK = 0.1  # of the region's longest side: how far outside it a label may lie


@dataclass(frozen=True, eq=False)
class Label:
    """One image, and the target's position in it."""

    name: str  # as the file has it
    path: Path
    position: Array  # (3,) m


def read_labels(path: Path, task: Task) -> list[Label]:
    """Return the rows under the headings `image`, `x`, `y` and `z`. An axis that the region fixes may be left out."""
    check_file(path, MAX_BYTES)
    lines = [line for block in line_blocks(path) for line in block]
    first, delimiter, headings = _find_headings(lines, path)
    image_column, axis_columns = _columns(headings, task, Where(path, f"line {first}"))
    rows = {
        number: [cells.tidy(cell) for cell in split(line, delimiter)]
        for number, line in enumerate(lines[first:], first + 1)
        if not COMMENT.match(line)
    }
    rows = {number: row for number, row in rows.items() if any(row) and row[: len(headings)] != headings}
    if not 0 < len(rows) <= MAX_LABELS:
        raise Where(path).error(f"has {len(rows)} labels, and must have from 1 to {MAX_LABELS}")
    marks = {cells.decimal_mark(cell) for row in rows.values() for cell in row}
    mark = "," if "," in marks else "."
    labels: dict[Path, Label] = {}
    for number, row in rows.items():
        where = Where(path, f"line {number}")
        if not fits(row, len(headings)):
            raise where.error(f"has {len(row)} values under {len(headings)} column names")
        position = np.array(task.low)
        for axis, (column, factor) in axis_columns.items():
            position[axis] = factor * _number(row[column], mark, where, AXES[axis])
        _check_in_region(position, task, where)
        name = row[image_column]
        file = path.parent / name.replace("\\", "/")
        if not name or not file.is_file():
            raise where.error(f"there is no image '{name}'. Its path starts at the folder of the labels")
        if file in labels:
            raise where.error(f"labels {name} a second time")
        labels[file] = Label(name, file, position)
    return list(labels.values())


def _find_headings(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """Return the number of the line of headings, its delimiter and its cells."""
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            row = [cells.tidy(cell) for cell in split(line.removeprefix("# "), delimiter)]
            names = {split_unit(cell)[0].lower() for cell in row}
            if names & set(_IMAGE_HEADINGS) and names & set(AXES):
                while not row[-1]:
                    row.pop()
                return number, delimiter, row
    raise Where(path).error("needs a row of column names, such as: image,x,y,z")


def _columns(headings: list[str], task: Task, where: Where) -> tuple[int, dict[int, tuple[int, float]]]:
    """Return the column of images, and for each axis that is there its column and its factor to metres."""
    names = [split_unit(heading)[0].lower() for heading in headings]
    names = ["image" if name in _IMAGE_HEADINGS else name for name in names]
    for name in ("image", *AXES):
        if names.count(name) > 1:
            raise where.error(f"has two columns for the {name}")
    columns = {}
    for axis, name in enumerate(AXES):
        if name in names:
            unit = split_unit(headings[names.index(name)])[1] or "m"
            if unit.lower() not in _METRES:
                raise where.error(f"the unit of {name} must be m, cm or mm, not '{unit}'")
            columns[axis] = (names.index(name), _METRES[unit.lower()])
        elif axis in task.free_axes:
            raise where.error(f"needs a column {name}, since the target moves along it")
    return names.index("image"), columns


def _number(cell: str, mark: str, where: Where, column: str) -> float:
    try:
        value = cells.number(cell, mark)
    except ValueError as error:
        raise where.error(f"column {column}: {error}") from error
    if not math.isfinite(value):
        raise where.error(f"column {column}: needs a finite number, not '{cell}'")
    return value


def _check_in_region(position: Array, task: Task, where: Where) -> None:
    slack = _SLACK * np.subtract(task.high, task.low).max()
    for name, value, low, high in zip(AXES, position, task.low, task.high, strict=True):
        if not low - slack <= value <= high + slack:
            raise where.error(
                f"{name} is {value:g} m, and the region runs from {low:g} to {high:g}. "
                f"Labels are in the frame of {task.frame}, and in m unless headed as in `{name} (mm)`"
            )
