"""Which of a camera's logged frames goes with each row of an episode."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import Where
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.header_fields import CameraFields
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.robot.quantities import Array

ALIGNMENTS = ("exposure", "arrival")


@dataclass(frozen=True)
class Track:
    """One camera's frame for each row of an episode."""

    log: Path
    name: str
    camera: CameraFields
    numbers: NDArray[np.int64]  # of the frames. They never fall
    ages: Array  # s from each frame's exposure to its row. One that was exposed later has a negative age
    gaps: int  # rows whose own frame may be one that the log left out

    @property
    def is_depth(self) -> bool:
        """Return whether its pixels are depths."""
        return self.camera["type"] == "depth"

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of a frame's pixels."""
        width, height = self.camera["size"]
        return (height, width) if self.is_depth else (height, width, 3)

    def images(self) -> Iterator[tuple[Pixels, int]]:
        """Stream the frames from the log, each with the number of rows that have it."""
        numbers, counts = np.unique(self.numbers, return_counts=True)
        rows = dict(zip(numbers.tolist(), counts.tolist(), strict=True))
        for frame in read_frames(self.log, self.name):
            if frame.number in rows:
                yield frame.pixels, rows.pop(frame.number)
        if rows:
            raise Where(self.log).error("changed while it was being exported")


def read_tracks(log: RunLog, cycles: Table, align: str) -> dict[str, Track]:
    """Return a track for each camera of which the log has frames. `align` is one of `ALIGNMENTS`."""
    tracks = {}
    times = cycles.column("stamp_time")
    for name, camera in log.header.get("cameras", {}).items():
        held = [(frame.number, frame.stamp) for frame in read_frames(log.path, name)]
        if not held:
            continue
        numbers = np.array([number for number, _ in held])
        stamps = np.array([stamp for _, stamp in held])
        newest = cycles.column(f"camera.{name}.number")
        if align == "arrival":
            chosen = np.maximum(np.searchsorted(numbers, newest, side="right") - 1, 0)
            wanted = newest
        else:
            rising = np.maximum.accumulate(stamps)
            chosen = np.searchsorted((rising[:-1] + rising[1:]) / 2, times)
            wanted = np.maximum(np.interp(times, rising, numbers), newest)
        lacking = ~np.isin(np.rint(wanted), numbers)
        tracks[name] = Track(
            log.path, name, camera, numbers[chosen], times - stamps[chosen], int(lacking.sum())
        )
    return tracks
