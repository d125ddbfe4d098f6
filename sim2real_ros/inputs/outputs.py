"""Where a command may write: never over evidence, and never over what it reads."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.evidence import evidence_in


def refuse_to_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse files to write that are evidence, inputs or each other, by whatever name or link.

    `inputs` is gone through only if an output exists, so it may be a generator that is slow.
    """
    paths = [path for path in outputs if path is not None]
    read: set[object] = set()
    if any(_status(path) is not None for path in paths):
        read = {_identity(path) for path in inputs if path is not None}
    written = set()
    for path in paths:
        identity = _identity(path)
        if identity in written:
            raise Where(path).error("is also an input or another output. Choose another name.")
        written.add(identity)
        refuse_evidence(path, is_input=identity in read)


def refuse_evidence(path: Path, is_input: bool = False, but_for: Collection[str] = ()) -> None:
    """Refuse to replace one file, unless it is absent or harmless. `but_for` are kinds that may be replaced."""
    status = _status(path)
    if status is None:
        return
    if stat.S_ISDIR(status.st_mode):
        raise Where(path).error("is a folder. Name a file.")
    if not stat.S_ISREG(status.st_mode):
        raise Where(path).error("is not a regular file. Choose another name.")
    kind = evidence_in(_place(path))
    causes = ["is also an input"] if is_input else []
    if kind is not None and kind not in but_for:
        causes.append(f"writing it would replace the {kind} that it holds")
    if causes:
        raise Where(path).error(f"{', and '.join(causes)}. Choose another name.")


def require_new(path: Path, advice: str) -> None:
    """Raise if the path exists. This is for an output that is itself evidence, and so may replace nothing."""
    if _status(path) is not None:
        raise Where(path).error(f"already exists. {advice}")


def is_new_or_empty(folder: Path) -> bool:
    """Return whether the path is absent or an empty folder."""
    status = _status(folder)
    if status is None:
        return True
    return stat.S_ISDIR(status.st_mode) and not any(_place(folder).iterdir())


def _place(path: Path) -> Path:
    """Return where a path will lead once its folders are made: `new/../run.mcap` leads nowhere before that."""
    return Path(os.path.realpath(path))


def _status(path: Path) -> os.stat_result | None:
    for form in (path, _place(path)):
        try:
            return form.stat()
        except FileNotFoundError:
            continue
        except OSError as error:
            raise Where(path).error(f"cannot be written: {error.strerror}") from error
    return None


def _identity(path: Path) -> object:
    """Return a value that is the same for every name of one file."""
    place = _place(path)
    try:
        status = place.stat()
    except OSError:
        return place
    return status.st_dev, status.st_ino
