"""Fit a predictor: for each candidate delay, one linear map that tests that delay and one that predicts with it.

The test explains the joints' newest reading by the readings before it, and by the requests that were in force
between them if the delay is that candidate. The candidates whose tests have lately missed least get the weight.
While the requests hardly change, every delay looks the same, so the evidence neither grows nor fades.
This is multiple-model adaptive estimation, with ridge regression for the models.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.predictor.candidates import Candidates
from sim2real_ros.lab.predictor.episodes import Episode
from sim2real_ros.policy.predictor import DRIVE
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array

INPUT_LIMIT = 6.0  # standard deviations: further out, the maps see the edge of their training data
MISS_FLOOR = 0.05  # of a test's usual square miss. A smaller one is no more evidence than this.
SHARPNESS = 1.0  # the evidence of one step, for each factor of e between two tests' square misses
MEMORY_TIME = 1.0  # s in which evidence fades to 1/e
HEAD_START = 5.0  # the evidence for no delay at the start of a run
_QUIET = 0.3  # of the requests' usual change. At this much, a step counts half.
_STATES = 2  # that each map reads
_RIDGE = 3e-3  # for each row, on standardized inputs
_LEAST_SPREAD = 1e-3  # in SI units
_LIMIT_QUANTILE = 0.999


@dataclass(frozen=True)
class Weights:
    """A predictor's numbers. With x the standardized `columns` of the history, a map is x @ slopes + intercept."""

    delays: Array  # (candidates,) s
    history_size: int
    columns: NDArray[np.intp]  # of the flattened history
    mean: Array
    spread: Array
    tests: Array  # (candidates, columns + 1, tested): each gives its miss. The last row is the intercept.
    changes: Array  # (candidates, columns + 1, predicted)
    requests: NDArray[np.intp]  # (history, joints): their places in the flattened history
    quiet_change: Array  # (joints,) of a request from one step to the next, at which a step counts half
    fading: float  # the share of the evidence that a step which counts in full replaces


def blank_weights(candidates: Candidates, frame: Layout) -> Weights:
    """Return the weights of a predictor that changes nothing."""
    columns = _columns(frame, range(_STATES + 1), range(candidates.history))
    requests = _columns(frame, range(0), range(candidates.history)).reshape(candidates.history, -1)
    shape = (len(candidates.delays), len(columns) + 1)
    return Weights(
        delays=np.array(candidates.delays),
        history_size=candidates.history * frame.size,
        columns=columns,
        mean=np.zeros(len(columns)),
        spread=np.ones(len(columns)),
        tests=np.zeros((*shape, frame.slices["velocity"].stop)),
        changes=np.zeros((*shape, frame.slices[DRIVE].start)),
        requests=requests,
        quiet_change=np.ones(requests.shape[1]),
        fading=1 - math.exp(-candidates.period / MEMORY_TIME),
    )


def fit(episodes: Sequence[Episode], candidates: Candidates, frame: Layout) -> Weights:
    """Return the weights that fit these episodes, among which each candidate delay must have steps."""
    blank = blank_weights(candidates, frame)
    flat = [each.history.reshape(-1, blank.history_size)[:, blank.columns] for each in episodes]
    inputs = np.concatenate(flat, dtype=float)
    wanted = np.concatenate([each.change for each in episodes])
    delays = np.concatenate([np.full(len(each.change), each.delay) for each in episodes])
    mean = inputs.mean(axis=0)
    spread = np.maximum(inputs.std(axis=0), _LEAST_SPREAD)
    standard = np.clip((inputs - mean) / spread, -INPUT_LIMIT, INPUT_LIMIT)

    tests = blank.tests.copy()
    changes = blank.changes.copy()
    tested = tests.shape[2]  # the first columns: the joints' newest positions and velocities
    misses = []
    for index, delay in enumerate(candidates.delays):
        rows = np.isclose(delays, delay)
        own = standard[rows]
        last_request = candidates.pending(delay) + 2
        answered = range(candidates.whole_periods(delay), last_request)
        read = np.isin(blank.columns, _columns(frame, range(1, _STATES + 1), answered))
        tests[index] = _ridge(own, own[:, :tested], read)
        tests[index, :tested] -= np.eye(tested)
        misses.append(own @ tests[index, :-1] + tests[index, -1])
        if delay > 0:  # a state that is not late is left exactly as it is
            read = np.isin(blank.columns, _columns(frame, range(_STATES), range(last_request)))
            changes[index] = _ridge(own, wanted[rows], read)
    tests /= np.maximum(np.concatenate(misses).std(axis=0), _LEAST_SPREAD)
    requests = np.concatenate([each.history[:, :2, frame.slices[DRIVE]] for each in episodes], dtype=float)
    usual_change = np.maximum(np.std(requests[:, 0] - requests[:, 1], axis=0), _LEAST_SPREAD)
    return dataclasses.replace(
        blank, mean=mean, spread=spread, tests=tests, changes=changes, quiet_change=_QUIET * usual_change
    )


def change_limits(episodes: Sequence[Episode], layout: Layout) -> dict[str, float]:
    """Return, for each field, a change that the episodes hardly ever passed."""
    sizes = layout.split(np.abs(np.concatenate([each.change for each in episodes])))
    limits = {name: np.quantile(size.max(axis=1), _LIMIT_QUANTILE) for name, size in sizes.items()}
    return {name: float(f"{max(limit, _LEAST_SPREAD):.2g}") for name, limit in limits.items()}


def _columns(frame: Layout, states: range, requests: range) -> NDArray[np.intp]:
    """Return the places in the flattened history of the states and the requests of these steps back."""
    chosen = np.zeros((max(states.stop, requests.stop), frame.size), dtype=bool)
    drive = frame.slices[DRIVE]
    chosen[states.start : states.stop, : drive.start] = True
    chosen[requests.start : requests.stop, drive] = True
    return np.flatnonzero(chosen)


def _ridge(inputs: Array, outputs: Array, read: NDArray[np.bool_]) -> Array:
    """Return the slopes over the intercept of a ridge regression. An input that is not `read` gets no slope."""
    used = inputs[:, read]
    centre = used.mean(axis=0)
    centred = used - centre
    gram = centred.T @ centred + _RIDGE * len(used) * np.eye(len(centre))
    slopes = np.linalg.solve(gram, centred.T @ outputs)
    solution = np.zeros((inputs.shape[1] + 1, outputs.shape[1]))
    solution[:-1][read] = slopes
    solution[-1] = outputs.mean(axis=0) - centre @ slopes
    return solution
