"""Rows of numbers to signals, in bounded memory."""

from __future__ import annotations

import io
import mmap
import tempfile
from collections.abc import Sequence
from typing import IO

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.quantities import Array

MAX_COLUMNS = 4096
_IN_MEMORY = 16 * MEGABYTE  # a larger table waits in a temporary file
_MAPPED = 4 * MEGABYTE  # a larger column stays in one
_BLOCK_VALUES = 1 << 16
_OVERLAP = 10  # this many samples in a row over time already covered mean that the clock was set back
_LARGEST = 1e100  # beyond this, squares overflow: such a value is a logger's mark for "unknown"


class ColumnTable:
    """Collects rows, and hands them back by column. NaN is a missing value."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._file: IO[bytes] = io.BytesIO()
        self._blocks: list[int] = []  # the rows in each; a block is stored column by column
        self._pending: list[Sequence[float] | Array] = []

    def __del__(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return sum(self._blocks) + len(self._pending)

    def append(self, row: Sequence[float] | Array) -> None:
        """Add one row."""
        self._pending.append(row)
        if len(self._pending) * self.width >= _BLOCK_VALUES:
            self._flush()

    def extend(self, rows: Array) -> None:
        """Add the rows of an array of the shape (rows, width)."""
        self._flush()
        if isinstance(self._file, io.BytesIO) and self._file.seek(0, io.SEEK_END) > _IN_MEMORY:
            held = self._file.getvalue()
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(held)
        self._file.seek(0, io.SEEK_END)
        self._file.write(np.asarray(rows, dtype=np.float64).T.tobytes())
        self._blocks.append(len(rows))

    def column(self, index: int) -> Array:
        """Return a copy of one column."""
        self._flush()
        values = np.empty(len(self))
        row = 0
        for rows in self._blocks:
            self._file.seek(8 * (row * self.width + index * rows))
            values[row : row + rows] = np.frombuffer(self._file.read(8 * rows))
            row += rows
        return values

    def _flush(self) -> None:
        if self._pending:
            rows = np.array(self._pending, dtype=np.float64)
            self._pending = []
            self.extend(rows)


class Timeline:
    """The stamps of a table's rows. Makes a signal of each column, and notes what it had to do."""

    def __init__(self, time: Array, where: Where, notes: list[str], rows: np.ndarray | None = None) -> None:
        """Drop the rows that have no time, and sort the rest. `rows` marks those to use, if not all."""
        self._where = where
        self._notes = notes
        self._rows: slice | np.ndarray = slice(None)
        self._lacking: dict[str, int] = {}
        self._partial: dict[bytes, Array] = {}
        stamped = np.isfinite(time)
        wanted = np.ones(len(time), dtype=bool) if rows is None else rows
        unstamped = np.count_nonzero(wanted & ~stamped)
        if unstamped:
            self._note(f"{unstamped} rows have no time and were left out")
        stamped &= wanted
        if not stamped.all():
            self._rows = np.flatnonzero(stamped)
            time = time[stamped]
        back = np.flatnonzero(np.diff(time) < 0) + 1
        if len(back):
            _refuse_reset_clock(time, back, where)
            self._note(f"{len(back)} rows were out of time order and were sorted")
            order = np.argsort(time, kind="stable")
            self._rows = np.flatnonzero(stamped)[order]
            time = time[order]
        self.time = stored(time)

    def signals(
        self, table: ColumnTable, names: Sequence[str | None], scale: Sequence[float] = ()
    ) -> dict[str, Series]:
        """Return a signal for each named column that holds any number, multiplied by its `scale`."""
        signals = {}
        for index, name in enumerate(names):
            if name is not None:
                factor = scale[index] if scale else 1.0
                signal = self._signal(name, table.column(index) * factor)
                if signal is not None:
                    signals[name] = signal
        if self._lacking:
            worst = max(self._lacking, key=self._lacking.__getitem__)
            self._note(
                f"{len(self._lacking)} columns have blank or non-finite values, which were left out; "
                f"'{worst}' has the most, {self._lacking[worst]} of {len(self.time)}"
            )
        return signals

    def _signal(self, name: str, values: Array) -> Series | None:
        values = values[self._rows]
        known = np.abs(values) < _LARGEST
        if not known.any():
            return None
        if known.all():
            return Series(self.time, stored(values))
        self._lacking[name] = int(np.count_nonzero(~known))
        key = np.packbits(known).tobytes()
        if key not in self._partial:
            self._partial[key] = stored(self.time[known])
        return Series(self._partial[key], stored(values[known]))

    def _note(self, text: str) -> None:
        self._notes.append(f"{self._where.field}: {text}" if self._where.field else text)


def stored(values: Array) -> Array:
    """Return the values as a read-only array. A large one takes memory only while it is in use."""
    if values.nbytes < _MAPPED:
        values.flags.writeable = False
        return values
    with tempfile.TemporaryFile() as file:
        file.write(np.ascontiguousarray(values).data)
        file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _refuse_reset_clock(time: Array, back: np.ndarray, where: Where) -> None:
    """Raise if the clock was set back. Sorting mends a late row, but would interleave two parts of a log."""
    ends = np.append(back[1:], len(time))
    long = ends - back >= _OVERLAP
    starts = back[long]
    if not len(starts):
        return
    lowest = np.minimum.accumulate(time)
    highest = np.maximum.accumulate(time)
    for start, end in zip(starts, ends[long], strict=True):
        covered = np.searchsorted(time[start:end], [lowest[start - 1], highest[start - 1]])
        # One stamp far in the future covers everything after it, and is named in the same way.
        if covered[1] - covered[0] >= _OVERLAP:
            raise where.error(
                f"the clock steps back from {time[start - 1]:.15g} s to {time[start]:.15g} s at sample "
                f"{start + 1}, so two stretches overlap. Split the log there, or, if the samples are "
                "evenly spaced, give their --rate."
            )
