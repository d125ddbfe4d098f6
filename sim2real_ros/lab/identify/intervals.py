"""95% intervals that allow for correlated residuals, and for common mechanisms that were not chosen."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sim2real_ros.lab.identify.evidence import BLOCKS, block_starts, correlation_length, white_noise
from sim2real_ros.lab.identify.least_squares import Fit, bounded_step, jacobian
from sim2real_ros.lab.identify.mechanisms import COMMON, CORE
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.plausibility import oddity
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem, with_details
from sim2real_ros.lab.identify.remainder import Remainder
from sim2real_ros.robot.quantities import Array

_STUDENT_T = 2.093  # Student's t at 97.5%, with BLOCKS - 1 degrees of freedom
_PRIOR = 10.0  # sizes: so wide that only a direction the data do not see reaches it
_NUMERICAL_SHARE = 0.01  # of a change: what the twin's own step and smoothing can shift
_SCALE_SHARE = 0.002  # of a gain or a mass, changed or not: the same, for what scales every torque
_LOOP_TIME = 6e-4  # s: a motor's loop runs in steps, so its timing is this uncertain
LEAST_TURN = 0.005  # rad: a bias that is known this well counts as determined
_POSITIONS = ("lower_stop", "upper_stop", "center_of_mass", "cogging_phase", "payload_from", "payload_until")
# Every robot has some of the first, and a stop is unmistakable. Any other may be there only as a stand-in.
_FIRM = (*COMMON, "mass", "lower_stop", "upper_stop", "stop_stiffness")
_MAY_STAND_IN = "a log that the twin explains: here it may stand in for something that the twin lacks"
_TRUE_GAINS = "the gains that the robot really ran with, as --kp and --kd: the gain is far from 1"
_KNOWN_POSE = (
    "a pose of known angles: in motion, an encoder's bias looks like its link's centre of mass, turned"
)


@dataclass(frozen=True)
class Estimate:
    """A parameter's value with its 95% interval. It is `identifiable` if the interval is narrow enough to use."""

    value: float  # infinite for a limit that was never reached
    low: float
    high: float
    identifiable: bool
    changed: bool  # the data call for a value other than the starting one
    unit: str
    advice: str | None  # the motion that would determine it


@np.errstate(over="ignore", invalid="ignore")  # a twin that diverges determines nothing
def estimates(
    problem: Problem, fit: Fit, remainders: Mapping[str, Remainder] | None = None
) -> dict[Parameter, Estimate]:
    """Return an estimate for each mechanism at each joint and link.

    A mechanism with two forms is given in the form that was chosen, or else in the commoner one. One with
    several values is given only if it was chosen. `remainders` widen the intervals where they are not noise.
    """
    active = with_details(fit.active)
    reported = with_details(p for p in problem.parameters if p in active or _is_always_given(problem, fit, p))
    finite = [p for p in reported if math.isfinite(fit.vector[p.index])]
    base = [p for p in finite if p in active or p.mechanism in CORE]
    information = _Information(problem, fit, finite, remainders or {})
    information.widen_lag_steps(base)
    found = information.estimates(base)
    # Positions alone cannot tell a stronger motor from a lighter load. Unless gravity or a neighbour fixes
    # the scale, torques are counted in units of the commanded torque.
    fixed_gains = [
        p for p in base if p.mechanism.name == "gain" and not (found[p].changed or found[p].identifiable)
    ]
    base = [p for p in base if p not in fixed_gains]
    found.update(information.estimates(base))
    for parameter in finite:
        if parameter not in found:
            near = [p for p in base if set(p.scope) & set(parameter.scope)]
            found[parameter] = information.estimates([*near, parameter])[parameter]
    for parameter in fit.active:
        if oddity(fit, parameter):
            advice = _TRUE_GAINS if parameter.mechanism.name == "gain" else parameter.mechanism.motion
            found[parameter] = replace(found[parameter], identifiable=False, advice=advice)
        remainders_there = [(remainders or {}).get(problem.joints[joint]) for joint in parameter.scope]
        is_unexplained = any(each and not each.is_noise for each in remainders_there)
        if is_unexplained and parameter.mechanism.name not in _FIRM:
            for p in with_details([parameter]):
                found[p] = replace(found[p], identifiable=False, advice=_MAY_STAND_IN)
    return {p: found.get(p) or _unbounded_estimate(problem, fit, p) for p in reported}


def _is_always_given(problem: Problem, fit: Fit, parameter: Parameter) -> bool:
    """Return whether a mechanism that was not chosen gets an estimate all the same."""
    forms = problem.other_forms(parameter)
    return not parameter.details and not any(form in fit.active or form.mechanism in CORE for form in forms)


