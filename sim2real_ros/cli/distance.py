"""Measure the Fréchet distance and the MMD between two sets of feature vectors.

Each is a .npy array or a CSV file with a row of names, one sample to a row: observations, say, or an
encoder's features of simulated and real images.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.lab.figures.distances import frechet_distance, mmd, standardized
from sim2real_ros.logs.csv_text import read_table
from sim2real_ros.robot.quantities import Array

MAX_BYTES = 1024 * MEGABYTE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("features", type=Path, nargs=2, help="a .npy or CSV file")
    parser.add_argument("--standardize", action="store_true", help="divide each feature by its deviation")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    (names, a), (others, b) = map(_read, args.features)
    if names and others:
        if sorted(names) != sorted(others) or len(set(names)) < len(names):
            odd = ", ".join(sorted(set(names) ^ set(others))) or "a name repeats"
            raise InputError(f"the two files must name the same features, once each: {odd}")
        b = b[:, [others.index(name) for name in names]]
    if args.standardize:
        a, b = standardized(a, b)
    result = {"frechet_distance": frechet_distance(a, b), "mmd": mmd(a, b)}
    if args.json:
        print_json({**result, "samples": [len(a), len(b)]})
    else:
        print_table(
            [("Fréchet distance", f"{result['frechet_distance']:.5g}"), ("MMD²", f"{result['mmd']:.5g}")]
        )
    return 0


def _read(path: Path) -> tuple[list[str], Array]:
    check_file(path, MAX_BYTES)
    if path.suffix.lower() == ".npy":
        try:
            return [], np.load(path, mmap_mode="r", allow_pickle=False).astype(
                np.float64, casting="same_kind"
            )
        except (ValueError, TypeError, EOFError, AttributeError) as error:
            raise Where(path).error(f"is not an array of numbers: {error}") from error
    notes: list[str] = []
    headings, table = read_table(path, notes)
    for note in notes:
        progress(f"note: {path}: {note}")
    kept = [
        i
        for i, name in enumerate(headings)
        if name.lower() not in ("", "time") and np.isfinite(table.column(i)).any()
    ]
    if not kept:
        raise Where(path).error("has no features")
    return [headings[index] for index in kept], np.stack([table.column(index) for index in kept], axis=1)
