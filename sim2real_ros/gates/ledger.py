"""The ledger: one JSON entry per line, only ever appended to. Each entry holds the hash of the one before."""

from __future__ import annotations

import codecs
import contextlib
import errno
import fcntl
import json
import os
import secrets
from pathlib import Path
from typing import Any, cast

from sim2real_ros.deployment.fingerprint import digest
from sim2real_ros.gates.entries import Entry, LedgerOpened
from sim2real_ros.gates.entry_checks import shape_problem
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_bytes, sync_directory

VERSION = 1
MAX_BYTES = 256 * MEGABYTE
END_BYTES = 100  # enough to hold the last entry's hash, which stands for all before it


def read_ledger(path: Path) -> tuple[list[Entry], bytes]:
    """Return the verified entries, and any last line that a crash left unfinished.

    Such a line was never acknowledged, so it does not count. Any other damage raises InputError.
    """
    data = read_bytes(path, MAX_BYTES).removeprefix(codecs.BOM_UTF8)
    *lines, unfinished = data.split(b"\n")
    if _parsed(unfinished) is not None:  # it lacks only its newline
        lines.append(unfinished)
        unfinished = b""
    entries: list[Entry] = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            entries.append(_verified(line, entries, Where(path, f"line {number}")))
    return entries, unfinished


def _verified(line: bytes, before: list[Entry], where: Where) -> Entry:
    entry = _parsed(line)
    if entry is None:
        raise where.error("is not a ledger entry")
    if not before and entry.get("version") != VERSION:
        raise where.error(f"has the version {entry.get('version')}, and this release reads version {VERSION}")
    if entry.get("hash") != _hash_of(entry):
        raise where.error("does not match its hash: it was changed after it was written")
    if entry.get("previous") != _last_hash(before):
        raise where.error("does not follow the line before it: an entry was removed, added or moved")
    problem = shape_problem(entry)
    if problem:
        raise where.error(problem)
    return cast(Entry, entry)


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def _hash_of(entry: dict[str, Any]) -> str:
    return digest({key: value for key, value in entry.items() if key != "hash"})


def _last_hash(entries: list[Entry]) -> str:
    return entries[-1]["hash"] if entries else ""


class Ledger:
    """A ledger that is open for writing. Only one process at a time can hold it."""

    def __init__(self, path: Path, now: float) -> None:
        """Open the ledger at `path`, or begin one there. `now` is the time of day, in s since 1970."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._file = path.open("a+b", buffering=0)
        try:
            self._lock()
            self._load(now)
        except BaseException:
            self.close()
            raise

    def append(self, kind: str, now: float, **fields: Any) -> Entry:
        """Add an entry, and return it once it is on the disk. Raises OSError if it could not be written."""
        unsealed = {"kind": kind, "time": now, **fields, "previous": _last_hash(self.entries)}
        entry = json.loads(json.dumps(unsealed, allow_nan=False))  # as a reader will see it
        entry["hash"] = _hash_of(entry)
        self._write(json.dumps(entry).encode() + b"\n")
        self.entries.append(entry)
        return entry

    def check_in_place(self) -> None:
        """Raise OSError unless the path still leads to our file, and our last entry is where we put it."""
        # An editor saves a new file under the old name, and `cp` writes other entries into the old file.
        same_file = os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        if not same_file or self._read_end() != self._end:
            raise OSError(errno.ESTALE, "another program has replaced or cut it")

    def close(self) -> None:
        """Close the file, which lets another process open it."""
        self._file.close()

    def _write(self, line: bytes) -> None:
        """Write a line whole, or leave the file as it was."""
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

    def _read_end(self) -> bytes:
        length = min(self._size, END_BYTES)
        return os.pread(self._file.fileno(), length, self._size - length)

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Where(self.path).error("is in use by another gate manager. Stop that one first.") from None

    def _load(self, now: float) -> None:
        """Read the entries, and leave the file ending in a whole line."""
        self.entries, unfinished = read_ledger(self.path)
        self._size: int = self.path.stat().st_size - len(unfinished)
        if unfinished:
            with self.path.with_suffix(".torn").open("ab") as aside:
                aside.write(unfinished + b"\n")
            self._file.truncate(self._size)
        elif self.entries and not self._read_end().endswith(b"\n"):
            self._size += self._file.write(b"\n")
        self._end = self._read_end()
        if not self.entries:
            self.append(now=now, **LedgerOpened(kind="ledger", version=VERSION, id=secrets.token_hex(16)))
            sync_directory(self.path.parent)
