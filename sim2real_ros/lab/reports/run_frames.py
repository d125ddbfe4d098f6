"""What the cameras saw in a run, for its report."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.camera.frame import kind_of
from sim2real_ros.lab.figures.page import Page, new_plot
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.record.frames import LoggedFrame, read_frames
from sim2real_ros.record.reader import RunLog

SHOWN = 4  # frames of each camera


def add_cameras(page: Page, log: RunLog) -> None:
    """Add some frames of each camera, from its first to its last."""
    shown = {name: frames for name in log.frames if (frames := spread_frames(log, name))}
    if not shown:
        return
    page.heading("Cameras")
    page.text(
        "The frames are as the first crops and resizes left them. One with a defect is withheld from the "
        "policy and is not logged, so the last is the last sound one."
    )
    for name, frames in shown.items():
        page.plot(_figure(name, frames), f"Frames of the camera {name}")


def spread_frames(log: RunLog, name: str) -> list[LoggedFrame]:
    """Return up to SHOWN frames of a camera, evenly spread from its first to its last."""
    count = log.frames[name].exact + log.frames[name].previews
    chosen = set(spread_indices(count, SHOWN).tolist())
    frames = read_frames(log.path, name, until_damage=True)
    return [frame for index, frame in enumerate(frames) if index in chosen]


def _figure(name: str, frames: list[LoggedFrame]) -> Any:
    figure, panels = new_plot(SHOWN, SHOWN)
    pictures = [frame.pixels for frame in frames]
    is_depth = kind_of(pictures[0]) == "depth"
    scale = {"vmin": np.min(pictures), "vmax": np.max(pictures)} if is_depth else {}
    for panel in panels:
        panel.set_axis_off()
    for panel, frame, pixels in zip(panels, frames, pictures, strict=False):
        drawn = panel.imshow(pixels, interpolation="nearest", **scale)
        panel.set_title(f"{name}, {frame.stamp - frames[0].stamp:.2f} s")
    if is_depth:
        figure.colorbar(drawn, ax=panels, label="depth (m)")
    return figure
