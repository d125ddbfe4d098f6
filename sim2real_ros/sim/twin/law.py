"""One joint's actuator and encoder, as compiled scalar functions.

The simulators and the fit both run these functions, so what is identified is what is simulated.
`p` is one record of `PARAMETERS` and `s` one of `STATE`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.robot.calibration import JointTwin

numba = require("numba", "sim")

# The fields that `JointTwin` holds under the same name.
SHARED = (
    "delay",
    "lag",
    "command_rate_limit",
    "gain",
    "back_emf",
    "effort_limit",
    "stall_effort",
    "no_load_speed",
    "thermal_derating",
    "thermal_time_constant",
    "compliance",
    "coulomb_friction",
    "static_friction",
    "stribeck_speed",
    "load_friction",
    "viscous_damping",
    "armature",
    "lower_stop",
    "upper_stop",
    "stop_stiffness",
    "integral_gain",
    "gravity_compensation",
    "spring",
    "spring_preload",
    "cogging",
    "cogging_cycles",
    "cogging_phase",
)
# Backlash and encoder bias have a field for each of their two forms.
_FORMS = ("travel_backlash", "load_backlash", "loop_bias", "reading_bias")
# The last two are only a fit's: the relative error that is left in a gear ratio which was mended in the log.
FIELDS = (*SHARED, *_FORMS, "reading_ratio_error", "command_ratio_error")
PARAMETERS = np.dtype([(name, np.float64) for name in FIELDS])
_UNLIMITED = ("command_rate_limit", "effort_limit", "stall_effort", "no_load_speed", "upper_stop")
_NO_EFFECT = {**dict.fromkeys(FIELDS, 0.0), **dict.fromkeys(_UNLIMITED, math.inf), "lower_stop": -math.inf}
_in_order: Callable[[dict[str, Any]], tuple[float, ...]] = operator.itemgetter(*FIELDS)
STATE = np.dtype(
    [
        ("blend", np.float64),  # the share of the way to its input that the lag goes in one step
        ("trail", np.float64),  # the share of that way that is left, averaged over the step
        ("ramp", np.float64),  # the position target after the rate limit
        ("slow_target", np.float64),  # the lag's outputs at the step's end
        ("slow_push", np.float64),
        ("target", np.float64),  # the lag's outputs, averaged over the step
        ("push", np.float64),
        ("torque", np.float64),  # the motor's, at the last step
        ("wanted", np.float64),  # the torque before the motor's limits
        ("heat", np.float64),  # the filtered square of the torque
        ("link", np.float64),  # the position on the encoder's side of the backlash
        ("stiffness", np.float64),  # the torque's slope against position, negated
        ("damping", np.float64),  # and against velocity
        ("integral", np.float64),  # the torque that the integrator asks for
        ("weight", np.float64),  # the torque that holds the described model up; the caller sets it
    ]
)
_STOP_DAMPING = 0.002  # s: a stop's damping over its stiffness


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function to machine code, which is kept on disk between runs where there is a folder for it."""
    return _compile(function, fastmath={"contract", "arcp"})


def compiled_as_written(function: Callable[..., Any]) -> Any:
    """Do as `compiled`, but round after each operation, as NumPy does."""
    return _compile(function, fastmath=False)


def _compile(function: Callable[..., Any], fastmath: set[str] | bool) -> Any:
    options = {"error_model": "numpy", "fastmath": fastmath, "nogil": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)


_inlined = numba.njit(inline="always", error_model="numpy")


def parameters(twin: JointTwin, **described: float) -> Any:
    """Return a twin as one record of `PARAMETERS`. A value that it lacks comes from `described`, or has no effect."""
    return np.array(parameter_values(twin, **described), PARAMETERS)


def parameter_values(twin: JointTwin, **described: float) -> tuple[float, ...]:
    """Return the same as `parameters`, as plain numbers in the order of `FIELDS`."""
    given = {name: value for name, value in vars(twin).items() if value is not None}
    values = _NO_EFFECT | described | given
    values[f"{twin.backlash_form}_backlash"] = twin.backlash
    values["loop_bias" if twin.encoder_in_loop else "reading_bias"] = twin.encoder_bias
    return _in_order(values)


@_inlined
def clamp(value: float, limit: float) -> float:
    """Return `value`, limited to ± `limit`."""
    return min(max(value, -limit), limit)


@_inlined
def tune(p: Any, s: Any, dt: float) -> None:
    """Store the lag's exact response to an input held for one step: at the step's end, and on average."""
    s.blend = -math.expm1(-dt / p.lag) if p.lag > 0 else 1.0
    s.trail = s.blend * p.lag / dt


