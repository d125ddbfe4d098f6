"""Write episodes as a LeRobot data set, version 3.0, with one Parquet file for each, and a video for each camera."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, require
from sim2real_ros.lab.export.episodes import Episode
from sim2real_ros.lab.export.videos import QUANTILES, VIDEO_PATH, write_videos

CHUNK = 1000  # files in a folder
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_SUFFIXES = {"position": "pos", "velocity": "vel", "effort": "effort"}
_MUST_MATCH = ("joints", "driven_by", "policy_period", "observation_names")
# LeRobot reads the tasks with pandas, and takes each one's text from the frame's index.
_TASKS_AS_INDEX = {
    "index_columns": ["task"],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}
Features = dict[str, tuple[NDArray[Any], list[str] | None]]  # (frames, width) values, and their names


def write_lerobot(
    episodes: Sequence[Episode], folder: Path, task: str, progress: Callable[[str], None] = lambda _: None
) -> list[str]:
    """Write the episodes into `folder` as a LeRobot data set, and return notes on what was left out."""
    arrow = require("pyarrow", "analysis")
    parquet = require("pyarrow.parquet", "analysis")

    def write(name: str, table: Any) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(table, folder / name)

    def column(values: NDArray[Any]) -> Any:
        flat = arrow.array(values.ravel())
        width = values.shape[1]
        return flat if width == 1 else arrow.FixedSizeListArray.from_arrays(flat, width)

    first = episodes[0]
    rate = 1 / episodes[0].about["policy_period"]
    fps = round(rate) if abs(rate - round(rate)) < 1e-6 else rate
    starts = np.cumsum([0, *map(len, episodes)]).tolist()
    frames = [_features(episode, index, starts[index], fps) for index, episode in enumerate(episodes)]
    keys, notes = _shared_features(episodes, frames)
    videos = write_videos(episodes, folder, fps, CHUNK, progress)
    rows = []
    for index, (episode, features) in enumerate(zip(episodes, frames, strict=True)):
        chunk, file = divmod(index, CHUNK)
        arrays = {key: features[key][0] for key in keys}
        table = arrow.table({key: column(values) for key, values in arrays.items()})
        write(DATA_PATH.format(chunk_index=chunk, file_index=file), table)
        stats = {f"stats/{key}/{name}": value for key in keys for name, value in _stats(arrays[key]).items()}
        rows.append(
            {
                "episode_index": index,
                "tasks": [task],
                "length": len(episode),
                "data/chunk_index": chunk,
                "data/file_index": file,
                "dataset_from_index": starts[index],
                "dataset_to_index": starts[index + 1],
                **stats,
                **videos.columns[index],
                "meta/episodes/chunk_index": 0,
                "meta/episodes/file_index": 0,
            }
        )
    write("meta/episodes/chunk-000/file-000.parquet", arrow.Table.from_pylist(rows))
    tasks = arrow.table({"task_index": [0], "task": [task]}, metadata={"pandas": json.dumps(_TASKS_AS_INDEX)})
    write("meta/tasks.parquet", tasks)
    info = {
        "codebase_version": "v3.0",
        "robot_type": first.about["name"],
        "fps": fps,
        "total_episodes": len(episodes),
        "total_frames": starts[-1],
        "total_tasks": 1,
        "chunks_size": CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "splits": {"train": f"0:{len(episodes)}"},
        "data_path": DATA_PATH,
        "video_path": VIDEO_PATH if videos.features else None,
        "features": {
            key: {"dtype": values.dtype.name, "shape": [values.shape[1]], "names": names}
            for key, (values, names) in frames[0].items()
            if key in keys
        }
        | videos.features,
    }
    totals = {key: _stats(np.concatenate([features[key][0] for features in frames])) for key in keys}
    for name, content in (("info", info), ("stats", totals | videos.stats)):
        (folder / f"meta/{name}.json").write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    return notes + videos.notes


def _features(episode: Episode, index: int, start: int, fps: float) -> Features:
    """Return the features of episode number `index`, whose first frame is number `start` of the data set.

    LeRobot trains on whatever is called `observation…` or `action…`, so the other commands have other names.
    """
    about = episode.about
    arrays = episode.arrays
    frame = np.arange(len(episode))
    joints = about["joints"]
    rows = about["driven_by"]
    last = frame == len(episode) - 1
    driven = [f"{joint}.{_SUFFIXES[row]}" for joint, row in zip(joints, rows, strict=True)]

    def command(name: str) -> tuple[NDArray[Any], list[str]]:
        return np.column_stack([arrays[f"{name}.{row}"][:, at] for at, row in enumerate(rows)]), driven

    features: Features = {
        f"observation.{key}": (arrays[f"state.{row}"], [f"{joint}.{_SUFFIXES[row]}" for joint in joints])
        for key, row in (("state", "position"), ("velocity", "velocity"), ("effort", "effort"))
        if f"state.{row}" in arrays
    }
    features |= {
        "observation.environment_state": (arrays["goal"], None),
        "action": command("applied"),
        "command.requested": command("requested"),
        "command.proposed": command("proposed"),
        "policy.observation": (arrays["observation"], about["observation_names"]),
        "policy.raw_action": (arrays["raw_action"], None),
        "limits": (arrays["limits"], joints),
        **{key: (arrays[key], None) for key in ("intervention", "operator_share", "recovery", "time")},
        **{f"image_age.{name}": (track.ages, None) for name, track in episode.tracks.items()},
        "next.done": (last, None),
        "next.success": (last & (about["outcome"] == "success"), None),
        "next.failure": (last & (about["outcome"] == "failure"), None),
        "timestamp": (frame / fps, None),
        "frame_index": (frame, None),
        "episode_index": (np.full_like(frame, index), None),
        "index": (start + frame, None),
        "task_index": (np.zeros_like(frame), None),
    }
    return {key: (_as_table(values), names) for key, (values, names) in features.items() if values.size}


def _as_table(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values as (frames, width), with floats in single precision."""
    dtype = np.dtype("f4") if values.dtype.kind == "f" else values.dtype
    with np.errstate(over="ignore"):
        return values.reshape(len(values), -1).astype(dtype)


