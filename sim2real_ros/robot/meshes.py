"""Find the mesh files that a description names."""

from __future__ import annotations

import os
from pathlib import Path

NOT_FOUND = "the mesh file was not found"


def find_mesh(name: str, folder: Path) -> Path | None:
    """Return the file of a mesh that a description in `folder` names, or None.

    A `package://` or `model://` name is looked for in that folder, in each one above it, and then in the search
    paths of ROS and Gazebo.
    """
    scheme, _, inside = name.strip().rpartition("://")
    if scheme in ("package", "model"):
        _, _, within_package = inside.partition("/")
        tails = (inside, within_package)
        places = [parent / tail for parent in (folder, *folder.parents) for tail in tails]
        for variable, below in (("AMENT_PREFIX_PATH", "share"), ("GZ_SIM_RESOURCE_PATH", "")):
            prefixes = filter(None, os.environ.get(variable, "").split(os.pathsep))
            places += [Path(prefix, below, inside) for prefix in prefixes]
    elif scheme in ("", "file"):
        places = [folder / inside]
    else:
        return None
    return next((file for file in places if os.path.isfile(file)), None)  # noqa: PTH113 (a long name raises)
