"""A LEAPP bundle as its YAML describes it: models, their tensors, and how they are connected.

Everything is checked against the files beside it. What the tensors mean is left to `leapp.py`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.tensor_file import read_tensors
from sim2real_ros.policy.contract import Size, check_names
from sim2real_ros.policy.onnx_file import OnnxFile, read_onnx

_PIPELINE_KEYS = ("inputs", "outputs", "data_flow", "feedback_flow", "initial_values", "configs")
_VERSION = "1"
_MOST_VALUES = 10_000_000  # in one tensor
_TIME_AXIS = "__temporal_axis__"
Links = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Tensor:
    """One input or output of a model."""

    model: str
    name: str
    shape: tuple[int, ...]
    entry: Section = field(compare=False)

    @property
    def size(self) -> int:
        """How many values it has."""
        return math.prod(self.shape)

    @property
    def key(self) -> str:
        """The name by which the pipeline knows it."""
        return f"{self.model}/{self.name}"

    @property
    def kind(self) -> str:
        """What it holds, such as `state/joint/position`, or ''."""
        return str(self.entry.get("kind", str, ""))

    @property
    def connection(self) -> str:
        """What Isaac Lab read it from or wrote it to, such as `state:robot:joint_pos`, or ''."""
        return str(self.entry.get("isaaclab_connection", str, ""))

    def labels(self) -> tuple[str, ...] | None:
        """Return the name of each value, or None if they have none. Refuse a tensor that is not one row."""
        axes = self.entry.get("axes", tuple[dict[str, Any] | None, ...], ())
        given = self.entry.get("element_names", tuple[tuple[str, ...] | str | None, ...], ())
        if _TIME_AXIS in given or any(axis and axis.get("kind") == "time" for axis in axes):
            raise self.entry.where.error(f"'{self.name}' has a time axis, which is not supported")
        if self.size not in (1, *self.shape):
            raise self.entry.where.error(
                f"'{self.name}' has the shape {list(self.shape)}, and only one row is supported"
            )
        if given and all(isinstance(name, str) for name in given):
            given = (given,)
        lists = [names for names in given if isinstance(names, tuple) and names]
        for index, axis in enumerate(axes):
            if axis and axis.get("names"):
                lists.append(Section(axis, self.entry.where / "axes" / index).get("names", tuple[str, ...]))
        if not lists:
            return None
        fitting = list(dict.fromkeys(names for names in lists if len(names) == self.size))
        if len(fitting) != 1:
            raise self.entry.where.error(
                f"'{self.name}' has {self.size} values, and no single list of as many names"
            )
        check_names(fitting[0], self.entry.where)
        return tuple(fitting[0])


@dataclass(frozen=True)
class Model:
    """One ONNX file of a bundle, with its tensors."""

    name: str
    file: OnnxFile
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass(frozen=True)
class Bundle:
    """The models in the order that they run, and what feeds each input. Inputs are known by their `key`."""

    models: list[Model]
    inputs: list[Tensor]  # those that enter the bundle
    outputs: list[Tensor]  # those that leave the bundle
    forward: dict[str, Tensor]  # the output that an input gets in the same step
    feedback: dict[str, Tensor]  # the output that it gets from the previous step
    initial: dict[str, NDArray[Any]]  # what a feedback input holds at the first step; default: zero


def read_bundle(file: Section) -> Bundle:
    """Read a bundle's YAML, its models and its initial values. Raise unless they all fit together."""
    key = "system information.leapp config version"
    version = str(file.peek(key) or _VERSION)
    if version.partition(".")[0] != _VERSION:
        raise (file.where / key).error(f"is {version}, and this release reads the versions {_VERSION}.x")
    models = [_model(name, entry) for name, entry in (file / "models").maps()]
    if not models:
        raise (file.where / "models").error("lists no model")
    pipeline = file / "pipeline"
    for key in pipeline.data:
        if key not in _PIPELINE_KEYS:
            raise (pipeline.where / key).error(f"is not supported. {suggest(key, _PIPELINE_KEYS)}")
    inputs = {tensor.key: tensor for model in models for tensor in model.inputs}
    outputs = {tensor.key: tensor for model in models for tensor in model.outputs}
    forward = _flow(pipeline, "data_flow", inputs, outputs)
    feedback = _flow(pipeline, "feedback_flow", inputs, outputs)
    entering = _boundary(pipeline, "inputs", inputs)
    fed = [*(tensor.key for tensor in entering), *forward, *feedback]
    for key in inputs:
        if fed.count(key) != 1:
            raise pipeline.where.error(f"gives {key} {fed.count(key)} sources, and it needs exactly one")
    order = [model.name for model in models]
    for key, source in forward.items():
        if order.index(source.model) >= order.index(inputs[key].model):
            raise (pipeline.where / "data_flow").error(
                f"feeds {key} from {source.key}, which does not run before it"
            )
    for key, source in feedback.items():
        if order.index(source.model) < order.index(inputs[key].model):
            raise (pipeline.where / "feedback_flow").error(
                f"feeds {key} from {source.key}, which runs before it"
            )
    initial = _initial_values(pipeline, {key: inputs[key] for key in feedback})
    return Bundle(models, entering, _boundary(pipeline, "outputs", outputs), forward, feedback, initial)


