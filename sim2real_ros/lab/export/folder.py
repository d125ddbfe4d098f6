"""Write episodes to a new folder, whole or not at all."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.lab.export.episodes import Episode
from sim2real_ros.lab.export.lerobot import write_lerobot

VERSION = 1
INDEX = "episodes.json"
FORMATS = ("lerobot", "arrays")


def export_episodes(episodes: Sequence[Episode], folder: Path, layout: str, task: str) -> list[str]:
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
    listed = [{"episode": index, "frames": len(one), **one.about} for index, one in enumerate(episodes)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".sim2real-", dir=folder.parent) as temporary:
        draft = Path(temporary, "episodes")
        draft.mkdir()
        if layout == "lerobot":
            notes += write_lerobot(episodes, draft, task)
        else:
            for entry, episode in zip(listed, episodes, strict=True):
                entry["file"] = f"episode-{entry['episode']:06d}.npz"
                arrays: dict[str, Any] = episode.arrays
                np.savez_compressed(draft / entry["file"], **arrays)
        index = {"version": VERSION, "task": task, "episodes": listed}
        (draft / INDEX).write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")
        draft.rename(folder)
    return notes
