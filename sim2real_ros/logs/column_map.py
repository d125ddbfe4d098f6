"""How a log's own names and units become ours."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.logs.recording import JOINT_CHANNELS, Recording, Series
from sim2real_ros.logs.table import stored
from sim2real_ros.logs.units import CURRENT, split_unit, to_si
from sim2real_ros.robot.quantities import PositivePerJoint

_COUNTER = re.compile(r"\{(index|number)(?:\+(\d{1,4}))?\}")


@dataclass(frozen=True)
class ColumnSource:
    """Where one of our columns comes from: scale × (column in `unit`, or the weighted `sum` of columns) + offset."""

    shorthand: ClassVar[str] = "column"
    column: str | int = ""  # a name, or a CSV column's number from 1
    sum: dict[str | int, float] = field(default_factory=dict)  # for coupled joints
    unit: str | None = None
    scale: float | tuple[float, ...] = 1.0  # a list has one for each of the map's joints
    offset: float | tuple[float, ...] = 0.0
    clock_offset: float = 0.0  # s, added to the stamps

    def validate(self, where: Where) -> None:
        """Require either `column` or `sum`, but not both."""
        if (self.column != "") == bool(self.sum):
            raise where.error("needs either 'column' or 'sum'")

    @property
    def is_scaled(self) -> bool:
        """Return whether `scale` does more than change a sign."""
        return bool(np.any(np.abs(self.scale) != 1))

    def names(self) -> dict[str, float]:
        """Return the log's columns that this one is made of, each with its weight."""
        return {str(column): weight for column, weight in (self.sum or {self.column: 1.0}).items()}


@dataclass(frozen=True)
class Renaming:
    """A logged joint as the robot's: position = scale × logged + offset."""

    shorthand: ClassVar[str] = "to"
    to: str
    scale: float = 1.0
    offset: float = 0.0

    def validate(self, where: Where) -> None:
        """Refuse a scale of zero."""
        if self.scale == 0:
            raise (where / "scale").error("must not be 0")


@dataclass(frozen=True)
class ColumnMap:
    """How to read a log: its clock, joints, topics, and the names and units of its columns."""

    version: Literal[1] = 1
    time: str | int | None = None  # the CSV column
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    rate: Annotated[float, Range(1e-6, 1e9)] | None = None  # Hz; replaces the stamps
    joints: tuple[str, ...] = ()  # what {joint}, {index} (from 0) and {number} (from 1) run over
    columns: dict[str, ColumnSource] = field(default_factory=dict)  # by our name
    rename: dict[str, Renaming] = field(default_factory=dict)  # by the log's name for a joint
    state_topic: str | None = None
    command_topic: str | None = None
    topics: tuple[str, ...] = ()  # further topics of a bag; by default, all
    stamps: Literal["header", "received"] = "header"
    episode: Annotated[int, Range(0)] | None = None
    angle_unit: Literal["rad", "deg"] | None = None  # of a LeRobot data set
    headings: bool | None = None  # whether a CSV file has a heading row; by default, told from the file
    effort_unit: Literal["Nm", "A", "mA"] | None = None  # of efforts that state none
    torque_constant: PositivePerJoint | None = None  # N·m/A at the joint; turns currents into efforts

    def validate(self, where: Where) -> None:
        """Refuse repeated joints, unknown channels and units, and lists that do not match the joints."""
        if len(set(self.joints)) < len(self.joints):
            twice = next(name for name in self.joints if self.joints.count(name) > 1)
            raise (where / "joints").error(f"lists '{twice}' twice")
        for name, source in self.columns.items():
            here = where / "columns" / name
            joint, _, channel = name.rpartition(".")
            each = name in JOINT_CHANNELS or "{joint}" in name
            if each and not self.joints:
                raise here.error("stands for every joint, so the joints must be listed (--joints)")
            if not each and any("{" in column for column in source.names()):
                raise here.error(f"is not a joint's channel. {suggest(name, JOINT_CHANNELS)}")
            if joint in self.joints and channel not in JOINT_CHANNELS:
                raise here.error(f"'{channel}' is not a channel. {suggest(channel, JOINT_CHANNELS)}")
            for key, value in (("scale", source.scale), ("offset", source.offset)):
                if isinstance(value, tuple) and not (each and len(value) == len(self.joints)):
                    raise (here / key).error(f"has {len(value)} values for {len(self.joints) if each else 1}")
            if channel == "effort" and source.unit in CURRENT and source.is_scaled:
                raise (here / "scale").error("cannot turn a current into an effort. Give a torque_constant.")
            to_si(source.unit, _measured_channel(channel, source), here / "unit")

    def sources(self) -> set[str]:
        """Return the log's columns that the map takes its signals from."""
        return {name for _, source in _expanded(self) for name in source.names()}


def load_map(path: Path) -> ColumnMap:
    """Read a column map from a YAML file."""
    return parse(ColumnMap, read_yaml(path), Where(path))


