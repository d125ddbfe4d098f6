"""Write episodes to a new folder, whole or not at all."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.lab.export.episodes import Episode
from sim2real_ros.lab.export.lerobot import write_lerobot

VERSION = 1
INDEX = "episodes.json"
FORMATS = ("lerobot", "arrays")


def export_episodes(
    episodes: Sequence[Episode],
    folder: Path,
    layout: str,
    task: str,
    progress: Callable[[str], None] = lambda _: None,
) -> list[str]:
    """Write the episodes to a new `folder` in one of `FORMATS`, and return notes for the user.

    `task` is a sentence that describes the episodes. In either layout, `INDEX` ties each episode to its log.
    """
    notes = []
    for episode in episodes:
        periods = np.diff(episode.arrays["time"])
        late = np.count_nonzero(periods > 1.5 * episode.about["policy_period"])
        if late:
            notes.append(
                f"{episode.source}: {late} of its frames came over half a period late; `time` has the true times"
            )
        for name, track in episode.tracks.items():
            if track.gaps:
                notes.append(
                    f"{episode.source}: {track.gaps} of its frames have another image of {name} than their own, "
                    "which the log left out. Raise runtime.preview_budget for later runs"
                )
    listed = [{"episode": index, "frames": len(one), **one.about} for index, one in enumerate(episodes)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".sim2real-", dir=folder.parent) as temporary:
        draft = Path(temporary, "episodes")
        draft.mkdir()
        if layout == "lerobot":
            notes += write_lerobot(episodes, draft, task, progress)
        else:
            for entry, episode in zip(listed, episodes, strict=True):
                entry["file"] = f"episode-{entry['episode']:06d}.npz"
                _write_arrays(episode, draft / entry["file"], progress)
        index = {"version": VERSION, "task": task, "episodes": listed}
        (draft / INDEX).write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")
        draft.rename(folder)
    return notes


def _write_arrays(episode: Episode, path: Path, progress: Callable[[str], None]) -> None:
    """Write an episode's arrays, and beside them a file with each camera's images, each of them once."""
    arrays: dict[str, Any] = dict(episode.arrays)
    for name, track in episode.tracks.items():
        progress(f"writing the camera {name} of {path.stem}")
        numbers, arrays[f"image_index.{name}"] = np.unique(track.numbers, return_inverse=True)
        header = {
            "descr": "<f4" if track.is_depth else "|u1",
            "fortran_order": False,
            "shape": (len(numbers), *track.shape),
        }
        with path.with_suffix(f".{name}.npy").open("wb") as stream:
            np.lib.format.write_array_header_1_0(stream, header)
            for pixels, _ in track.images():
                stream.write(pixels.tobytes())
    np.savez_compressed(path, **arrays)
