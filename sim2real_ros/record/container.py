"""The records in a run log's MCAP file, each held against the checksum that covers it."""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mcap import records
from mcap.exceptions import InvalidMagic
from mcap.stream_reader import CRCValidationError, StreamReader, breakup_chunk

from sim2real_ros.inputs.files import MEGABYTE

MAGIC = b"\x89MCAP0\r\n"  # at both ends of the file
MAX_RECORD_BYTES = 256 * MEGABYTE
_CRC = struct.Struct("<I")
_RECORD_START = 9  # bytes of opcode and length
# The header's record name and the start of its JSON. One damaged byte leaves the other.
_SIGNATURES = (b"\x08\0\0\0sim2real", b'\0{"version": ')


class Damage(Exception):
    """The file cannot be trusted from here on. Its text completes "it …"."""


class CutShort(Damage):
    """The file ends early, as after a crash. What it holds is sound."""


def looks_like_run_log(path: Path) -> bool:
    """Return whether the file starts as a run log does, even one that is damaged or cut to a few bytes."""
    with path.open("rb") as stream:
        start = stream.read(128)
    if not start:
        return False
    return MAGIC.startswith(start) or any(signature in start for signature in _SIGNATURES)


def checked_records(path: Path) -> Iterator[Any]:
    """Yield every record of the data, with chunks unpacked. Raises `Damage` at the first that is not sound."""
    with path.open("rb") as stream:
        try:
            yield from _records(stream)
        except (Damage, OSError):
            raise
        except Exception as error:  # the decompressors' and the parser's exceptions share no base class
            raise _damage(stream, error) from error


def _records(stream: BinaryIO) -> Iterator[Any]:
    """The library checks the chunks and the data as a whole. Attachments and the summary are checked here."""
    reader = StreamReader(stream, emit_chunks=True, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
    start = len(MAGIC)  # of the record
    summary_start = None
    for record in reader.records:
        end = stream.tell()
        if isinstance(record, records.Attachment):
            _check_crc(stream, start + _RECORD_START, end, "its deployment file")
        elif isinstance(record, records.DataEnd):
            summary_start = end
        elif isinstance(record, records.Footer):
            if summary_start is None:
                raise Damage("is damaged: the record that ends its data is missing")
            _check_crc(stream, summary_start, end, "its index")
        start = end
        if summary_start is not None:  # it only repeats what the data said
            continue
        if not isinstance(record, records.Chunk):
            yield record
        elif record.uncompressed_size > MAX_RECORD_BYTES:
            raise ValueError("a chunk is too large")
        else:
            yield from breakup_chunk(record, validate_crc=True)


def _check_crc(stream: BinaryIO, start: int, end: int, what: str) -> None:
    """Raise Damage unless the bytes from `start` to `end` close with the CRC of the others, or with 0."""
    data = os.pread(stream.fileno(), end - start, start)
    (stated,) = _CRC.unpack(data[-_CRC.size :])
    if stated not in (0, zlib.crc32(data[: -_CRC.size])):
        raise Damage(f"is damaged: {what} does not match its checksum")


def _ran_out(stream: BinaryIO) -> bool:
    """Return whether reading reached the end of a file that lacks its closing bytes."""
    size = os.fstat(stream.fileno()).st_size
    closed = size > len(MAGIC) and os.pread(stream.fileno(), len(MAGIC), size - len(MAGIC)) == MAGIC
    return stream.tell() >= size and not closed


def _damage(stream: BinaryIO, error: Exception) -> Damage:
    if _ran_out(stream) and not isinstance(error, InvalidMagic):
        return CutShort(f"is cut short at byte {stream.tell()}")
    cause = "a checksum does not match" if isinstance(error, CRCValidationError) else "it cannot be decoded"
    return Damage(f"is damaged before byte {stream.tell()}: {cause}")
