"""The files in a folder that a user names."""

from __future__ import annotations

import os
from pathlib import Path


def files_under(path: Path) -> list[Path]:
    """Return a file itself, or all the files below a folder, sorted.

    Hidden files and folders, such as .git, and folders that are links are left out.
    """
    if not path.is_dir():
        return [path]

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, folders, names in os.walk(path, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)
