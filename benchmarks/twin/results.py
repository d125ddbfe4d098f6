"""Keep each measured row on disk, so that an interrupted run can continue from where it stopped."""

import hashlib
import json
import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Results:
    """A folder with one JSON file for each row. A saved row counts only for the code that measured it."""

    def __init__(self, folder, sources=(ROOT / "sim2real_ros", ROOT / "benchmarks")):
        self._folder = folder
        self._source_hash = _hash_sources(sources)

    def kept(self, name):
        """Return the saved row, or None if it is missing, cut short or was measured by other code."""
        try:
            result = json.loads((self._folder / f"{name}.json").read_text())
        except (FileNotFoundError, json.JSONDecodeError):
            return None
        if result.get("code") != self._source_hash:
            return None
        return result

    def measure(self, name, function):
        """Call `function`, save the dictionary that it returns with its CPU time, and return that row."""
        self._folder.mkdir(parents=True, exist_ok=True)
        began = _cpu_seconds()
        figures = function()
        result = {**figures, "cpu_seconds": _cpu_seconds() - began, "code": self._source_hash}
        text = json.dumps(result, indent=1, default=lambda numpy_scalar: numpy_scalar.item())
        (self._folder / f"{name}.json").write_text(text)
        return result


def _hash_sources(folders):
    """Return one SHA-256 of all the Python and YAML files under `folders`."""
    files = []
    for folder in folders:
        files += folder.rglob("*.py")
        files += folder.rglob("*.yaml")
    contents = [file.read_bytes() for file in sorted(files)]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


def _cpu_seconds():
    """Return the CPU time that this process and its finished children have used."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system
