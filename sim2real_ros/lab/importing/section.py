"""Typed access to another project's file, whose keys we do not control."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.policy.contract import Numbers

_REQUIRED: Any = object()


@dataclass(frozen=True)
class Section:
    """A map in a trainer's file, which knows its place for error messages. `section / key` descends."""

    data: dict[str, Any]
    where: Where

    def __contains__(self, path: str) -> bool:
        """A null counts as absent, as trainers mean it."""
        return self._find(path) is not None

    def __truediv__(self, path: str) -> Section:
        return Section(self.get(path, dict[str, Any]), self.where / path)

    def get(self, path: str, kind: Any, default: Any = _REQUIRED) -> Any:
        """Return the value at a dotted `path`, parsed as `kind`. It is required unless there is a `default`."""
        found = self._find(path)
        if found is None and default is _REQUIRED:
            raise (self.where / path).error("is required")
        return default if found is None else parse(kind, found, self.where / path)

    def numbers(self, path: str, size: int, default: Any = _REQUIRED) -> list[float]:
        """Return `size` numbers, from a list of that length or from one number for all."""
        found = self.get(path, float | Numbers, default)
        if not isinstance(found, tuple):
            return [found] * size
        if len(found) != size:
            raise (self.where / path).error(f"has {len(found)} values, and needs {size}")
        return list(found)

    def maps(self) -> Iterator[tuple[str, Section]]:
        """Yield the key and section of each entry that is a map, in the file's order."""
        for key, value in self.data.items():
            if isinstance(value, dict):
                yield key, Section(value, self.where / key)

    def items(self, path: str) -> list[Section]:
        """Return a section for each map in the list at `path`."""
        found = self.get(path, tuple[dict[str, Any], ...])
        return [Section(item, self.where / path / index) for index, item in enumerate(found)]

    def cite(self, path: str = "") -> str:
        """Return the file's name and the key, for a comment."""
        field = (self.where / path).field if path else self.where.field
        name = Path(self.where.file).name
        return f"{name}, {field}" if field else name

    def _find(self, path: str) -> Any:
        found: Any = self.data
        for key in path.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found
