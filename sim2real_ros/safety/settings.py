"""The `safety` section of a deployment. An interlock that is left out is off, unless it has a default."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.capsules import Capsule
from sim2real_ros.robot.quantities import (
    NonNegative,
    NonNegativePerJoint,
    Period,
    PerJoint,
    Positive,
    PositivePerJoint,
    Share,
    Vector,
)


@dataclass(frozen=True)
class SafeStateSettings:
    """What the motors do after a stop. A legged robot damps. An arm holds, since damping would drop it."""

    shorthand = "kind"
    kind: Literal["hold", "damp"]
    kp: NonNegativePerJoint | None = None  # hold only; default: the policy's
    kd: PositivePerJoint | None = None  # default: the policy's
    grip: tuple[str, ...] | None = None  # joints, or patterns, that keep squeezing; default: see `find_grips`
    when_hot: Literal["hold", "lower"] = "hold"  # what a hold does once a motor is at its trip temperature


@dataclass(frozen=True)
class EnvelopeSettings:
    """The bounds on the commands of one mode, in SI units."""

    scale: Share | None = None  # of the limits below that are not given
    velocity: PositivePerJoint | None = None  # rad/s or m/s
    effort: PositivePerJoint | None = None  # N·m or N
    slew: PositivePerJoint | None = None  # rad/s or m/s at which the position target may move
    position_margin: PerJoint | None = None  # targets keep this far inside the range; negative: outside


@dataclass(frozen=True)
class Envelopes:
    """The envelope of each mode. A shadow run is judged against the powered one."""

    tethered: EnvelopeSettings = EnvelopeSettings()  # by default, half of powered
    powered: EnvelopeSettings = EnvelopeSettings()  # by default, the robot's limits


@dataclass(frozen=True)
class Timeouts:
    """How long each input may be silent before that is a fault, in s."""

    state: Positive = 0.1  # joints, IMU, odometry and current
    slow_state: Positive = 2.0  # temperature and voltage
    command: Positive | None = None  # default: five policy periods, and at least 0.1
    lease: Positive = 0.5
    estop: Positive = 0.5
    deadman: Positive | None = None  # the driver's; default: five command periods, and at least 0.1


@dataclass(frozen=True)
class BrakingSettings:
    """What decides how early a joint brakes for the end of its range."""

    deceleration: PositivePerJoint | None = None  # default: max_acceleration, or full speed to rest in 50 ms
    latency: NonNegative | None = None  # default: the command period


@dataclass(frozen=True)
class TemperatureSettings:
    """The levels at which a motor's temperature warns, derates and stops a run, in °C."""

    trip: PerJoint
    derate: PerJoint | None = None  # default: trip − 10
    warn: PerJoint | None = None  # default: trip − 20
    reset: PerJoint | None = None  # default: trip − 10
    source: Literal["sensor", "model", "both"] = "sensor"
    horizon: Positive = 30.0  # s: warn when the model sees a trip within this time


@dataclass(frozen=True)
class VoltageBand:
    """The battery's allowed voltage, in V."""

    min: Positive
    max: Positive


@dataclass(frozen=True)
class TrackingSettings:
    """Stops a run when a joint stays further than `error` from its target for `duration`."""

    error: PositivePerJoint  # rad or m
    duration: Positive = 0.25  # s


@dataclass(frozen=True)
class OscillationSettings:
    """Stops a run when a joint's velocity swings at `frequency` or faster, averaged over `window`."""

    velocity: PositivePerJoint  # only swings faster than this count
    frequency: Positive = 8.0  # Hz
    window: Positive = 0.5  # s


@dataclass(frozen=True)
class ZoneSettings:
    """A box that a frame, or whole links, must stay inside or outside, in m."""

    name: str
    keep: Literal["inside", "outside"]
    min: Vector
    max: Vector
    frame: str | None = None  # a link or site; default: the base, unless `links` is given
    space: Literal["base", "odometry"] | None = None  # default: odometry for the base, else base
    radius: NonNegative = 0.0  # of a ball around the frame's origin
    lookahead: NonNegative = 0.05  # s: also test where the frame is heading
    # Links, or patterns, whose capsules it applies to. Default: all for a box in the base frame to keep outside.
    links: str | tuple[str, ...] | None = None

    @property
    def has_ball(self) -> bool:
        """Return whether it watches a frame or the base, and not only links."""
        return self.frame is not None or self.links is None

    @property
    def in_odometry(self) -> bool:
        """Return whether the box is in the odometry frame, and not the base's."""
        return self.space == "odometry" or (self.frame is None and self.links is None)


@dataclass(frozen=True)
class CollisionSettings:
    """Keeps the links away from each other and from the zones."""

    shorthand = "enabled"
    enabled: bool = True
    margin: Annotated[float, Range(0.002, 0.5)] = 0.02  # m
    lookahead: Annotated[float, Range(0, 2)] = 0.05  # s at the present speed, on top of the stopping distance
    ignore: tuple[
        tuple[str, str], ...
    ] = ()  # pairs of links or patterns; one of the two may be a zone's name
    capsules: dict[str, tuple[Capsule, ...]] = field(default_factory=dict)  # by link, in place of its shapes


@dataclass(frozen=True)
class StartSettings:
    """The states from which the policy may take over a robot that stands or moves. `null` turns a bound off."""

    tilt: Positive | None = 0.3  # rad
    pose_error: Positive | None = 1.0  # rad or m of any joint from the policy's default pose
    speed: Positive | None = 0.3  # m/s of the base, at a switch
    recovery: bool = False  # it starts from a fall, so no bound applies, and the robot is not stood up first


@dataclass(frozen=True)
class SafetySettings:
    """The whole `safety` section. `deployment.safety_limits` resolves it into `SafetyLimits`."""

    safe_state: SafeStateSettings
    command_period: Period | None = None  # default: the policy's period, and at most 0.02
    blend_time: NonNegative = 0.5  # s
    halt_time: NonNegative = 1.0  # s of a zero velocity goal before an ordinary stop
    ramp_time: Positive = 0.5  # s
    envelopes: Envelopes = Envelopes()
    # Whether position targets may pass the joint's range. The default depends on the file's version.
    targets: Literal["inside", "free"] | None = None
    timeouts: Timeouts = Timeouts()
    braking: BrakingSettings = BrakingSettings()
    position_tolerance: NonNegativePerJoint | None = None  # past the range; default 0.1 rad or 5 mm
    overspeed: Positive = 1.25  # times the envelope's velocity
    overspeed_patience: Annotated[float, Range(0, 0.1)] = 0.0  # s that it may last, at up to twice that level
    runaway: PositivePerJoint | None = None  # a target this far past the range; default 2 rad or the travel
    heartbeat_from: Literal["shadow", "tethered", "powered"] = "powered"
    observation_patience: NonNegative = 0.2  # s outside the reference range
    derating_floor: Share = 0.5  # of the effort limit, at the trip level
    tilt: Positive | None = None  # rad
    temperature: TemperatureSettings | None = None
    voltage: VoltageBand | None = None
    tracking: TrackingSettings | None = None
    oscillation: OscillationSettings | None = None
    zones: tuple[ZoneSettings, ...] = ()
    start: StartSettings = StartSettings()
    following: bool | None = None  # whether a position servo that does not follow stops the run
    collisions: CollisionSettings | None = None  # default: on for a fixed base, from version 2
