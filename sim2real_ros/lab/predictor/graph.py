"""A predictor's weights as the ONNX model that `policy/predictor.py` runs."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.predictor.fitting import INPUT_LIMIT, MISS_FLOOR, SHARPNESS, Weights
from sim2real_ros.policy.predictor import METADATA_KEY
from sim2real_ros.robot.quantities import Array

# `memory` holds the evidence for each candidate delay, as a logarithm.
_GRAPH = """
<ir_version: 7, opset_import: ["" : 13]>
predictor (float[1, {history}] history, float[1, {candidates}] memory)
    => (float[1, {predicted}] change, float[1, 1] delay, float[1, {candidates}] next_memory)
{{
    read = Gather <axis = 1> (history, columns)
    centred = Sub (read, mean)
    standard = Div (centred, spread)
    x = Clip (standard, lowest, highest)

    flat_misses = Gemm (x, test_slopes, test_intercepts)
    misses = Reshape (flat_misses, by_candidate)
    squares = Mul (misses, misses)
    mean_square = ReduceMean <axes = [2], keepdims = 0> (squares)
    floored = Add (mean_square, miss_floor)
    surprise = Log (floored)
    against = Mul (surprise, sharpness)
    kept = Mul (memory, retention)
    next_memory = Sub (kept, against)
    belief = Softmax <axis = 1> (next_memory)
    delay = MatMul (belief, delays)

    flat_changes = Gemm (x, change_slopes, change_intercepts)
    changes = Reshape (flat_changes, as_rows)
    change = MatMul (belief, changes)
}}
"""


def predictor_onnx(weights: Weights, trained_for: dict[str, Any]) -> bytes:
    """Return the model. `trained_for` goes into its metadata, which the runtime compares with the contract."""
    onnx = require("onnx", "sim")
    candidates, _, predicted = weights.changes.shape
    text = _GRAPH.format(history=weights.history_size, candidates=candidates, predicted=predicted)
    model = require("onnx.parser", "sim").parse_model(text)
    numbers = {
        "mean": weights.mean,
        "spread": weights.spread,
        "lowest": -INPUT_LIMIT,
        "highest": INPUT_LIMIT,
        "test_slopes": _side_by_side(weights.tests)[:-1],
        "test_intercepts": _side_by_side(weights.tests)[-1],
        "miss_floor": MISS_FLOOR,
        "sharpness": SHARPNESS,
        "retention": weights.retention,
        "delays": weights.delays[:, None],
        "change_slopes": _side_by_side(weights.changes)[:-1],
        "change_intercepts": _side_by_side(weights.changes)[-1],
    }
    indices = {"columns": weights.columns, "by_candidate": [1, candidates, -1], "as_rows": [candidates, -1]}
    for constants, kind in ((numbers, np.float32), (indices, np.int64)):
        for name, values in constants.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values, kind), name))
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(trained_for)})
    return bytes(model.SerializeToString())


def _side_by_side(maps: Array) -> Array:
    """Return the candidates' maps as one matrix, so that one product runs them all."""
    return np.hstack(list(maps))
