"""Say whether a fitted value is one that a real robot could have, and whether the search was free to find it."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.lab.identify.first_guesses import FEWEST_COGGING_RADIANS
from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.mechanisms import PAYLOAD_TIMES
from sim2real_ros.lab.identify.payloads import payload_times
from sim2real_ros.lab.identify.problem import LEAST_FREE_DELAY, Parameter, Problem, with_details

_NEAR_BOUND = 0.05  # of a parameter's size
_USUAL_GAINS = (0.2, 5.0)
_LEAST_COMPENSATION = 0.25
_LARGEST_GAIN = 10.0
# The most that a value may be, in multiples of its size, which is already a large value.
_MOST_SIZES = {
    "coulomb_friction": 10.0,
    "viscous_damping": 30.0,
    "back_emf": 30.0,
    "static_friction": 20.0,
    "stribeck": 20.0,
    "cogging": 10.0,
    "compliance": 20.0,
    "effort_limit": 20.0,
    "no_load_speed": 20.0,
    "command_rate_limit": 1000.0,
    "thermal_derating": 50.0,
    "integral_gain": 25.0,
    "spring": 30.0,
}
_LEAST_MASS_LEFT = 0.2  # of a link's described mass
_LONGEST_INTEGRAL_TIME = 30.0  # s: kp over the integral gain
_LEAST_WITHOUT_PAYLOAD = 0.05  # of the samples


def absurdity(problem: Problem, fit: Fit, parameter: Parameter) -> str:
    """Return why a fitted value cannot be believed, or '' if it can. Such a value is never written."""
    for each in with_details([parameter]):
        if _is_at_bound(problem, fit, each):
            value = _with_unit(fit, each)
            return f"The search for {each.mechanism.name} ended at its bound, {value}."
    if not _is_plausible(problem, fit, parameter):
        return f"{_with_unit(fit, parameter)} is not plausible for {parameter.mechanism.name} on this robot."
    return ""


def oddity(fit: Fit, parameter: Parameter) -> str:
    """Return why a value that may be right is too odd to be called determined, or ''."""
    value = fit.vector[parameter.index]
    if parameter.mechanism.name == "gain" and not _USUAL_GAINS[0] <= value <= _USUAL_GAINS[1]:
        return (
            f"A motor is seldom {value:.3g} times as strong as its gains say. The robot probably ran with other "
            "gains: give them as --kp and --kd."
        )
    if parameter.mechanism.name == "gravity_compensation" and 0 < value < _LEAST_COMPENSATION:
        return f"A controller seldom compensates only {value:.0%} of gravity."
    return ""


def _is_at_bound(problem: Problem, fit: Fit, parameter: Parameter) -> bool:
    """Return whether a value rests on a bound of the search. Zero, which is the absence of a thing, is none."""
    value = fit.vector[parameter.index]
    mechanism = parameter.mechanism
    if value == problem.start[parameter.index] or mechanism.name in PAYLOAD_TIMES:
        return False
    if mechanism.name == "delay":  # its lower bound in a twin is zero, give or take a step
        return not LEAST_FREE_DELAY < value < mechanism.high
    near = _NEAR_BOUND * problem.size(parameter, fit.vector)
    low, high = problem.bounds(parameter)
    at_low = value <= low + min(near, abs(low)) and low != 0 and mechanism.name != "stribeck_speed"
    return bool(at_low or value >= high - near)


def _is_plausible(problem: Problem, fit: Fit, parameter: Parameter) -> bool:
    name = parameter.mechanism.name
    value, *details = fit.vector[parameter.indices].tolist()
    start = problem.start[parameter.index]
    sizes = problem.sizes(parameter, fit.vector)
    size = parameter.mechanism.size(sizes)
    if not all(map(math.isfinite, (value, *details))):
        return False
    if name in _MOST_SIZES and value > _MOST_SIZES[name] * size + (start if math.isfinite(start) else 0.0):
        return False
    if name == "gain":
        return value <= _LARGEST_GAIN
    if name == "mass":
        return _LEAST_MASS_LEFT * start <= value <= start + _heaviest_load(problem)
    if name == "integral_gain":
        return value < start or value * _LONGEST_INTEGRAL_TIME >= sizes.stiffness / sizes.gain
    if name == "cogging":
        return details[0] * (sizes.highest - sizes.lowest) >= 0.8 * FEWEST_COGGING_RADIANS
    if name == "payload_change":
        since, until = payload_times(parameter, fit.vector)
        times = problem.times[parameter.joint]
        without = np.mean((times < since) | (times > until))
        return bool(without >= _LEAST_WITHOUT_PAYLOAD and value <= _heaviest_load(problem))
    return True


def _heaviest_load(problem: Problem) -> float:
    """Return the most that a robot could carry, in kg: twice the mass of its moving links."""
    return (
        2 * sum(problem.start[p.index] for p in problem.parameters if p.mechanism.name == "mass") or math.inf
    )


def _with_unit(fit: Fit, parameter: Parameter) -> str:
    return f"{fit.vector[parameter.index]:.3g} {parameter.mechanism.unit}".strip()