def _is_usable(key: str, features: Features, first: Features) -> bool:
    """Return whether an episode has this feature, finite and as wide as the `first` episode has it."""
    if key not in features or key not in first:
        return False
    values, _ = features[key]
    first_values, _ = first[key]
    return values.shape[1] == first_values.shape[1] and bool(np.isfinite(values).all())


def _shared_features(episodes: Sequence[Episode], frames: list[Features]) -> tuple[list[str], list[str]]:
    """Return the keys of the features that every episode can give, and notes on the others.

    One value that is not finite would spoil a feature's statistics, and with them any training.
    """
    for episode in episodes:
        for key in _MUST_MATCH:
            if episode.about[key] != episodes[0].about[key]:
                raise Where(episode.source, key).error(
                    f"differs from that of {episodes[0].source}, and a data set has one layout. Export them apart."
                )
    keys = []
    notes = []
    for key in dict.fromkeys(key for features in frames for key in features):
        unfit = [
            episode.source
            for episode, features in zip(episodes, frames, strict=True)
            if not _is_usable(key, features, frames[0])
        ]
        if not unfit:
            keys.append(key)
        elif key in ("observation.state", "action"):
            raise Where(unfit[0]).error(f"its {key} is not always finite. Leave this log out.")
        else:
            notes.append(f"{key} is left out: in {unfit[0]} it is missing, of another size, or not finite")
    return keys, notes


def _stats(values: NDArray[Any]) -> dict[str, list[float]]:
    numbers = values.astype(np.float64)
    stats = {name: getattr(numbers, name)(axis=0).tolist() for name in ("min", "max", "mean", "std")}
    quantiles = np.percentile(numbers, QUANTILES, axis=0).tolist()
    return {
        **stats,
        "count": [len(numbers)],
        **{f"q{q:02d}": row for q, row in zip(QUANTILES, quantiles, strict=True)},
    }
