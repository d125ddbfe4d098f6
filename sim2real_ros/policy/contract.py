"""The `policy` section of a deployment: everything that must match training."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.action_groups import ActionGroup, BinarySettings, IkSettings
from sim2real_ros.robot.quantities import (
    GRAVITY,
    NonNegative,
    NonNegativePerJoint,
    Period,
    PerJoint,
    Positive,
    Vector,
)

HistoryLength = Annotated[int, Range(1, 1000)]
Clip = Positive | tuple[float, float]  # ±value, or [low, high]
Numbers = tuple[float, ...]
MAX_SIZE = 100_000  # values in an array or a stage's output
Size = Annotated[int, Range(1, MAX_SIZE)]
ActionType = Literal["position", "position_increment", "velocity", "effort"]
HistoryLayout = Literal["term_major", "frame_major", "joint_major"]
Values = tuple[float | bool, ...]  # for an input of any type
QuaternionOrder = Literal["wxyz", "xyzw"]
QUATERNION_PLACES = {"wxyz": (0, 1, 2, 3), "xyzw": (1, 2, 3, 0)}  # where each value is in w, x, y, z
POSE_SIZE = 7  # x, y, z, then the quaternion w, x, y, z
MAX_ENTRIES = 256  # in a list of names or of terms
MAX_CAMERAS = 8
LONGEST_INFERENCE = 600.0  # s
LONGEST_PREDICTION = 0.2  # s
PREDICTABLE = ("position", "velocity", "orientation", "angular_velocity", "linear_velocity")  # of the state
InferenceTime = Annotated[float, Range(0, LONGEST_INFERENCE)]
Images = dict[str, str | tuple[str, ...]]  # the camera or cameras that feed each input, by its name


def clip_bounds(clip: float | tuple[float, float], where: Where) -> tuple[float, float]:
    """Return the low and high ends of a clip that is given as ±value or as a pair."""
    low, high = clip if isinstance(clip, tuple) else (-clip, clip)
    if low >= high:
        raise where.error(f"its low end {low:g} must be under its high end {high:g}")
    return low, high


def check_names(names: tuple[str, ...], where: Where) -> None:
    """Raise if the list of names is empty, too long, or repeats a name."""
    _check_count(names, where)
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise where.error(f"repeats {', '.join(repeated)}")


def camera_names(entry: str | tuple[str, ...]) -> tuple[str, ...]:
    """Return the cameras that an entry of `images` names."""
    return (entry,) if isinstance(entry, str) else entry


def _check_topic(topic: str, where: Where) -> None:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
        raise where.error("is not a topic's name")


def _check_count(entries: tuple[Any, ...], where: Where) -> None:
    if not 0 < len(entries) <= MAX_ENTRIES:
        raise where.error(f"needs between 1 and {MAX_ENTRIES} entries")


@dataclass(frozen=True)
class TermSettings:
    """One term of an observation, with its scale, clip and parameters."""

    shorthand = "term"
    term: str
    scale: float | Numbers = 1.0
    clip: Clip | None = None
    history: HistoryLength | None = None  # default: the contract's
    params: dict[str, Any] = field(default_factory=dict)
    input: str | None = None  # which of the network's inputs it feeds; default: the model's `input`
    layout: HistoryLayout | None = None  # of its history; default: the contract's


@dataclass(frozen=True)
class HistorySettings:
    """Which past ticks an observation holds, and in what order."""

    shorthand = "length"
    length: HistoryLength = 1
    layout: HistoryLayout = "term_major"
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    fill: Literal["first", "zero"] = "first"  # what stands for the ticks before the first
    lags: tuple[Annotated[int, Range(0, 999)], ...] = ()  # instead of length and order; 0 is the newest

    def validate(self, where: Where) -> None:
        """Refuse `lags` that are too many, or that come with `length` or `order`."""
        if self.lags and (self.length != 1 or self.order != "oldest_first"):
            raise (where / "lags").error("stands in for `length` and `order`, so leave those out")
        if len(self.lags) > 1000:
            raise (where / "lags").error("takes at most 1000 entries")


@dataclass(frozen=True)
class JointBounds:
    """A lower and an upper bound for each joint. A joint that a map leaves out is not bounded."""

    min: PerJoint
    max: PerJoint


@dataclass(frozen=True)
class ChunkSettings:
    """How many actions one output of the network holds, and how many of them are executed."""

    shorthand = "length"
    length: HistoryLength = 1  # actions in one output, the earliest first
    execute: HistoryLength | None = None  # how many are used before the network runs again; default: all
    background: bool = False  # the next chunk is computed while this one plays

    @property
    def cover(self) -> int:
        """Return the most periods that inference may take in the background.

        A chunk must last through its own inference and then through the next one's.
        """
        return self.length // 2

    @property
    def interval(self) -> int:
        """Return the periods from one chunk's observation to the next one's, if inference keeps up."""
        steps = self.execute or self.length
        return min(steps, self.cover) if self.background else steps

    @property
    def lifetime(self) -> int:
        """Return the periods after its observation at which a chunk is too old to play. It is 0 with no chunks."""
        if self.length == 1:
            return 0
        return self.length if self.background else self.interval

    def validate(self, where: Where) -> None:
        """Refuse to execute more actions than a chunk holds, and a background with no chunk to play meanwhile."""
        if self.background and self.length < 2:
            raise (where / "background").error(
                "needs a `length` of at least 2, so that there are actions to play while the network runs"
            )
        if (self.execute or 1) > self.length:
            raise (where / "execute").error(f"must not be over the chunk's length, {self.length}")


@dataclass(frozen=True)
class ActionSettings:
    """How the network's output becomes the joints' targets."""

    type: ActionType = "position"
    scale: PerJoint = field(default=PerJoint(1.0))
    offset: PerJoint | None = None  # default: the default pose for `position`, else zero
    clip: Clip | JointBounds | None = None  # of the network's output, before scaling
    feed_back: Literal["raw", "clipped"] = "raw"  # what `last_action` holds
    increment_from: Literal["target", "measured"] = "target"
    joints: tuple[str, ...] | None = None  # those it drives, in its order; the rest hold the default pose
    types: dict[str, ActionType] = field(default_factory=dict)  # exceptions to `type`, by name or pattern
    target_clip: JointBounds | None = None  # after scale and offset
    chunk: ChunkSettings = ChunkSettings()
    ik: tuple[IkSettings, ...] = ()  # each takes some of `joints`, and puts its own values in their place
    binary: tuple[BinarySettings, ...] = ()  # the same

    @property
    def groups(self) -> tuple[ActionGroup, ...]:
        """Return the parts of the action that drive several joints together."""
        return (*self.ik, *self.binary)


@dataclass(frozen=True)
class GoalSettings:
    """The type, bounds and timeout of the goal that the policy is given."""

    shorthand = "type"
    type: Literal["velocity", "point", "pose", "array"]
    size: Annotated[int, Range(1, 1000)] = 3  # only an array has another
    timeout: Positive = 0.5  # s
    initial: Numbers | None = None  # until the first message of a run
    min: Numbers | None = None  # of a pose, its position only
    max: Numbers | None = None
    rpy: Vector | None = None  # of a pose: a usual orientation, for trials that choose their own goals

    def __post_init__(self) -> None:
        if self.type == "pose" and self.size == 3:
            object.__setattr__(self, "size", POSE_SIZE)

    def validate(self, where: Where) -> None:
        """Refuse sizes and keys that do not fit the goal's type, and bounds in the wrong order."""
        size = {"array": self.size, "pose": POSE_SIZE}.get(self.type, 3)
        if self.size != size:
            raise (where / "size").error(f"a {self.type} goal has {size} values")
        for name in ("initial", "min", "max"):
            values = getattr(self, name)
            position_only = self.type == "pose" and name != "initial"
            wanted = 3 if position_only else size
            if values is not None and len(values) != wanted:
                raise (where / name).error(f"must have {wanted} values, not {len(values)}")
        if self.type == "pose" and self.initial and not 0.9 < math.hypot(*self.initial[3:]) < 1.1:
            raise (where / "initial").error("must end in a unit quaternion: w, x, y, z")
        if self.rpy is not None and self.type != "pose":
            raise (where / "rpy").error("only a pose goal has one")
        if self.min and self.max and any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise where.error("min must not be above max")


