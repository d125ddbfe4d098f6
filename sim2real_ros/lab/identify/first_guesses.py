"""Starting values for the mechanisms that have several, where a grid of starts would be too large.

Each joint is taken for a linear spring, mass and damper. The motion that a pattern of torque would cause is then
one Fourier transform, and the pattern's size is a linear regression on the residual.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.mechanisms import FEWEST_COGGING_CYCLES
from sim2real_ros.lab.identify.motion import fft
from sim2real_ros.lab.identify.position_problem import Impedance, PositionProblem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem
from sim2real_ros.lab.identify.rigid_body import INERTIA, LOAD
from sim2real_ros.robot.quantities import Array

FEWEST_COGGING_RADIANS = 5.0  # of the ripple's phase over the joint's travel: most of one cycle
_COGGING_TRIALS = 80  # numbers of cycles, 1.5 rad of phase apart
_COGGING_NODES = 4000  # of a longer log, only the first are searched for a ripple
_MOMENTS = 120  # at which a payload is tried
_LEAST_CONTRAST = 0.1  # the share of the error that a payload must explain beyond a constant one
_PROBE_TILT = 0.01  # rad


def first_guesses(problem: Problem, fit: Fit, parameter: Parameter) -> list[Sequence[float]]:
    """Return one start for the parameter and its details, or none if the residual does not call for it."""
    joints = [joint for joint in parameter.scope if problem.fitted[joint] >= FEWEST_FITTED]
    if (
        not isinstance(problem, PositionProblem)
        or not joints
        or not np.isfinite(fit.residuals[joints[0]]).all()
    ):
        return []
    guess = {"spring": _spring, "cogging": _cogging, "base_tilt": _base_tilt, "payload_change": _payload}
    values = guess[parameter.mechanism.name](problem, fit, parameter, joints)
    return [values] if len(values) and np.isfinite(values).all() else []


def _spring(
    problem: PositionProblem, fit: Fit, parameter: Parameter, joints: Sequence[int]
) -> Sequence[float]:
    (joint,) = joints
    position = problem.motion[joint, :, 0]
    motions = _motions(problem, fit, joint, np.array([-position, np.ones(len(position))]))
    values = fit.vector[parameter.indices] + _regression(problem, fit, {joint: motions})
    return values.tolist() if values[0] > 0 else []


def _cogging(
    problem: PositionProblem, fit: Fit, parameter: Parameter, joints: Sequence[int]
) -> Sequence[float]:
    """Return the ripple, of all numbers of cycles, whose motion is most like the residual."""
    (joint,) = joints
    position = problem.motion[joint, :_COGGING_NODES, 0]
    last = problem.node_times[len(position) - 1]
    samples = np.flatnonzero(problem.times[joint][: problem.fitted[joint]] < last)[::2]
    if np.ptp(position) < 1e-3 or len(samples) < FEWEST_FITTED or fit.vector[parameter.index]:
        return []
    impedance = problem.impedance(joint, fit.vector)
    key = (joint, problem.fitted[joint], *np.round(2 * np.log(np.maximum(impedance, 1e-12))).tolist())
    if key not in problem.responses:
        cycles = (FEWEST_COGGING_RADIANS + 1.5 * np.arange(_COGGING_TRIALS)) / np.ptp(position)
        cycles = np.maximum(cycles, FEWEST_COGGING_CYCLES + 0.5)
        angles = np.outer(cycles, position).astype(np.float32)
        at_nodes = respond(impedance, np.array([np.sin(angles), np.cos(angles)]), problem.nodes[0][1])
        nearest = np.interp(
            problem.times[joint][samples], problem.node_times, np.arange(len(problem.node_times))
        )
        motions = at_nodes[..., np.round(nearest).astype(int)]
        problem.responses[key] = cycles, motions - motions.mean(axis=2, keepdims=True)
    cycles, motions = problem.responses[key]
    along = motions @ fit.residuals[joint][samples].astype(np.float32)
    amplitudes = along / ((motions**2).sum(axis=2) + 1e-30)
    best = (amplitudes * along).sum(axis=0).argmax()
    sine, cosine = amplitudes[:, best]
    return [math.hypot(sine, cosine), cycles[best], math.atan2(cosine, sine)]


def _base_tilt(
    problem: PositionProblem, fit: Fit, parameter: Parameter, joints: Sequence[int]
) -> Sequence[float]:
    probes = np.tile(fit.vector, (3, 1))
    probes[[1, 2], parameter.indices] += _PROBE_TILT
    motions = {}
    for joint in joints:
        level = np.zeros((len(problem.node_times), 4))
        loads = np.array([problem.base.tilted(level, joint, probe)[:, LOAD] for probe in probes])
        motions[joint] = _motions(problem, fit, joint, (loads[0] - loads[1:]) / _PROBE_TILT)
    values = fit.vector[parameter.indices] + _regression(problem, fit, motions)
    return np.clip(values, *problem.bounds(parameter)).tolist()


def _payload(
    problem: PositionProblem, fit: Fit, parameter: Parameter, joints: Sequence[int]
) -> Sequence[float]:
    """Return the payload and the two times that explain most, beyond what a constant load would.

    Held-out samples count too, since the load may come or go among them.
    """
    edges = np.linspace(problem.node_times[0], problem.node_times[-1], _MOMENTS + 1)
    sums = np.zeros((3, _MOMENTS + 1))  # up to each edge: motion · residual, motion², and residual²
    for joint in joints:
        tables = problem.payloads.per_kilogram(parameter, joint, fit.vector)
        torque = tables[:, INERTIA] * problem.motion[joint, :, 2] + tables[:, LOAD]
        (motion,) = _motions(problem, fit, joint, -torque[None])
        residual = fit.residuals[joint]
        bins = np.searchsorted(edges, problem.times[joint]).clip(1, _MOMENTS)
        for total, product in zip(sums, (motion * residual, motion**2, residual**2), strict=True):
            total += np.bincount(bins, product, _MOMENTS + 1).cumsum() * np.exp(-fit.costs[joint])
    along, length, error = sums
    first, last = np.triu_indices(_MOMENTS + 1, 1)
    inside = length[last] - length[first]
    outside = length[-1] - inside
    along_inside = along[last] - along[first]
    mass = along_inside / (inside + 1e-30) - (along[-1] - along_inside) / (outside + 1e-30)
    contrast = np.where(mass > 0, mass**2 * inside * outside / (length[-1] + 1e-30), 0.0)
    best = contrast.argmax()
    if not contrast[best] > _LEAST_CONTRAST * error[-1]:
        return []
    since = edges[first[best]] if length[first[best]] else edges[0] - 1
    until = edges[last[best]] if length[last[best]] < length[-1] else edges[-1] + 1
    return [mass[best], *fit.vector[parameter.indices[1:4]], since, until]


def _motions(problem: PositionProblem, fit: Fit, joint: int, torques: Array) -> Array:
    """Return how each row of `torques`, given at the nodes, would move the joint at its samples."""
    at_nodes = respond(problem.impedance(joint, fit.vector), torques, problem.nodes[0][1])
    return np.array([problem.at_samples(joint, row) for row in at_nodes])


def respond(impedance: Impedance, torques: Array, period: float) -> Array:
    """Return the motion of a linear joint under torques that are `period` seconds apart along their last axis."""
    count = torques.shape[-1]
    size = fft.next_fast_len(count + round(1 / period), real=True)
    rate = 1j * math.tau * fft.rfftfreq(size, period)
    compliance = 1 / (impedance.inertia * rate**2 + impedance.damping * rate + impedance.stiffness)
    spectrum = fft.rfft(torques, size)
    return fft.irfft(spectrum * compliance.astype(spectrum.dtype), size)[..., :count]


def _regression(problem: PositionProblem, fit: Fit, motions: dict[int, Array]) -> Array:
    """Return the multiples of the motions that best match the fitted residuals, over the joints together."""
    curvature = np.zeros((2, 2))
    downhill = np.zeros(2)
    for joint, rows in motions.items():
        count = problem.fitted[joint]
        weighted = rows[:, :count] * np.exp(-fit.costs[joint]) / count
        curvature += weighted @ rows[:, :count].T
        downhill += weighted @ np.nan_to_num(fit.residuals[joint][:count])
    return np.linalg.lstsq(curvature, downhill, rcond=1e-6)[0].astype(float)
