"""Where a table's rows start in delimited text, and what its columns are called."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs import csv_cells as cells
from sim2real_ros.logs.table import MAX_COLUMNS
from sim2real_ros.logs.units import ALL as UNITS
from sim2real_ros.logs.units import TIME

MAX_TITLE_ROWS = 200
COMMENT = re.compile(r"\s*(//|%\s|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's #DIV/0!
_DELIMITERS = (";", "\t", "|", ",", " ")  # of those that fit, the first is least likely to be an accident
_SAMPLED_ROWS = 20
_SAMPLED_CELLS = 64


@dataclass(frozen=True)
class Header:
    """A table's delimiter and column names, and the lines on which its names and its numbers start."""

    delimiter: str
    names: list[str]  # a unit from a row of units is appended in brackets
    line: int | None  # of the names, from zero; None where there are none, and the columns are numbered
    first_row: int


def split(line: str, delimiter: str) -> list[str]:
    """Split a line into cells, with regard to quotes."""
    if '"' not in line:
        return line.split() if delimiter == " " else line.rstrip("\n").split(delimiter)
    try:
        return next(csv.reader([line.strip(" \n")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]


def fits(row: list[str], width: int) -> bool:
    """Return whether a row has `width` cells, and nothing but blanks after them."""
    return len(row) >= width and not any(map(cells.tidy, row[width:]))


def find_header(lines: list[str], path: Path, notes: list[str], headings: bool | None = None) -> Header:
    """Find the table in a file's first lines. Without a heading row, its columns are numbered from 1.

    `headings` says whether there is such a row. If it is None and the file leaves that in doubt, raise.
    """
    lines = lines[:MAX_TITLE_ROWS]
    header = _named_header(lines, path)
    if header is None or headings is False or _is_title(header, lines, headings):
        header = _unnamed_header(lines, path, notes, headings)
    else:
        _check_nothing_is_lost(header, lines, path, notes, headings)
    if len(header.names) > MAX_COLUMNS:
        raise Where(path).error(f"has more than {MAX_COLUMNS} columns")
    return header


def _named_header(lines: list[str], path: Path) -> Header | None:
    """Find the row of names above the first rows of numbers, under the delimiter that yields most numbers."""
    found = []
    for rank, delimiter in enumerate(_DELIMITERS):
        rows = [split(line, delimiter) for line in lines]
        if max(map(len, rows), default=0) > 2 * MAX_COLUMNS and delimiter != " ":
            raise Where(path).error(f"has more than {MAX_COLUMNS} columns")
        for header, score in _candidates(rows, delimiter):
            merit = (score, -rank, -(header.line or 0))
            found.append((merit, header))
    if not found:
        return None
    _, header = max(found, key=lambda entry: entry[0])
    return header


def _candidates(rows: list[list[str]], delimiter: str) -> Iterator[tuple[Header, int]]:
    """Yield each row that could hold the column names, with a score: how many columns of numbers it names."""
    filled = [index for index, row in enumerate(rows) if any(map(cells.tidy, row))]
    numbers = {index: _count_numbers(rows[index]) for index in filled}
    for place, index in enumerate(filled):
        names = [cells.tidy(cell) for cell in rows[index]]
        if numbers[index] or (place and _are_units(names)):
            continue
        names = _column_names(names, delimiter)
        if _is_missing(names) or _has_nan(names):
            continue
        below = [i for i in filled[place + 1 : place + 31] if not COMMENT.match(rows[i][0])]
        below = [i for i in below if rows[i] != rows[index]]
        units = [cells.tidy(cell).strip("()[]") for cell in rows[below[0]]] if below else []
        if _are_units(units):
            pairs = itertools.zip_longest(names, units[: len(names)])
            names = [f"{name} ({unit})" if unit and unit != "-" else name for name, unit in pairs]
            below = below[1:]
        # Up to the first row of text. A row of NaN is a sample like any other.
        below = list(itertools.takewhile(lambda i: numbers[i] or _is_missing(rows[i]), below))
        fitting = [i for i in below[:_SAMPLED_ROWS] if numbers[i] and fits(rows[i], len(names))]
        if fitting:
            # Each named column counts once, so a title or a comment above the names scores less.
            score = min(max(numbers[i] for i in fitting), sum(map(bool, names)))
            yield Header(delimiter, names, index, below[0]), score


def _column_names(row: list[str], delimiter: str) -> list[str]:
    """Return a row of names without a comment mark before them and blanks after them."""
    names = list(row)
    if delimiter == " ":
        if names[0] in ("#", "//", "%"):
            del names[0]
        # As in `# time (s), knee`, above numbers that only spaces divide.
        words = [name.rstrip(",") for name in names]
        names = []
        for word in words:
            if names and re.fullmatch(r"[(\[].+[)\]]", word):
                names[-1] += f" {word}"
            else:
                names.append(word)
    if names:
        names[0] = names[0].removeprefix("#").strip()
    while names and not names[-1]:
        names.pop()
    return names


def _are_units(row: list[str]) -> bool:
    words = [cell.strip("()[]") for cell in row if cell and cell != "-"]
    known = any(word in TIME for word in words) or 2 * sum(word in UNITS for word in words) >= len(words)
    return len(row) > 1 and known and not any(map(cells.is_number, words))


def _is_title(header: Header, lines: list[str], headings: bool | None) -> bool:
    """Return whether what looks like a row of names is a title above the rows, or a comment among them."""
    is_comment = bool(COMMENT.match(lines[header.line or 0]))
    if is_comment and not headings and _rows_above(header, lines):
        return True
    rows = _sample(lines[header.first_row :][:_SAMPLED_ROWS])
    best = _best_delimiter(rows)
    if _merit(rows, best) <= _merit(rows, header.delimiter):
        return False
    return is_comment or len(header.names) > 1  # `1,5` under one name has a decimal comma


def _rows_above(header: Header, lines: list[str]) -> list[int]:
    """Return the lines above the names that look like the table's own rows."""
    pattern = _number_pattern(split(lines[header.first_row], header.delimiter))
    return [
        index
        for index, line in enumerate(lines[: header.line])
        if any(pattern)
        and not COMMENT.match(line)
        and _number_pattern(split(line, header.delimiter)) == pattern
    ]


def _check_nothing_is_lost(
    header: Header, lines: list[str], path: Path, notes: list[str], headings: bool | None
) -> None:
    above = _rows_above(header, lines)
    line = (header.line or 0) + 1
    if len(above) > 1 and not headings:
        raise Where(path, f"line {line}").error(
            f"looks like a heading row, but {len(above)} rows of numbers come before it. If it is one, "
            "give --headings yes, which leaves those rows out. If not, give --headings no."
        )
    if above:
        notes.append(
            f"the numbers above the headings in line {line} were left out, from line {above[0] + 1} on"
        )


def _unnamed_header(lines: list[str], path: Path, notes: list[str], headings: bool | None) -> Header:
    """Find a table that has no row of words above it, divided as its numbers are."""
    sample = _sample(lines)
    if not sample:
        raise Where(path).error(
            f"has no row of column names followed by rows of numbers in its first {MAX_TITLE_ROWS} lines, "
            "and no numbers alone"
        )
    delimiter = _best_delimiter(sample)
    usual = [split(line, delimiter) for line in sample]
    length = Counter(len(row) for row in reversed(usual)).most_common(1)[0][0]
    usual = [row for row in usual if len(row) == length]
    width = max(len(_trimmed(row)) for row in usual)
    rows = {
        index: split(line, delimiter)
        for index, line in enumerate(lines)
        if cells.tidy(line) and not COMMENT.match(line)
    }
    first = next(index for index, row in rows.items() if _starts_table(row, width))
    numbered = Header(delimiter, [str(number) for number in range(1, width + 1)], None, first)
    below = [row for index, row in rows.items() if index > first and fits(row, width) and _count_numbers(row)]
    top = [cells.tidy(cell) for cell in rows[first][:width]]
    has_words = _has_words_over_numbers(top, below)
    where = Where(path, f"line {first + 1}")
    if headings is False:
        return _noting_titles(replace(numbered, first_row=first + has_words), lines, notes)
    commented = _names_in_comment(lines[:first], width)
    if commented and not has_words:
        return replace(numbered, names=commented[1], line=commented[0])
    if headings or (has_words and _counts_up(top[1:])):
        return Header(delimiter, top, first, first + 1)
    numbers_the_columns = _counts_up(top) or (top[:1] == [""] and _counts_up(top[1:]))
    fractions_follow = any(re.search(r"\d[.,]\d", cell) for row in below[:_SAMPLED_ROWS] for cell in row)
    if has_words or (numbers_the_columns and fractions_follow and width > 2):
        raise where.error(
            f"'{lines[first].strip()[:60]}' may or may not be a heading row. "
            "Say which with --headings yes or --headings no."
        )
    if numbers_the_columns:
        notes.append(f"line {first + 1} was read as a sample; if it numbers the columns, give --headings yes")
    return _noting_titles(numbered, lines, notes)


def _noting_titles(header: Header, lines: list[str], notes: list[str]) -> Header:
    """Note the last line of text above a table with no headings, as its author may have meant it for them."""
    titles = [index for index, line in enumerate(lines[: header.first_row]) if cells.tidy(line)]
    if titles:
        notes.append(
            f"line {titles[-1] + 1}, '{lines[titles[-1]].strip()[:60]}', was taken for a title, "
            f"and not for the names of the {len(header.names)} columns"
        )
    return header


def _names_in_comment(above: list[str], width: int) -> tuple[int, list[str]] | None:
    """Return the nearest comment that has a name for each column, however it divides them, and its line."""
    for index in reversed(range(len(above))):
        if mark := COMMENT.match(above[index]):
            text = cells.tidy(above[index][mark.end() :])
            for delimiter in _DELIMITERS if text else ():
                names = _column_names([cells.tidy(cell) for cell in split(text, delimiter)], delimiter)
                if len(names) == width and not _count_numbers(names):
                    return index, names
    return None


def _sample(lines: list[str]) -> list[str]:
    """Return the last few lines that hold a number under some delimiter. Titles come first, so these are rows."""
    rows = (
        line
        for line in reversed(lines)
        if not COMMENT.match(line) and any(_count_numbers(split(line, each)) for each in _DELIMITERS)
    )
    return list(itertools.islice(rows, _SAMPLED_ROWS))[::-1]


def _best_delimiter(lines: list[str]) -> str:
    return max(_DELIMITERS, key=lambda delimiter: _merit(lines, delimiter))


def _merit(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return how well a delimiter divides these lines: most numbers first, then fewest cells of text."""
    row = [cell for line in lines for cell in split(line, delimiter)[:_SAMPLED_CELLS]]
    return sum(map(cells.is_number, row)), -sum(map(_is_text, row))


def _starts_table(row: list[str], width: int) -> bool:
    """Return whether a row is the table's first. A title may hold a number, but then it has another width."""
    if not any(map(_is_text, row)):
        return any(map(cells.tidy, row))
    return fits(row, width) and (_count_numbers(row) > 0 or _has_nan(row))


def _has_words_over_numbers(row: list[str], below: list[list[str]]) -> bool:
    return any(
        _is_text(cell) and any(cells.is_number(other[index]) for other in below[:_SAMPLED_ROWS])
        for index, cell in enumerate(row)
    )


def _counts_up(row: list[str]) -> bool:
    """Return whether the cells are 0, 1, 2… or 1, 2, 3…, as pandas heads the columns of an array."""
    counted = [str(number) for number in range(len(row) + 1)]
    return len(row) > 1 and row in (counted[:-1], counted[1:])


def _trimmed(row: list[str]) -> list[str]:
    return list(itertools.dropwhile(lambda cell: not cells.tidy(cell), reversed(row)))[::-1]


def _number_pattern(row: list[str]) -> list[bool]:
    """Return, for each cell, whether it is a number or stands for one."""
    return [not _is_text(cell) for cell in _trimmed(row)]


def _count_numbers(row: list[str]) -> int:
    return sum(map(cells.is_number, row[:_SAMPLED_CELLS]))


def _is_text(cell: str) -> bool:
    return not cells.is_number(cell) and not cells.is_blank(cell)


def _has_nan(row: list[str]) -> bool:
    return any(cells.tidy(cell).lower() == "nan" for cell in row)


def _is_missing(row: list[str]) -> bool:
    return all(map(cells.is_blank, row))