@dataclass(frozen=True)
class ObservationRange:
    """What the network saw in training: one value per input, or the range of the reference samples."""

    min: Numbers = ()
    max: Numbers = ()
    margin: NonNegative | None = None  # widens the samples' range on each side by this share of it

    def validate(self, where: Where) -> None:
        """Require either explicit bounds or a margin, but not both."""
        has_bounds = bool(self.min or self.max)
        has_margin = self.margin is not None
        if has_bounds == has_margin:
            raise where.error("takes either `min` and `max`, or a `margin` around the reference samples")


@dataclass(frozen=True)
class ArraySettings:
    """A topic whose messages are arrays of numbers."""

    shorthand = "size"
    size: Annotated[int, Range(1, math.inf)]
    timeout: Positive = 0.1  # s
    type: Literal["float64", "float32"] = "float64"
    simulated: float | Numbers | None = None  # stands in for it in a simulator, until a message comes

    def validate(self, where: Where) -> None:
        """Refuse an array that is too large to log at each step, and a simulated one of the wrong size."""
        if self.size > MAX_SIZE:
            raise (where / "size").error(
                f"is {self.size}, over the limit of {MAX_SIZE}. An image belongs under policy.cameras"
            )
        if isinstance(self.simulated, tuple) and len(self.simulated) != self.size:
            raise (where / "simulated").error(f"must have {self.size} values, not {len(self.simulated)}")


