"""Read the safetensors file in which a LEAPP bundle keeps the first values of its feedback.

The file is the length of a JSON header, the header, and then each tensor's bytes, little-endian.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import MEGABYTE, read_bytes
from sim2real_ros.inputs.typed import Range, parse

MAX_BYTES = 16 * MEGABYTE
_LENGTH_BYTES = 8
_TYPES = {
    "BOOL": "?",
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
}
Count = Annotated[int, Range(0, MAX_BYTES)]


@dataclass(frozen=True)
class _Entry:
    dtype: str
    shape: tuple[Count, ...]
    data_offsets: tuple[Count, Count]  # where its bytes start and end, counted from the header's end


def read_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """Return each tensor's values by its name, flattened. Refuse a damaged file, and a value that is not finite."""
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(b"version https://git-lfs"):
        raise Where(path).error("is a Git LFS pointer, not the values. Run: git lfs pull")
    header_end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    try:
        header = json.loads(data[_LENGTH_BYTES:header_end])
    except (ValueError, RecursionError) as error:
        raise Where(path).error("is not a whole safetensors file: it is truncated or damaged") from error
    entries = parse(dict[str, Any], header, Where(path))
    entries.pop("__metadata__", None)
    body = data[header_end:]
    return {name: _tensor(entry, body, Where(path, name)) for name, entry in entries.items()}


def _tensor(described: Any, body: bytes, where: Where) -> NDArray[Any]:
    entry = parse(_Entry, described, where)
    if entry.dtype not in _TYPES:
        raise where.error(
            f"has the type {entry.dtype}, which is not supported. {suggest(entry.dtype, _TYPES)}"
        )
    dtype = np.dtype(_TYPES[entry.dtype])
    start, end = entry.data_offsets
    if end > len(body) or end - start != math.prod(entry.shape) * dtype.itemsize:
        raise where.error("lacks some of its values: the file is truncated or damaged")
    values = np.frombuffer(body[start:end], dtype)
    if not np.isfinite(values).all():
        raise where.error("holds a value that is not finite")
    return values
