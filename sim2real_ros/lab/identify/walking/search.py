"""Fit the unknowns that all joints share and the trunk's load, and free others only where the data demand it."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.walking.balance import DELAY, LAG, Balance
from sim2real_ros.lab.identify.walking.solver import BLOCKS, Normals, Weights
from sim2real_ros.lab.identify.walking.unknowns import Unknown, list_unknowns
from sim2real_ros.robot.quantities import Array

_DELAYS = np.arange(-0.02, 0.101, 0.005)  # s, from which the search begins
_ROUNDS = 10
_SETTLED = 2  # rounds after which the weights are good enough to choose unknowns by
_DEMAND = 4.5  # standard errors for which an unknown is freed
_LEAST_LAG = 0.004  # s
_LAG_SHARE = 0.8  # of a delay, which is tried as a lag
_LAG_GAIN = 0.25  # by which a lag must lower the logarithm of the error
_MOST_FREED = 60
_HELD = 1e-4  # of the usual spread, for an unknown that may not be fitted


@dataclass(frozen=True, eq=False)
class WalkFit:
    """The fitted unknowns of a walk."""

    weights: Weights
    unknowns: list[Unknown]
    spreads: Array  # the prior standard deviation of each unknown
    normals: Normals
    carrier: int  # the link of the trunk that takes the payload, among the carriers

    @property
    def balance(self) -> Balance:
        """Return the balance that was fitted."""
        return self.weights.balance

    @property
    def freed(self) -> NDArray[np.bool_]:
        """Return which unknowns the data alone decide."""
        return np.asarray(self.spreads == [unknown.free for unknown in self.unknowns])

    @functools.cached_property
    def directions(self) -> Array:
        """Return the change in the values for one unit of each unknown, of the shape (unknowns, values)."""
        return np.array([unknown.direction for unknown in self.unknowns])

    def solution(self, blocks: NDArray[np.int_] | slice = slice(None)) -> Array:
        """Return the unknowns that fit these blocks of time best."""
        covariance = _inverse(self.normals.information[blocks].sum(axis=0), self.spreads)
        return np.asarray(covariance @ self.normals.score[blocks].sum(axis=0))

    def values(self, solution: Array | None = None) -> Array:
        """Return the twin's values for a solution, or else for the best one."""
        return self.balance.start + (self.solution() if solution is None else solution) @ self.directions

    def if_freed(self) -> tuple[Array, Array]:
        """Return each unknown and its standard error, were it alone freed from its prior and the rest refitted."""
        information = self.normals.information
        covariance = _inverse(information.sum(axis=0), self.spreads)
        solution = covariance @ self.normals.score.sum(axis=0)
        learned = np.maximum(self.spreads**2 - np.diag(covariance), 1e-9 * self.spreads**2)
        pulls = (self.normals.score - information @ solution) @ covariance  # of each block of time
        pulls -= ((information @ covariance) * covariance).sum(axis=1) * solution / learned
        scale = self.spreads**2 / learned
        return scale * solution, scale * np.sqrt(learned + (pulls**2).sum(axis=0))

    @functools.cached_property
    def covariances(self) -> tuple[Array, Array]:
        """Return two covariances of the unknowns: by the weights and the priors, and by a jackknife over blocks."""
        left_out = np.array([self.solution(np.delete(np.arange(BLOCKS), block)) for block in range(BLOCKS)])
        jackknife = (BLOCKS - 1) * np.cov(left_out.T, bias=True)
        return _inverse(self.normals.information.sum(axis=0), self.spreads), jackknife


