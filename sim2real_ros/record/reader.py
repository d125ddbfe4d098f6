"""Read a run log, whole or as far as it is sound."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.header import VERSION
from sim2real_ros.record.writer import DEPLOYMENT, EVENTS_TOPIC, FOOTER, HEADER, RECORD_TOPICS, values_offset
from sim2real_ros.robot.command import ROWS
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.plain import decode_array, decode_json

MAX_RECORD_BYTES = 256 * MEGABYTE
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

    def events_of(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event["kind"] == kind]


def read_run(path: Path) -> RunLog:
    check_file(path)
    content = _Content(path)
    damage = None
    with path.open("rb") as stream:
        try:
            for record in _records(stream):
                content.add(record)
        except InputError:
            raise
        except Exception as error:  # the decompressors' and the parser's exceptions share no base class
            damage = f"it is cut short or damaged at byte {stream.tell()} ({type(error).__name__})"
    if content.header is None:
        raise Where(path).error(
            "is not a sim2real run log" + (f": {damage}" if damage else ": it has no header")
        )
    if damage is None and content.footer is None:
        damage = "the logger never closed it"
    tables = {source: content.table(source) for source in RECORD_TOPICS}
    events = sorted(content.events.values(), key=lambda event: event["time"])
    losses = dict((content.footer or {}).get("losses", {}))
    for source in (POLICY, SUPERVISOR, GATES):
        own = [event for event in events if event["source"] == source]
        end = next((event for event in own if event["kind"] == "end"), None)
        if end is None:
            damage = damage or f"the {source} process never reported the run's end"
        losses[f"{source} events"] = max((event["number"] + 1 for event in own), default=0) - len(own)
        if source in tables:
            numbers = tables[source].values[:, 1:2]
            made = end["records"] if end else int(numbers.max(initial=-1)) + 1
            losses[f"{source} records"] = made - len(numbers)
    lost = {name: count for name, count in losses.items() if count}
    policy, supervisor = tables[POLICY], tables[SUPERVISOR]
    return RunLog(
        path, content.header, content.text, policy, supervisor, events, dict(content.counts), lost, damage
    )


def _records(stream: BinaryIO) -> Iterator[Any]:
    reader = StreamReader(stream, emit_chunks=True, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
    for record in reader.records:
        if not isinstance(record, records.Chunk):
            yield record
        elif record.uncompressed_size > MAX_RECORD_BYTES:
            raise ValueError("a chunk is too large")
        else:
            yield from breakup_chunk(record, validate_crc=True)


class _Content:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.header: dict[str, Any] | None = None
        self.footer: dict[str, Any] | None = None
        self.text = ""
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
            self.footer = json.loads(record.metadata["json"])
        elif isinstance(record, records.Metadata) and record.name == HEADER:
            header = json.loads(record.metadata["json"])
            if header["version"] not in range(1, VERSION + 1):
                cause = f"is {header['version']}, and this release reads versions 1 to {VERSION}"
                raise Where(self._path, "version").error(cause)
            self.header = header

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
        if self.header is None:
            raise Where(self._path).error("is not a sim2real run log: it has no header")
        self.counts[topic] += 1
        if topic == EVENTS_TOPIC:
            event = decode_json(data)
            self.events[event["source"], event["number"]] = event
        elif source := _SOURCES.get(topic):
            if source not in self._layouts:
                layout, start = decode_array(data)[0], values_offset(data)
                self._layouts[source] = layout, slice(start, start + 8 * layout.size)
            part = self._layouts[source][1]
            if len(data) < part.stop:
                raise ValueError("a record is too short")
            self._rows[source] += data[part]
