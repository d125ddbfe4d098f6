"""Find the mesh files that a description names."""

from __future__ import annotations

import os
from pathlib import Path


def find_mesh(name: str, folder: Path) -> Path | None:
    """Try the description's folder. For `package://` and `model://`: each folder above it, then ROS's."""
    scheme, _, inside = name.strip().rpartition("://")
    if scheme in ("package", "model"):
        tails = (inside, inside.partition("/")[2])
        places = [parent / tail for parent in (folder, *folder.parents) for tail in tails]
        for variable, below in (("AMENT_PREFIX_PATH", "share"), ("GZ_SIM_RESOURCE_PATH", "")):
            prefixes = filter(None, os.environ.get(variable, "").split(os.pathsep))
            places += [Path(prefix, below, inside) for prefix in prefixes]
    else:
        places = [folder / inside] if scheme in ("", "file") else []
    return next((file for file in places if os.path.isfile(file)), None)  # noqa: PTH113 (a long name raises)
