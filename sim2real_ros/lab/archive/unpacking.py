"""Open an archive into a folder, checking every byte and every ledger. Nothing in it is executed."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.gates.ledger import read_ledger
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.inputs.outputs import is_new_or_empty
from sim2real_ros.lab.archive.manifest import HOME, MANIFEST, MAX_BYTES, Manifest, PackedFile, parse_manifest
from sim2real_ros.lab.archive.packing import audit_within, ledger_head
from sim2real_ros.lab.archive.sealed_zip import Damaged, SealedReader, name_problem


@dataclass(frozen=True)
class Unpacked:
    """A verified archive's files on disk."""

    folder: Path
    manifest: Manifest
    sha256: str  # of the whole archive


@contextlib.contextmanager
def opened(path: Path, expected: str | None = None, beside: Path | None = None) -> Iterator[Unpacked]:
    """Verify an archive, and yield it unpacked in a temporary folder, which is made in `beside` if given.

    `expected` is the archive's SHA-256, from a source that you trust.
    """
    check_file(path)
    with tempfile.TemporaryDirectory(prefix=".sim2real-", dir=beside) as temporary:
        folder = Path(temporary, "archive").resolve()
        folder.mkdir()
        with path.open("rb") as stream:
            reader = SealedReader(stream, path)
            if expected is not None and reader.sha256 != expected.lower():
                raise Damaged(
                    f"{path}: has the SHA-256 {reader.sha256}, so it is not the archive that you expect"
                )
            manifest = _extract(reader, path, folder)
        _audit(manifest, path, folder)
        yield Unpacked(folder, manifest, reader.sha256)


def unpack(path: Path, folder: Path, expected: str | None = None) -> Unpacked:
    """Verify an archive, and unpack it into a new or empty folder. The folder gets all of it, or nothing."""
    folder = folder.resolve()
    if not is_new_or_empty(folder):
        raise Where(folder).error("is not an empty folder. Name a new one.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with opened(path, expected, folder if folder.exists() else folder.parent) as found:
        folder.mkdir(exist_ok=True)
        for part in found.folder.iterdir():
            part.rename(folder / part.name)
        return Unpacked(folder, found.manifest, found.sha256)


def _extract(reader: SealedReader, path: Path, folder: Path) -> Manifest:
    if MANIFEST not in reader.sizes or reader.sizes[MANIFEST] > MAX_BYTES:
        raise Damaged(f"{path}: has no {MANIFEST}, or one over {MAX_BYTES // MEGABYTE} MB")
    manifest = parse_manifest(reader.read(MANIFEST), path)
    unmatched = reader.sizes.keys() ^ {*manifest.files, MANIFEST}
    if unmatched:
        name = min(unmatched)
        change = "added" if name in reader.sizes else "removed"
        raise Damaged(f"{path}: {name[:200]!r} was {change} after packing")
    reader.check_room(folder)
    for name in reader.sizes:
        found = PackedFile(*reader.extract(name, folder))
        if name != MANIFEST and found != manifest.files[name]:
            raise Damaged(f"{path}: {name} was changed after packing")
    return manifest


def _check_log_names(ledger: Path) -> None:
    """Raise ValueError if a ledger names a log outside the archive, on which no verdict may rest."""
    with contextlib.suppress(InputError):  # which the audit reports
        for entry in read_ledger(ledger)[0]:
            problem = name_problem(str(entry.get("log"))) if "log" in entry else None
            if problem:
                raise ValueError(f"the name of its log {problem}")


def _audit(manifest: Manifest, path: Path, folder: Path) -> None:
    """Audit each ledger again, since the manifest only repeats what they say. Raise Damaged on a difference."""
    for ledger in manifest.ledgers:
        try:
            _check_log_names(folder / ledger.file)
            found = audit_within(folder / ledger.file, folder / HOME)
        except (KeyError, TypeError, ValueError) as error:
            raise Damaged(f"{path}: {ledger.file} has an entry that cannot be followed ({error})") from error
        for problem in found.problems:
            if problem not in manifest.gaps:
                raise Damaged(f"{path}: {problem}")
        if ledger_head(found) != ledger.head or found.standing.clearance.label != ledger.clearance:
            raise Damaged(f"{path}: {ledger.file} does not end as the manifest says")
