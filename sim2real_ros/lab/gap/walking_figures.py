"""A walker's figures: the torque that its model misses, velocity tracking, slip and the cost of transport.

All are estimates from the encoders and the IMU, made in the same way for a log and for its simulation.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.lab.gap.figures import GapFigure, GapFigures
from sim2real_ros.lab.gap.walking_run import NEEDS_GOALS, logged_goals
from sim2real_ros.lab.identify.walking.balance import GAIN
from sim2real_ros.lab.identify.walking.body import BASE
from sim2real_ros.lab.identify.walking.onboard import WINDOW
from sim2real_ros.lab.identify.walking.study import Study
from sim2real_ros.robot.quantities import GRAVITY

_STRIDE = round(0.6 / WINDOW)  # windows over which the velocity is averaged
_SLOWEST = 0.1  # m/s, under which a cost of transport means nothing
_ESTIMATED = "estimated from the IMU and the legs"
_NOT_A_WALKERS = "does not apply to a walk"
_Measured = tuple[float | None, str]  # a value and what it rests on, or None and what is lacking


@dataclass(frozen=True)
class WalkingFigures(GapFigures):
    """The figures of a walk."""

    def as_json(self) -> dict[str, Any]:
        """Return the figures as `gap --json` prints them, with an arm's among them as not measured."""
        result = super().as_json()
        for field in fields(GapTargets):
            result["figures"].setdefault(field.name, asdict(GapFigure(None, None, None, _NOT_A_WALKERS)))
        return result


def walking_figures(study: Study, simulated: Study | str, targets: GapTargets) -> GapFigures:
    """Return a walk's figures, and how far they are from those of a `simulated` one, or why there is none."""
    measured = {"torque_error": _torque_error(study), "load_error": _load_error(study)}
    for name, measure in (("velocity_tracking", _tracking), ("slip", _slip), ("cost_of_transport", _cost)):
        measured[name] = measure(study)
        theirs = (None, simulated) if isinstance(simulated, str) else measure(simulated)
        measured[f"{name}_gap"] = _difference(measured[name], theirs, is_relative=name == "cost_of_transport")
    joints = {}
    for name, error in zip(
        study.walk.balance.body.bench.joints, np.nan_to_num(study.errors(())).T, strict=True
    ):
        rmse = float(np.sqrt(np.mean(error**2)))
        joints[name] = {
            "effort": {"rmse": rmse, "mean": float(error.mean()), "largest": float(abs(error).max())}
        }
    return WalkingFigures(_judged(measured, targets), joints, "windows of the log", study.walk.seconds, {})


def unmeasured(targets: GapTargets) -> GapFigures:
    """Return the figures of a walk that could not be fitted."""
    return WalkingFigures(_judged({}, targets), {}, "none", 0.0, {})


def _judged(measured: dict[str, _Measured], targets: GapTargets) -> dict[str, GapFigure]:
    lacking = dict.fromkeys(targets.names(walks=False), _NOT_A_WALKERS)
    lacking |= dict.fromkeys(GapTargets().names(walks=True), "needs a walk that can be fitted")
    lacking["success_gap"] = "needs many runs: see `sim2real report`"
    figures = {}
    for name in targets.names(walks=True):
        value, basis = measured.get(name, (None, lacking[name]))
        figures[name] = GapFigure(value, getattr(targets, name), targets.met(name, value), basis)
    return figures


def _difference(ours: _Measured, theirs: _Measured, is_relative: bool) -> _Measured:
    if ours[0] is None or theirs[0] is None:
        return None, (ours if ours[0] is None else theirs)[1]
    scale = theirs[0] if is_relative else 1.0
    return abs(ours[0] - theirs[0]) / scale, f"{ours[0]:.3g} against {theirs[0]:.3g} in simulation"


def _torque_error(study: Study) -> _Measured:
    """Return the RMS torque beyond noise that the model misses at its worst joint, over the legs' RMS torque."""
    balance = study.walk.balance
    joints, _, _ = balance.split(balance.start)
    in_legs = np.concatenate([leg.dofs for leg in balance.body.legs]) - BASE
    torque = (joints[GAIN] * balance.asked(joints))[:, in_legs]
    squares = np.mean(np.nan_to_num(study.errors(()) - study.errors(study.findings)) ** 2, axis=0)
    remainders = [study.remainders[name] for name in balance.body.bench.joints]
    squares += [0.0 if each.is_noise else each.excess**2 for each in remainders]
    if not squares.any():
        return 0.0, "the model misses nothing but noise"
    worst = balance.body.bench.joints[squares.argmax()]
    return float(
        np.sqrt(squares.max() / np.mean(torque**2))
    ), f"of the legs' torque, missed by the model at {worst}"


def _load_error(study: Study) -> _Measured:
    """Return how much more or less the legs are asked to carry than in the starting model."""
    balance = study.walk.balance
    joints, links, _ = balance.split(study.fit.values())
    gain = np.median(joints[GAIN] / balance.split(balance.start)[0][GAIN])
    ratio = (1 + links[:, 0].sum() / balance.body.mass) / gain
    return float(abs(ratio - 1)), "of the robot's weight over its motors' strength"


def _tracking(study: Study) -> _Measured:
    goals = logged_goals(study.walk)
    if goals is None:
        return None, NEEDS_GOALS
    rotation = study.walk.balance.windows.rotation
    heading = np.arctan2(rotation[:, 1, 0], rotation[:, 0, 0])
    velocity = study.footing.velocity @ [1, 1j, 0] * np.exp(-1j * heading)
    error = uniform_filter1d(np.column_stack([velocity.real, velocity.imag]) - goals[:, :2], _STRIDE, axis=0)
    return float(np.sqrt((error**2).sum(axis=1).mean())), f"RMS error from the goal, {_ESTIMATED}"


def _slip(study: Study) -> _Measured:
    footing = study.footing
    if not footing.planted.any():
        return None, "no foot stays on the floor for long enough"
    speed = np.linalg.norm(footing.slide[footing.planted], axis=1)
    return float(speed.mean()), f"mean speed of a loaded foot, {_ESTIMATED}"


def _cost(study: Study) -> _Measured:
    """Return the motors' positive mechanical work over the weight and the distance."""
    balance = study.walk.balance
    speed = np.linalg.norm(uniform_filter1d(study.footing.velocity[:, :2], _STRIDE, axis=0), axis=1).mean()
    if speed < _SLOWEST:
        return None, f"needs a mean speed of {_SLOWEST:g} m/s"
    values = study.twin(study.causes)
    limits = balance.effort_limits()
    power = np.maximum(balance.torques(values).clip(-limits, limits) * balance.windows.velocities, 0).sum(
        axis=2
    )
    weight = (balance.body.mass + balance.split(values)[1][:, 0].sum()) * GRAVITY
    return float(power.mean() / (weight * speed)), f"positive work over weight × distance, {_ESTIMATED}"
