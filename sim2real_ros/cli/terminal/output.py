"""How commands print: figures on standard output, progress on standard error."""

from __future__ import annotations

import argparse
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.text import one_line
from sim2real_ros.inputs.text import printable as printable


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def print_json(value: Any) -> None:
    """Strict JSON: a figure that is not finite prints as null, and what cannot be shown as JSON's escape."""
    text = json.dumps(_plain(value), indent=2, ensure_ascii=False)
    print(re.sub(r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else _escaped(found[0]), text))


def table_lines(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def print_table(rows: Iterable[Sequence[object]]) -> None:
    for line in table_lines(rows):
        print(line)


def progress(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def _escaped(character: str) -> str:
    return json.dumps(character).strip('"')


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
