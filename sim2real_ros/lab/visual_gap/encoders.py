"""Pretrained image encoders, from the Hugging Face hub or a folder. Only safetensors are read, and no code."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import MEGABYTE, read_text
from sim2real_ros.lab.visual_gap.timm_resnets import load_timm_resnet

DEFAULT_ENCODER = "facebook/dinov2-small"
_FILES = ("config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_USUAL_SIDE = 224  # pixels
_MAX_SETTINGS = 16 * MEGABYTE


@dataclass(frozen=True, eq=False)
class Encoder:
    """A network of `transformers`, and what it expects of an image."""

    name: str
    model: Any
    mean: tuple[float, ...]  # of each channel, for values from 0 to 1
    std: tuple[float, ...]
    size: int  # pixels along each side
    pooled: bool  # its pooler has trained weights, or needs none

    def features(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        """Return (images, features) for RGB images. Each is resized whole, with no crop."""
        torch = require("torch", "vision")
        pillow = require("PIL.Image", "vision")
        square = (self.size, self.size)
        resized = [pillow.fromarray(image).resize(square, pillow.Resampling.BICUBIC) for image in images]
        values = (np.stack(resized) / 255 - self.mean) / self.std
        with torch.inference_mode():
            output = self.model(pixel_values=torch.from_numpy(values.astype(np.float32)).permute(0, 3, 1, 2))
        if self.pooled and getattr(output, "pooler_output", None) is not None:
            return np.array(output.pooler_output.flatten(1).numpy())
        hidden = output.last_hidden_state
        if hidden.ndim == 4:
            return np.array(hidden.mean((2, 3)).numpy())
        return np.array(hidden[:, 0].numpy())  # the class token


def model_folder(name: str) -> Path:
    """Return the folder that holds a model's config.json and safetensors. A hub's model is downloaded once."""
    folder = Path(name) if Path(name).exists() else _downloaded(name)
    if not (folder / "config.json").is_file() or not any(folder.glob("model*.safetensors")):
        raise Where(name).error(
            "is not a model with a config.json and a model.safetensors. "
            "Weights in other formats can run code as they load, so they are never read"
        )
    return folder


def load_encoder(name: str = DEFAULT_ENCODER) -> Encoder:
    """Return an image model of `transformers`, or a plain ResNet of timm. `name` is a hub's or a folder's."""
    require("torch", "vision")
    transformers = require("transformers", "vision")
    transformers.logging.set_verbosity_error()  # or it lists the weights of a classifier, which go unused
    transformers.logging.disable_progress_bar()
    folder = model_folder(name)
    try:
        encoder = _loaded(name, folder)
        encoder.features([np.zeros((8, 8, 3), np.uint8)])
    except InputError:
        raise
    except Exception as error:  # transformers, safetensors and PyTorch share no base class
        raise Where(name).error(f"cannot be loaded as an image encoder: {_first_line(error)}") from error
    return encoder


def _downloaded(name: str) -> Path:
    hub = require("huggingface_hub", "vision")
    errors = require("huggingface_hub.errors", "vision")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=list(_FILES)))
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise Where(name).error("is neither a folder nor a model that the hub offers") from error
    except Exception as error:  # of whichever HTTP client this release of the hub's library uses
        raise Where(name).error(
            f"is not a folder, and cannot be fetched from the model hub: {_first_line(error)} "
            "Check the name and the network, or name a folder with its config.json and model.safetensors"
        ) from error


def _loaded(name: str, folder: Path) -> Encoder:
    config = _settings(folder / "config.json")
    if "pretrained_cfg" in config:
        trained = config["pretrained_cfg"]
        model = load_timm_resnet(folder, config["architecture"], Where(name))
        return Encoder(
            name, model, tuple(trained["mean"]), tuple(trained["std"]), trained["input_size"][1], True
        )
    model, loading = require("transformers", "vision").AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="eager",  # a config may name a kernel, which is code on the hub
        local_files_only=True,
        output_loading_info=True,
    )
    model = getattr(model, "vision_model", model)  # as of CLIP, which encodes text too
    if model.main_input_name != "pixel_values":
        raise Where(name).error(f"is a {config['model_type']} model, which takes no images")
    missing = sorted(key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked"))
    untrained = [key for key in missing if not key.startswith("pooler.")]
    if untrained:
        raise Where(name).error(f"lacks {len(untrained)} of its weights, such as {untrained[0]}")
    preprocessor = folder / "preprocessor_config.json"
    steps = _settings(preprocessor) if preprocessor.exists() else {}
    mean = tuple(steps.get("image_mean", _IMAGENET_MEAN))
    std = tuple(steps.get("image_std", _IMAGENET_STD))
    return Encoder(name, model.float().eval(), mean, std, _side(steps, config), pooled=not missing)


def _side(steps: dict[str, Any], config: dict[str, Any]) -> int:
    size = steps.get("crop_size") or steps.get("size") or config.get("image_size", _USUAL_SIDE)
    return int(min(filter(None, size.values())) if isinstance(size, dict) else size)


def _settings(file: Path) -> dict[str, Any]:
    return dict(json.loads(read_text(file, _MAX_SETTINGS)))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
