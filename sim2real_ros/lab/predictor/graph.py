"""A predictor's weights as the ONNX model that `policy/predictor.py` runs."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.predictor.fitting import HEAD_START, INPUT_LIMIT, MISS_FLOOR, SHARPNESS, Weights
from sim2real_ros.policy.predictor import METADATA_KEY
from sim2real_ros.robot.quantities import Array

# `memory` holds the logarithm of each candidate's weight, less its head start, and then the certainty.
_GRAPH = """
<ir_version: 7, opset_import: ["" : 13]>
predictor (float[1, {history}] history, float[1, {memory}] memory)
    => (float[1, {predicted}] change, float[1, 1] delay, float[1, 1] certainty, float[1, {memory}] next_memory)
{{
    read = Gather <axis = 1> (history, columns)
    centred = Sub (read, mean)
    standard = Div (centred, spread)
    x = Clip (standard, lowest, highest)

    newer = Gather <axis = 1> (history, newer_requests)
    older = Gather <axis = 1> (history, older_requests)
    moves = Sub (newer, older)
    scaled_moves = Div (moves, quiet_change)
    square_moves = Mul (scaled_moves, scaled_moves)
    activity = ReduceMean <axes = [1]> (square_moves)
    odds = Mul (activity, activity)
    total = Add (odds, one)
    counts = Div (odds, total)

    flat_misses = Gemm (x, test_slopes, test_intercepts)
    misses = Reshape (flat_misses, by_candidate)
    square_misses = Mul (misses, misses)
    mean_square = ReduceMean <axes = [2], keepdims = 0> (square_misses)
    floored = Add (mean_square, miss_floor)
    surprise = Log (floored)

    evidence = Mul (surprise, gain)
    over_head_start = Sub (evidence, head_start)
    news = Concat <axis = 1> (over_head_start, one)
    difference = Sub (news, memory)
    rate = Mul (counts, fading)
    update = Mul (difference, rate)
    next_memory = Add (memory, update)
    gathered, certainty = Split <axis = 1> (next_memory, memory_parts)
    scores = Add (gathered, head_start)
    belief = Softmax <axis = 1> (scores)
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
    text = _GRAPH.format(history=weights.history_size, memory=candidates + 1, predicted=predicted)
    model = require("onnx.parser", "sim").parse_model(text)
    numbers = {
        "mean": weights.mean,
        "spread": weights.spread,
        "lowest": -INPUT_LIMIT,
        "highest": INPUT_LIMIT,
        "test_slopes": _side_by_side(weights.tests)[:-1],
        "test_intercepts": _side_by_side(weights.tests)[-1],
        "miss_floor": MISS_FLOOR,
        "gain": -SHARPNESS / weights.fading,
        "fading": weights.fading,
        "head_start": np.where(weights.delays == 0, HEAD_START, 0.0),
        "quiet_change": np.tile(weights.quiet_change, len(weights.requests) - 1),
        "one": [[1.0]],
        "delays": weights.delays[:, None],
        "change_slopes": _side_by_side(weights.changes)[:-1],
        "change_intercepts": _side_by_side(weights.changes)[-1],
    }
    indices = {
        "columns": weights.columns,
        "newer_requests": weights.requests[:-1].ravel(),
        "older_requests": weights.requests[1:].ravel(),
        "memory_parts": [candidates, 1],
        "by_candidate": [1, candidates, -1],
        "as_rows": [candidates, -1],
    }
    for constants, kind in ((numbers, np.float32), (indices, np.int64)):
        for name, values in constants.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values, kind), name))
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(trained_for)})
    return bytes(model.SerializeToString())


def _side_by_side(maps: Array) -> Array:
    """Return the candidates' maps as one matrix, so that one product runs them all."""
    return np.hstack(list(maps))
