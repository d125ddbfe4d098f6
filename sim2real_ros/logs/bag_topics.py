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
# The columns that lead each row of a topic's table.
_RECEIVED = 0
_STAMP = 1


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
        """Append one message's values, with its time of recording and its header's stamp, in s."""
        if self._last is None or self._last[0] != names:
            self._last = (names, *self._table_for(names))
        _, order, table = self._last
        if order is not None:
            values = [values[index] for index in order]
        table.append([received, stamp, *values])

    @functools.cached_property
    def clocks(self) -> tuple[Array, Array | None]:
        """Return the times of recording, sorted, and the headers' stamps, or None if they were not filled in."""
        received = np.concatenate([table.column(_RECEIVED) for _, table in self._tables.values()])
        stamp = np.concatenate([table.column(_STAMP) for _, table in self._tables.values()])
        order = np.argsort(received, kind="stable")
        mostly_set = np.count_nonzero(stamp > 0) >= len(stamp) / 2
        advancing = len(stamp) == 1 or np.ptp(stamp) > 0
        if mostly_set and advancing:
            return stored(received[order]), stored(stamp[order])
        return stored(received[order]), None

    def signals(self, reference: TopicTable | None, notes: list[str]) -> dict[str, Series]:
        """Return the topic's signals, on the clock of the reference's headers or, with none, of the recorder."""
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
            if shift is not None:
                time = _stamped(table.column(_STAMP), shift)
            elif reference is not None:
                time = reference.header_time(table.column(_RECEIVED))
            else:
                time = table.column(_RECEIVED)
            timeline = Timeline(time, self._where, notes)
            for name, series in timeline.signals(table, [None, None, *names]).items():
                parts.setdefault(name, []).append(series)
        return {name: _merged(series) for name, series in parts.items()}

    def header_time(self, time: Array) -> Array:
        """Convert the recorder's time to that of this topic's headers, which differs under simulated time."""
        received, stamp = self.clocks
        assert stamp is not None
        lag = received - stamp
        if abs(np.median(lag)) <= SAME_CLOCK:
            return time
        return time - np.interp(time, received, lag)

    def _table_for(self, names: tuple[str, ...]) -> tuple[list[int] | None, ColumnTable]:
        """Return the order in which to store a message's values, or None for their own, and their table.

        Messages that list the same joints in another order share a table.
        """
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
        if first == names:
            return None, table
        place = {name: index for index, name in enumerate(names)}
        return [place[name] for name in first], table


def read_topics(
    path: Path, wanted: set[str], counts: Counter[str], notes: list[str]
) -> dict[str, TopicTable]:
    """Return a table for each joint topic and each one `wanted`; if none is wanted, for all that hold numbers."""
    tables: dict[str, TopicTable] = {}
    readers: dict[Topic, tuple | None] = {}
    plans: Counter[str] = Counter()  # trajectories that gave no command
    for topic, time, data in messages(path, counts, notes):
        if topic not in readers:
            readers[topic] = _reader(topic, wanted, notes)
        reader = readers[topic]
        if reader is None:
            continue
        decode, extract = reader
        try:
            message = decode(data)
            names, values = extract(message)
        except Exception as error:  # the generated decoders fail in many ways on bad bytes
            where = Where(path, f"{topic.name}, message {counts[topic.name]}")
            raise where.error(f"cannot be read as {topic.type}: {error or type(error).__name__}") from error
        if not names:
            if topic.type.endswith("/JointTrajectory"):
                plans[topic.name] += 1
            continue
        if topic.name not in tables:
            kind = topic.type.rpartition("/")[2]
            tables[topic.name] = TopicTable(topic.name, kind, Where(path, topic.name))
        tables[topic.name].add(time / 1e9, bag_messages.header_stamp(message), names, values)
    for name, count in plans.items():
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
    """Return the stamps, shifted. A zero among stamps far from zero was not filled in, and becomes NaN."""
    later = stamp[stamp > 0]
    unset = (stamp == 0) & (later.min(initial=np.inf) > 1e3)
    return np.where(unset, np.nan, stamp + shift)


def _merged(parts: list[Series]) -> Series:
    if len(parts) == 1:
        return parts[0]
    time = np.concatenate([part.time for part in parts])
    order = np.argsort(time, kind="stable")
    values = np.concatenate([part.values for part in parts])
    return Series(stored(time[order]), stored(values[order]))