def apply_map(recording: Recording, layout: ColumnMap) -> Recording:
    """Return the recording with the map applied. Mapped columns replace their sources, and the rest stay."""
    mapped = {}
    used: set[str] = set()
    notes = list(recording.notes)
    stated = set(recording.stated_efforts)
    for name, source in dict(_expanded(layout)).items():
        joint, _, channel = name.rpartition(".")
        if joint and channel == "effort":
            if _is_current(source, layout):
                name = f"{joint}.current"
                notes.append("columns of currents were mapped to efforts, and were read as currents")
            elif source.unit or source.is_scaled:
                stated.add(joint)
        mapped[name] = _combine(recording, name, source)
        used |= source.names().keys()
    kept = {name: series for name, series in recording.columns.items() if name not in used | mapped.keys()}
    renamed = {layout.rename[joint].to if joint in layout.rename else joint for joint in stated}
    recording = replace(
        recording,
        columns={**mapped, **kept},
        notes=tuple(dict.fromkeys(notes)),
        stated_efforts=frozenset(renamed),
    )
    return _renamed(recording, layout.rename)


def _measured_channel(channel: str, source: ColumnSource) -> str:
    return "current" if channel == "effort" and source.unit in CURRENT else channel


def _is_current(source: ColumnSource, layout: ColumnMap) -> bool:
    """Return whether the source of an effort is a current, by its unit or its name. A scale converts it."""
    if source.unit:
        return source.unit in CURRENT
    if source.is_scaled or layout.effort_unit:
        return False
    return all(abs(weight) == 1 and _names_a_current(column) for column, weight in source.names().items())


def _names_a_current(column: str) -> bool:
    if split_unit(column)[1] == "A":
        return True
    name = column.lower()
    return "current" in name and not re.search("torque|effort|tau|force", name)  # as in `current_torque`


def _expanded(layout: ColumnMap) -> Iterator[tuple[str, ColumnSource]]:
    """Yield each column with its source. Patterns come first, so that an entry for one joint overrides them."""
    single = {}
    for name, source in layout.columns.items():
        name = f"{{joint}}.{name}" if name in JOINT_CHANNELS else name
        if "{joint}" not in name:
            single[name] = source
            continue
        for index, joint in enumerate(layout.joints):
            weights: dict[str | int, float] = {
                _filled(column, joint, index): weight for column, weight in source.names().items()
            }
            scale = source.scale[index] if isinstance(source.scale, tuple) else source.scale
            offset = source.offset[index] if isinstance(source.offset, tuple) else source.offset
            yield _filled(name, joint, index), replace(source, sum=weights, scale=scale, offset=offset)
    yield from single.items()


def _filled(pattern: str, joint: str, index: int) -> str:
    def count(found: re.Match[str]) -> str:
        first = 1 if found[1] == "number" else 0
        return str(first + index + int(found[2] or 0))

    return _COUNTER.sub(count, pattern).replace("{joint}", joint)


def _combine(recording: Recording, name: str, source: ColumnSource) -> Series:
    parts = [(recording.column(column), weight) for column, weight in source.names().items()]
    first, first_weight = parts[0]
    _, _, channel = name.rpartition(".")
    scale = np.multiply(source.scale, to_si(source.unit, channel, Where(field=name)))
    time = stored(first.time + source.clock_offset) if source.clock_offset else first.time
    if len(parts) == 1 and scale * first_weight == 1 and source.offset == 0:
        return Series(time, first.values)
    total = sum(
        weight * (part.values if part.time is first.time else part.at(first.time)) for part, weight in parts
    )
    return Series(time, stored(scale * total + source.offset))


def _renamed(recording: Recording, rename: dict[str, Renaming]) -> Recording:
    joints = recording.joints
    for joint in rename:
        if joint not in joints:
            raise Where(recording.source).error(f"has no joint '{joint}' to rename. {suggest(joint, joints)}")
    columns = {}
    for name, series in recording.columns.items():
        joint, _, channel = name.rpartition(".")
        if joint in rename and channel in JOINT_CHANNELS:
            name = f"{rename[joint].to}.{channel}"
            series = _converted(series, channel, rename[joint])
        if name in columns:
            raise Where(recording.source).error(f"renaming gives two columns named '{name}'")
        columns[name] = series
    return replace(recording, columns=columns)


def _converted(series: Series, channel: str, renaming: Renaming) -> Series:
    """Return a renamed joint's signal. The scale converts position and velocity, and efforts take only its sign."""
    scale = 1.0
    offset = renaming.offset if channel in ("command", "position") else 0.0
    if channel in ("command", "position", "velocity", "command_velocity"):
        scale = renaming.scale
    elif channel in ("effort", "command_effort", "current"):
        scale = float(np.sign(renaming.scale))
    if scale == 1 and offset == 0:
        return series
    return Series(series.time, stored(scale * series.values + offset))
