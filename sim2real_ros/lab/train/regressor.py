"""The networks that training fits: a linear map plus a small perceptron, by scikit-learn, and their ONNX."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.train.onnx_graph import INPUT, OnnxGraph
from sim2real_ros.robot.quantities import Array

HIDDEN = (64, 64)
INPUT_LIMIT = 6.0  # standard deviations: further out, the network sees the edge of its training data


class Regressor:
    """A linear map plus a perceptron. Its ONNX model gives zero until it is fitted."""

    def __init__(self, inputs: int, outputs: int, seed: int) -> None:
        self._mean = np.zeros(inputs)
        self._spread = np.ones(inputs)
        self._scale = np.zeros(outputs)
        self._linear = require("sklearn.linear_model", "train").Ridge()
        self._perceptron = require("sklearn.neural_network", "train").MLPRegressor(
            hidden_layer_sizes=HIDDEN, activation="tanh", alpha=0.01, random_state=seed, warm_start=True
        )
        self._fitted = False

    def fit(self, inputs: Array, outputs: Array, epochs: int, rate: float) -> None:
        """Fit to rows of `inputs` and `outputs`, at the learning rate `rate`.

        Each fit goes on from the last, on the scales of the first.
        """
        if not self._fitted:
            self._mean = inputs.mean(axis=0)
            self._spread = np.maximum(inputs.std(axis=0), 1e-3)
            self._scale = np.maximum(outputs.std(axis=0), 1e-9)
        x = self._standard(inputs)
        y = (outputs / self._scale).astype(np.float32)
        self._linear.set_params(alpha=0.003 * len(x)).fit(x, y)
        rest = (y - self._linear.predict(x).reshape(y.shape)).squeeze()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", require("sklearn.exceptions", "train").ConvergenceWarning)
            warnings.filterwarnings("error", "Training interrupted")  # it would swallow Ctrl-C
            for share in (1.0, 0.2):  # ending slowly leaves less noise in the weights
                passes = {
                    "max_iter": max(epochs // 2, 1),
                    "n_iter_no_change": epochs,
                    "batch_size": min(256, len(x)),
                }
                try:
                    self._perceptron.set_params(learning_rate_init=share * rate, **passes).fit(x, rest)
                except UserWarning:
                    raise KeyboardInterrupt from None
        self._fitted = True

    def predict(self, inputs: Array) -> Array:
        """Return a row of outputs for each row of `inputs`."""
        x = self._standard(inputs)
        standard = sum(part.predict(x).reshape(len(x), -1) for part in (self._linear, self._perceptron))
        return standard * self._scale

    def onnx(self, output: str) -> bytes:
        """Return an ONNX model with its scaling inside, so that it takes and gives physical units."""
        graph = OnnxGraph()
        node = graph.node
        centred = node("Sub", INPUT, self._mean)
        standard = node("Div", centred, self._spread)
        x = node("Clip", standard, -INPUT_LIMIT, INPUT_LIMIT)
        if self._fitted:
            *inner, last = zip(self._perceptron.coefs_, self._perceptron.intercepts_, strict=True)
            hidden = x
            for layer in inner:
                hidden = node("Tanh", node("Gemm", hidden, *layer))
            slopes = self._linear.coef_.reshape(len(self._scale), -1).T
            intercepts = np.ravel(self._linear.intercept_)
            y = node("Add", node("Gemm", hidden, *last), node("Gemm", x, slopes, intercepts))
        else:
            y = node("MatMul", x, np.zeros((len(self._mean), len(self._scale))))
        node("Mul", y, self._scale, name=output)
        return graph.model(len(self._mean), output, len(self._scale))

    def _standard(self, inputs: Array) -> Any:
        return np.clip((inputs - self._mean) / self._spread, -INPUT_LIMIT, INPUT_LIMIT).astype(np.float32)