def fit_walk(balance: Balance, lifted: NDArray[np.bool_], only: Collection[str]) -> WalkFit:
    """Fit a twin to a balance. `lifted` marks the feet in the air, and `only` names the mechanisms to fit."""
    unknowns = list_unknowns(balance)
    allowed = np.array([unknown.mechanism in ("", *only) for unknown in unknowns])
    solution = np.zeros(len(unknowns))
    weights = Weights(balance, lifted)
    weights.weigh(balance.start)
    values = balance.start
    if "delay" in only:
        shared = _shared(unknowns, "delay")
        least = balance.split(values)[0][DELAY].min()
        tried = [values + (delay - least) * unknowns[shared].direction for delay in _DELAYS]
        best = int(np.argmin([np.log1p(weights.cost(each)).sum() for each in tried]))
        solution[shared] = _DELAYS[best] - least
        values = tried[best]
    for round_ in range(_ROUNDS):
        if round_ == 1:
            weights = _with_better_accelerometer(weights, values)
        for _ in range(2 if round_ else 0):
            weights.learn(values)
        fit = _choose(weights, unknowns, solution, allowed, may_free=round_ > _SETTLED)
        if round_ == _SETTLED and {"delay", "lag"} <= set(only) and not balance.split(values)[0][LAG].any():
            fit = _with_lag(fit, allowed)
        solution = fit.solution()
        values = fit.values(solution)
    return fit


def _shared(unknowns: list[Unknown], field: str) -> int:
    return next(k for k, unknown in enumerate(unknowns) if unknown.field == field and unknown.joint is None)


def _with_lag(fit: WalkFit, allowed: NDArray[np.bool_]) -> WalkFit:
    """Return the fit with most of its delay as a lag, if that is much better. No small step leads there."""
    delay = _shared(fit.unknowns, "delay")
    solution = fit.solution()
    if solution[delay] < _LEAST_LAG:
        return fit
    solution[_shared(fit.unknowns, "lag")] = _LAG_SHARE * solution[delay]
    solution[delay] *= 1 - _LAG_SHARE
    for _ in range(3):
        lagged = _choose(fit.weights, fit.unknowns, solution, allowed, may_free=False)
        solution = lagged.solution()
    with_lag, without = (np.log1p(fit.weights.cost(each.values())).mean() for each in (lagged, fit))
    is_better = with_lag < without - _LAG_GAIN and solution[_shared(fit.unknowns, "lag")] > _LEAST_LAG
    return lagged if is_better else fit


def _with_better_accelerometer(weights: Weights, values: Array) -> Weights:
    """Return the weights for the reading of the accelerometer that fits better: means, or single instants."""
    balance = weights.balance
    other = Weights(
        Balance(balance.body, balance.logs, balance.windows.with_instant_accelerometer()), weights.lifted
    )
    for each in (weights, other):
        each.weigh(values)
    return min(weights, other, key=lambda each: np.log1p(each.cost(values)).sum())


def _choose(
    weights: Weights, unknowns: list[Unknown], solution: Array, allowed: NDArray[np.bool_], may_free: bool
) -> WalkFit:
    """Return the fit with the payload on the best link of the trunk, and with what else the data demand.

    It is one step of Gauss and Newton from `solution`.
    """
    values = weights.balance.start + solution @ [unknown.direction for unknown in unknowns]
    normals = weights.normals(values, unknowns, solution)
    if not weights.balance.split(values)[0][LAG].any():
        allowed = allowed & [unknown.field != "lag" for unknown in unknowns]
    usual = np.array([unknown.usual for unknown in unknowns]) * np.where(allowed, 1.0, _HELD)
    free = np.array([unknown.free for unknown in unknowns])
    fittable = allowed & [bool(unknown.mechanism) for unknown in unknowns]
    fits = []
    for carrier in range(len(weights.balance.body.trunk)):
        first = [unknown.joint is None and unknown.link in (None, carrier) for unknown in unknowns]
        fits.append(WalkFit(weights, unknowns, np.where(fittable & first, free, usual), normals, carrier))
    fit = max(fits, key=lambda each: each.solution() @ normals.score.sum(axis=0))
    for _ in range(_MOST_FREED if may_free else 0):
        value, error = fit.if_freed()
        demand = np.where(fittable & ~fit.freed, np.abs(value) / error, 0.0)
        if demand.max() < _DEMAND:
            break
        fit.spreads[demand.argmax()] = free[demand.argmax()]
    return fit


def _inverse(information: Array, spreads: Array) -> Array:
    """Return the covariance of unknowns with this information and these prior standard deviations."""
    scale = np.outer(spreads, spreads)
    return np.asarray(np.linalg.inv(information * scale + np.eye(len(spreads))) * scale)
