"""The third-party depth policy: how it is imported, and its step as its authors' code has it."""

import numpy as np
import yaml
from scipy import ndimage

from benchmarks.stairs import CAMERA

FOLDER = "policies/g1_depth_stairs"


def camera_flags(folder, **keys):
    path = folder / "cameras.yaml"
    path.write_text(yaml.safe_dump({"depth_image": CAMERA | keys}))
    return "--cameras", path


def processed(depth):
    """The bottom centre of a 64×36 frame, blurred with its edges mirrored, and scaled from 0–2.5 m to 0–1."""
    blurred = ndimage.gaussian_filter(depth[18:, 16:48].astype(float), 1, mode="mirror", radius=1)
    return blurred.clip(0, 2.5) / 2.5


def stacked(frames):
    """Eight of the processed frames so far, five apart, oldest first. The first stands for any before it."""
    return np.array([frames[max(len(frames) - 1 - lag, 0)] for lag in range(35, -1, -5)])
