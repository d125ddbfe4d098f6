"""Recorded frames as a simulated camera's pictures. They do not follow the simulated robot."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.settings import CameraSettings, ImageStep, Resize
from sim2real_ros.camera.steps import apply_step
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulated_cameras import MountError
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.logs.image_set import Picture
from sim2real_ros.logs.images import open_images
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.flaws import Flaw
from sim2real_ros.wire.camera_info import CameraInfo

_SHAPE_TOLERANCE = 0.02  # by which the ratio of width to height may differ from the camera's
_LONGEST_GAP = 10.0  # s: stamps that are farther apart are of two recordings, or of photographs
_ROUNDING = 1e-6  # s


def refuse_recorded_frames(deployment: Deployment, what: str) -> None:
    """Raise if a camera replays a recording, since `what` would then show nothing."""
    if names := deployment.replayed_cameras:
        raise (deployment.where / "simulation.cameras" / names[0] / "replay").error(
            f"recorded frames do not follow the robot, so {what} would show nothing. Remove it"
        )


class RecordedImager:
    """Plays a recording at the pace of its stamps, or else one image a period, and then from its start again."""

    def __init__(self, plan: CameraPlan) -> None:
        """Raise `InputError` if the recording cannot be read, or is not of such a camera."""
        source = plan.settings.replay
        assert source is not None
        self._plan = plan
        try:
            self._images = open_images(source.path, source.camera or plan.contract.type)
            if self._images.kind != plan.contract.type:
                raise Where(source.path).error(
                    f"holds {self._images.kind} images, and the camera's `type` is {plan.contract.type}"
                )
            first = next(iter(self._images))
            self._first_size = self._whole(first).shape[1::-1]
            self._shown = first.name, self._fitted(first)
        except InputError as error:
            raise (plan.where / "replay").error(str(error)) from error
        size = plan.contract.size
        fov = first.vertical_fov or plan.settings.vertical_fov
        self.lenses = {plan.name: CameraInfo.pinhole(size, fov) if fov else CameraInfo(size, 0, 0, 0, 0)}
        self._coming = self._timed()
        self._next = next(self._coming)  # its time from the start, and the image
        self._elapsed = -math.inf

    def expose(self, name: str, mount_error: MountError, elapsed: float) -> Callable[[], Pixels]:
        """Return a function that gives the frame that the recording has reached after `elapsed` seconds."""
        return lambda: self._frame_at(elapsed)

    def flaws(self) -> list[Flaw]:
        """Return that the frames do not follow the robot, and what was done to them."""
        name = self._plan.name
        source = self._images.path.name
        texts = [f"{source}: {note}" for note in self._images.notes]
        if self._images.shrunk_by is not None and self._images.shrunk_by.shrinking_steps:
            texts.append(
                f"{source} holds frames after their crop and resize, so the camera {name} enlarges them again."
            )
        if self._first_size != self._plan.contract.size:
            sizes = "{}×{} to {}×{}".format(*self._first_size, *self._plan.contract.size)
            texts.append(f"The camera {name} resizes the images of {source} from {sizes}.")
        unmoved = (
            f"The camera {name} replays {source}. Its frames do not follow the robot, so no run is evidence."
        )
        return [Flaw(unmoved, disqualifies=True), *map(Flaw, texts)]

    def close(self) -> None:
        """Close the recording."""
        self._coming.close()

    def _frame_at(self, elapsed: float) -> Pixels:
        """Return the newest image that is due. It is the same array for as long as it is the same image."""
        if elapsed <= self._elapsed:  # the robot is back at its start
            self._coming = self._timed()
            self._next = next(self._coming)
        self._elapsed = elapsed
        newest = None
        while self._next[0] <= elapsed + _ROUNDING:
            _, newest = self._next
            self._next = next(self._coming)
        if newest is not None and newest.name != self._shown[0]:
            self._shown = newest.name, self._fitted(newest)
        return self._shown[1]

    def _timed(self) -> Generator[tuple[float, Picture]]:
        """Yield each image with its time from the start, in s, round and round."""
        period = 1 / self._plan.contract.rate
        time = -period
        last_stamp = None
        for picture in itertools.chain.from_iterable(itertools.repeat(self._images)):
            gap = 0.0 if picture.stamp is None or last_stamp is None else picture.stamp - last_stamp
            time += gap if _ROUNDING < gap <= _LONGEST_GAP else period
            last_stamp = picture.stamp
            yield time, picture

    def _whole(self, picture: Picture) -> Pixels:
        shrunk_by = self._images.shrunk_by
        return picture.pixels if shrunk_by is None else _enlarged(picture.pixels, shrunk_by)

    def _fitted(self, picture: Picture) -> Pixels:
        """Return an image at the camera's size. Raise if that would distort it."""
        pixels = self._whole(picture)
        height, width = pixels.shape[:2]
        size = self._plan.contract.size
        if (width, height) == size:
            return pixels
        if not math.isclose(width / height, size[0] / size[1], rel_tol=_SHAPE_TOLERANCE):
            raise Where(self._images.path, picture.name).error(
                f"is {width}×{height}, which is not the shape of the camera's {size[0]}×{size[1]}"
            )
        # A mean of two depths is the depth of nothing.
        return apply_step(
            ImageStep(resize=Resize(size, "nearest" if self._plan.is_depth else "area")), pixels
        )


def _enlarged(kept: Pixels, settings: CameraSettings) -> Pixels:
    """Undo a camera's shrinking steps. What a crop cut off is filled in from the edge."""
    steps = settings.shrinking_steps
    sizes = [settings.size]
    for step in steps[:-1]:
        sizes.append(step.size_after(sizes[-1]))
    pixels = kept
    for step, (width, height) in reversed(list(zip(steps, sizes, strict=False))):
        if (crop := step.crop) is not None:
            rows = crop.top, height - crop.top - crop.height
            columns = crop.left, width - crop.left - crop.width
            pixels = np.pad(pixels, [rows, columns, (0, 0)][: pixels.ndim], mode="edge")
        elif step.resize is not None:
            pixels = apply_step(ImageStep(resize=Resize((width, height), "nearest")), pixels)
        elif step.rotate is not None:
            pixels = np.rot90(pixels, step.rotate // 90)
        else:  # a flip undoes itself
            pixels = apply_step(step, pixels)
    return np.ascontiguousarray(pixels)
