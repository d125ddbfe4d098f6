"""One episode of a LeRobot data set, in layout 2 (a file per episode) or 3 (many to a file)."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.logs.column_map import ColumnMap
from sim2real_ros.logs.json_file import read_json
from sim2real_ros.logs.lerobot_names import column_names
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.logs.table import MAX_COLUMNS, ColumnTable, Timeline

_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_WIDEST_RADIANS = 2 * math.tau


def read_lerobot(path: Path, layout: ColumnMap) -> Recording:
    """Read one episode. `path` is the data set, or one of its Parquet files."""
    folders = (path, *path.resolve().parents[:3])
    root = next((folder for folder in folders if (folder / "meta/info.json").exists()), None)
    if root is None:
        raise Where(path).error("is not inside a LeRobot data set: no meta/info.json names its columns")
    info = read_json(root / "meta/info.json")
    where = Where(root / "meta/info.json")
    features = info.get("features") if isinstance(info, dict) else None
    if not isinstance(features, dict) or not all(isinstance(entry, dict) for entry in features.values()):
        raise (where / "features").error("must be a map of features")
    if not re.match(r"v?[23]\.", str(info.get("codebase_version"))):
        raise (where / "codebase_version").error(f"is {info.get('codebase_version')}; v2 and v3 can be read")
    numeric = [
        key for key, entry in features.items() if re.match("float|u?int|bool", str(entry.get("dtype")))
    ]
    files = [path] if path.is_file() else sorted((root / "data").rglob("*.parquet"))
    episode, arrays = _episode(files, numeric, layout.episode, path)
    if layout.rate is None and "timestamp" not in arrays:
        raise Where(path).error("has no 'timestamp' feature. Give the sampling --rate.")
    arrays = {key: array for key, array in arrays.items() if array.shape[1] <= MAX_COLUMNS}
    notes: list[str] = []
    widths = {key: array.shape[1] for key, array in arrays.items() if key not in _BOOKKEEPING}
    names = column_names({key: features[key].get("names") for key in widths}, widths, layout, where, notes)
    if not names or len(set(names)) < len(names):
        raise (where / "features").error("must name at least one numeric signal, and none twice")
    table = ColumnTable(len(names))
    table.extend(np.hstack([arrays[key] for key in widths]))
    time = arrays["timestamp"][:, 0] if layout.rate is None else np.arange(len(table)) / layout.rate
    columns = _in_radians(Timeline(time, Where(path), notes).signals(table, names), layout, path, notes)
    metadata = {"episode": episode, "fps": info.get("fps"), "robot_type": info.get("robot_type")}
    return Recording(path, "lerobot", columns, metadata, tuple(notes))


def _episode(
    files: list[Path], keys: list[str], wanted: int | None, path: Path
) -> tuple[int, dict[str, Any]]:
    parquet = require("pyarrow.parquet", "analysis")
    holders: dict[int, list[Path]] = {}
    file = path
    try:
        for file in files:
            for index in parquet.read_table(file, columns=["episode_index"]).column(0).unique().to_pylist():
                holders.setdefault(int(index), []).append(file)
        episode = next(iter(holders)) if wanted is None and len(holders) == 1 else wanted
        if episode is None or episode not in holders:
            span = f"episodes {min(holders)} to {max(holders)}" if holders else "no episode"
            raise Where(path).error(f"holds {span}. Choose one that it holds with --episode.")
        parts: dict[str, list[Any]] = {}
        for file in holders[episode]:
            present = [key for key in keys if key in parquet.read_schema(file).names]
            rows = parquet.read_table(file, columns=present, filters=[("episode_index", "=", episode)])
            for key in present:
                values = np.array(rows.column(key).to_pylist(), dtype=np.float64)
                parts.setdefault(key, []).append(values.reshape(len(rows), -1))
        return episode, {key: np.concatenate(arrays) for key, arrays in parts.items()}
    except InputError:
        raise
    except Exception as error:  # Arrow's errors share no base with those of ragged lists
        raise Where(file).error(f"cannot be read as LeRobot frames: {str(error)[:200]}") from error


def _in_radians(
    columns: dict[str, Series], layout: ColumnMap, path: Path, notes: list[str]
) -> dict[str, Series]:
    """Convert angles to radians. A data set does not say if it holds those, degrees or shares of a range."""
    scaled = {joint for joint, renaming in layout.rename.items() if renaming.scale != 1}
    converted = {}
    for name, series in columns.items():
        joint, _, channel = name.rpartition(".")
        if joint in scaled or channel not in ("position", "command", "velocity", "command_velocity"):
            converted[name] = series
        elif layout.angle_unit == "deg" and "gripper" in joint:
            converted[f"{joint}/{channel}"] = series
            if channel == "position":
                notes.append(f"{joint} is an opening, not an angle; to use it, give its scale under 'rename'")
        elif layout.angle_unit == "deg":
            converted[name] = Series(series.time, np.radians(series.values))
        elif (
            layout.angle_unit is None
            and channel == "position"
            and np.abs(series.values).max() > _WIDEST_RADIANS
        ):
            raise Where(path).error(
                f"{joint} reaches {np.abs(series.values).max():.4g}, so it is not in radians. Give "
                "--angle-unit deg or, for shares of a range, each joint's scale under 'rename' in a map."
            )
        else:
            converted[name] = series
    if layout.angle_unit is None and not scaled:
        notes.append("positions were taken to be radians; --angle-unit says otherwise")
    return converted
