"""An entry of `simulation.cameras`: where a camera of the policy is in the simulator, and its flaws."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range

MAX_LATENCY = 1.0  # s
MAX_BLUR = 50.0  # pixels
MAX_EXPOSURE = 10.0  # stops

Share = Annotated[float, Range(0, 1)]
Length = Annotated[float, Range(-1e3, 1e3)]  # m
Angle = Annotated[float, Range(-math.tau, math.tau)]  # rad
Distance = Annotated[float, Range(1e-3, 65)]  # m: 16 bits of millimetres hold no more
_ZERO = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class MountError:
    """How far a camera is from where it should be, in its own frame: x forward, y left and z up."""

    position: tuple[Length, Length, Length] = _ZERO
    rpy: tuple[Angle, Angle, Angle] = _ZERO  # a positive pitch looks down


@dataclass(frozen=True)
class CameraFlaws:
    """How a camera's frames differ from a perfect picture of the present."""

    latency: Annotated[float, Range(0, MAX_LATENCY)] = 0.0  # s from exposure to arrival
    noise: Share = 0.0  # standard deviation, as a share of the depth or of white
    holes: Share = 0.0  # of a depth frame, which is not measured
    blur: Annotated[float, Range(0, MAX_BLUR)] = 0.0  # pixels: the standard deviation of a Gaussian
    exposure: Annotated[float, Range(-MAX_EXPOSURE, MAX_EXPOSURE)] = 0.0  # stops, of a colour frame
    mount_error: MountError = MountError()


@dataclass(frozen=True)
class Recording:
    """Real frames that a simulated camera sends in place of its pictures."""

    shorthand = "path"
    path: Path  # a folder of images, a run log or a bag
    camera: str | None = None  # its name in a log or its topic in a bag; default: the only one of the type


@dataclass(frozen=True)
class SimulatedCameraSettings(CameraFlaws):
    """Where a camera is, what it sees, and its flaws."""

    camera: str | None = None  # of the MJCF; default: the one with the entry's name, or the only one
    frame: str | None = None  # a link, a site or `world`, on which a camera is mounted instead
    position: tuple[Length, Length, Length] = _ZERO  # in `frame`
    rpy: tuple[Angle, Angle, Angle] = _ZERO  # in `frame`. With none, it looks along x, and z is up.
    optical: bool = False  # it looks along z, and y is down, as in ROS's optical frames
    vertical_fov: Annotated[float, Range(1, 179)] | None = (
        None  # degrees; default: the model's, or the policy's
    )
    sees_robot: bool = True
    range: tuple[Distance, Distance] = (
        0.01,
        65.0,
    )  # of the depths that it measures
    depth_from: Literal["rays", "opengl"] = "rays"
    quality: Literal["fast", "full"] = "fast"  # full has the model's shadows, reflections and antialiasing
    replay: Recording | None = None

    def validate(self, where: Where) -> None:
        """Refuse a camera that is placed in two ways, and a range whose ends are not in order."""
        if self.camera is not None and self.frame is not None:
            raise where.error("takes the model's `camera` or a `frame` to mount one on, and not both")
        if self.frame is None and (any(self.position) or any(self.rpy) or self.optical):
            raise (where / "frame").error(
                "is required with position, rpy or optical. To move a camera of the model, give a mount_error"
            )
        if self.replay is not None and self.mount_error != MountError():
            raise (where / "mount_error").error("cannot move the frames of a `replay`")
        near, far = self.range
        if near >= far:
            raise (where / "range").error(f"its near end {near:g} must be under its far end {far:g}")
