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
    """Without padding and the invisible marks that editors leave."""
    return cell.strip(" \t\r\n\u00a0\u200b\ufeff")


def decimal_mark(cell: str) -> str | None:
    """The mark that this cell proves its file to use. `1,234` proves nothing; `0,234` does."""
    text = _normal(cell)
    if grouped := _GROUPED.fullmatch(text):
        return grouped[2]
    return next((mark for mark in ".," if mark in text), None) if _PLAIN.fullmatch(text) else None


def number(cell: str, mark: str) -> float:
    """A number, a truth value or a time in seconds; NaN for a blank. Text raises ValueError."""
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
        zone = (found[4] or "z").replace(":", "")
        moment = datetime.fromisoformat(f"{found[1]}T{found[2]}").replace(tzinfo=timezone.utc)
        ahead = 0 if zone[0] in "zu" else int(zone[0] + "1") * (int(zone[1:3]) * 3600 + int(zone[3:]) * 60)
        return moment.timestamp() - ahead + float(f"0.{found[3] or 0}")
    if found := _DURATION.fullmatch(text):
        return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3].replace(",", "."))
    raise ValueError(f"'{cell[:60]}' is not a number")


def is_number(cell: str) -> bool:
    """True for a value, false for text and blanks."""
    try:
        return not math.isnan(number(cell, decimal_mark(cell) or ("," if "," in cell else ".")))
    except ValueError:
        return False


def is_blank(cell: str) -> bool:
    return _normal(cell) in _MISSING


def _normal(cell: str) -> str:
    return tidy(cell).lower().replace("−", "-").removeprefix("'")
