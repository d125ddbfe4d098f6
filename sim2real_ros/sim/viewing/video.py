"""A video of a run, seen from the run's own process."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.evidence import GIF_ENDING
from sim2real_ros.inputs.files import replacing
from sim2real_ros.sim.graphics.drawer import start_offscreen
from sim2real_ros.sim.viewing.ffmpeg import find_ffmpeg
from sim2real_ros.sim.viewing.moment import VIEWING, Moment, Subject
from sim2real_ros.sim.viewing.video_formats import VideoFormat


class Video:
    """Collects moments, and draws them once the run is over.

    Until it is whole, the video is in a file with no name, so not even a kill leaves a part of it.
    """

    def __init__(self, path: Path, video_format: VideoFormat, subject: Subject) -> None:
        """Raise `InputError` now if the video could not be drawn or written."""
        self.path = path
        self.moments: list[Moment] = []
        ffmpeg = find_ffmpeg()
        self._file = _nameless_file(path)
        job = {
            "subject": vars(subject),
            "ffmpeg": ffmpeg,
            "options": video_format.options,
            "file": self._file.fileno(),
        }
        try:
            self._drawer, self.notes = start_offscreen(VIEWING, job, [self._file.fileno()], "A video")
        except BaseException:
            self._file.close()
            raise

    def write(self, on_progress: Callable[[int, int], None]) -> None:
        """Draw the moments into the file. `on_progress` gets the number that are drawn, and the total."""
        channel = self._drawer.channel
        for moment in self.moments:
            channel.send(vars(moment))
        channel.send({"end": True})
        try:
            for drawn in range(len(self.moments)):
                self._drawer.answer()
                on_progress(drawn + 1, len(self.moments))
            self._drawer.answer()
        except InputError as error:
            raise Where(self.path).error(f"was not written: {error}") from error
        if self.path.suffix.lower() == ".gif":  # ffmpeg writes no comment in a GIF
            self._file.seek(-1, os.SEEK_END)
            self._file.write(GIF_ENDING)
        self._file.seek(0)
        with replacing(self.path) as stream:
            shutil.copyfileobj(self._file, stream)

    def close(self) -> None:
        """End the drawing process. A video that was not written is dropped."""
        try:
            self._drawer.close()
        finally:
            self._file.close()


def _nameless_file(path: Path) -> IO[bytes]:
    """Return a temporary file in the nearest folder above `path` that exists, which shows that it can be written."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        return tempfile.TemporaryFile(dir=folder)
    except OSError as error:
        raise Where(path).error(f"cannot be written: {error.strerror}") from error
