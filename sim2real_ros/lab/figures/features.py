"""Read two sets of feature vectors, to measure the distance between them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.logs.csv_text import read_table
from sim2real_ros.robot.quantities import Array

MAX_BYTES = 1024 * MEGABYTE


def read_feature_sets(first: Path, second: Path, progress: Callable[[str], None]) -> tuple[Array, Array]:
    """Return both files as arrays of (samples, features), in the first's column order if both name theirs."""
    first_names, first_set = _read(first, progress)
    second_names, second_set = _read(second, progress)
    if not first_names or not second_names:
        return first_set, second_set
    repeats = len(set(first_names)) < len(first_names)
    if repeats or sorted(first_names) != sorted(second_names):
        odd = ", ".join(sorted(set(first_names) ^ set(second_names))) or "a name repeats"
        raise InputError(f"the two files must name the same features, once each: {odd}")
    order = [second_names.index(name) for name in first_names]
    return first_set, second_set[:, order]


def _read(path: Path, progress: Callable[[str], None]) -> tuple[list[str], Array]:
    """Return the features' names, which a .npy file lacks, and their values."""
    check_file(path, MAX_BYTES)
    if path.suffix.lower() == ".npy":
        try:
            stored = np.load(path, mmap_mode="r", allow_pickle=False)
            return [], stored.astype(np.float64, casting="same_kind")
        except (ValueError, TypeError, EOFError, AttributeError) as error:
            raise Where(path).error(f"is not an array of numbers: {error}") from error
    notes: list[str] = []
    headings, table = read_table(path, notes)
    for note in notes:
        progress(f"note: {path}: {note}")
    kept = [
        index
        for index, name in enumerate(headings)
        if name.lower() not in ("", "time") and np.isfinite(table.column(index)).any()
    ]
    if not kept:
        raise Where(path).error("has no features")
    return [headings[index] for index in kept], np.stack([table.column(index) for index in kept], axis=1)
