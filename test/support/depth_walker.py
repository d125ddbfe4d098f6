"""The third-party depth policy: how it is imported, and its step as its authors' code has it."""

import numpy as np
import yaml
from scipy import ndimage

FOLDER = "policies/g1_depth_stairs"
WAIST = ("waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint")
# From its simulator's Python, and from its C++.
CAMERA = {
    "missing": 2.5,
    "steps": [
        {"crop": {"left": 16, "top": 18, "width": 32, "height": 18}},
        {"blur": {"size": 3, "sigma": 1}},
        {"clip": [0, 2.5]},
        {"normalize": {"divide": 2.5}},
    ],
}
BASE_FLAGS = ("--base-link", "torso_link", "--reversed-joints", ",".join(WAIST))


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