@_inlined
def begin(s: Any, position: float, target: float, push: float) -> None:
    """Start the state at this position, as if the command had always been `target` and `push`."""
    s.ramp = target
    s.slow_target = target
    s.target = target
    s.slow_push = push
    s.push = push
    s.torque = 0.0
    s.link = position
    s.integral = 0.0


@_inlined
def shape(p: Any, s: Any, target: float, push: float, dt: float) -> None:
    """Rate-limit and lag a delayed command. `push` is kd × the velocity target, plus the feedforward."""
    s.ramp += clamp(target - s.ramp, p.command_rate_limit * dt)
    s.target = s.ramp + (s.slow_target - s.ramp) * s.trail
    s.push = push + (s.slow_push - push) * s.trail
    s.slow_target += (s.ramp - s.slow_target) * s.blend
    s.slow_push += (push - s.slow_push) * s.blend


@_inlined
def motor_torque(p: Any, s: Any, q: float, v: float, kp: float, kd: float, dt: float) -> float:
    """Return the torque that the motor delivers. Its slopes against q and v stay in `s`, for an implicit step."""
    strength = 1.0
    if p.thermal_derating > 0:
        s.heat += (s.torque * s.torque - s.heat) * min(dt / p.thermal_time_constant, 1.0)
        strength = 1 / (1 + p.thermal_derating * s.heat)
    gain = p.gain * strength
    error = s.target - q - p.loop_bias
    powered = kp > 0 or kd > 0 or s.push != 0
    asked = kp * (error - clamp(error, 0.5 * p.load_backlash)) - kd * v + s.push
    if p.gravity_compensation > 0 and powered:
        asked += p.gravity_compensation * s.weight
    if p.integral_gain > 0:
        growth = p.integral_gain * error * dt
        # The integrator winds up no further than the motor can follow, and empties when the loop opens.
        s.integral = clamp(s.integral + growth, p.effort_limit / p.gain) if kp > 0 else 0.0
        asked += s.integral - 0.5 * growth if kp > 0 else 0.0
    torque = gain * asked
    if p.compliance > 0:
        # The loop closes on a light motor that leads the link by compliance × torque.
        memory = gain * kd * p.compliance / dt
        softening = 1 / (1 + gain * kp * p.compliance + memory)
        torque = (torque + memory * s.torque) * softening
        gain *= softening
    s.wanted = torque
    limited = clamp(torque, p.effort_limit * strength)
    if p.no_load_speed < math.inf and limited * v > 0:
        stall = p.stall_effort if p.stall_effort < math.inf else p.effort_limit
        spare = 1 - abs(v) / p.no_load_speed
        limited = clamp(limited, stall * strength * spare) if spare > 0 else 0.0
    slope = gain if limited == torque else 0.0  # a saturated motor does not respond
    emf = p.back_emf if powered else 0.0
    s.stiffness = slope * kp
    s.damping = slope * kd + emf
    s.torque = limited - emf * v
    return s.torque


@_inlined
def dry_friction(p: Any, torque: float, v: float) -> float:
    """Return the most that friction can hold against, at this motor torque and speed."""
    friction = p.coulomb_friction + p.load_friction * abs(torque)
    if p.static_friction > 0 and abs(v) < 4 * p.stribeck_speed:
        friction += p.static_friction * math.exp(-((v / p.stribeck_speed) ** 2))
    return friction


@_inlined
def passive_torque(p: Any, q: float) -> float:
    """Return the torque that depends on the position alone: that of a spring, and cogging."""
    torque = p.spring_preload - p.spring * q
    if p.cogging > 0:
        torque += p.cogging * math.sin(p.cogging_cycles * q + p.cogging_phase)
    return torque


@_inlined
def stop_torque(p: Any, q: float, v: float, stiffest: float) -> float:
    """Return the torque of the joint's stops: a lightly damped spring that only pushes.

    `stiffest` is the most that the integrator can bear.
    """
    q += p.loop_bias
    if p.lower_stop <= q <= p.upper_stop:
        return 0.0
    depth = q - (p.upper_stop if q > p.upper_stop else p.lower_stop)
    squeezed = depth + _STOP_DAMPING * v
    return -min(p.stop_stiffness, stiffest) * squeezed if squeezed * depth > 0 else 0.0


@_inlined
def reading(p: Any, s: Any, q: float) -> float:
    """Return the position that is reported, before noise and quantization."""
    s.link = q + clamp(s.link - q, 0.5 * p.travel_backlash)
    return s.link + p.loop_bias + p.reading_bias
