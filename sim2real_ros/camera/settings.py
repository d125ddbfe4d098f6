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
MAX_INPAINTED = 10_000  # pixels: it takes longer with each hole, and runs within the policy's step
MAX_VALUES = 10_000_000  # that one camera gives a network
MAX_REMEMBERED = 1000  # policy steps that a history reaches back
MAX_REMEMBERED_VALUES = 250_000_000  # in the frames of those steps, which then take about 1 GB
_USUAL_LATENCY = 0.1  # s: a USB camera's frame is up to this old when it arrives
_FRAMES_TO_TIMEOUT = 3  # so that one dropped frame is no fault
_LEAST_TIMEOUT = 0.2  # s

Side = Annotated[int, Range(1, MAX_SIDE)]
Offset = Annotated[int, Range(0, MAX_SIDE)]
GreyLevel = Annotated[float, Range(0, 255)]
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
class Pad:
    """Pixels of one value to add at each side."""

    left: Offset = 0
    top: Offset = 0
    right: Offset = 0
    bottom: Offset = 0
    value: float = 0.0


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
class Inpaint:
    """Fills a depth frame's holes from the pixels around them."""

    below: Positive  # m: a nearer pixel is a hole
    radius: Annotated[int, Range(1, 10)] = 3  # pixels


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
    pad: Pad | None = None
    flip: Literal["horizontal", "vertical"] | None = None
    rotate: Literal[90, 180, 270] | None = None  # degrees, clockwise
    inpaint: Inpaint | None = None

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
        width, height = size
        if self.pad is not None:
            return width + self.pad.left + self.pad.right, height + self.pad.top + self.pad.bottom
        return (height, width) if self.rotate in (90, 270) else size

    def validate(self, where: Where) -> None:
        """Require one kind of step, and a clip whose ends are in order."""
        if len(self.kinds) != 1:
            raise where.error(
                "must be one of crop, resize, flip, rotate, pad, inpaint, blur, clip and normalize. "
                "Give each its own entry"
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
class CameraHealth:
    """When a picture counts as black, covered or frozen."""

    shorthand = "enabled"
    enabled: bool = True
    black: GreyLevel = 10.0  # colour: black if no part is as bright as this
    dim: GreyLevel = 60.0  # colour: covered if it is darker than this on average, and has no edge
    detail: GreyLevel = 4.0  # colour: the contrast that makes an edge
    holes: Annotated[float, Range(0, 1)] = 0.8  # depth: covered if a larger share is unmeasured or too near
    near: NonNegative = 0.1  # depth: m
    patience: Annotated[float, Range(0, 60)] = (
        0.0  # s for which black or covered frames are used all the same
    )
    motion: Positive | None = 0.1  # rad of a joint, after which a picture that has not changed is frozen
    joints: tuple[str, ...] = ()  # those whose motion changes the picture; default: all
    blind_time: NonNegative = (
        3.0  # s for which a humanoid may still step, after its halt, before it is let go
    )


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
    health: CameraHealth = CameraHealth()

    @property
    def message(self) -> tuple[ImageSize, str, bool]:
        """Return what two cameras on one topic must agree on."""
        return self.size, self.type, self.compressed

    @property
    def max_age(self) -> float:
        """Return the age, in s, beyond which a frame is stale."""
        return self.timeout or max(round(_USUAL_LATENCY + _FRAMES_TO_TIMEOUT / self.rate, 3), _LEAST_TIMEOUT)

    @property
    def channel_count(self) -> int:
        """Return the number of channels that the network is given."""
        return 1 if self.type == "depth" or self.channels == "gray" else 3

    @property
    def shrinking_steps(self) -> tuple[ImageStep, ...]:
        """Return the first steps, as long as they only move pixels. A frame is kept and logged as they leave it."""
        return tuple(
            itertools.takewhile(lambda step: step.crop or step.resize or step.flip or step.rotate, self.steps)
        )

    @property
    def later_steps(self) -> tuple[ImageStep, ...]:
        """Return the steps that follow the shrinking ones. They work in floating point."""
        return self.steps[len(self.shrinking_steps) :]

    @property
    def kept_size(self) -> tuple[int, int]:
        """Return the width and height of a frame as it is kept."""
        return self.size_after(self.shrinking_steps)

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of what the network is given, in the order of `layout`."""
        width, height = self.size_after(self.steps)
        sizes = {"t": self.history.length, "c": self.channel_count, "h": height, "w": width}
        return tuple(sizes[axis] for axis in self.layout)

    def size_after(self, steps: tuple[ImageStep, ...]) -> tuple[int, int]:
        """Return the width and height that these steps make of a whole frame."""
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
            self._check_step(step, self.size_after(self.steps[:index]), where / "steps" / index)
        if math.prod(self.shape) > MAX_VALUES:
            raise where.error(f"gives {math.prod(self.shape)} values, over the limit of {MAX_VALUES}")
        largest_frame = max(
            math.prod(self.kept_size) * self.channel_count, math.prod(self.shape) // self.history.length
        )
        if largest_frame * (max(self.history.lags) + 1) > MAX_REMEMBERED_VALUES:
            raise (where / "history").error(
                f"would keep over {MAX_REMEMBERED_VALUES} values. Shrink the frames first, or reach less far back"
            )

    def _check_step(self, step: ImageStep, size: tuple[int, int], where: Where) -> None:
        crop = step.crop
        if crop is not None and (crop.left + crop.width > size[0] or crop.top + crop.height > size[1]):
            raise (where / "crop").error(
                f"reaches outside the frame, which is {size[0]}×{size[1]} there. A size is [width, height]"
            )
        if max(step.size_after(size)) > MAX_SIDE:
            raise (where / "pad").error(f"makes a side of over {MAX_SIDE} pixels")
        if step.inpaint is not None:
            self._check_inpaint(step.inpaint, size, where / "inpaint")
        if step.normalize is None:
            return
        for name in ("mean", "std"):
            values = getattr(step.normalize, name)
            if isinstance(values, tuple) and len(values) != self.channel_count:
                raise (where / "normalize" / name).error(
                    f"has {len(values)} values, and the frame has {self.channel_count} channels"
                )

    def _check_inpaint(self, inpaint: Inpaint, size: tuple[int, int], where: Where) -> None:
        if self.type != "depth":
            raise where.error("only a depth camera has holes")
        if self.missing >= inpaint.below:
            raise where.error(
                f"would not see the holes, which `missing` makes {self.missing:g} m. Set that to 0"
            )
        if math.prod(size) > MAX_INPAINTED:
            raise where.error(f"takes at most {MAX_INPAINTED} pixels. Crop or resize the frame first")
