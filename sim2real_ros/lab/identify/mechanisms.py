"""Every mechanism that the fit can name: where to look for it, what reveals it, and what to do about it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """How large things are at one joint or link, so that no search depends on the robot's size."""

    torque: float = 1.0  # rms
    peak_torque: float = 1.0
    speed: float = 1.0  # rms
    peak_speed: float = 1.0
    acceleration: float = 1.0  # rms
    inertia: float = 1.0
    stiffness: float = 0.0  # kp × gain
    damping: float = 0.0  # kd × gain
    gain: float = 1.0
    lowest: float = 0.0
    highest: float = 0.0
    mass: float = 1.0
    length: float = 1.0


@dataclass(frozen=True)
class Mechanism:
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

    @property
    def resolution(self) -> float:
        """An interval narrower than this share of the size determines a value, however small the value is."""
        return {"armature": 0.06, "encoder_bias": 0.1}.get(self.name, 0.25)

    @property
    def price(self) -> float:
        """The share of the squared error that it must explain. Where two fit alike, the commoner wins."""
        return 0.01 if self.name in COMMON else 0.04

    def surprise(self, value: float) -> float:
        """An extra price for values that could soak up other errors, and that real robots seldom have."""
        if self.field == "loop_bias":  # only gravity reveals it
            return self.price * (value / 0.05) ** 2
        if self.field == "gain":  # with every mass and torque scaled to match, any gain moves the same
            return min(0.2 * math.log(max(value, 1e-9)) ** 2, 0.08)
        return 0.2 if self.field == "delay" and value < -0.002 else 0.0


_TIMES = (0.1, 0.4, 1, 2.5, 6)
_WIDE = (0, 0.1, 0.4, 1.5, 5)
_LIMITS = (0.1, 0.25, 0.45, 0.65, 0.85)
_SWEEPS = "slow sweeps both ways, at two or more speeds (excite --parts sweeps)"
_CHIRP = "a chirp or steps that reach past the joint's natural frequency (excite --parts chirp)"
_POSES = "still poses across the joint's range, with gravity pulling both ways (excite --parts poses)"
_BACKLASH = "Simulate the backlash in training, approach goals from one side, or tighten the transmission."
_BIAS = "Zero the encoder again, or subtract the bias in the driver. Randomize it in training."
_STOP = "The joint meets something short of the model's limit. Clear it, or narrow the limit in training."


def _inertia(sizes: Sizes) -> float:
    """A geared motor can outweigh a light link many times, and then shows in the torque."""
    return min(max(0.5 * sizes.inertia, 0.05 * sizes.torque / sizes.acceleration), 0.5 * sizes.inertia + 0.02)


def _reach(sizes: Sizes) -> float:
    return 0.1 * (sizes.highest - sizes.lowest) + 1e-3


