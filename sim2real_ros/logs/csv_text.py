"""Delimited text as people save it, to a table of numbers."""

from __future__ import annotations

import codecs
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.logs import csv_cells as cells
from sim2real_ros.logs.csv_header import COMMENT, Header, find_header, fits, split
from sim2real_ros.logs.recording import JOINT_CHANNELS
from sim2real_ros.logs.table import ColumnTable
from sim2real_ros.logs.units import split_unit
from sim2real_ros.robot.quantities import Array

MAX_LINE = MEGABYTE


def line_blocks(path: Path) -> Iterator[list[str]]:
    """Yield about a megabyte of whole lines at a time. Each keeps its line end, which only the last may lack."""
    check_file(path)
    with path.open(encoding=_encoding(path), errors="replace") as stream:
        while text := stream.read(MEGABYTE):
            rest = stream.readline(MAX_LINE)
            if len(rest) == MAX_LINE:
                raise Where(path).error(f"has a line longer than {MAX_LINE // MEGABYTE} MB")
            # A power cut can leave zeros where the end of a file should be.
            *whole, unfinished = (text + rest).rstrip("\0\x1a").split("\n")
            lines = [line + "\n" for line in whole]
            if unfinished:
                lines.append(unfinished)
            yield lines


def read_table(path: Path, notes: list[str]) -> tuple[list[str], ColumnTable]:
    """Return the column headings and the numbers under them. A column of text is all NaN."""
    header, table = read_rows(path, notes)
    if header.line is None:
        raise Where(path).error("has no row of column names above its numbers")
    return header.names, table


def read_rows(path: Path, notes: list[str], headings: bool | None = None) -> tuple[Header, ColumnTable]:
    """Return a file's header and its numbers. `headings` says whether it has a heading row, if that is known."""
    blocks = line_blocks(path)
    first = next(blocks, [])
    header = find_header(first, path, notes, headings)
    parser = _Parser(header, first, path, notes)
    table = ColumnTable(len(header.names))
    line = header.first_row
    for block in itertools.chain([first[line:]], blocks):
        table.extend(parser.parse(block, line))
        line += len(block)
    if parser.words:
        notes.append(f"columns of text were left out: {', '.join(header.names[i] for i in parser.words)}")
    return header, table


def _encoding(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(MEGABYTE)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise Where(path).error("is a workbook or an archive. Unpack it, or save the sheet as CSV.")
    if b"\0" in start.rstrip(b"\0")[:4096]:
        raise Where(path).error("is neither text nor a log format that sim2real reads")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


class _Parser:
    """Parses blocks of lines: with NumPy if a block is clean, and otherwise cell by cell."""

    def __init__(self, header: Header, first: list[str], path: Path, notes: list[str]) -> None:
        self._header = header
        self._path = path
        self._notes = notes
        self._width = len(header.names)
        self._heading = None if header.line is None else first[header.line].strip()
        sample = [
            split(line, header.delimiter)[: self._width]
            for line in first[header.first_row : header.first_row + max(10, 20_000 // self._width)]
            if not COMMENT.match(line)
        ]
        marks = [mark for row in sample for mark in map(cells.decimal_mark, row) if mark]
        commas = header.delimiter == ";" and any("," in cell for row in sample for cell in row)
        self._mark: str | None = None  # the decimal mark, once it is known
        if marks:
            self._mark = max(".,", key=marks.count)
        elif commas:
            self._mark = ","
        columns = list(itertools.zip_longest(*sample, fillvalue=""))
        self._unused = {index for index, column in enumerate(columns) if not any(map(cells.tidy, column))}
        self.words = [
            index
            for index, column in enumerate(columns)
            if not any(map(cells.is_number, column))
            and not all(map(cells.is_blank, column))
            and split_unit(header.names[index])[0].rpartition(".")[2].lower() not in JOINT_CHANNELS
        ]

    def parse(self, lines: list[str], start: int) -> Array:
        whole = len(lines)  # those with a line end
        if lines and not lines[-1].endswith("\n"):
            whole -= 1
        rows = self._quickly(lines[:whole])
        if rows is None:
            return self._carefully(lines, start)
        return np.concatenate([rows, self._carefully(lines[whole:], start + whole)])

    def _quickly(self, lines: list[str]) -> Array | None:
        delimiter = self._header.delimiter
        if not any(map(str.strip, lines)):
            return None
        if self._mark == ",":
            if delimiter == "," or any("." in line for line in lines):
                return None
            lines = [line.replace(",", ".") for line in lines]
        try:
            rows = np.loadtxt(
                lines,
                delimiter=None if delimiter == " " else delimiter,
                comments=None,
                ndmin=2,
                converters=dict.fromkeys(self.words, lambda _: math.nan) or None,
            )
        except (ValueError, IndexError):
            return None
        return rows if rows.shape[1] == self._width else None

    def _carefully(self, lines: list[str], start: int) -> Array:
        rows = []
        for line_number, line in enumerate(lines, start + 1):
            row = split(line, self._header.delimiter)
            if not any(map(cells.tidy, row)) or COMMENT.match(line):
                continue
            if cells.tidy(line) == self._heading:
                continue
            where = Where(self._path, f"line {line_number}")
            if len(row) < self._width and not line.endswith("\n"):
                self._notes.append(f"line {line_number}, the last, is cut short and was left out")
            elif self._width > 1 and not any(map(cells.tidy, row[1:])) and not re.search(r"\d", row[0][:3]):
                if len(self._notes) < 20:
                    self._notes.append(f"line {line_number} is a remark and was left out")
            elif not fits(row, self._width):
                if self._heading is None:
                    raise where.error(f"has {len(row)} values, where the other rows have {self._width}")
                raise where.error(f"has {len(row)} values under {self._width} column names")
            else:
                rows.append([self._number(row, index, where) for index in range(self._width)])
        return np.array(rows, dtype=np.float64).reshape(-1, self._width)

    def _number(self, row: list[str], index: int, where: Where) -> float:
        cell = row[index]
        if index in self.words:
            return math.nan
        if index in self._unused and not cells.is_blank(cell):
            self._unused.remove(index)
            if not cells.is_number(cell):  # a column of remarks, whose first came late
                self.words.append(index)
                return math.nan
        try:
            if "_" not in cell and (self._mark != "," or "." not in cell):
                return float(cell.replace(",", ".") if self._mark == "," else cell)
        except ValueError:
            pass
        self._mark = self._mark or cells.decimal_mark(cell)
        likely_mark = "," if self._header.delimiter == ";" else "."
        try:
            return cells.number(cell, self._mark or likely_mark)
        except ValueError as error:
            raise where.error(f"column '{self._header.names[index]}': {error}") from error
