"""What one cell of a table means."""

from __future__ import annotations

import math
import re
from datetime import datetime, timezone

_MISSING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = re.compile(r"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|inf(?:inity)?)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u202f’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d:\d\d)(?:[.,](\d+))? ?(z|utc|[-+]\d\d:?\d\d)?")
_DURATION = re.compile(r"(\d{1,4}):(\d\d):(\d\d(?:[.,]\d+)?)")


class AmbiguousNumberError(ValueError):
    """A cell has a reading that the rest of its file contradicts."""


def tidy(cell: str) -> str:
    """Return the cell without padding and the invisible marks that editors leave."""
    return cell.strip(" \t\r\n\u00a0\u200b\ufeff")


def decimal_mark(cell: str) -> str | None:
    """Return the decimal mark that this cell proves its file to use, or None. `1,234` proves none; `0,234` does."""
    text = _normal(cell)
    if grouped := _GROUPED.fullmatch(text):
        return grouped[2]
    if _PLAIN.fullmatch(text):
        for mark in ".,":
            if mark in text:
                return mark
    return None


def number(cell: str, mark: str) -> float:
    """Return a cell's number, truth value or time in seconds, or NaN for a blank. Text raises ValueError."""
    text = _normal(cell)
    if text in _MISSING:
        return math.nan
    if text in _TRUTH:
        return _TRUTH[text]
    other = "," if mark == "." else "."
    if _PLAIN.fullmatch(text):
        if other in text and _GROUPED.fullmatch(text):
            raise AmbiguousNumberError(
                f"'{cell}' may be a fraction or thousands, as other numbers here have the decimal mark "
                f"'{mark}'. Save the file without thousands separators."
            )
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    if found := _ISO_TIME.fullmatch(text):
        date, time, fraction, zone = found.groups()
        moment = datetime.fromisoformat(f"{date}T{time}").replace(tzinfo=timezone.utc)
        return moment.timestamp() - _seconds_ahead(zone) + float(f"0.{fraction or 0}")
    if found := _DURATION.fullmatch(text):
        hours, minutes, seconds = found.groups()
        return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
    raise ValueError(f"'{cell[:60]}' is not a number")


def _seconds_ahead(zone: str | None) -> int:
    """Return how far a time zone such as `+02:00` is ahead of UTC."""
    if zone is None or zone in ("z", "utc"):
        return 0
    digits = zone[1:].replace(":", "")
    seconds = int(digits[:2]) * 3600 + int(digits[2:]) * 60
    return -seconds if zone.startswith("-") else seconds


def is_number(cell: str) -> bool:
    """Return whether the cell holds a value, and not text or a blank."""
    likely_mark = "," if "," in cell else "."
    try:
        return not math.isnan(number(cell, decimal_mark(cell) or likely_mark))
    except ValueError:
        return False


def is_blank(cell: str) -> bool:
    """Return whether the cell is empty, or holds a word for a missing value such as `n/a`."""
    return _normal(cell) in _MISSING


def _normal(cell: str) -> str:
    return tidy(cell).lower().replace("−", "-").removeprefix("'")
