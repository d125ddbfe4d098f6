"""Convert between parameter values and the simulated cameras: their flaws, their mounts and the scene's look."""

from __future__ import annotations

import math

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.simulated_cameras import CameraFlaws, MountError
from sim2real_ros.lab.randomize.parameters import CAMERA_SHIFT, CAMERA_TURN, PLAIN_LOOK, Values
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.mujoco.appearance import AppearanceRanges

_FLAWS = ("latency", "noise", "holes", "blur", "exposure")


def camera_values(plan: CameraPlan) -> Values:
    """Return what the deployment gives each parameter that applies to this camera."""
    settings = plan.settings
    values = {f"camera_{name}": getattr(settings, name) for name in _FLAWS}
    del values["camera_exposure" if plan.is_depth else "camera_holes"]
    values |= zip(CAMERA_SHIFT, settings.mount_error.position, strict=True)
    values |= zip(CAMERA_TURN, settings.mount_error.rpy, strict=True)
    return {f"{name}.{plan.name}": value for name, value in values.items()}


def drawn_flaws(plan: CameraPlan, values: Values) -> CameraFlaws:
    """Return the camera's flaws with `values` put in."""
    present = camera_values(plan) | values
    x, y, z = (present[f"{name}.{plan.name}"] for name in CAMERA_SHIFT)
    roll, pitch, yaw = (present[f"{name}.{plan.name}"] for name in CAMERA_TURN)
    flaws = {name: present.get(f"camera_{name}.{plan.name}", 0.0) for name in _FLAWS}
    return CameraFlaws(**flaws, mount_error=MountError((x, y, z), (roll, pitch, yaw)))


def drawn_look(values: Values, keep: tuple[str, ...]) -> AppearanceRanges:
    """Return how far the scene's look strays from its file. `keep` names the bodies and shapes that keep theirs."""
    look = PLAIN_LOOK | values
    return AppearanceRanges(
        light=(look["light"], look["light"]),
        light_tint=look["light_tint"],
        light_direction=look["light_direction"],
        color=look["surface_color"],
        texture=look["surface_texture"],
        keep=keep,
    )


def pixel_scale(contract: CameraSettings) -> float:
    """Return how many of the camera's pixels lie across one of those that the network is given."""
    scale = 1.0
    size = contract.size
    for step in contract.steps:
        if step.resize is not None:
            scale *= math.sqrt(math.prod(size) / math.prod(step.resize.size))
        size = step.size_after(size)
    return scale
