"""The files in a folder that a user names."""

from __future__ import annotations

import os
from pathlib import Path


def files_under(path: Path) -> list[Path]:
    """A file, or those in a folder, less what is hidden (such as .git) and folders that are links."""
    if not path.is_dir():
        return [path]

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, folders, names in os.walk(path, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)
