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

_NOT_PLAIN_ASCII = re.compile(r"[^\n -~]")


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="Print the result as JSON.")


def print_json(value: Any) -> None:
    """Print strict JSON. A figure that is not finite becomes null, and an unprintable character an escape."""
    text = json.dumps(_plain(value), indent=2, ensure_ascii=False)
    print(_NOT_PLAIN_ASCII.sub(_escape_unprintable, text))


def table_lines(rows: Iterable[Sequence[object]]) -> list[str]:
    """Return one line for each row, with the columns aligned. All rows must be equally long."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Print rows with their columns aligned. With no rows, print nothing."""
    for line in table_lines(rows):
        print(line)


def print_tables(*tables: Sequence[Sequence[object]]) -> None:
    """Print each table that has rows besides its head, with an empty line after it."""
    for rows in tables:
        if len(rows) > 1:
            print_table(rows)
            print()


def print_paragraphs(paragraphs: Sequence[str], heading: str = "") -> None:
    """Print each paragraph on a line, indented if there is a heading, and then an empty line. None prints nothing."""
    if not paragraphs:
        return
    if heading:
        print(f"{heading}:")
    indent = "  " if heading else ""
    for paragraph in paragraphs:
        print(indent + one_line(paragraph))
    print()


def labelled(label: str, texts: Iterable[str]) -> list[tuple[str, str]]:
    """Return a row for each text, with `label` in its first column."""
    return [(label, text) for text in texts]


def say(text: str) -> None:
    """Print to standard output at once, even into a pipe."""
    print(text, flush=True)


def progress(text: str) -> None:
    """Print one line to standard error at once."""
    print(one_line(text), file=sys.stderr, flush=True)


def say_wrote(file: Path | str, left_out: Sequence[str]) -> None:
    """Say on standard error that an export was written, and what its format has no place for."""
    if left_out:
        progress(f"wrote {file}, which cannot hold: {', '.join(left_out)}")
    else:
        progress(f"wrote {file}")


def _escape_unprintable(match: re.Match[str]) -> str:
    character = match.group()
    return character if character.isprintable() else json.dumps(character).strip('"')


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
