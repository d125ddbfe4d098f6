"""The error that bad input raises."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from sim2real_ros.inputs.text import one_line

_MAX_LISTED = 40


class InputError(Exception):
    """Something the user supplied cannot be used. The command line prints it and exits 2."""


@dataclass(frozen=True)
class Where:
    """A place in a user's file, such as `policy.observations[2].scale`."""

    file: Path | str = ""
    field: str = ""

    def __truediv__(self, key: object) -> Where:
        if isinstance(key, int):
            return Where(self.file, f"{self.field}[{key}]")
        return Where(self.file, f"{self.field}.{key}" if self.field else str(key))

    def error(self, cause: str) -> InputError:
        """Return an error, for the caller to raise, that names this place and the cause."""
        parts = (one_line(str(self.file)), one_line(self.field), cause)
        return InputError(": ".join(part for part in parts if part))


def suggest(name: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, and one that lists the known names."""
    names = list(known)
    close = difflib.get_close_matches(str(name), names, n=1)
    listed = ", ".join(names[:_MAX_LISTED]) or "none"
    if len(names) > _MAX_LISTED:
        listed += ", …"
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Known: {listed}."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which cannot be imported ({error}). "
            f"Install it with: pip install 'sim2real_ros[{extra}]'"
        ) from error
