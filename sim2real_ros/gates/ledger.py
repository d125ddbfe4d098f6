"""The ledger: one JSON entry per line, only ever appended to, each sealed with the hash of the last."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import secrets
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.fingerprint import digest
from sim2real_ros.gates.entries import Entry, shape_problem
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_bytes, sync_directory

VERSION = 1
MAX_BYTES = 256 * MEGABYTE
END_BYTES = 100  # enough to hold the last entry's hash, which stands for all before it


def read_ledger(path: Path) -> tuple[list[Entry], bytes]:
    """The verified entries, and any last line that a crash left unfinished, which was never acknowledged."""
    *lines, tail = read_bytes(path, MAX_BYTES).removeprefix(b"\xef\xbb\xbf").split(b"\n")
    if _parsed(tail) is not None:
        lines = [*lines, tail]
        tail = b""
    entries: list[Entry] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        entry = _parsed(line)
        where = Where(path, f"line {number}")
        if entry is None:
            raise where.error("is not a ledger entry")
        if not entries and entry.get("version") != VERSION:
            raise where.error(
                f"has the version {entry.get('version')}, and this release reads version {VERSION}"
            )
        if entry.get("hash") != _seal(entry):
            raise where.error("does not match its hash: it was changed after it was written")
        if entry.get("previous") != (entries[-1]["hash"] if entries else ""):
            raise where.error("does not follow the line before it: an entry was removed, added or moved")
        if problem := shape_problem(entry):
            raise where.error(problem)
        entries.append(entry)
    return entries, tail


def _parsed(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def _seal(entry: Entry) -> str:
    return digest({key: value for key, value in entry.items() if key != "hash"})


class Ledger:
    """Held by one process at a time. When `append` returns, the entry is on the disk."""

    def __init__(self, path: Path, now: float) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._file = path.open("a+b", buffering=0)
        try:
            self._take_over(now)
        except BaseException:
            self.close()
            raise

    def append(self, kind: str, now: float, **fields: Any) -> Entry:
        previous = self.entries[-1]["hash"] if self.entries else ""
        entry = json.loads(
            json.dumps({"kind": kind, "time": now, **fields, "previous": previous}, allow_nan=False)
        )
        entry["hash"] = _seal(entry)
        line = json.dumps(entry).encode() + b"\n"
        self.check_in_place()
        if self._size + len(line) > MAX_BYTES:
            raise OSError(errno.EFBIG, f"it has reached its limit of {MAX_BYTES / MEGABYTE:g} MB")
        try:
            self._file.truncate(self._size)  # an earlier failure may have left part of a line
            if self._file.write(line) != len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.fsync(self._file.fileno())
        except OSError:
            with contextlib.suppress(OSError):
                self._file.truncate(self._size)
            raise
        self._size += len(line)
        self._end = self._read_end()
        self.entries.append(entry)
        return entry

    def check_in_place(self) -> None:
        """Raise OSError unless the path still leads to our file, and our last entry is where we put it."""
        # An editor saves a new file under the old name, and `cp` writes other entries into the old file.
        same_file = os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        if not same_file or self._read_end() != self._end:
            raise OSError(errno.ESTALE, "another program has replaced or cut it")

    def close(self) -> None:
        self._file.close()

    def _read_end(self) -> bytes:
        length = min(self._size, END_BYTES)
        return os.pread(self._file.fileno(), length, self._size - length)

    def _take_over(self, now: float) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Where(self.path).error("is in use by another gate manager. Stop that one first.") from None
        self.entries, torn = read_ledger(self.path)
        self._size = self.path.stat().st_size - len(torn)
        if torn:
            with self.path.with_suffix(".torn").open("ab") as aside:
                aside.write(torn + b"\n")
            self._file.truncate(self._size)
        elif self.entries and os.pread(self._file.fileno(), 1, self._size - 1) != b"\n":
            self._size += self._file.write(b"\n")
        self._end = self._read_end()
        if not self.entries:
            self.append("ledger", now, version=VERSION, id=secrets.token_hex(16))
            sync_directory(self.path.parent)
