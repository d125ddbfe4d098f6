"""Keep the sessions of small models, since a study opens the same policy for each of its runs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.files import MEGABYTE
from sim2real_ros.policy.onnx_file import read_onnx

_MOST_BYTES = 8 * MEGABYTE
_MOST_SESSIONS = 8
# A session remembers nothing of earlier runs, except how far these operators have drawn their random numbers.
_RANDOM_OPERATORS = (b"Random", b"Multinomial", b"Bernoulli", b"Dropout")

_kept: dict[Path, tuple[bytes, Any]] = {}  # each file's content, and the session that was opened on it


def kept_session(path: Path, open_anew: Callable[[], Any]) -> Any:
    """Return the session that was opened on `path` while it had the same content, or else that of `open_anew`."""
    content = _small_content(path)
    kept_content, session = _kept.get(path, (None, None))
    if content is not None and content == kept_content:
        return session
    session = open_anew()
    if content is not None and _can_be_shared(path, content):
        if len(_kept) >= _MOST_SESSIONS:
            _kept.clear()
        _kept[path] = content, session
    return session


def _small_content(path: Path) -> bytes | None:
    """Return the file's bytes, or None if it is large or cannot be read. Opening it anew then says why."""
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= _MOST_BYTES else None
    except OSError:
        return None


def _can_be_shared(path: Path, content: bytes) -> bool:
    """Return whether `content` alone decides what the session just opened computes."""
    if any(name in content for name in _RANDOM_OPERATORS) or read_onnx(path).weights:
        return False
    return _small_content(path) == content  # it was not written to meanwhile
