"""Check, before any training, that the camera can locate the target over its region."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.task import AXES

_PLACES = 200
_LEAST_VISIBLE = 0.25  # of the region
_WELL_VISIBLE = 0.85
_LEAST_ELEVATION = math.radians(5)  # of the camera over the region's plane
_LEAST_PIXELS = 5  # across the target, in the network's input


def check_sight(scene: TrainingScene, size: tuple[int, int]) -> list[str]:
    """Refuse a region that the stated camera cannot work with, and return warnings. `size` is the network's input's."""
    task = scene.task
    camera = scene.camera
    where = Where(task.scene)
    places = np.random.default_rng(0).uniform(scene.low, scene.high, (_PLACES, 3))
    visible = np.mean([scene.place_target(place, 0.0, camera) for place in places])
    seen = f"the camera {task.camera} sees {task.target} in {visible:.0%} of the region"
    if visible < _LEAST_VISIBLE:
        raise where.error(
            f"{seen}. In the frame of {task.frame}, the camera is at {_shown(camera.position)} and looks along "
            f"{_shown(-camera.rotation[:, 2])}. Check --low and --high, or give --camera-position and --look-at"
        )
    distance = float(np.linalg.norm((scene.low + scene.high) / 2 - camera.position))
    above = camera.position[scene.axis]
    clearance = max(above - scene.high[scene.axis], scene.low[scene.axis] - above)
    if clearance < max(distance * math.sin(_LEAST_ELEVATION), 2 * scene.ranges.camera.position):
        raise where.error(
            f"the camera {task.camera} is too nearly level with the region in {AXES[scene.axis]} to tell "
            "distances over it. Move it, or narrow the range of its position"
        )
    warnings = []
    if visible < _WELL_VISIBLE:
        warnings.append(f"{seen}, and the stage learns only that part")
    pixels = scene.target_radius / distance * camera.focal_length * size[1]
    if pixels < _LEAST_PIXELS:
        warnings.append(
            f"{task.target} is about {pixels:.0f} pixels across in the network's input. Raise --width"
        )
    return warnings


def _shown(vector: np.ndarray) -> str:
    return ",".join(f"{value:g}" for value in vector.round(2) + 0.0)
