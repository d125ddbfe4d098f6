"""The network's weights: from a pretrained encoder or a trained folder, and to safetensors and ONNX."""

from __future__ import annotations

import dataclasses
import io
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_bytes
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.vision.network import Locator
from sim2real_ros.lab.vision.record import WEIGHTS, Record, ResNetShape
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.stage import INPUT, OUTPUTS
from sim2real_ros.lab.visual_gap.encoders import load_encoder

MAX_BYTES = 256 * MEGABYTE
_OPSET = 17
_GEOMETRY = ("rays", "eye", "low", "high")


def pretrained_resnet(name: str) -> tuple[Any, ResNetShape]:
    """Return the ResNet of this name on the model hub or in this folder, and the shape of its first stages."""
    model = load_encoder(name).model
    if model.config.model_type != "resnet":
        raise Where(name).error(f"is a {model.config.model_type} model, and --encoder takes a ResNet")
    shape = {field.name: getattr(model.config, field.name) for field in dataclasses.fields(ResNetShape)}
    for key in ("hidden_sizes", "depths"):
        shape[key] = list(shape[key][:2])
    return model, parse(ResNetShape, shape, Where(name))


def new_network(resnet: Any, scene: TrainingScene, camera: CameraSettings) -> Locator:
    """Return a network with untrained heads, drawn from PyTorch's global generator."""
    return Locator(resnet, camera.kept_size, scene.aspect, scene.camera, scene.low, scene.high)


def load_network(folder: Path, record: Record, scene: TrainingScene) -> Locator:
    """Return the network of a trained folder. It needs no model hub."""
    path = folder / WEIGHTS
    resnet = transformers.ResNetModel(transformers.ResNetConfig(**dataclasses.asdict(record.resnet)))
    network = new_network(resnet, scene, record.camera)
    geometry = {name: getattr(network, name).clone() for name in _GEOMETRY}
    try:
        network.load_state_dict(safetensors.torch.load(read_bytes(path, MAX_BYTES)))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise Where(path).error("is damaged, or holds another network than its folder's record") from error
    if not all(torch.allclose(getattr(network, name), value, atol=1e-5) for name, value in geometry.items()):
        raise Where(scene.task.scene).error(
            f"its camera or the region has changed since {folder} was trained. Train from the scene again"
        )
    return network


def as_safetensors(network: Locator) -> bytes:
    """Return all of the network's weights."""
    return safetensors.torch.save({name: value.contiguous() for name, value in network.state_dict().items()})


def as_onnx(network: Locator, camera: CameraSettings) -> bytes:
    """Return the network as an ONNX model that takes one frame of this camera."""
    exported: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the tracing exporter is old. The new one needs onnxscript.
        torch.onnx.export(
            network,
            (torch.zeros(camera.shape),),
            exported,
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            opset_version=_OPSET,
            dynamo=False,
        )
    return bytes(exported.getvalue())
