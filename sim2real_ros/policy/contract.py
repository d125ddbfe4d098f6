"""The `policy` section of a deployment: everything that must match training."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import NonNegative, NonNegativePerJoint, Period, PerJoint, Positive

HistoryLength = Annotated[int, Range(1, 1000)]
Clip = Positive | tuple[float, float]  # ±value, or [low, high]
Numbers = tuple[float, ...]


def clip_bounds(clip: float | tuple[float, float], where: Where) -> tuple[float, float]:
    low, high = clip if isinstance(clip, tuple) else (-clip, clip)
    if low >= high:
        raise where.error(f"its low end {low:g} must be under its high end {high:g}")
    return low, high


@dataclass(frozen=True)
class TermSettings:
    shorthand = "term"
    term: str
    scale: float | Numbers = 1.0
    clip: Clip | None = None
    history: HistoryLength | None = None  # default: the contract's
    params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class HistorySettings:
    shorthand = "length"
    length: HistoryLength = 1
    layout: Literal["term_major", "frame_major"] = "term_major"
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    fill: Literal["first", "zero"] = "first"  # what stands for the ticks before the first


@dataclass(frozen=True)
class ActionSettings:
    type: Literal["position", "position_increment", "velocity", "effort"] = "position"
    scale: PerJoint = field(default=PerJoint(1.0))
    offset: PerJoint | None = None  # default: the default pose for `position`, else zero
    clip: Clip | None = None  # of the network's output, before scaling
    feed_back: Literal["raw", "clipped"] = "raw"  # what `last_action` holds
    increment_from: Literal["target", "measured"] = "target"


@dataclass(frozen=True)
class GoalSettings:
    shorthand = "type"
    type: Literal["velocity", "point", "array"]
    size: Annotated[int, Range(1, 1000)] = 3  # only an array has another
    timeout: Positive = 0.5  # s
    initial: Numbers | None = None  # until the first message of a run
    min: Numbers | None = None
    max: Numbers | None = None

    def validate(self, where: Where) -> None:
        if self.type != "array" and self.size != 3:
            raise (where / "size").error(f"a {self.type} goal has 3 values")
        for name in ("initial", "min", "max"):
            values = getattr(self, name)
            if values is not None and len(values) != self.size:
                raise (where / name).error(f"must have {self.size} values, not {len(values)}")
        if self.min and self.max and any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise where.error("min must not be above max")


@dataclass(frozen=True)
class ObservationRange:
    """What the network saw in training, one value per input."""

    min: Numbers
    max: Numbers


@dataclass(frozen=True)
class PolicySettings:
    model: Path
    period: Period
    joints: tuple[str, ...]
    default_pose: PerJoint
    kp: NonNegativePerJoint
    kd: NonNegativePerJoint
    observations: tuple[TermSettings, ...]
    action: ActionSettings = ActionSettings()
    history: HistorySettings = HistorySettings()
    scale_first: bool = False  # scale a term and then clip it, not the other way round
    goal: GoalSettings | None = None
    input: str | None = None  # the network's names, where it has several
    output: str | None = None
    recurrent: dict[str, str] = field(default_factory=dict)  # input to the output that feeds it
    observation_range: ObservationRange | None = None
    start_delay: NonNegative = 0.0  # s in the default pose before the network's first step

    def validate(self, where: Where) -> None:
        for name in ("joints", "observations"):
            if not 0 < len(getattr(self, name)) <= 256:
                raise (where / name).error("needs between 1 and 256 entries")
        repeated = sorted({name for name in self.joints if self.joints.count(name) > 1})
        if repeated:
            raise (where / "joints").error(f"repeats {', '.join(repeated)}")
