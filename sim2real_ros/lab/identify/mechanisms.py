"""Every mechanism that the fit can name: where to look for it, what reveals it, and what to do about it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """Typical magnitudes at one joint or link, in SI units, so that no search depends on the robot's size."""

    torque: float = 1.0  # rms
    peak_torque: float = 1.0
    speed: float = 1.0  # rms
    peak_speed: float = 1.0
    acceleration: float = 1.0  # rms
    inertia: float = 1.0
    stiffness: float = 0.0  # kp × gain
    damping: float = 0.0  # kd × gain
    gain: float = 1.0
    lowest: float = 0.0  # position
    highest: float = 0.0
    mass: float = 1.0
    length: float = 1.0


@dataclass(frozen=True)
class Mechanism:
    """One physical effect that the fit can name, with the bounds `low` and `high` on its value."""

    name: str  # in reports and in the calibration
    field: str  # in the fit; two forms of a mechanism share a name
    unit: str
    size: Callable[[Sizes], float]  # a large but plausible value
    starts: Sequence[float]  # where searches begin, as multiples of the size
    motion: str  # what would determine it
    remedy: str
    low: float = 0.0
    high: float = math.inf
    origin: Callable[[Sizes], float] = lambda sizes: 0.0  # what the starts are measured from
    details: tuple[Mechanism, ...] = ()  # further values that are fitted whenever this one is

    @property
    def stored_as(self) -> str:
        """Return the name of its value in a calibration."""
        return self.field if self.details else self.name

    @property
    def resolution(self) -> float:
        """Return the share of the size below which an interval's half-width determines any value."""
        return {"armature": 0.06, "encoder_bias": 0.1}.get(self.name, 0.25)

    @property
    def penalty(self) -> float:
        """Return the penalty for using it: the share of the squared error that it must explain.

        Of two mechanisms that fit alike, the commoner then wins. One with several values can imitate much.
        """
        if self.details:
            return 0.25
        if self.name in LIMITS:  # it acts on few samples, and one that is false caps a simulated robot
            return 0.1
        return 0.01 if self.name in (*COMMON, "ratio_error") else 0.04

    def rarity_penalty(self, value: float) -> float:
        """Return an extra penalty for a value that could absorb other errors, and that real robots seldom have."""
        if self.field == "loop_bias":  # only gravity reveals it
            return self.penalty * (value / 0.05) ** 2
        if self.field == "gain":  # with every mass and torque scaled to match, any gain moves the same
            return min(0.2 * math.log(max(value, 1e-9)) ** 2, 0.08)
        if self.field == "delay" and value < -0.002:
            return 0.2
        return 0.0


FEWEST_COGGING_CYCLES = 5.5  # in a turn: the simplest motor, with three slots and two poles, has six
_TIME_STARTS = (0.1, 0.4, 1, 2.5, 6)
_WIDE_STARTS = (0, 0.1, 0.4, 1.5, 5)
_LIMIT_STARTS = (0.1, 0.25, 0.45, 0.65, 0.85)
_SWEEPS = "slow sweeps both ways, at two or more speeds (excite --parts sweeps)"
_CHIRP = "a chirp or steps that reach past the joint's natural frequency (excite --parts chirp)"
_POSES = "still poses across the joint's range, with gravity pulling both ways (excite --parts poses)"
_BACKLASH_REMEDY = (
    "Simulate the backlash in training, approach goals from one side, or tighten the transmission."
)
_BIAS_REMEDY = "Zero the encoder again, or subtract the bias in the driver. Randomize it in training."
_STOP_REMEDY = (
    "The joint meets something short of the model's limit. Clear it, or narrow the limit in training."
)


def _armature_size(sizes: Sizes) -> float:
    """Return a large but plausible armature, in kg·m².

    A geared motor can outweigh a light link many times, and then shows in the torque.
    """
    from_link = 0.5 * sizes.inertia
    from_torque = 0.05 * sizes.torque / sizes.acceleration
    return min(max(from_link, from_torque), from_link + 0.02)


def _tenth_of_travel(sizes: Sizes) -> float:
    return 0.1 * (sizes.highest - sizes.lowest) + 1e-3


def detail(
    field: str,
    unit: str,
    size: Callable[[Sizes], float],
    motion: str,
    starts: Sequence[float] = (),
    low: float = -math.inf,
    high: float = math.inf,
) -> Mechanism:
    """Return a value that is only fitted beside a mechanism's own, and is never named as a cause."""
    return Mechanism(field, field, unit, size, starts, motion, remedy="", low=low, high=high)


