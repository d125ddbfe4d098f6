"""Reference samples: what the trainer saw and did, one JSON object per line."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import MEGABYTE, read_text
from sim2real_ros.inputs.typed import parse
from sim2real_ros.policy.contract import Numbers, check_names
from sim2real_ros.robot.quantities import Array, Positive
from sim2real_ros.robot.state import SOURCE_OF

VERSION = 1
MAX_BYTES = 256 * MEGABYTE
MIN_ROWS = 20
MAX_ROWS = 100_000
_KEYS = (*SOURCE_OF, "goal", "observation", "action", "target")


@dataclass(frozen=True)
class SampleHeader:
    version: int
    joints: tuple[str, ...]  # the order of every per-joint value of the state, of `target`, kp and kd
    period: Positive | None = None
    kp: Numbers | None = None
    kd: Numbers | None = None

    def validate(self, where: Where) -> None:
        check_names(self.joints, where / "joints")
        for name, gains in (("kp", self.kp), ("kd", self.kd)):
            if gains is not None and len(gains) != len(self.joints):
                raise (where / name).error(f"has {len(gains)} values for {len(self.joints)} joints")


@dataclass(frozen=True)
class Samples:
    path: Path
    header: SampleHeader
    resets: tuple[bool, ...]  # the rows that begin an episode
    columns: dict[str, Array]  # (rows, values); a topic's array is `arrays.TOPIC`

    def column(self, name: str, size: int) -> Array:
        if name not in self.columns:
            raise Where(self.path, name).error("is missing from the samples, and the contract needs it")
        found = self.columns[name].shape[1]
        if found != size:
            raise Where(self.path, name).error(
                f"has {found} values in each sample, and the contract has {size}"
            )
        return self.columns[name]

    def order(self, joints: tuple[str, ...]) -> list[int]:
        """Where the samples hold these joints."""
        own = self.header.joints
        for name in joints:
            if name not in own:
                raise Where(self.path, "joints").error(f"lacks '{name}'. {suggest(name, own)}")
        return [own.index(name) for name in joints]


def read_samples(path: Path) -> Samples:
    text = read_text(path, MAX_BYTES)
    if text.count("\n") > 2 * MAX_ROWS:
        raise Where(path).error(f"has over {MAX_ROWS} samples. A few hundred are enough.")
    lines = [(Where(path, f"line {n}"), line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise Where(path).error("is empty")
    first = _object(*lines[0])
    if first.get("version") != VERSION:
        raise lines[0][0].error(
            f"has the version {first.get('version')!r:.40}. This release reads samples that begin with "
            f'{{"version": {VERSION}, "joints": […]}}.'
        )
    header = parse(SampleHeader, first, lines[0][0])
    if not MIN_ROWS < len(lines) <= MAX_ROWS + 1:
        raise Where(path).error(f"has {len(lines) - 1} samples, and needs from {MIN_ROWS} to {MAX_ROWS}")
    resets: list[bool] = []
    rows: list[dict[str, Array]] = []
    for where, line in lines[1:]:
        row = _object(where, line)
        resets.append(parse(bool, row.pop("reset", False), where / "reset") or not rows)
        arrays = parse(dict[str, Any], row.pop("arrays", {}), where / "arrays")
        for key in row.keys() - set(_KEYS):
            raise (where / key).error(f"unknown key. {suggest(key, (*_KEYS, 'arrays', 'reset'))}")
        row.update({f"arrays.{topic}": values for topic, values in arrays.items()})
        rows.append({key: _numbers(values, where / key) for key, values in row.items()})
        for key in rows[0].keys() | row.keys():
            sizes = [len(each.get(key, ())) for each in (rows[-1], rows[0])]
            if sizes[0] != sizes[1]:
                raise (where / key).error(f"has {sizes[0]} values, and the first sample has {sizes[1]}")
    return Samples(
        path, header, tuple(resets), {key: np.array([row[key] for row in rows]) for key in rows[0]}
    )


def _object(where: Where, line: str) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, item in pairs:
            if key in found:
                raise where.error(f"repeats the key '{key}'")
            found[key] = item
        return found

    try:
        value = json.loads(line, object_pairs_hook=unique)
    except RecursionError:
        raise where.error("nests too deeply") from None
    except ValueError as error:
        cause = getattr(error, "msg", "a number is too long")
        raise where.error(f"is not one whole JSON object ({cause}). Each sample takes one line.") from error
    if not isinstance(value, dict):
        raise where.error("must be a JSON object")
    return value


def _numbers(values: Any, where: Where) -> Array:
    """A batch of one, as `tensor.tolist()` leaves it, reads as its only row."""
    while isinstance(values, list) and len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    values = values if isinstance(values, list) else [values]
    if not values or not set(map(type, values)) <= {int, float}:
        raise where.error("must be a flat list of numbers, from one environment")
    if not all(abs(value) < 1e30 for value in values):
        raise where.error("holds a value that is not finite")
    return np.array(values, dtype=float)
