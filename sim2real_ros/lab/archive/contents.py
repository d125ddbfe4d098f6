"""Which file goes where in an archive. Files keep their places relative to each other."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import check_file
from sim2real_ros.lab.archive.manifest import HOME, PackedFile
from sim2real_ros.lab.archive.sealed_zip import MAX_MEMBERS, SealedWriter, name_problem

_PRIVATE_KEY = re.compile(rb"\s*-----BEGIN [A-Z ]*PRIVATE KEY-----")


def place_of(path: Path) -> Path:
    """Return a path with its folder resolved. A link keeps its own name, since other files refer to it by that."""
    return path.parent.resolve() / path.name


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Contents:
    """The files of an archive that is being packed, and their names in it.

    First `add` every file. Only then is their common folder known, and with it their names.
    """

    def __init__(self, home: Path, stored: Iterable[Path]) -> None:
        """`stored` are the campaign's own files in `home`."""
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._stored = {self._track(path): f"{HOME}/{path.relative_to(home).as_posix()}" for path in stored}
        self._others: set[Path] = set()
        self._made: dict[str, bytes] = {}

    def add(self, paths: Iterable[Path], referred_to: bool = True) -> None:
        """Add files to pack.

        A file that another refers to must keep its place beside it, even if it is stored too.
        """
        assert "_root" not in vars(self)
        for path in map(self._track, paths):
            if referred_to or path not in self._stored:
                self._others.add(path)

    def add_flat(self, description: Path, data: bytes) -> str:
        """Add a description that has been expanded into one file, and return its name in the archive.

        Its stem stays, since a robot without a name is called after its file.
        """
        stem = re.sub(r"(?i)\.xacro", "", description.stem)
        name = f"flat/{hashlib.sha256(data).hexdigest()[:16]}/{stem}.xml"
        self._made[name] = data
        return name

    def name(self, path: Path) -> str:
        """Return the name in the archive of a log, a ledger or a check."""
        return self._stored.get(place_of(path)) or self.name_beside(path)

    def name_beside(self, path: Path) -> str:
        """Return a file's name among those that keep their places relative to each other."""
        return f"files/{place_of(path).relative_to(self._root).as_posix()}"

    def write(self, writer: SealedWriter) -> dict[str, PackedFile]:
        """Write every file, and return their sizes and hashes. Raise InputError if one changed meanwhile."""
        sources = {name: path for path, name in self._stored.items()}
        sources |= {self.name_beside(path): path for path in self._others}
        if len(sources) + len(self._made) >= MAX_MEMBERS:
            raise InputError(f"An archive holds fewer than {MAX_MEMBERS} files.")
        files = {}
        for name, path in sorted(sources.items()):
            if problem := name_problem(name):
                raise InputError(f"{str(path)!r} cannot be packed: its name {problem}")
            with path.open("rb") as stream:
                files[name] = PackedFile(*writer.add(name, stream))
        for name, data in sorted(self._made.items()):
            files[name] = PackedFile(*writer.add(name, io.BytesIO(data)))
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise Where(path).error("changed while it was being packed. Let the run end, and pack again.")
        return files

    @functools.cached_property
    def _root(self) -> Path:
        return Path(os.path.commonpath([path.parent for path in self._others]))

    def _track(self, path: Path) -> Path:
        """Refuse a private key, note any other file's size and time, and return its place."""
        check_file(path)
        with path.open("rb") as stream:
            if _PRIVATE_KEY.match(stream.read(100)):
                raise Where(path).error("is a private key, and an archive is for sharing. Leave it out.")
        self._stamps.setdefault(place_of(path), _stamp(path))
        return place_of(path)