@dataclass(frozen=True)
class FeedbackSettings:
    """An output of another model, as it was at the previous step."""

    shorthand = "output"
    output: str
    stage: str | None = None  # default: the policy's own model


@dataclass(frozen=True)
class StageSettings:
    """A model that runs before the policy at each step, such as an encoder or an estimator."""

    model: Path
    outputs: dict[str, Size]  # those that terms read, with their sizes
    observations: tuple[TermSettings, ...] = ()  # none: its input stays zero
    history: HistorySettings = HistorySettings()
    scale_first: bool = False
    input: str | None = None
    recurrent: dict[str, str] = field(default_factory=dict)
    time_step: str | None = None
    bound: Positive | None = None  # makes its outputs a latent: clipped to ± this, and logged
    feedback: dict[str, FeedbackSettings] = field(default_factory=dict)  # by the input that it feeds
    initial_state: dict[str, float | bool | Values] = field(default_factory=dict)
    images: Images = field(default_factory=dict)

    def validate(self, where: Where) -> None:
        """Require at least one output and one input."""
        check_names(tuple(self.outputs), where / "outputs")
        is_fed = self.observations or self.images or self.recurrent or self.feedback
        if not is_fed and self.time_step is None:
            raise where.error("needs `observations` or a `time_step`, or else `images`")
        for name in self.feedback:
            if name in self.recurrent:
                raise (where / "feedback" / name).error("is under `recurrent` too")


@dataclass(frozen=True)
class ResidualSettings:
    """A model that runs after the policy. It gives one value per joint, in SI units, to add to the request."""

    model: Path
    type: Literal["position", "velocity", "effort"]
    limit: NonNegativePerJoint
    slew: NonNegativePerJoint  # per second
    observations: tuple[TermSettings, ...]
    history: HistorySettings = HistorySettings()
    scale_first: bool = False
    input: str | None = None
    output: str | None = None
    recurrent: dict[str, str] = field(default_factory=dict)
    time_step: str | None = None
    samples: Path | None = None
    initial_state: dict[str, float | bool | Values] = field(default_factory=dict)

    def validate(self, where: Where) -> None:
        """Refuse an empty or overlong list of observations."""
        _check_count(self.observations, where / "observations")


