"""A reference motion as an ONNX model, of the form in which BeyondMimic exports one."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.robot.quantities import Array


def motion_model(tables: Mapping[str, Array]) -> bytes:
    """Return a model that outputs each table's row for its `time_step`, and the last row after that."""
    onnx = require("onnx", "sim")
    make = onnx.helper
    frames = len(next(iter(tables.values())))
    constants = {f"all_{name}": table.astype(np.float32) for name, table in tables.items()}
    constants["last"] = np.full(1, frames - 1, np.float32)
    nodes = [
        make.make_node("Min", ["time_step", "last"], ["frame"]),
        make.make_node("Cast", ["frame"], ["row"], to=onnx.TensorProto.INT64),
        *(make.make_node("Gather", [f"all_{name}", "row"], [name]) for name in tables),
    ]
    graph = make.make_graph(
        nodes,
        "reference motion",
        [make.make_tensor_value_info("time_step", onnx.TensorProto.FLOAT, [1])],
        [
            make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, table.shape[1]])
            for name, table in tables.items()
        ],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=7)
    return bytes(model.SerializeToString())
