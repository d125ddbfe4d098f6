"""List what a trainer's files hold, and no reader used."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from sim2real_ros.lab.importing.facts import plain
from sim2real_ros.lab.importing.section import Keys, Section

_MOST_LEAVES = 2  # a map with more, of which nothing was read, is listed by its name alone
_LONGEST_VALUE = 300  # characters


@dataclass(frozen=True)
class UnusedKey:
    """A key that had no effect."""

    key: str  # dotted
    value: str  # empty for a whole section
    reason: str = ""

    def __str__(self) -> str:
        text = f"{self.key} = {self.value}" if self.value else self.key
        return f"{text} ({self.reason})" if self.reason else text


def unused_keys(file: Section, harmless: Sequence[str]) -> list[UnusedKey]:
    """Return the file's keys that were not used.

    Keys that match a `harmless` pattern bear on training alone. They are left out, and so is a value that is null,
    zero, false or empty, which means that a feature is off.
    """
    touched = {keys[:length] for keys in (*file.read, *file.reasons) for length in range(len(keys))}

    def walk(keys: Keys, value: Any) -> Iterator[UnusedKey]:
        key = ".".join(keys)
        if keys in file.reasons and not _is_off(value):
            yield UnusedKey(key, _shown(value), file.reasons[keys])
            return
        is_harmless = keys not in touched and any(fnmatchcase(key, pattern) for pattern in harmless)
        if keys in file.read or is_harmless or _is_off(value):
            return
        children = _children(value)
        if children is None:
            yield UnusedKey(key, _shown(value))
            return
        below = [found for name, child in children for found in walk((*keys, name), child)]
        if keys and keys not in touched and len(below) > _MOST_LEAVES:
            yield UnusedKey(key, "")
        else:
            yield from below

    return list(walk((), file.data))


def _children(value: Any) -> list[tuple[str, Any]] | None:
    """Return the entries of a map or of a list of maps, or None for any other value."""
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return [(str(index), item) for index, item in enumerate(value)]
    return None


def _is_off(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_off, value.values()))
    if isinstance(value, list):
        return all(map(_is_off, value))
    return not value or value == "slice(None,None,None)"


def _shown(value: Any) -> str:
    if isinstance(value, dict) and any(isinstance(entry, dict) for entry in value.values()):
        return ", ".join(key for key, entry in value.items() if entry)
    if isinstance(value, list) and isinstance(value[0], dict):
        return ""
    if isinstance(value, list) and all(item == value[0] for item in value):
        value = value[0]
    text = plain(value)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
