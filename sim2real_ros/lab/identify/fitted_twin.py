"""Turn a fit into a calibration."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.evidence import white_noise
from sim2real_ros.lab.identify.intervals import Estimate
from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.mechanisms import BODY_MECHANISMS
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, with_details
from sim2real_ros.lab.noise.quantization import quantization_step
from sim2real_ros.robot.calibration import BodyTwin, Calibration, JointTwin, inertia_values

# Given even when unchanged, so that two simulators with different model files agree on them.
_ALWAYS = ("coulomb_friction", "viscous_damping", "armature")


def as_calibration(
    problem: ModelProblem, fit: Fit, found: dict[Parameter, Estimate] | None = None
) -> Calibration:
    """Return the starting calibration with what the fit changed, and the intervals of the estimates `found`."""
    start = problem.bench.calibration
    known = {p: estimate for p, estimate in (found or {}).items() if estimate.identifiable}
    joints = dict(start.joints)
    bodies = dict(start.bodies)
    for index, name in enumerate(problem.joints):
        own = [p for p in problem.parameters if p.body is None and p.joint == index]
        values: dict[str, Any] = _joint_values(fit, own) | _sensor(problem, fit, index)
        twin = dataclasses.replace(joints.get(name, JointTwin()), **values)
        intervals = {
            p.mechanism.stored_as: _interval(known[p])
            for p in with_details(own)
            if p in known and getattr(twin, p.mechanism.stored_as) is not None
        }
        joints[name] = dataclasses.replace(twin, intervals=intervals)
    for parameter in fit.active:
        if parameter.mechanism in BODY_MECHANISMS and parameter.body is not None:
            mass, centre, inertia = problem.links.inertial(parameter.body, fit.vector)
            intervals = {}
            for p, estimate in known.items():
                if p.body == parameter.body and p.mechanism.name == "mass":
                    intervals["mass"] = _interval(estimate)
            twin_body = BodyTwin(mass, tuple(centre.tolist()), inertia_values(inertia), intervals)
            bodies[problem.links.name(parameter.body)] = twin_body
    roll, pitch = map(_rounded, problem.base.angles(fit.vector))
    return dataclasses.replace(start, joints=joints, bodies=bodies, base_tilt=(roll, pitch))


def _joint_values(fit: Fit, own: list[Parameter]) -> dict[str, Any]:
    stopped = any(p.mechanism.name.endswith("_stop") for p in own if p in fit.active)
    values: dict[str, Any] = {}
    for p in own:
        name = p.mechanism.stored_as
        field = p.mechanism.field
        if p in fit.active or name in _ALWAYS or (stopped and name == "stop_stiffness"):
            values[name] = max(_rounded(fit.vector[p.index]), p.mechanism.low)
            values.update({detail.mechanism.name: _rounded(fit.vector[detail.index]) for detail in p.details})
            if name == "backlash":
                values["backlash_form"] = field.removesuffix("_backlash")
            elif name == "encoder_bias":
                values["encoder_in_loop"] = field == "loop_bias"
    return values


def _sensor(problem: ModelProblem, fit: Fit, joint: int) -> dict[str, float]:
    """Return a joint's encoder step and position noise, or nothing if the fit cannot show them."""
    if not isinstance(problem, PositionProblem) or problem.fitted[joint] < FEWEST_FITTED:
        return {}
    step = quantization_step(problem.measured[joint]) or 0.0
    # In motion, jitter in the stamps would pass for noise, so only the slowest samples count.
    speed = np.abs(np.diff(problem.measured[joint] - fit.residuals[joint]))[1:-1]
    slow = speed <= np.quantile(speed, 0.2)
    rounding_variance = step**2 / 12
    noise = math.sqrt(max(white_noise(fit.residuals[joint], slow) ** 2 - rounding_variance, 0.0))
    return {"quantization": _rounded(step), "position_noise": _rounded(noise)}


def _interval(estimate: Estimate) -> tuple[float, float]:
    return _rounded(estimate.low), _rounded(estimate.high)


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
