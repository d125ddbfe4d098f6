"""Write a small network as ONNX, one node at a time."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require

INPUT = "obs"


class OnnxGraph:
    """A graph with one input, `INPUT`, and one output. Both are single rows of float32."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "train")
        self._count = itertools.count()
        self._nodes: list[Any] = []
        self._weights: list[Any] = []

    def node(self, kind: str, *sources: Any, name: str = "") -> str:
        """Add a node, and return the name of its output. A source is a name, or an array of weights."""
        names = [source if isinstance(source, str) else self._add_weights(source) for source in sources]
        name = name or f"v{next(self._count)}"
        self._nodes.append(self._onnx.helper.make_node(kind, names, [name]))
        return name

    def model(self, input_size: int, output: str, output_size: int) -> bytes:
        """Return the file of the model whose output is the node named `output`."""
        make = self._onnx.helper
        input_port = make.make_tensor_value_info(INPUT, self._onnx.TensorProto.FLOAT, [1, input_size])
        output_port = make.make_tensor_value_info(output, self._onnx.TensorProto.FLOAT, [1, output_size])
        graph = make.make_graph(self._nodes, output, [input_port], [output_port], self._weights)
        model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=7)
        return bytes(model.SerializeToString())

    def _add_weights(self, values: Any) -> str:
        name = f"w{next(self._count)}"
        self._weights.append(self._onnx.numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name