# Those that every report gives come first, in their more common form.
JOINT_MECHANISMS = (
    Mechanism(
        "delay", "delay", "s", lambda z: 0.02, _TIMES, _CHIRP,
        "Shorten the path from command to motor, and train with delays of up to twice this one.", high=0.3,
    ),
    Mechanism(
        "lag", "lag", "s", lambda z: 0.02, _TIMES, _CHIRP,
        "Look for a filter in the driver. Otherwise filter the actions by this time constant in training.",
        high=2.0,
    ),
    Mechanism(
        "gain", "gain", "", lambda z: z.gain, (0.01, 0.03, 0.1, 0.3, 0.6, 0.85, 1.2, 2), _POSES,
        "Check kp's units, the torque constant and the supply voltage. Scale the gains by this in training.",
        low=1e-5, high=1e3,
    ),
    Mechanism(
        "coulomb_friction", "coulomb_friction", "N·m", lambda z: 0.3 * z.torque, _WIDE, _SWEEPS,
        "Set the joint's friction in the training model and randomize around it, or compensate for it.",
    ),
    Mechanism(
        "viscous_damping", "viscous_damping", "N·m·s/rad", lambda z: 0.5 * z.torque / z.speed, _WIDE,
        "sweeps at slow and fast speeds, and a chirp",
        "Set the joint's damping in the training model. Check that kd is counted once.",
    ),
    Mechanism(
        "armature", "armature", "kg·m²", _inertia, _WIDE, _CHIRP,
        "Set the joint's armature, rotor inertia × gear ratio², in the training model.",
    ),
    Mechanism(
        "backlash", "travel_backlash", "rad", lambda z: 0.02, (0.2, 0.8, 2.5),
        "small, slow reversals, and a chirp", _BACKLASH, high=0.2,
    ),
    Mechanism(
        "encoder_bias", "loop_bias", "rad", lambda z: 0.05, (-2, -0.4, 0.4, 2), _POSES, _BIAS, -0.2, 0.2
    ),
    Mechanism(
        "backlash", "load_backlash", "rad", lambda z: 0.02, (0.2, 0.8, 2.5),
        "small, slow reversals, and a chirp", _BACKLASH, high=0.2,
    ),
    Mechanism("encoder_bias", "reading_bias", "rad", lambda z: 0.05, (-0.4, 0.4), _POSES, _BIAS, -0.2, 0.2),
    Mechanism(
        "static_friction", "static_friction", "N·m", lambda z: 0.3 * z.torque, (0.1, 0.4, 1.5),
        "very slow ramps from rest",
        "The joint sticks before it slips. Simulate it in training, or add a small dither.",
    ),
    Mechanism(
        "load_friction", "load_friction", "", lambda z: 0.3, (0.2, 0.8, 2), "slow sweeps under two loads",
        "The gearbox loses a share of the torque. Train on the twin, or keep heavy poses short.", high=0.9,
    ),
    Mechanism(
        "compliance", "compliance", "rad/(N·m)", lambda z: 0.5 / z.stiffness, (0.2, 1),
        "the same loaded poses at two values of kp",
        "The transmission yields under load. Train on the twin; a higher kp will not cure it.",
    ),
    Mechanism(
        "back_emf", "back_emf", "N·m·s/rad", lambda z: 0.5 * z.torque / z.speed, (0.1, 0.5, 2),
        "a free swing with the motor switched off",
        "The motor brakes itself while powered. Add this to the damping in training.",
    ),
    Mechanism(
        "effort_limit", "effort_limit", "N·m", lambda z: z.peak_torque, _LIMITS,
        "steps large enough to saturate the motor",
        "The motor saturates here. Use this limit in training, or check its current limit and supply.",
        low=1e-6,
    ),
    Mechanism(
        "no_load_speed", "no_load_speed", "rad/s", lambda z: z.peak_speed, (0.9, 1.1, 1.5, 2.5),
        "long, fast strokes near the motor's top speed",
        "Torque fades with speed. Use a DC motor model in training, or raise the supply voltage.", low=1e-3,
    ),
    Mechanism(
        "command_rate_limit", "command_rate_limit", "rad/s", lambda z: z.peak_speed, (0.5, 0.8, 1.2, 2.5),
        "large steps",
        "The servo ramps its target. Raise its profile velocity, or limit the actions' rate in training.",
        low=1e-3,
    ),
    Mechanism(
        "thermal_derating", "thermal_derating", "1/(N·m)²", lambda z: 1 / z.torque**2, (0.2, 1.5),
        "several minutes under a heavy load, from cold",
        "The motor weakens as it warms. Cool it, or penalize sustained torque in training.",
    ),
    Mechanism(
        "lower_stop", "lower_stop", "rad", _reach, (0.3, 0.8, 1.5, 2.5),
        "a gentle push against the lower stop", _STOP, -math.inf, origin=lambda z: z.lowest,
    ),
    Mechanism(
        "upper_stop", "upper_stop", "rad", _reach, (-0.3, -0.8, -1.5, -2.5),
        "a gentle push against the upper stop", _STOP, -math.inf, origin=lambda z: z.highest,
    ),
    Mechanism(
        "stop_stiffness", "stop_stiffness", "N·m/rad", lambda z: 1e4 * z.inertia, (0.1, 0.4, 3),
        "pushes of several strengths against a stop", _STOP, low=1e-6,
    ),
)  # fmt: skip
CORE = JOINT_MECHANISMS[:8]
COMMON = frozenset(mechanism.name for mechanism in CORE)

# Mass scales the inertia with it, and `inertia` scales what is left, so any values give a real body.
BODY_MECHANISMS = (
    Mechanism(
        "mass", "mass", "kg", lambda z: z.mass, (0.6, 0.9, 1.3, 2.5), _POSES,
        "Weigh the link and what it carries, correct the model, and randomize its mass.", low=1e-6,
    ),
    *(
        Mechanism(
            "center_of_mass", f"center_of_mass_{axis}", "m", lambda z: 0.3 * z.length, (-0.3, 0.3), _POSES,
            "Look for a tool, cable or payload that the model lacks, and move its centre of mass.",
            low=-math.inf,
        )
        for axis in "xyz"
    ),
    Mechanism(
        "inertia", "inertia_scale", "", lambda z: 1.0, (0.5, 2), "fast moves of all joints together",
        "Correct the link's inertia in the model.", low=0.1, high=10.0,
    ),
)  # fmt: skip

NAMES = tuple(dict.fromkeys(mechanism.name for mechanism in (*JOINT_MECHANISMS, *BODY_MECHANISMS)))
# What torques and positions reveal without commands, and what two logs reveal without a model.
FROM_TORQUE = (
    "coulomb_friction", "viscous_damping", "armature", "static_friction", "load_friction",
    "mass", "center_of_mass", "inertia",
)  # fmt: skip
FROM_SIGNALS = ("delay", "lag", "travel_backlash", "reading_bias")
