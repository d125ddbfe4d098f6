"""The process in which xacro runs. It is started as a script, and imports nothing else of this package.

Its arguments are the file, its xacro arguments as JSON, and the JSON file to write the answer to.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree


class _Arguments(dict[str, str]):
    """xacro's arguments, with a record of those that the file declares or reads, and of one that it lacks."""

    def __init__(self, given: dict[str, str]) -> None:
        super().__init__(given)
        self.known: set[str] = set()
        self.missing: str | None = None

    def __contains__(self, name: object) -> bool:
        self.known.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        if name not in self:
            self.missing = name
        return super().__getitem__(name)


def find_package(name: str, file: Path) -> str:
    """Return the folder of a ROS package: an installed one, or else one in the source tree around `file`."""
    try:
        from ament_index_python.packages import get_package_share_directory

        return str(get_package_share_directory(name))
    except (ImportError, LookupError, OSError, ValueError):
        pass
    for parent in file.parents:
        manifest = parent / "package.xml"
        if manifest.is_file() and ElementTree.parse(manifest).findtext("name", "").strip() == name:
            return str(parent)
        if (parent / name).is_dir():
            return str(parent / name)
    raise LookupError(
        f"the package '{name}' is neither installed nor in a folder around this file. "
        "Source its workspace, or put it beside this package"
    )


def expand(file: Path, given: dict[str, str]) -> dict[str, Any]:
    """Return the expanded XML and the files that it read, or else the error and the argument that was missing."""
    import xacro
    from xacro import substitution_args

    def find(name: str) -> str:
        return find_package(name, file)

    substitution_args._eval_find = find
    substitution_args._eval_dict["find"] = find
    arguments = _Arguments(given)
    try:
        document = xacro.process_file(str(file), mappings=arguments)
    except Exception as error:  # an expression in the file can raise anything
        return {"error": str(error) or repr(error), "missing": arguments.missing, "used": dict(arguments)}
    return {"xml": document.toxml(), "includes": xacro.all_includes, "known": sorted(arguments.known)}


if __name__ == "__main__":
    answer = expand(Path(sys.argv[1]), json.loads(sys.argv[2]))
    Path(sys.argv[3]).write_text(json.dumps(answer), encoding="utf-8")
