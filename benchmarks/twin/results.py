"""Measured rows, kept on disk so that a run that is interrupted can go on from where it stopped."""

import hashlib
import json
import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Results:
    """A row counts only for the code that measured it."""

    def __init__(self, folder, sources=(ROOT / "sim2real_ros", ROOT / "benchmarks")):
        files = sorted(f for source in sources for kind in ("*.py", "*.yaml") for f in source.rglob(kind))
        self._folder = folder
        self._code = hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()

    def kept(self, name):
        try:
            result = json.loads((self._folder / f"{name}.json").read_text())
        except (FileNotFoundError, json.JSONDecodeError):
            return None
        return result if result.get("code") == self._code else None

    def measure(self, name, function):
        self._folder.mkdir(parents=True, exist_ok=True)
        began = _cpu_seconds()
        result = {**function(), "cpu_seconds": _cpu_seconds() - began, "code": self._code}
        text = json.dumps(result, indent=1, default=lambda value: value.item())
        (self._folder / f"{name}.json").write_text(text)
        return result


def _cpu_seconds():
    """Of this process and its children."""
    return sum(os.times()[:4])