def with_bias_or_center(
    problem: ModelProblem, fit: Fit, found: dict[Parameter, Estimate]
) -> dict[Parameter, Estimate]:
    """Return the estimates, widened where an encoder's bias and a centre of mass cannot be told apart.

    A centre of mass that the fit has turned about its hinge may be that joint's encoder bias instead. The
    Jacobian cannot show this, since it leaves out what a bias does to the neighbouring joints.
    """
    found = dict(found)
    centres = [p for p in fit.active if p.mechanism.name == "center_of_mass"]
    for bias in [p for p in found if p.mechanism.field == "loop_bias"]:
        own = [p for p in centres if p.joint == bias.joint]
        was = found[bias]
        turn = problem.links.turn(own[0].body, fit.vector) if own and own[0].body is not None else 0.0
        if not LEAST_TURN < turn <= bias.mechanism.high:
            continue
        spans = {bias: (was.low - turn, was.high + turn)}
        for p in own:
            described = float(problem.start[p.index])
            spans[p] = min(found[p].low, described), max(found[p].high, described)
        for p, (low, high) in spans.items():
            found[p] = replace(found[p], low=low, high=high, identifiable=False, advice=_KNOWN_POSE)
    return found


def without_delays(found: dict[Parameter, Estimate]) -> dict[Parameter, Estimate]:
    """Return the estimates with no delay determined, for a log whose clocks were set by the motion itself."""
    advice = "a log whose commands and readings are stamped by one clock"
    return {
        p: replace(estimate, high=p.mechanism.high, identifiable=False, advice=advice)
        if p.mechanism.name == "delay"
        else estimate
        for p, estimate in found.items()
    }


