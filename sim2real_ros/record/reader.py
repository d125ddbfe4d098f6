"""Read a run log, whole or as far as it is sound."""

from __future__ import annotations

import json
import math
import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mcap import records

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import check_file
from sim2real_ros.record.container import MAGIC, Damage, checked_records, looks_like_run_log
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.header import VERSION
from sim2real_ros.record.header_checks import header_problem
from sim2real_ros.record.writer import DEPLOYMENT, EVENTS_TOPIC, FOOTER, HEADER, RECORD_TOPICS, values_offset
from sim2real_ros.robot.command import ROWS
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.plain import decode_array, decode_json

_SOURCES = {topic: source for source, topic in RECORD_TOPICS.items()}


@dataclass(frozen=True)
class Table:
    """One row per record. `table["state.position"]` is (rows, joints); `column("time")` is (rows,)."""

    layout: Layout
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> Array:
        return self.values[:, self.layout.slices[name]] if self.layout.size else np.zeros((0, 1))

    def column(self, name: str) -> Array:
        return self[name][:, 0]

    def command(self, name: str) -> Array:
        """`requested` or `applied`, as (5, rows, joints)."""
        return np.array([self[f"{name}.{row}"] for row in ROWS])

    def rows(self, chosen: Any) -> Table:
        return Table(self.layout, self.values[chosen])


@dataclass(frozen=True)
class RunLog:
    path: Path
    header: dict[str, Any]
    deployment_text: str
    policy: Table
    supervisor: Table
    events: list[dict[str, Any]]
    messages: dict[str, int]  # by topic
    losses: dict[str, int]  # only what was lost
    damage: str | None  # why the log is incomplete

    @property
    def complete(self) -> bool:
        return self.damage is None

    @property
    def halt_time(self) -> float:
        """When the robot began to come to rest, which is no part of the run's work. Infinite if it never did."""
        return min((event["time"] for event in self.events_of("halt")), default=math.inf)

    def why_empty(self, sound_cause: str = "the run never began") -> str:
        """Why records that a reader needs are missing: damage or losses, or else `sound_cause`."""
        if self.damage is not None:
            return f"the log is incomplete: {self.damage}"
        if self.losses:
            return "the log lost " + ", ".join(f"{count} {what}" for what, count in self.losses.items())
        return sound_cause

    def events_of(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event["kind"] == kind]


def read_run(path: Path) -> RunLog:
    """Raises InputError only if not even the header can be read. Any other damage is in the result."""
    header = read_header(path)
    content = _Content()
    damage = None
    try:
        for record in checked_records(path):
            content.add(record)
    except Damage as found:
        damage = f"it {found}"
    except (KeyError, IndexError, TypeError, ValueError, struct.error):
        damage = "it is damaged: one of its records cannot be decoded"
    if damage is None and content.footer is None:
        damage = "the logger never closed it"
    if damage is None and content.text is None:
        damage = "it is damaged: its deployment file is missing"
    tables = {source: content.table(source) for source in RECORD_TOPICS}
    events = sorted(content.events.values(), key=lambda event: event["time"])
    if events and all(event["run"] != header["run"] for event in events):
        damage = damage or "it is damaged: its header and its events name different runs"
    losses = dict((content.footer or {}).get("losses", {}))
    refused = any(event["source"] == GATES and event["kind"] == "refused" for event in events)
    for source in (POLICY, SUPERVISOR, GATES):
        own = [event for event in events if event["source"] == source]
        end = next((event for event in own if event["kind"] == "end"), None)
        if end is None and not (refused and not own):  # only the gate manager begins a run that it refuses
            damage = damage or f"the {source} process never reported the run's end"
        losses[f"{source} events"] = max((event["number"] + 1 for event in own), default=0) - len(own)
        if source in tables:
            numbers = tables[source].values[:, 1:2]
            made = end["records"] if end else int(numbers.max(initial=-1)) + 1
            losses[f"{source} records"] = made - len(numbers)
    lost = {name: count for name, count in losses.items() if count}
    policy = tables[POLICY]
    supervisor = tables[SUPERVISOR]
    return RunLog(
        path, header, content.text or "", policy, supervisor, events, dict(content.counts), lost, damage
    )


def read_header(path: Path) -> dict[str, Any]:
    check_file(path)
    if not path.stat().st_size:
        raise Where(path).error("is empty")
    try:
        for record in checked_records(path):
            if isinstance(record, records.Metadata) and record.name == HEADER:
                return _header(record.metadata, path)
            if isinstance(record, records.Message):
                break
    except Damage as damage:
        with path.open("rb") as stream:
            is_mcap = stream.read(len(MAGIC)) == MAGIC
        if is_mcap or looks_like_run_log(path):
            raise Where(path).error(f"{damage}, and its header cannot be read") from damage
    if looks_like_run_log(path):
        raise Where(path).error("is damaged: its header cannot be found")
    raise Where(path).error("is not a sim2real run log: it has no header")


def _header(stored: dict[str, str], path: Path) -> dict[str, Any]:
    try:
        header = dict(json.loads(stored["json"]))
        if header["version"] not in range(1, VERSION + 1):
            cause = f"is {header['version']}, and this release reads versions 1 to {VERSION}"
            raise Where(path, "version").error(f"{cause}. It is from another release, or it is damaged.")
        problem = header_problem(stored, header)
    except (KeyError, TypeError, ValueError, RecursionError):
        problem = "cannot be decoded"
    if problem:
        raise Where(path).error(f"is damaged: its header {problem}")
    return header


class _Content:
    def __init__(self) -> None:
        self.footer: dict[str, Any] | None = None
        self.text: str | None = None
        self.events: dict[tuple[str, int], dict[str, Any]] = {}
        self.counts: Counter[str] = Counter()
        self._topics: dict[int, str] = {}
        self._layouts: dict[str, tuple[Layout, slice]] = {}
        self._rows = {source: bytearray() for source in RECORD_TOPICS}

    def add(self, record: Any) -> None:
        if isinstance(record, records.Message):
            self._message(self._topics[record.channel_id], record.data)
        elif isinstance(record, records.Channel):
            self._topics[record.id] = record.topic
        elif isinstance(record, records.Attachment) and record.name == DEPLOYMENT:
            self.text = record.data.decode()
        elif isinstance(record, records.Metadata) and record.name == FOOTER:
            self.footer = {"losses": dict(json.loads(record.metadata["json"])["losses"])}

    def table(self, source: str) -> Table:
        """In order of their numbers, with any that the network repeated taken once."""
        if source not in self._layouts:
            return Table(Layout({}), np.zeros((0, 0)))
        layout = self._layouts[source][0]
        values = np.frombuffer(self._rows[source], "<f8").reshape(-1, layout.size)
        if (np.diff(values[:, 1]) <= 0).any():
            values = values[np.unique(values[:, 1], return_index=True)[1]]
        return Table(layout, values)

    def _message(self, topic: str, data: bytes) -> None:
        self.counts[topic] += 1
        if topic == EVENTS_TOPIC:
            event = decode_json(data)
            self.events[event["source"], event["number"]] = event
        elif source := _SOURCES.get(topic):
            if source not in self._layouts:
                layout = decode_array(data)[0]
                start = values_offset(data)
                self._layouts[source] = layout, slice(start, start + 8 * layout.size)
            part = self._layouts[source][1]
            if len(data) < part.stop:
                raise ValueError("a record is too short")
            self._rows[source] += data[part]
