"""Keep an MCAP writer's index of its chunks out of memory, where it would grow for as long as the run lasts."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mcap.data_stream import RecordBuilder
from mcap.records import ChunkIndex
from mcap.writer import Writer

_IN_MEMORY = 1 << 16  # bytes, beyond which the index moves to a nameless file


class SpooledChunkIndex:
    """Stands in for the writer's list of `ChunkIndex` records, which it only appends to and at last writes out."""

    def __init__(self, writer: Writer, folder: Path) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(folder))  # noqa: SIM115
        vars(writer)["_Writer__chunk_indices"] = self  # the library has no option for this

    def append(self, index: ChunkIndex) -> None:
        """Store one record."""
        builder = RecordBuilder()
        index.write(builder)
        self._file.write(builder.end())

    def __iter__(self) -> Iterator[SpooledChunkIndex]:
        yield self  # as one record, which writes them all

    def write(self, builder: RecordBuilder) -> None:
        """Add every record to the log's summary."""
        self._file.seek(0)
        builder.write(self._file.read())

    def close(self) -> None:
        """Discard the records."""
        self._file.close()
