"""Decide whether an archive that is intact also passes."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.lab.archive.manifest import Manifest
from sim2real_ros.lab.archive.replaying import ReplayedRun


def archive_problems(manifest: Manifest, replays: Sequence[ReplayedRun] | None, partial: bool) -> list[str]:
    """Return why the archive fails, or an empty list.

    `replays` is None if no replay was asked for. With `partial`, gaps in the evidence are accepted.
    """
    problems = []
    if replays is not None:
        problems += [f"{run.log}: {run.remark}" for run in replays if run.identical is False]
        if all(run.identical is None for run in replays):
            problems.append("None of its runs can be replayed.")
    if manifest.gaps and not partial:
        problems.append("It is intact, but was packed with gaps. Accept them with --partial.")
    return problems
