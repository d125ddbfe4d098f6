"""Run a LEAPP bundle on random inputs, to read the numbers that only its graph holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.trainers.leapp_bundle import Bundle, Tensor
from sim2real_ros.policy.network import InferenceSettings, open_session
from sim2real_ros.policy.tensor_types import TYPES, is_float
from sim2real_ros.robot.quantities import Array

TRIALS = 8
_SPREAD = 0.3  # of the random inputs
_ON_A_LINE = 1e-5  # of a target, in its own unit: float32 rounds by less
_LEAST_RANGE = 1e-3  # a target that moves less shows no line
Outputs = dict[str, Array]  # (trials, values), by the output's key


def run_trials(bundle: Bundle) -> Outputs:
    """Return every output of the bundle's first step, for a few random states."""
    rng = np.random.default_rng(0)
    outputs: dict[str, list[NDArray[Any]]] = {}
    for model in bundle.models:
        where = Where(model.file.path)
        session = open_session(model.file.path, InferenceSettings(), where)
        types = {port.name: np.dtype(TYPES.get(port.type, np.float32)) for port in session.get_inputs()}
        for trial in range(TRIALS):
            feed = {}
            for tensor in model.inputs:
                values: NDArray[Any] = np.zeros(tensor.size)
                if tensor.key in bundle.forward:
                    values = outputs[bundle.forward[tensor.key].key][trial]
                elif tensor.key in bundle.feedback:
                    values = bundle.initial.get(tensor.key, values)
                elif is_float(types[tensor.name]):
                    values = rng.normal(0, _SPREAD, tensor.size)
                feed[tensor.name] = values.astype(types[tensor.name]).reshape(tensor.shape)
            try:
                results = session.run([tensor.name for tensor in model.outputs], feed)
            except Exception as error:  # its exceptions share no base class
                raise where.error(
                    f"fails on the inputs that the bundle lists: {' '.join(str(error).split())}"
                ) from error
            for tensor, result in zip(model.outputs, results, strict=True):
                if np.size(result) != tensor.size:
                    raise where.error(
                        f"gives {np.size(result)} values for {tensor.name}, and the bundle says {tensor.size}"
                    )
                outputs.setdefault(tensor.key, []).append(np.ravel(result))
    return {key: np.array(trials, dtype=float) for key, trials in outputs.items()}


def action_offsets(bundle: Bundle, outputs: Outputs, targets: Sequence[Tensor]) -> list[float | None]:
    """Return each target's value at an action of zero, or None where the bundle does not show it.

    A bundle that observes its last action carries that as feedback, and the target is a straight line of it.
    """
    wanted = np.hstack([outputs[target.key] for target in targets])
    carried = [outputs[source.key] for source in bundle.feedback.values() if source.size == wanted.shape[1]]
    if not carried:
        return [None] * wanted.shape[1]
    return [_offset(np.hstack(carried), target) for target in wanted.T]


def _offset(candidates: Array, target: Array) -> float | None:
    """Return the intercept of the lines from the candidates' columns to the target, if they all have the same."""
    if not (np.isfinite(target).all() and np.ptp(target) > _LEAST_RANGE):
        return None
    intercepts = []
    for column in candidates.T:
        if not (np.isfinite(column).all() and np.ptp(column) > 0):
            continue
        slope, intercept = np.polyfit(column, target, 1)
        is_the_target = np.array_equal(column, target)  # a filter carries that, and it shows no offset
        if not is_the_target and np.abs(slope * column + intercept - target).max() < _ON_A_LINE:
            intercepts.append(round(float(intercept), 4) + 0.0)
    return intercepts[0] if len(set(intercepts)) == 1 else None
