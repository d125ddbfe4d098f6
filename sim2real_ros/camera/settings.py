"""An entry of `policy.cameras`: what the camera sends, and what training did to its frames."""

from __future__ import annotations

import dataclasses
import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import NonNegative, Positive

MAX_SIDE = 4096  # pixels
MAX_STEPS = 16
MAX_VALUES = 10_000_000  # that one camera gives a network
MAX_REMEMBERED = 1000  # policy steps that a history reaches back
_FRAMES_TO_TIMEOUT = 3
_LEAST_TIMEOUT = 0.2  # s: a USB camera's frame is up to 0.1 s old when it arrives

Side = Annotated[int, Range(1, MAX_SIDE)]
Offset = Annotated[int, Range(0, MAX_SIDE)]
ImageSize = tuple[Side, Side]  # width, height
ImageLayout = Literal["tchw", "cthw", "thwc", "hwtc"]  # time, channel, height, width


@dataclass(frozen=True)
class Crop:
    """A rectangle to keep, in pixels from the top left corner."""

    left: Offset
    top: Offset
    width: Side
    height: Side


@dataclass(frozen=True)
class Resize:
    """A new size, and how the pixels between are found."""

    shorthand = "size"
    size: ImageSize
    method: Literal["nearest", "linear", "cubic", "area"] = "linear"
    antialias: bool = False  # as Pillow and torchvision resize; without it, as OpenCV does


@dataclass(frozen=True)
class Blur:
    """A Gaussian blur."""

    size: Annotated[int, Range(3, 63)]  # of the kernel, in pixels
    sigma: Positive  # pixels

    def validate(self, where: Where) -> None:
        """Refuse a kernel that has no middle."""
        if self.size % 2 == 0:
            raise (where / "size").error(f"must be odd, not {self.size}")


@dataclass(frozen=True)
class Normalize:
    """(value / divide − mean) / std, with one mean and std for all channels or one for each."""

    divide: Positive = 1.0
    mean: float | tuple[float, ...] = 0.0
    std: Positive | tuple[Positive, ...] = 1.0


@dataclass(frozen=True)
class ImageStep:
    """One thing that training did to a frame. Exactly one field is set."""

    crop: Crop | None = None
    resize: Resize | None = None
    blur: Blur | None = None
    clip: tuple[float, float] | None = None
    normalize: Normalize | None = None

    @property
    def kinds(self) -> list[str]:
        """Return the names of the fields that are set."""
        return [field.name for field in dataclasses.fields(self) if getattr(self, field.name) is not None]

    def size_after(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return the width and height that this step makes of a frame of `size`."""
        if self.crop is not None:
            return self.crop.width, self.crop.height
        if self.resize is not None:
            return self.resize.size
        return size

    def validate(self, where: Where) -> None:
        """Require one kind of step, and a clip whose ends are in order."""
        if len(self.kinds) != 1:
            raise where.error(
                "must be one of crop, resize, blur, clip and normalize. Give each its own entry"
            )
        if self.clip is not None and self.clip[0] >= self.clip[1]:
            raise (where / "clip").error(
                f"its low end {self.clip[0]:g} must be under its high end {self.clip[1]:g}"
            )


@dataclass(frozen=True)
class FrameHistory:
    """Which past frames a network is given."""

    shorthand = "length"
    length: Annotated[int, Range(1, 64)] = 1
    every: Annotated[int, Range(1, MAX_REMEMBERED)] = 1  # policy steps between two of them
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    fill: Literal["first", "zero"] = "first"  # what stands for the frames before the first

    @property
    def lags(self) -> list[int]:
        """Return how many policy steps ago each frame was the newest, in the network's order."""
        lags = [index * self.every for index in range(self.length)]
        return lags[::-1] if self.order == "oldest_first" else lags

    def validate(self, where: Where) -> None:
        """Refuse a history that reaches too far back."""
        if max(self.lags) > MAX_REMEMBERED:
            raise where.error(f"reaches {max(self.lags)} steps back, over the limit of {MAX_REMEMBERED}")


@dataclass(frozen=True)
class CameraSettings:
    """A camera's topic and frames, and the steps that turn a frame into a network's input."""

    topic: str
    size: ImageSize  # as the camera sends it
    rate: Annotated[float, Range(0, 240, above=True)]  # Hz
    type: Literal["color", "depth"] = "color"
    compressed: bool = False  # the topic's type is CompressedImage
    vertical_fov: Annotated[float, Range(1, 179)] | None = None  # degrees, in training
    timeout: Positive | None = None  # s from a frame's exposure; see `max_age`
    channels: Literal["rgb", "bgr", "gray"] = "rgb"  # that the network takes, whatever the camera sends
    missing: NonNegative = 0.0  # m: what stands for a depth that the camera could not measure
    steps: tuple[ImageStep, ...] = ()
    history: FrameHistory = FrameHistory()
    layout: ImageLayout = "tchw"

    @property
    def max_age(self) -> float:
        """Return the age, in s, beyond which a frame is stale."""
        return self.timeout or max(_FRAMES_TO_TIMEOUT / self.rate, _LEAST_TIMEOUT)

    @property
    def channel_count(self) -> int:
        """Return the number of channels that the network is given."""
        return 1 if self.type == "depth" or self.channels == "gray" else 3

    @property
    def shrinking_steps(self) -> tuple[ImageStep, ...]:
        """Return the crops and resizes that come first. A frame is kept and logged as they leave it."""
        return tuple(itertools.takewhile(lambda step: step.crop or step.resize, self.steps))

    @property
    def later_steps(self) -> tuple[ImageStep, ...]:
        """Return the steps that follow the shrinking ones. They work in floating point."""
        return self.steps[len(self.shrinking_steps) :]

    @property
    def kept_size(self) -> tuple[int, int]:
        """Return the width and height of a frame as it is kept."""
        return self._size_after(self.shrinking_steps)

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of what the network is given, in the order of `layout`."""
        width, height = self._size_after(self.steps)
        sizes = {"t": self.history.length, "c": self.channel_count, "h": height, "w": width}
        return tuple(sizes[axis] for axis in self.layout)

    def _size_after(self, steps: tuple[ImageStep, ...]) -> tuple[int, int]:
        size = self.size
        for step in steps:
            size = step.size_after(size)
        return size

    def validate(self, where: Where) -> None:
        """Refuse keys that do not fit the camera's type, and steps that do not fit its frames."""
        if self.type == "depth" and self.channels != "rgb":
            raise (where / "channels").error("only a colour camera has them")
        if self.type == "color" and self.missing:
            raise (where / "missing").error("only a depth camera has it")
        if len(self.steps) > MAX_STEPS:
            raise (where / "steps").error(f"takes at most {MAX_STEPS} entries")
        for index, step in enumerate(self.steps):
            self._check_step(step, self._size_after(self.steps[:index]), where / "steps" / index)
        if math.prod(self.shape) > MAX_VALUES:
            raise where.error(f"gives {math.prod(self.shape)} values, over the limit of {MAX_VALUES}")

    def _check_step(self, step: ImageStep, size: tuple[int, int], where: Where) -> None:
        crop = step.crop
        if crop is not None and (crop.left + crop.width > size[0] or crop.top + crop.height > size[1]):
            raise (where / "crop").error(f"reaches outside the frame, which is {size[0]}×{size[1]} there")
        if step.normalize is None:
            return
        for name in ("mean", "std"):
            values = getattr(step.normalize, name)
            if isinstance(values, tuple) and len(values) != self.channel_count:
                raise (where / "normalize" / name).error(
                    f"has {len(values)} values, and the frame has {self.channel_count} channels"
                )
