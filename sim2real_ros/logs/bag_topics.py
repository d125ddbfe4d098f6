"""A bag's topics as tables, then as signals on one clock."""

from __future__ import annotations

import functools
from collections import Counter
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.logs import bag_messages
from sim2real_ros.logs.bag_storage import Topic, messages
from sim2real_ros.logs.recording import Series
from sim2real_ros.logs.table import MAX_COLUMNS, ColumnTable, Timeline, stored
from sim2real_ros.robot.quantities import Array

MAX_LAYOUTS = 256  # different sets of names on one topic
SAME_CLOCK = 0.1  # s; stamps that differ by less differ by latency, which is data


class TopicTable:
    """One topic's numbers, each row led by its time of recording and its header's stamp."""

    def __init__(self, name: str, kind: str, where: Where) -> None:
        self.name = name
        self.kind = kind
        self._where = where
        self._tables: dict[tuple[str, ...], tuple[tuple[str, ...], ColumnTable]] = {}
        self._last: tuple[tuple[str, ...], list[int] | None, ColumnTable] | None = None

    def __len__(self) -> int:
        return sum(len(table) for _, table in self._tables.values())

    def add(self, received: float, stamp: float, names: tuple[str, ...], values: list[float]) -> None:
        if self._last is None or self._last[0] != names:
            self._last = (names, *self._table_for(names))
        _, order, table = self._last
        table.append([received, stamp, *(values if order is None else [values[index] for index in order])])

    @functools.cached_property
    def clocks(self) -> tuple[Array, Array | None]:
        """Times of recording, sorted, and the headers' stamps if the publisher filled them in."""
        received, stamp = (
            np.concatenate([table.column(index) for _, table in self._tables.values()]) for index in (0, 1)
        )
        order = np.argsort(received, kind="stable")
        usable = np.count_nonzero(stamp > 0) >= len(stamp) / 2 and (len(stamp) == 1 or np.ptp(stamp) > 0)
        return stored(received[order]), stored(stamp[order]) if usable else None

    def signals(self, reference: TopicTable | None, notes: list[str]) -> dict[str, Series]:
        """On the clock of the reference's headers or, with none, of the recorder."""
        received, stamp = self.clocks
        shift = None
        if stamp is not None and reference is not None:
            shift = float(np.median(reference.header_time(received) - stamp))
            if abs(shift) > SAME_CLOCK:
                notes.append(
                    f"{self.name} is stamped on another clock than {reference.name}; moved {shift:+.3f} s"
                )
            else:
                shift = 0.0
        parts: dict[str, list[Series]] = {}
        for names, table in self._tables.values():
            time = table.column(0)
            if reference is not None:
                time = reference.header_time(time) if shift is None else _stamped(table.column(1), shift)
            for name, series in (
                Timeline(time, self._where, notes).signals(table, [None, None, *names]).items()
            ):
                parts.setdefault(name, []).append(series)
        return {name: _merged(series) for name, series in parts.items()}

    def header_time(self, time: Array) -> Array:
        """The recorder's time as this topic's headers would have it, as under simulated time."""
        received, stamp = self.clocks
        assert stamp is not None
        lag = received - stamp
        return time if abs(np.median(lag)) <= SAME_CLOCK else time - np.interp(time, received, lag)

    def _table_for(self, names: tuple[str, ...]) -> tuple[list[int] | None, ColumnTable]:
        """Messages that list the same joints in another order share a table."""
        key = tuple(sorted(set(names)))
        if len(key) < len(names):
            raise self._where.error(f"a message has '{Counter(names).most_common(1)[0][0]}' twice")
        if key not in self._tables:
            if len(self._tables) == MAX_LAYOUTS or len(key) > MAX_COLUMNS:
                raise self._where.error(
                    f"has over {MAX_LAYOUTS} layouts or {MAX_COLUMNS} fields. Choose others with --topic."
                )
            self._tables[key] = names, ColumnTable(2 + len(names))
        first, table = self._tables[key]
        place = {name: index for index, name in enumerate(names)}
        return None if first == names else [place[name] for name in first], table


def read_topics(
    path: Path, wanted: set[str], counts: Counter[str], notes: list[str]
) -> dict[str, TopicTable]:
    """Joint topics and those `wanted`; or, if none is, all that hold numbers."""
    tables: dict[str, TopicTable] = {}
    readers: dict[Topic, tuple | None] = {}
    empty: Counter[str] = Counter()
    for topic, time, data in messages(path, counts, notes):
        if topic not in readers:
            readers[topic] = _reader(topic, wanted, notes)
        if (reader := readers[topic]) is None:
            continue
        try:
            message = reader[0](data)
            names, values = reader[1](message)
        except Exception as error:  # the generated decoders fail in many ways on bad bytes
            where = Where(path, f"{topic.name}, message {counts[topic.name]}")
            raise where.error(f"cannot be read as {topic.type}: {error or type(error).__name__}") from error
        if not names:
            empty[topic.name] += topic.type.endswith("/JointTrajectory")
            continue
        if topic.name not in tables:
            kind = topic.type.rpartition("/")[2]
            tables[topic.name] = TopicTable(topic.name, kind, Where(path, topic.name))
        tables[topic.name].add(time / 1e9, bag_messages.header_stamp(message), names, values)
    for name, count in (+empty).items():
        notes.append(
            f"{name}: {count} trajectories that are not single points were left out. Record the "
            "controller's state topic, which has the commands that it made of them."
        )
    return tables


def _reader(topic: Topic, wanted: set[str], notes: list[str]) -> tuple | None:
    kind = topic.type.rpartition("/")[2]
    passed_over = wanted and topic.name not in wanted and kind not in bag_messages.JOINT_TYPES
    if passed_over or kind in bag_messages.NOT_SIGNALS or "/srv/" in topic.type or "/action/" in topic.type:
        return None
    try:
        return bag_messages.decoder(topic), bag_messages.extractor(topic)
    except InputError:
        raise
    except Exception:
        notes.append(f"{topic.name} was left out: the bag has no usable definition of {topic.type}")
        return None


def _stamped(stamp: Array, shift: float) -> Array:
    """A zero among stamps far from zero is a header that was not filled in."""
    later = stamp[stamp > 0]
    unset = (stamp == 0) & (later.min(initial=np.inf) > 1e3)
    return np.where(unset, np.nan, stamp + shift)


def _merged(parts: list[Series]) -> Series:
    if len(parts) == 1:
        return parts[0]
    time = np.concatenate([part.time for part in parts])
    order = np.argsort(time, kind="stable")
    return Series(stored(time[order]), stored(np.concatenate([part.values for part in parts])[order]))
