"""Read small tensors from a safetensors file, such as a bundle's first state or a checkpoint's statistics.

The file is the length of a JSON header, the header, and then each tensor's bytes, little-endian.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.inputs.typed import Range, parse

MAX_BYTES = 16 * MEGABYTE  # of the header, and of the values that are read
_LFS = b"version https://git-lfs"
_LENGTH_BYTES = 8
_TYPES = {
    "BOOL": "?",
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
}
Count = Annotated[int, Range(0, MAX_BYTES)]
Offset = Annotated[int, Range(0, 1 << 40)]


@dataclass(frozen=True)
class _Entry:
    dtype: str
    shape: tuple[Count, ...]
    data_offsets: tuple[Offset, Offset]  # where its bytes start and end, counted from the header's end

    @property
    def size(self) -> int:
        """Return its length in bytes."""
        return max(self.data_offsets[1] - self.data_offsets[0], 0)


def read_tensors(path: Path, prefixes: tuple[str, ...] = ("",)) -> dict[str, NDArray[Any]]:
    """Return the values of each tensor whose name has one of the `prefixes`, flattened. No other is read.

    Refuse a damaged file, and a value that is not finite.
    """
    check_file(path)
    with path.open("rb") as stream:
        described = _header(stream, Where(path))
        body = stream.tell()
        entries = {
            name: parse(_Entry, entry, Where(path, name))
            for name, entry in described.items()
            if name.startswith(prefixes) and name != "__metadata__"
        }
        if sum(entry.size for entry in entries.values()) > MAX_BYTES:
            raise Where(path).error(f"has over {MAX_BYTES // MEGABYTE} MB of values to read")
        return {name: _tensor(entry, stream, body, Where(path, name)) for name, entry in entries.items()}


def is_lfs_pointer(path: Path) -> bool:
    """Return whether a file is only Git LFS's stand-in for the real one."""
    with path.open("rb") as stream:
        return stream.read(len(_LFS)) == _LFS


def _header(stream: IO[bytes], where: Where) -> dict[str, Any]:
    if is_lfs_pointer(Path(where.file)):
        raise where.error("is a Git LFS pointer, not the values. Run: git lfs pull")
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
    try:
        header = json.loads(stream.read(length if length <= MAX_BYTES else 0))
    except (ValueError, RecursionError) as error:
        raise where.error("is not a whole safetensors file: it is truncated or damaged") from error
    return parse(dict[str, Any], header, where)


def _tensor(entry: _Entry, stream: IO[bytes], body: int, where: Where) -> NDArray[Any]:
    if entry.dtype not in _TYPES:
        raise where.error(
            f"has the type {entry.dtype}, which is not supported. {suggest(entry.dtype, _TYPES)}"
        )
    dtype = np.dtype(_TYPES[entry.dtype])
    stream.seek(body + entry.data_offsets[0])
    data = stream.read(entry.size)
    if not len(data) == entry.size == math.prod(entry.shape) * dtype.itemsize:
        raise where.error("lacks some of its values: the file is truncated or damaged")
    values = np.frombuffer(data, dtype)
    if not np.isfinite(values).all():
        raise where.error("holds a value that is not finite")
    return values