def _model(name: str, entry: Section) -> Model:
    parameters = entry / "parameters"
    backend = parameters.get("backend", str)
    if backend != "onnx":
        raise (parameters.where / "backend").error(
            f"is {backend}, and only ONNX models are run. Export the bundle again with the ONNX backend: "
            "--export_method onnx-dynamo in Isaac Lab, or export_with='onnx'."
        )
    if parameters.get("warp_segments", int, 0):
        raise (parameters.where / "warp_segments").error(
            "the model holds Warp kernels, which are code and are not run"
        )
    path = _beside(parameters, "model_path")
    model = read_onnx(path)
    if sha256(path) != parameters.get("sha256sum", str).lower():
        raise (parameters.where / "sha256sum").error(
            f"is not that of {path.name}, so the two are not from one export. Export the bundle again."
        )
    inputs = _tensors(name, entry, "inputs", model.inputs)
    outputs = _tensors(name, entry, "outputs", model.outputs)
    return Model(name, model, inputs, outputs)


def _beside(section: Section, key: str) -> Path:
    """Return the file that `key` names, which must be in the bundle's folder."""
    given = Path(section.get(key, str))
    if given.is_absolute() or ".." in given.parts:
        raise (section.where / key).error(f"names {given}, which is outside the bundle's folder")
    return Path(section.where.file).parent / given


def _tensors(model: str, entry: Section, key: str, ports: dict[str, tuple[int | None, ...]]) -> list[Tensor]:
    """Return a model's inputs or outputs. LEAPP connects them by position, so the order must be the graph's."""
    tensors = [
        Tensor(model, item.get("name", str), item.get("shape", tuple[Size, ...]), item)
        for item in entry.items(key)
    ]
    names = [tensor.name for tensor in tensors]
    if names != list(ports):
        raise (entry.where / key).error(f"lists {', '.join(names)}, and the ONNX file has {', '.join(ports)}")
    for tensor in tensors:
        if tensor.size > _MOST_VALUES:
            raise (tensor.entry.where / "shape").error(f"holds over {_MOST_VALUES} values")
        shape = ports[tensor.name]
        size = math.prod(filter(None, shape))
        if shape and None not in shape and size != tensor.size:
            raise (tensor.entry.where / "shape").error(
                f"holds {tensor.size} values, and the ONNX file has {size}"
            )
    return tensors


def _find(key: str, tensors: dict[str, Tensor], where: Where) -> Tensor:
    if key not in tensors:
        raise where.error(f"names {key}, which `models` lacks. {suggest(key, tensors)}")
    return tensors[key]


def _boundary(pipeline: Section, key: str, tensors: dict[str, Tensor]) -> list[Tensor]:
    """Return the tensors that enter or leave the bundle."""
    listed = pipeline.get(key, Links)
    return [
        _find(f"{model}/{name}", tensors, pipeline.where / key) for model in listed for name in listed[model]
    ]


def _flow(
    pipeline: Section, key: str, inputs: dict[str, Tensor], outputs: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Return the output that feeds each input of one kind of flow."""
    where = pipeline.where / key
    sources = {}
    for name, targets in pipeline.get(key, Links, {}).items():
        source = _find(name, outputs, where)
        for target in targets:
            size = _find(target, inputs, where).size
            if target in sources:
                raise where.error(f"feeds {target} twice")
            if size != source.size:
                raise where.error(f"feeds the {source.size} values of {name} to {target}, which takes {size}")
            sources[target] = source
    return sources


def _initial_values(pipeline: Section, states: dict[str, Tensor]) -> dict[str, NDArray[Any]]:
    if "initial_values" not in pipeline:
        return {}
    path = _beside(pipeline, "initial_values")
    values = read_tensors(path)
    if values.keys() != states.keys():
        raise Where(path).error(
            f"holds {', '.join(values) or 'nothing'}, and the feedback goes to {', '.join(states) or 'nothing'}, "
            "so the files are not from one export"
        )
    for key, state in states.items():
        if values[key].size != state.size:
            raise Where(path, key).error(f"has {values[key].size} values, and the input takes {state.size}")
    return values