class _Information:
    """The normal equations JᵀJ and Jᵀr of each block of samples, from which any subset's covariance follows.

    Parameters are in units of their sizes.
    """

    def __init__(
        self, problem: Problem, fit: Fit, parameters: Sequence[Parameter], remainders: Mapping[str, Remainder]
    ) -> None:
        self._problem = problem
        self._remainders = remainders
        self._fit = fit
        self._parameters = parameters
        self._rows = {parameter: row for row, parameter in enumerate(parameters)}
        self._sizes = np.array([problem.size(p, fit.vector) for p in parameters])
        self._joint_moves = [
            len(values) > 1 and values.std() > 3 * white_noise(values) + 1e-6 for values in problem.measured
        ]
        self._accumulate({})

    def widen_lag_steps(self, base: Sequence[Parameter]) -> None:
        """Differentiate by each unused lag over a step as long as its interval.

        To first order a short lag is a delay, so a small step could not tell the two apart.
        """
        spans = {p: 0.005 for p in base if p.mechanism.name == "lag" and p not in self._fit.active}
        if not spans:
            return
        for _ in range(2):
            self._accumulate(spans)
            half_widths, _ = self._solve(base)
            widths = dict(zip(base, half_widths, strict=True))
            spans = {p: min(max(math.sqrt(span * widths[p]), 5e-4), 0.1) for p, span in spans.items()}
        self._accumulate(spans)

    def estimates(self, chosen: Sequence[Parameter]) -> dict[Parameter, Estimate]:
        """Return the estimates of `chosen`, with all other parameters held fixed."""
        found = {}
        for p, width, shift in zip(chosen, *self._solve(chosen), strict=True):
            value = float(self._fit.vector[p.index])
            size = self._sizes[self._rows[p]]
            change = abs(value - self._problem.start[p.index])
            width += _NUMERICAL_SHARE * min(change, abs(value)) + self._timing_allowance(p)
            if p.mechanism.name in ("gain", "mass"):
                width += _SCALE_SHARE * value
            if p.body is None and not self._joint_moves[p.joint]:
                width = math.inf  # whatever slope there is comes from noise in the starting state
            least, most = self._problem.bounds(p)
            least = max(least, p.mechanism.low)
            value = max(value, least)
            low = max(value + min(-width, shift), least)
            high = min(value + max(width, shift), most)
            # A position's distance from zero says nothing about how well it is known.
            is_position = p.mechanism.name in _POSITIONS
            relative_width = 0.0 if is_position else 0.5 * abs(value)
            known = bool(width < max(p.mechanism.resolution * size, relative_width))
            advice = None if known else p.mechanism.motion
            changed = bool(value != self._problem.start[p.index])
            found[p] = Estimate(value, float(low), float(high), known, changed, p.mechanism.unit, advice)
        return found

    def _timing_allowance(self, parameter: Parameter) -> float:
        """Return how much the uncertain timing of a motor's loop widens this parameter's interval.

        A late spring acts as less damping, and a late damper as less inertia.
        """
        sizes = self._problem.sizes(parameter, self._fit.vector)
        per_second = {
            "delay": 1.0,
            "lag": 1.0,
            "viscous_damping": sizes.stiffness,
            "armature": 2 * sizes.damping,
        }
        return _LOOP_TIME * per_second.get(parameter.mechanism.name, 0.0)

    def _solve(self, chosen: Sequence[Parameter]) -> tuple[Array, Array]:
        """Return the intervals' half-widths, and how far each value would move if all of `chosen` were fitted."""
        rows = [self._rows[p] for p in chosen]
        blocks = self._curvature[:, rows][:, :, rows]
        gradients = self._gradient[:, rows]
        total = blocks.sum(axis=0) + np.eye(len(rows)) / _PRIOR**2
        # The jackknife: how the estimate moves without each block, to first order.
        gradient = gradients.sum(axis=0)
        moves = np.linalg.solve(total - blocks, (gradient - gradients)[..., None])[..., 0]
        jackknife_variance = (BLOCKS - 1) * moves.var(axis=0)
        model_variance = np.abs(np.diag(np.linalg.inv(total)))
        variance = np.maximum(jackknife_variance, model_variance)
        variance[model_variance > 0.5 * _PRIOR**2] = math.inf  # only the prior bounds it
        sizes = self._sizes[rows]
        values = self._fit.vector[[p.index for p in chosen]]
        bounds = np.reshape([self._problem.bounds(p) for p in chosen], (-1, 2)).T
        room_below, room_above = (bounds - values) / sizes
        shifts = bounded_step(total, gradient, 1e-12, room_below, room_above)
        return _STUDENT_T * np.sqrt(variance) * sizes, shifts * sizes

    def _variance(self, joint: int, residual: Array) -> float:
        """Return the variance that independent samples would need, to be as uncertain as this joint's are.

        A remainder that is not noise does not average out. An error of the model as large as its excess may lie
        wholly along any one parameter, and the interval reaches as far as that would move the value.
        """
        variance = float(np.exp(self._fit.costs[joint])) * correlation_length(residual)
        remainder = self._remainders.get(self._problem.joints[joint])
        if remainder is None or remainder.is_noise:
            return variance
        return variance + len(residual) * (remainder.excess / _STUDENT_T) ** 2

    def _accumulate(self, spans: dict[Parameter, float]) -> None:
        """Sum each block's normal equations. `spans` gives the parameters whose difference step is not the default."""
        problem = self._problem
        fit = self._fit
        count = len(self._parameters)
        if not spans:
            self._slopes = {
                joint: jacobian(
                    problem, fit, joint, [p for p in self._parameters if joint in p.scope], 1e-5
                ).astype(np.float32)
                for joint, samples in enumerate(problem.fitted)
                if samples >= FEWEST_FITTED
            }
        self._curvature = np.zeros((BLOCKS, count, count))
        self._gradient = np.zeros((BLOCKS, count))
        for joint, slopes in self._slopes.items():
            acting = [p for p in self._parameters if joint in p.scope]
            for k, p in enumerate(acting):
                if p in spans:
                    slopes[k] = jacobian(problem, fit, joint, [p], spans[p] / self._sizes[self._rows[p]])[0]
            rows = [self._rows[p] for p in acting]
            residual = fit.residuals[joint][: problem.fitted[joint]]
            weight = 1 / self._variance(joint, residual)
            edges = block_starts(len(residual))[1:]
            blocks = zip(np.split(slopes, edges, 1), np.split(residual, edges), strict=True)
            for block, (block_slopes, block_residual) in enumerate(blocks):
                scaled = block_slopes * self._sizes[rows, None]
                self._curvature[block][np.ix_(rows, rows)] += weight * scaled @ scaled.T
                self._gradient[block, rows] += weight * scaled @ block_residual


def _unbounded_estimate(problem: Problem, fit: Fit, parameter: Parameter) -> Estimate:
    """Return the estimate of a limit that the log never reached: anywhere within its bounds."""
    mechanism = parameter.mechanism
    value = float(fit.vector[parameter.index])
    low, high = problem.bounds(parameter)
    return Estimate(
        value, low, high, identifiable=False, changed=False, unit=mechanism.unit, advice=mechanism.motion
    )