@dataclass(frozen=True)
class PredictorSettings:
    """A model that carries a late state forward through the requests already sent, before any term reads it."""

    model: Path
    delay: Annotated[float, Range(0.001, LONGEST_PREDICTION)]  # s: the longest that it was trained for
    history: Annotated[int, Range(2, 100)]  # policy steps that it reads
    limits: dict[str, Positive]  # the fields that it predicts, each with its largest change, in SI units
    twin_delay: NonNegative = 0.0  # s of that delay which the twin has by itself, and `stress` adds to

    def validate(self, where: Where) -> None:
        """Refuse a field that cannot be predicted, and a twin that is slower than the delay."""
        check_names(tuple(self.limits), where / "limits")
        for name in self.limits:
            if name not in PREDICTABLE:
                raise (where / "limits" / name).error(f"cannot be predicted. {suggest(name, PREDICTABLE)}")
        if self.twin_delay > self.delay:
            raise (where / "twin_delay").error(f"must not be over `delay`, {self.delay:g} s")

    @property
    def fields(self) -> tuple[str, ...]:
        """Return the fields of the state that the model reads and predicts, in the model's order."""
        return tuple(name for name in PREDICTABLE if name in self.limits)


@dataclass(frozen=True)
class GravitySettings:
    """Feedforward that carries the links' weight."""

    links: dict[str, tuple[NonNegative, float, float, float]]  # mass, and its centre in the link's frame
    acceleration: tuple[float, float, float] = (0.0, 0.0, -GRAVITY)  # in the base frame

    def validate(self, where: Where) -> None:
        """Refuse an empty or overlong list of links."""
        check_names(tuple(self.links), where / "links")