# Those that every report gives come first, in their more common form.
JOINT_MECHANISMS = (
    Mechanism(
        name="delay",
        field="delay",
        unit="s",
        size=lambda sizes: 0.02,
        starts=_TIME_STARTS,
        motion=_CHIRP,
        remedy="Shorten the path from command to motor, and train with delays of up to twice this one.",
        high=0.3,
    ),
    Mechanism(
        name="lag",
        field="lag",
        unit="s",
        size=lambda sizes: 0.02,
        starts=_TIME_STARTS,
        motion=_CHIRP,
        remedy="Look for a filter in the driver. Otherwise filter the actions by this time constant in training.",
        high=2.0,
    ),
    Mechanism(
        name="gain",
        field="gain",
        unit="",
        size=lambda sizes: sizes.gain,
        starts=(0.01, 0.03, 0.1, 0.3, 0.6, 0.85, 1.2, 2),
        motion=_POSES,
        remedy="Check kp's units, the torque constant and the supply voltage. Scale the gains by this in training.",
        low=1e-5,
        high=1e3,
    ),
    Mechanism(
        name="coulomb_friction",
        field="coulomb_friction",
        unit="N·m",
        size=lambda sizes: 0.3 * sizes.torque,
        starts=_WIDE_STARTS,
        motion=_SWEEPS,
        remedy="Set the joint's friction in the training model and randomize around it, or compensate for it.",
    ),
    Mechanism(
        name="viscous_damping",
        field="viscous_damping",
        unit="N·m·s/rad",
        size=lambda sizes: 0.5 * sizes.torque / sizes.speed,
        starts=_WIDE_STARTS,
        motion="sweeps at slow and fast speeds, and a chirp",
        remedy="Set the joint's damping in the training model. Check that kd is counted once.",
    ),
    Mechanism(
        name="armature",
        field="armature",
        unit="kg·m²",
        size=_armature_size,
        starts=_WIDE_STARTS,
        motion=_CHIRP,
        remedy="Set the joint's armature, rotor inertia × gear ratio², in the training model.",
    ),
    Mechanism(
        name="backlash",
        field="travel_backlash",
        unit="rad",
        size=lambda sizes: 0.02,
        starts=(0.2, 0.8, 2.5),
        motion="small, slow reversals, and a chirp",
        remedy=_BACKLASH_REMEDY,
        high=0.2,
    ),
    Mechanism(
        name="encoder_bias",
        field="loop_bias",
        unit="rad",
        size=lambda sizes: 0.05,
        starts=(-2, -0.4, 0.4, 2),
        motion=_POSES,
        remedy=_BIAS_REMEDY,
        low=-0.2,
        high=0.2,
    ),
    Mechanism(
        name="backlash",
        field="load_backlash",
        unit="rad",
        size=lambda sizes: 0.02,
        starts=(0.2, 0.8, 2.5),
        motion="small, slow reversals, and a chirp",
        remedy=_BACKLASH_REMEDY,
        high=0.2,
    ),
    Mechanism(
        name="encoder_bias",
        field="reading_bias",
        unit="rad",
        size=lambda sizes: 0.05,
        starts=(-0.4, 0.4),
        motion=_POSES,
        remedy=_BIAS_REMEDY,
        low=-0.2,
        high=0.2,
    ),
    Mechanism(
        name="static_friction",
        field="static_friction",
        unit="N·m",
        size=lambda sizes: 0.3 * sizes.torque,
        starts=(0.1, 0.4, 1.5),
        motion="very slow ramps from rest",
        remedy="The joint sticks before it slips. Simulate it in training, or add a small dither.",
    ),
    Mechanism(
        name="load_friction",
        field="load_friction",
        unit="",
        size=lambda sizes: 0.3,
        starts=(0.2, 0.8, 2),
        motion="slow sweeps under two loads",
        remedy="The gearbox loses a share of the torque. Train on the twin, or keep heavy poses short.",
        high=0.9,
    ),
    Mechanism(
        name="compliance",
        field="compliance",
        unit="rad/(N·m)",
        size=lambda sizes: 0.5 / sizes.stiffness,
        starts=(0.2, 1),
        motion="the same loaded poses at two values of kp",
        remedy="The transmission yields under load. Train on the twin; a higher kp will not cure it.",
    ),
    Mechanism(
        name="back_emf",
        field="back_emf",
        unit="N·m·s/rad",
        size=lambda sizes: 0.5 * sizes.torque / sizes.speed,
        starts=(0.1, 0.5, 2),
        motion="a free swing with the motor switched off",
        remedy="The motor brakes itself while powered. Add this to the damping in training.",
    ),
    Mechanism(
        name="effort_limit",
        field="effort_limit",
        unit="N·m",
        size=lambda sizes: sizes.peak_torque,
        starts=_LIMIT_STARTS,
        motion="steps large enough to saturate the motor",
        remedy="The motor saturates here. Use this limit in training, or check its current limit and supply.",
        low=1e-6,
    ),
    Mechanism(
        name="no_load_speed",
        field="no_load_speed",
        unit="rad/s",
        size=lambda sizes: sizes.peak_speed,
        starts=(0.9, 1.1, 1.5, 2.5),
        motion="long, fast strokes near the motor's top speed",
        remedy="Torque fades with speed. Use a DC motor model in training, or raise the supply voltage.",
        low=1e-3,
    ),
    Mechanism(
        name="command_rate_limit",
        field="command_rate_limit",
        unit="rad/s",
        size=lambda sizes: sizes.peak_speed,
        starts=(0.5, 0.8, 1.2, 2.5),
        motion="large steps",
        remedy="The servo ramps its target. Raise its profile velocity, or limit the actions' rate in training.",
        low=1e-3,
    ),
    Mechanism(
        name="thermal_derating",
        field="thermal_derating",
        unit="1/(N·m)²",
        size=lambda sizes: 1 / sizes.torque**2,
        starts=(0.2, 1.5),
        motion="several minutes under a heavy load, from cold",
        remedy="The motor weakens as it warms. Cool it, or penalize sustained torque in training.",
    ),
    Mechanism(
        name="lower_stop",
        field="lower_stop",
        unit="rad",
        size=_tenth_of_travel,
        starts=(0.3, 0.8, 1.5, 2.5),
        motion="a gentle push against the lower stop",
        remedy=_STOP_REMEDY,
        low=-math.inf,
        origin=lambda sizes: sizes.lowest,
    ),
    Mechanism(
        name="upper_stop",
        field="upper_stop",
        unit="rad",
        size=_tenth_of_travel,
        starts=(-0.3, -0.8, -1.5, -2.5),
        motion="a gentle push against the upper stop",
        remedy=_STOP_REMEDY,
        low=-math.inf,
        origin=lambda sizes: sizes.highest,
    ),
    Mechanism(
        name="stop_stiffness",
        field="stop_stiffness",
        unit="N·m/rad",
        size=lambda sizes: 1e4 * sizes.inertia,
        starts=(0.1, 0.4, 3),
        motion="pushes of several strengths against a stop",
        remedy=_STOP_REMEDY,
        low=1e-6,
    ),
    Mechanism(
        name="integral_gain",
        field="integral_gain",
        unit="N·m/(rad·s)",
        size=lambda sizes: 2 * sizes.stiffness / sizes.gain,
        starts=(0.2, 1.0),
        motion="loaded poses that are held for several seconds",
        remedy="The servo integrates its error. Set its integral gain to zero, or train on the twin.",
    ),
    Mechanism(
        name="gravity_compensation",
        field="gravity_compensation",
        unit="",
        size=lambda sizes: 1.0,
        starts=(0.5, 1.0),
        motion=_POSES,
        remedy="The controller adds the links' weight. Compensate gravity in training too, or switch it off.",
        high=2.0,
    ),
    Mechanism(
        name="spring",
        field="spring",
        unit="N·m/rad",
        size=lambda sizes: sizes.torque,
        starts=(),
        motion=_POSES,
        remedy="Look for a cable, hose or spring across the joint. Free it, or add this stiffness in training.",
        details=(detail("spring_preload", "N·m", lambda sizes: 0.3 * sizes.torque, _POSES),),
    ),
    Mechanism(
        name="cogging",
        field="cogging",
        unit="N·m",
        size=lambda sizes: 0.3 * sizes.torque,
        starts=(),
        motion=_SWEEPS,
        remedy="The torque ripples with the position. Have the drive compensate for it, or train on the twin.",
        details=(
            detail("cogging_cycles", "1/rad", lambda sizes: 2.0, _SWEEPS, low=FEWEST_COGGING_CYCLES),
            detail("cogging_phase", "rad", lambda sizes: 2.0, _SWEEPS),
        ),
    ),
    Mechanism(
        name="stribeck",
        field="static_friction",
        unit="N·m",
        size=lambda sizes: 0.3 * sizes.torque,
        starts=(0.3, 1.2),
        motion=_SWEEPS,
        remedy="Friction falls as the joint speeds up. Train on the twin, or check the lubricant and seals.",
        details=(detail("stribeck_speed", "rad/s", lambda sizes: sizes.speed, _SWEEPS, (0.25, 0.6), 0.005),),
    ),
)
# These start from infinity, or from far beyond the motion.
LIMITS = ("effort_limit", "no_load_speed", "command_rate_limit", "lower_stop", "upper_stop")
CORE = JOINT_MECHANISMS[:8]
COMMON = frozenset(mechanism.name for mechanism in CORE)

