"""Have ffmpeg encode frames. imageio-ffmpeg's own writer would not notice a full disk."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence

from sim2real_ros.inputs.errors import InputError, require


def find_ffmpeg() -> str:
    """Return the path of the program, or raise InputError."""
    try:
        found = shutil.which(require("imageio_ffmpeg", "video").get_ffmpeg_exe())
    except RuntimeError:
        found = None
    if found is None:
        raise InputError(
            "A video needs ffmpeg, and imageio-ffmpeg found none. Check IMAGEIO_FFMPEG_EXE, or `apt install ffmpeg`."
        )
    return found


def encode(frames: Iterable[bytes], ffmpeg: str, source: str, options: Sequence[str], file: int) -> None:
    """Write raw frames to the descriptor `file`. `source` has the options that give their format, size and rate."""
    command = [ffmpeg, *f"-v error -y -f rawvideo {source} -i -".split(), *options, f"/proc/self/fd/{file}"]
    with tempfile.TemporaryFile() as output:
        encoder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, pass_fds=[file]
        )
        assert encoder.stdin is not None
        try:
            with contextlib.suppress(BrokenPipeError):  # its status says why
                for frame in frames:
                    encoder.stdin.write(frame)
                encoder.stdin.close()
            status = encoder.wait()
        finally:
            encoder.kill()
            encoder.wait()
        if status:
            output.seek(0)
            said = output.read().decode(errors="replace").strip().splitlines()
            raise InputError(f"ffmpeg failed: {said[0] if said else f'its status was {status}'}")
