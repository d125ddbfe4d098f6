"""Reproduce the figures on a camera's health checks in docs/reference/benchmarks.md, as JSON.

Run `python -m benchmarks.camera_checks` from the repository's root. It needs the photographs in ../shared/images.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

import cv2
import numpy as np

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.keeper import CameraKeeper
from sim2real_ros.camera.picture import look_at
from sim2real_ros.camera.settings import CameraHealth, CameraSettings, ImageStep, Resize
from sim2real_ros.logs.image_files import read_image

RATE = 30  # Hz
FRAMES = 600
LIGHTS = (1, 1 / 4, 1 / 8, 1 / 16, 1 / 32)  # shares of each pixel's value
NOISE = 2.0  # grey levels


def milliseconds_a_frame(frames: list[Pixels], checked: bool) -> float:
    """Return the CPU time that a 640×480 frame takes on its way into a feed of 224×224."""
    settings = CameraSettings(
        "eye",
        (640, 480),
        RATE,
        type="color" if frames[0].ndim == 3 else "depth",
        steps=(ImageStep(resize=Resize((224, 224))),),
        health=CameraHealth(checked),
    )
    keeper = CameraKeeper({"eye": CameraFeed(settings)})
    start = time.process_time()
    for number in range(FRAMES):
        now = 1 + number / RATE
        keeper.hear("eye", frames[number % len(frames)], now, now)
    return round(1e3 * (time.process_time() - start) / FRAMES, 3)


def faulted(photographs: list[Pixels], light: float) -> int:
    """Return how many of the photographs count as black or covered, when dimmed and given a sensor's noise."""
    random = np.random.default_rng(0)
    dimmed = (
        np.rint(random.normal(light * each, NOISE)).clip(0, 255).astype(np.uint8) for each in photographs
    )
    return sum(look_at(each, CameraHealth()).defect is not None for each in dimmed)


def main() -> None:
    """Print the checks' cost, and their false alarms on real photographs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.camera_checks", description=__doc__)
    parser.add_argument(
        "--photographs", type=Path, default=Path(__file__).parents[2] / "shared/images/domrand/real"
    )
    files = sorted(parser.parse_args().photographs.glob("*.jpg"))
    if not files:
        parser.error("there are no photographs. Give --photographs.")
    photographs = [read_image(file).pixels for file in files]
    depths = [0.5 + each[..., 0].astype(np.float32) / 100 for each in photographs]
    tables = [cv2.resize(each[340:400, 200:280], (640, 480)) for each in photographs]
    figures = {
        "milliseconds": {
            kind: {
                "checked": milliseconds_a_frame(frames, True),
                "unchecked": milliseconds_a_frame(frames, False),
            }
            for kind, frames in (("color", photographs), ("depth", depths))
        },
        "photographs": len(photographs),
        "faulted_by_light": {f"{light:g}": faulted(photographs, light) for light in LIGHTS},
        "bare_tables_faulted": faulted(tables, 1),
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
