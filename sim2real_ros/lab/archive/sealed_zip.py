"""A plain ZIP whose comment ends in the SHA-256 of every byte before it.

Nothing in it is compressed, so it cannot unpack to more than its own size. Logs are compressed already.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, sync_directory
from sim2real_ros.inputs.outputs import require_new

MAX_MEMBERS = 100_000
MAX_NAME_BYTES = 1024
NEVER_REPLACED = "An archive is never replaced, and replaces nothing."
_SEAL_PREFIX = b"sim2real archive, sha256:"
_DIGITS = 64  # of a SHA-256 in hexadecimal
_MODE_SHIFT = 16  # a member's Unix mode is in the upper half of its external attributes


class Damaged(InputError):
    """The archive is not as it was written. That is a failed check, not a mistake of the user's."""


def name_problem(name: str) -> str | None:
    """Return why a member of this name could land outside its folder or be shown as another, or None."""
    if not name.isprintable() or "\\" in name:
        return "has a backslash or a character that cannot be shown"
    if {"", ".", ".."} & set(name.split("/")) or ":" in name.partition("/")[0]:
        return "is not a plain relative path"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"is over {MAX_NAME_BYTES} bytes long"
    return None


def copy(source: IO[bytes], target: IO[bytes] | None) -> tuple[int, str]:
    """Read `source` to its end, into `target` if there is one. Return the size and the SHA-256 of what was read."""
    size = 0
    digest = hashlib.sha256()
    while block := source.read(MEGABYTE):
        size += len(block)
        digest.update(block)
        if target is not None:
            target.write(block)
    return size, digest.hexdigest()


class SealedWriter:
    """Adds files to the archive that `write_sealed` has opened."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add(self, name: str, source: IO[bytes]) -> tuple[int, str]:
        """Store `source` under `name`, and return its size and SHA-256."""
        info = zipfile.ZipInfo(name)  # with no date of its own, so the same campaign gives the same bytes
        info.external_attr = (stat.S_IFREG | 0o644) << _MODE_SHIFT
        with self._archive.open(info, "w", force_zip64=True) as target:
            return copy(source, target)


@contextlib.contextmanager
def write_sealed(path: Path) -> Iterator[SealedWriter]:
    """Yield a writer for a new archive, and seal it at the end. The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("w+b") as stream:
            with zipfile.ZipFile(stream, "w") as archive:
                archive.comment = _SEAL_PREFIX + b"0" * _DIGITS
                yield SealedWriter(archive)
            stream.truncate(stream.seek(-_DIGITS, os.SEEK_END))
            stream.seek(0)
            _, seal = copy(stream, None)
            stream.write(seal.encode())
            stream.flush()
            os.fsync(stream.fileno())
        require_new(path, NEVER_REPLACED)  # it may have appeared meanwhile
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_directory(path.parent)


def check_seal(stream: IO[bytes], path: Path) -> str:
    """Verify the seal, and return the SHA-256 of the whole file as `sha256sum` prints it."""
    left = stream.seek(0, os.SEEK_END) - _DIGITS
    stream.seek(max(left - len(_SEAL_PREFIX), 0))
    sealed = stream.read(len(_SEAL_PREFIX)) == _SEAL_PREFIX
    stream.seek(0)
    if not sealed:
        if stream.read(2) != b"PK":
            raise Where(path).error("is not a sim2real archive")
        raise Damaged(f"{path}: has no seal: it was cut short or changed, or it is some other ZIP file")
    digest = hashlib.sha256()
    while block := stream.read(min(left, MEGABYTE)):
        left -= len(block)
        digest.update(block)
    seal = stream.read()
    if seal != digest.hexdigest().encode():
        raise Damaged(f"{path}: does not match its seal: it was changed after it was packed")
    digest.update(seal)
    return digest.hexdigest()


class SealedReader:
    """Reads a sealed archive.

    The seal is checked before anything is parsed. Anyone can seal a file, so the rest is checked too.
    """

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self.sha256 = check_seal(stream, path)
        self._path = path
        size = stream.tell()
        with self._parsing():
            self._archive = zipfile.ZipFile(stream)
        members = self._archive.infolist()
        if len(members) > MAX_MEMBERS:
            raise Where(path).error(f"holds {len(members)} files, over the limit of {MAX_MEMBERS}")
        self.sizes: dict[str, int] = {}
        for member in members:
            problem = name_problem(member.orig_filename)
            if member.compress_type != zipfile.ZIP_STORED or member.compress_size != member.file_size:
                problem = "is compressed"
            elif stat.S_IFMT(member.external_attr >> _MODE_SHIFT) not in (0, stat.S_IFREG):
                problem = "is a link or a device"
            elif member.filename in self.sizes:
                problem = "is there twice"
            if problem:
                raise Damaged(f"{path}: its file {member.orig_filename[:200]!r} {problem}")
            self.sizes[member.filename] = member.file_size
        if sum(self.sizes.values()) > size:
            raise Damaged(f"{path}: its files add up to more than its own size")

    def read(self, name: str) -> bytes:
        """Return the bytes of one member."""
        with self._parsing():
            return self._archive.read(name)

    def check_room(self, folder: Path) -> None:
        """Raise InputError unless the disk of `folder` has room for every member."""
        needed = sum(self.sizes.values())
        free = shutil.disk_usage(folder).free
        if needed > free:
            raise Where(folder).error(
                f"has {free / MEGABYTE:.0f} MB free, and {self._path} needs {needed / MEGABYTE:.0f} MB"
            )

    def extract(self, name: str, folder: Path) -> tuple[int, str]:
        """Write one member into a new plain file, never executable. Return its size and SHA-256."""
        target = folder / name
        with self._parsing():
            target.parent.mkdir(parents=True, exist_ok=True)
            with self._archive.open(name) as source, target.open("xb") as stream:
                return copy(source, stream)

    @contextlib.contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise Damaged(f"{self._path}: two of its files need the same place") from error
        except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError, OverflowError) as error:
            raise Damaged(f"{self._path}: is not a sound ZIP file: {error}") from error
