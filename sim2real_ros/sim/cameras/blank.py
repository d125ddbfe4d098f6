"""Notice a camera that was simulated facing nothing, as one with a wrong sign in its mount does."""

from __future__ import annotations

import numpy as np

from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.reader import RunLog

_FLICKER = {"color": 2, "depth": 0.0025}  # grey levels and m by which a simulated picture of nothing varies


def blank_camera_warnings(log: RunLog) -> list[str]:
    """Return a sentence for each camera whose every frame in the log is of one colour or one depth."""
    warnings = []
    for name, camera in log.header.get("cameras", {}).items():
        if _is_blank(log, name, _FLICKER[camera["type"]]):
            what = "colour" if camera["type"] == "color" else "depth"
            warnings.append(
                f"The camera {name} saw nothing but one {what} in the whole run. "
                "Check where it points: `sim2real report` shows its frames from a log."
            )
    return warnings


def _is_blank(log: RunLog, name: str, flicker: float) -> bool:
    has_frames = False
    for frame in read_frames(log.path, name):
        if np.ptp(frame.pixels, axis=(0, 1)).max() > flicker:
            return False
        has_frames = True
    return has_frames
