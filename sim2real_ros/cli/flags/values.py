"""The kinds of value that flags take."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from typing import Any

from sim2real_ros.inputs.yaml_file import parse_yaml

_DAY = 86_400  # s


def number_list(text: str) -> tuple[float, ...]:
    """Parse finite numbers with commas between."""
    try:
        values = tuple(float(word) for word in text.split(","))
    except ValueError:
        values = (math.nan,)
    if not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"'{text}' is not finite numbers with commas between, like 0.5,0,0")
    return values


def _number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def duration(text: str) -> float:
    """Parse a number of seconds, above 0 and up to a day."""
    value = _number_or_nan(text)
    if not 0 < value <= _DAY:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0 and up to a day")
    return value


def whole_number(text: str) -> int:
    """Parse an integer from 0 up."""
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 up")
    return int(text)


def positive_number(text: str) -> float:
    """Parse one finite number above 0."""
    value = _number_or_nan(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return value


def number(low: float, high: float, what: str) -> Callable[[str], float]:
    """Return a parser of one number from `low` to `high`. Its error calls the number `what`, as in "a mass"."""

    def read(text: str) -> float:
        value = _number_or_nan(text)
        if not (math.isfinite(value) and low <= value <= high):
            raise argparse.ArgumentTypeError(f"'{text}' is not {what} from {low:g} to {high:g}")
        return value

    return read


def count(low: int, high: int) -> Callable[[str], int]:
    """Return a parser of one integer from `low` to `high`."""
    check_range = number(low, high, "a count")

    def read(text: str) -> int:
        value = whole_number(text)
        check_range(str(value))
        return value

    return read


def per_joint_data(flag: str, text: str) -> Any:
    """Parse one number, a list of them, or NAME=VALUE pairs, into what a YAML file would hold."""
    names = []
    values = []
    for part in text.split(","):
        name, _, value = part.strip().rpartition("=")
        names.append(name)
        values.append(parse_yaml(value, flag))
    if any(names):
        return dict(zip(names, values, strict=True))
    return values[0] if len(values) == 1 else values


def word_list(text: str) -> list[str]:
    """Parse words with commas between."""
    return [word.strip() for word in text.split(",")]