@dataclass(frozen=True)
class PolicySettings:
    """The policy's contract: its model, period, joints, gains, observations and action."""

    model: Path
    period: Period
    joints: tuple[str, ...]
    default_pose: PerJoint
    kp: NonNegativePerJoint
    kd: NonNegativePerJoint
    observations: tuple[TermSettings, ...] = ()  # only a policy with `images` may have none
    action: ActionSettings = ActionSettings()
    history: HistorySettings = HistorySettings()
    scale_first: bool = False  # scale a term and then clip it, not the other way round
    goal: GoalSettings | None = None
    input: str | None = None  # the network's names, where it has several
    output: str | tuple[str, ...] | None = None  # several are concatenated
    recurrent: dict[str, str] = field(default_factory=dict)  # input to the output that feeds it
    observation_range: ObservationRange | None = None
    start_delay: NonNegative = 0.0  # s in the default pose before the network's first step
    time_step: str | None = None  # the input that is given the number of steps so far
    arrays: dict[str, ArraySettings] = field(default_factory=dict)  # by topic
    stages: dict[str, StageSettings] = field(default_factory=dict)  # in the order that they run
    samples: Path | None = None  # reference samples from training
    gravity: GravitySettings | None = None
    residual: ResidualSettings | None = None
    initial_state: dict[str, float | bool | Values] = field(default_factory=dict)  # by input; default: zero
    cameras: dict[str, CameraSettings] = field(default_factory=dict)  # by name
    images: Images = field(default_factory=dict)
    inference_time: InferenceTime = 0.0  # that the models take on the robot's computer; lockstep plays it
    predictor: PredictorSettings | None = None

    @property
    def driven(self) -> tuple[str, ...]:
        """Return the joints that the action gives a target, in the action's order."""
        return self.joints if self.action.joints is None else self.action.joints

    @property
    def seen_cameras(self) -> tuple[str, ...]:
        """Return the cameras whose frames a network is given. Any other is only logged."""
        models: list[PolicySettings | StageSettings] = [self, *self.stages.values()]
        seen = {name for model in models for entry in model.images.values() for name in camera_names(entry)}
        seen.update(term.params["camera"] for term in self._all_terms if term.term == "image")
        return tuple(name for name in self.cameras if name in seen)

    @property
    def unread_stages(self) -> tuple[str, ...]:
        """Return the stages that no term and no feedback names."""
        read = [term.params.get("stage") for term in self._all_terms]
        read += [source.stage for stage in self.stages.values() for source in stage.feedback.values()]
        return tuple(name for name in self.stages if name not in read)

    @property
    def _all_terms(self) -> list[TermSettings]:
        terms = [*self.observations, *(term for stage in self.stages.values() for term in stage.observations)]
        terms += self.residual.observations if self.residual else ()
        return terms

    @property
    def first_action_time(self) -> float:
        """Return about how long after a run's start the network's first action is played in lockstep, in s."""
        if self.action.chunk.background:
            return self.start_delay + self.inference_time + self.period
        return self.start_delay

    @property
    def action_labels(self) -> tuple[str, ...]:
        """Return a name for each value of the action. A group's values stand where its first joint does."""
        labels: dict[str, tuple[str, ...]] = {name: (name,) for name in self.driven}
        for group in self.action.groups:
            labels |= dict.fromkeys(group.joints, ())
            labels[group.joints[0]] = group.labels
        return tuple(label for each in labels.values() for label in each)

    def validate(self, where: Where) -> None:
        """Refuse bad lists of joints and terms, bad topic names, and a margin with no samples."""
        check_names(self.joints, where / "joints")
        check_names(self.driven, where / "action.joints")
        if not self.observations and not self.images:
            raise (where / "observations").error(
                f"is required, and needs between 1 and {MAX_ENTRIES} entries, unless the policy has `images`"
            )
        if self.observations:
            _check_count(self.observations, where / "observations")
        for name in self.driven:
            if name not in self.joints:
                raise (where / "action.joints").error(
                    f"'{name}' is not among the policy's joints. {suggest(name, self.joints)}"
                )
        self._check_groups(where / "action")
        if isinstance(self.output, tuple):
            check_names(self.output, where / "output")
            if self.action.chunk.length > 1:
                raise (where / "output").error("must name one output, since the action comes in chunks")
        for name, stage in self.stages.items():
            for port, source in stage.feedback.items():
                if source.stage is not None and source.stage not in self.stages:
                    raise (where / "stages" / name / "feedback" / port).error(
                        f"'{source.stage}' is not a stage. {suggest(source.stage, self.stages)}"
                    )
        for topic in self.arrays:
            _check_topic(topic, where / "arrays" / topic)
        self._check_cameras(where)
        if self.predictor is not None and self.action.chunk.background:
            raise (where / "predictor").error(
                "cannot serve chunks that are computed in the background, which already skip their late actions"
            )
        if self.observation_range and self.observation_range.margin is not None and self.samples is None:
            raise (where / "observation_range.margin").error("needs policy.samples")

    def _check_cameras(self, where: Where) -> None:
        if len(self.cameras) > MAX_CAMERAS:
            raise (where / "cameras").error(f"takes at most {MAX_CAMERAS} cameras")
        for name, camera in self.cameras.items():
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise (where / "cameras" / name).error("a camera's name takes only letters, digits and _")
            _check_topic(camera.topic, where / "cameras" / name / "topic")
            for joint in camera.health.joints:
                if joint not in self.joints:
                    raise (where / "cameras" / name / "health.joints").error(
                        f"'{joint}' is not among the policy's joints. {suggest(joint, self.joints)}"
                    )
            for other_name, other in self.cameras.items():
                if other.topic == camera.topic and other.message != camera.message:
                    raise (where / "cameras" / name).error(
                        f"shares its topic with {other_name}, so it needs the same size, type and `compressed`"
                    )
        sections = [(where, self.images)]
        sections += [(where / "stages" / name, stage.images) for name, stage in self.stages.items()]
        for section, images in sections:
            for port, entry in images.items():
                check_names(camera_names(entry), section / "images" / port)
                for name in camera_names(entry):
                    if name not in self.cameras:
                        raise (section / "images" / port).error(
                            f"'{name}' is not under policy.cameras. {suggest(name, self.cameras)}"
                        )

    def _check_groups(self, where: Where) -> None:
        taken: set[str] = set()
        kinds: dict[str, tuple[ActionGroup, ...]] = {"ik": self.action.ik, "binary": self.action.binary}
        for key, groups in kinds.items():
            for index, group in enumerate(groups):
                own = where / key / index / "joints"
                check_names(group.joints, own)
                for name in group.joints:
                    if name not in self.driven:
                        raise own.error(
                            f"'{name}' is not among the driven joints. {suggest(name, self.driven)}"
                        )
                    if name in taken:
                        raise own.error(f"'{name}' is in another group already")
                taken.update(group.joints)
        check_names(self.action_labels, where)