# Mass scales the inertia with it, and `inertia` scales what is left, so any values give a real body.
BODY_MECHANISMS = (
    Mechanism(
        name="mass",
        field="mass",
        unit="kg",
        size=lambda sizes: sizes.mass,
        starts=(0.6, 0.9, 1.3, 2.5),
        motion=_POSES,
        remedy="Weigh the link and what it carries, correct the model, and randomize its mass.",
        low=1e-6,
    ),
    *(
        Mechanism(
            name="center_of_mass",
            field=f"center_of_mass_{axis}",
            unit="m",
            size=lambda sizes: 0.3 * sizes.length,
            starts=(-0.3, 0.3),
            motion=_POSES,
            remedy="Look for a tool, cable or payload that the model lacks, and move its centre of mass.",
            low=-math.inf,
        )
        for axis in "xyz"
    ),
    Mechanism(
        name="inertia",
        field="inertia_scale",
        unit="",
        size=lambda sizes: 1.0,
        starts=(0.5, 2),
        motion="fast moves of all joints together",
        remedy="Correct the link's inertia in the model.",
        low=0.1,
        high=10.0,
    ),
)

_BOTH_LOADS = "the same motion with the load and without it"
# A point mass on an end link, which is there from one time to another.
PAYLOAD_CHANGE = Mechanism(
    name="payload_change",
    field="payload_change",
    unit="kg",
    size=lambda sizes: sizes.mass,
    starts=(),
    motion=_BOTH_LOADS,
    remedy="The robot picks up or puts down a load. Train with it, or fit the twin on a log without it.",
    details=(
        *(detail(f"payload_{axis}", "m", lambda sizes: 0.3 * sizes.length, _BOTH_LOADS) for axis in "xyz"),
        detail("payload_from", "s", lambda sizes: 1.0, _BOTH_LOADS),
        detail("payload_until", "s", lambda sizes: 1.0, _BOTH_LOADS),
    ),
)
# The moment may be among held-out samples, so these are fitted only where none is held out.
PAYLOAD_TIMES = ("payload_from", "payload_until")
BASE_TILT = Mechanism(
    name="base_tilt",
    field="base_roll",
    unit="rad",
    size=lambda sizes: 0.1,
    starts=(),
    motion=_POSES,
    remedy="Level the base, or tilt gravity by as much in training.",
    low=-0.5,
    high=0.5,
    details=(detail("base_pitch", "rad", lambda sizes: 0.1, _POSES, low=-0.5, high=0.5),),
)
# What is left of a gear ratio that was mended in the log, by its side. It is fitted so that nothing stands in for it.
RATIO_ERRORS = {
    side: Mechanism(
        "ratio_error", f"{side}_ratio_error", "", lambda sizes: 0.01, (-1, 1), _POSES, "", -0.1, 0.1
    )
    for side in ("reading", "command")
}

_ALL = (*JOINT_MECHANISMS, *BODY_MECHANISMS, PAYLOAD_CHANGE, BASE_TILT)
NAMES = tuple(dict.fromkeys(mechanism.name for mechanism in _ALL))
# What torques and positions reveal without commands, and what two logs reveal without a model.
FROM_TORQUE = (
    "coulomb_friction",
    "viscous_damping",
    "armature",
    "static_friction",
    "load_friction",
    "mass",
    "center_of_mass",
    "inertia",
)
FROM_SIGNALS = ("delay", "lag", "travel_backlash", "reading_bias")
