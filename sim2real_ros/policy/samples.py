"""Reference samples: what the trainer saw and did, one JSON object per line."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import MEGABYTE, read_text
from sim2real_ros.inputs.typed import parse
from sim2real_ros.policy.contract import QUATERNION_PLACES, Numbers, QuaternionOrder, check_names
from sim2real_ros.robot.quantities import Array, Positive
from sim2real_ros.robot.state import SOURCE_OF

VERSION = 1
MAX_BYTES = 256 * MEGABYTE
MIN_ROWS = 20
MAX_ROWS = 100_000
_KEYS = (*SOURCE_OF, "goal", "observation", "action", "target")
_MEASURED = (*SOURCE_OF, "action", "target")  # in these, true or false is a mistake


@dataclass(frozen=True)
class SampleHeader:
    """The first line of a samples file: its version, and the trainer's joints, period and gains."""

    version: int
    joints: tuple[str, ...]  # the order of every per-joint value of the state, of `target`, kp and kd
    period: Positive | None = None
    kp: Numbers | None = None
    kd: Numbers | None = None
    quaternion: QuaternionOrder | None = None  # of the orientations and a pose goal; None is read as wxyz

    def validate(self, where: Where) -> None:
        """Refuse a bad list of joints, and gains that do not match it."""
        check_names(self.joints, where / "joints")
        for name, gains in (("kp", self.kp), ("kd", self.kd)):
            if gains is not None and len(gains) != len(self.joints):
                raise (where / name).error(f"has {len(gains)} values for {len(self.joints)} joints")


@dataclass(frozen=True)
class Samples:
    """The contents of a samples file, by column."""

    path: Path
    header: SampleHeader
    resets: tuple[bool, ...]  # the rows that begin an episode
    columns: dict[str, Array]  # (rows, values); a topic's array is `arrays.TOPIC`
    frame_files: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)  # by camera, one for each row
    image_files: Mapping[str, Mapping[int, Path]] = field(default_factory=dict)  # by input, and then by row
    # Returns a row's whole frame, by camera. Whoever has the contract adds these, and opens the files.
    frames: Mapping[str, Callable[[int], Pixels]] = field(default_factory=dict)

    def column(self, name: str, size: int) -> Array:
        """Return a column, of the shape (rows, size). Raise if it is missing or has another size."""
        if name not in self.columns and not size:  # as is the observation of a policy of images alone
            return np.zeros((len(self.resets), 0))
        if name not in self.columns:
            raise Where(self.path, name).error("is missing from the samples, and the contract needs it")
        found = self.columns[name].shape[1]
        if found != size:
            raise Where(self.path, name).error(
                f"has {found} values in each sample, and the contract has {size}"
            )
        return self.columns[name]

    def as_wxyz(self, quaternions: Array) -> Array:
        """Return quaternions from these samples, of the shape (rows, 4), in the order w, x, y, z."""
        return quaternions[:, np.argsort(QUATERNION_PLACES[self.header.quaternion or "wxyz"])]

    def order(self, joints: tuple[str, ...]) -> list[int]:
        """Return the index of each of these joints in the samples."""
        own = self.header.joints
        for name in joints:
            if name not in own:
                raise Where(self.path, "joints").error(f"lacks '{name}'. {suggest(name, own)}")
        return [own.index(name) for name in joints]


def read_samples(path: Path) -> Samples:
    """Read and check a samples file."""
    text = read_text(path, MAX_BYTES)
    if text.count("\n") > 2 * MAX_ROWS:
        raise Where(path).error(f"has over {MAX_ROWS} samples. A few hundred are enough.")
    lines = [(Where(path, f"line {n}"), line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise Where(path).error("is empty")
    header_place, header_line = lines[0]
    first = _object(header_place, header_line)
    if first.get("version") != VERSION:
        raise header_place.error(
            f"has the version {first.get('version')!r:.40}. This release reads samples that begin with "
            f'{{"version": {VERSION}, "joints": […]}}.'
        )
    header = parse(SampleHeader, first, header_place)
    if not MIN_ROWS < len(lines) <= MAX_ROWS + 1:
        raise Where(path).error(f"has {len(lines) - 1} samples, and needs from {MIN_ROWS} to {MAX_ROWS}")
    resets: list[bool] = []
    rows: list[dict[str, Array]] = []
    frames: list[dict[str, Path]] = []
    images: dict[str, dict[int, Path]] = {}
    for where, line in lines[1:]:
        row = _object(where, line)
        frames.append(_files(row.pop("frames", {}), where / "frames"))
        if frames[-1].keys() != frames[0].keys():
            named = ", ".join(frames[0]) or "none"
            raise (where / "frames").error(f"must name the cameras that the first sample names: {named}")
        for name, file in _files(row.pop("images", {}), where / "images").items():
            images.setdefault(name, {})[len(rows)] = file
        reset = parse(bool, row.pop("reset", False), where / "reset")
        resets.append(reset or not rows)  # the first row always begins an episode
        rows.append(_columns(row, where))
        _check_sizes(rows[-1], rows[0], where)
    columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    frame_files = {camera: tuple(row[camera] for row in frames) for camera in frames[0]}
    return Samples(path, header, tuple(resets), columns, frame_files, images)


def _files(named: Any, where: Where) -> dict[str, Path]:
    """Return the files that a sample names, relative to the samples' folder. Windows may have written them."""
    paths = parse(dict[str, str], named, where)
    return {name: Path(where.file).parent / text.replace("\\", "/") for name, text in paths.items()}


def _columns(row: dict[str, Any], where: Where) -> dict[str, Array]:
    """Return one sample's numbers, by the name of their column."""
    arrays = parse(dict[str, Any], row.pop("arrays", {}), where / "arrays")
    for key in row:
        if key not in _KEYS:
            raise (where / key).error(
                f"unknown key. {suggest(key, (*_KEYS, 'arrays', 'frames', 'images', 'reset'))}"
            )
    if row.get("observation") in ([], [[]]):
        del row["observation"]
    row.update({f"arrays.{topic}": values for topic, values in arrays.items()})
    return {key: _numbers(values, where / key, flags=key not in _MEASURED) for key, values in row.items()}


def _check_sizes(row: dict[str, Array], first: dict[str, Array], where: Where) -> None:
    for key in first.keys() | row.keys():
        size = len(row.get(key, ()))
        expected = len(first.get(key, ()))
        if size != expected:
            raise (where / key).error(f"has {size} values, and the first sample has {expected}")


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


def _numbers(values: Any, where: Where, flags: bool) -> Array:
    """Return a flat array of finite numbers. With `flags`, true is 1 and false is 0.

    A batch of one, as `tensor.tolist()` leaves it, reads as its row.
    """
    allowed = {int, float, bool} if flags else {int, float}
    while isinstance(values, list) and len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    values = values if isinstance(values, list) else [values]
    if not values or not set(map(type, values)) <= allowed:
        raise where.error("must be a flat list of numbers, from one environment")
    if not all(abs(value) < 1e30 for value in values):
        raise where.error("holds a value that is not finite")
    return np.array(values, dtype=float)
