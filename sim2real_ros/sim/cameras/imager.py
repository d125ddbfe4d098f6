"""What a source of perfect pictures must offer. Flaws, faults and timing are modelled above it, once for all."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Protocol

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.deployment.simulated_cameras import MountError
from sim2real_ros.sim.flaws import Flaw
from sim2real_ros.wire.camera_info import CameraInfo


class Imager(Protocol):
    """Makes the pictures of some cameras."""

    @property
    def lenses(self) -> Mapping[str, CameraInfo]:
        """Return the intrinsics of each of its cameras, by name."""

    def expose(self, name: str, mount_error: MountError, elapsed: float) -> Callable[[], Pixels]:
        """Take note of the scene as it is now, `elapsed` seconds after the robot was put at its start.

        Return a function that makes the picture, which another thread may call later. In a picture of depth,
        what is out of sight is infinite.
        """

    def flaws(self) -> list[Flaw]:
        """Return how its pictures fall short of what the deployment describes."""

    def close(self) -> None:
        """Release whatever it holds, such as a process."""
