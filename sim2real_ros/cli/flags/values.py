"""The kinds of value that flags take."""

from __future__ import annotations

import argparse
import math


def number_list(text: str) -> tuple[float, ...]:
    try:
        values = tuple(float(word) for word in text.split(","))
    except ValueError:
        values = (math.nan,)
    if not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"'{text}' is not finite numbers with commas between, like 0.5,0,0")
    return values


def duration(text: str) -> float:
    values = number_list(text)
    if len(values) != 1 or not 0 < values[0] <= 86_400:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0 and up to a day")
    return values[0]


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 up")
    return int(text)
