"""Choose the run logs that become episodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.folders import files_under
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.export.episodes import Episode, read_episode, why_no_episode
from sim2real_ros.lab.export.tracks import ALIGNMENTS
from sim2real_ros.record.reader import read_run

FILTERS: dict[str, Callable[[Episode], bool]] = {
    "success": lambda episode: episode.about["outcome"] == "success",
    "failure": lambda episode: episode.about["outcome"] == "failure",
    "intervened": lambda episode: episode.about["takeovers"] > 0,
    "passed": lambda episode: episode.about["passed"],
}
_REASONS_SHOWN = 20


def gather_episodes(
    given: Sequence[Path], only: Sequence[str], progress: Callable[[str], None], align: str = ALIGNMENTS[0]
) -> tuple[list[Episode], list[str]]:
    """Return the episodes that meet every filter in `only`, and for each other log why it is left out.

    A file that was named must be a run log. One that was only found in a folder need not be.
    """
    paths = [file for path in given for file in files_under(path) if file == path or file.suffix == ".mcap"]
    by_digest: dict[str, Episode] = {}
    left_out = []
    for number, path in enumerate(paths, 1):
        progress(f"reading log {number} of {len(paths)}")
        try:
            log = read_run(path)
        except InputError as error:
            if path in given:
                raise
            left_out.append(str(error))
            continue
        if cause := why_no_episode(log):
            left_out.append(f"{path}: {cause}")
            continue
        episode = read_episode(log, align)
        digest = episode.about["log_sha256"]
        unmet = [name for name in only if not FILTERS[name](episode)]
        if unmet:
            left_out.append(f"{path}: --only {unmet[0]}")
        elif digest in by_digest:
            left_out.append(f"{path}: it is the same log as {by_digest[digest].source}")
        else:
            by_digest[digest] = episode
    if not by_digest:
        reasons = [one_line(reason) for reason in left_out[:_REASONS_SHOWN]]
        raise InputError("\n- ".join(["There is no episode to export.", *reasons]))
    return list(by_digest.values()), left_out
