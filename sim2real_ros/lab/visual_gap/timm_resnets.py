"""timm's plain ResNets, loaded into the same network of `transformers`. That needs neither timm nor torchvision."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where, require

# The kind of block, and how many each stage has: He et al. 2016, table 1.
_ARCHITECTURES = {
    "resnet18": ("basic", [2, 2, 2, 2]),
    "resnet34": ("basic", [3, 4, 6, 3]),
    "resnet50": ("bottleneck", [3, 4, 6, 3]),
    "resnet101": ("bottleneck", [3, 4, 23, 3]),
    "resnet152": ("bottleneck", [3, 8, 36, 3]),
}
_WIDTHS = {"basic": [64, 128, 256, 512], "bottleneck": [256, 512, 1024, 2048]}
_PARTS = {"conv": "convolution", "bn": "normalization"}
_SHORTCUT = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}


def load_timm_resnet(folder: Path, architecture: str, where: Where) -> Any:
    """Return a ResNetModel with the weights in `folder`, less the classifier's."""
    if architecture not in _ARCHITECTURES:
        raise where.error(
            f"is timm's {architecture}. Of timm's models, only {', '.join(_ARCHITECTURES)} can be loaded. "
            "Name one of those, or a model in the format of transformers"
        )
    transformers = require("transformers", "vision")
    block, depths = _ARCHITECTURES[architecture]
    config = transformers.ResNetConfig(layer_type=block, depths=depths, hidden_sizes=_WIDTHS[block])
    model = transformers.ResNetModel(config)
    weights = require("safetensors.torch", "vision").load_file(folder / "model.safetensors")
    model.load_state_dict(
        {_renamed(key): value for key, value in weights.items() if not key.startswith("fc.")}
    )
    return model.eval()


def _renamed(key: str) -> str:
    """Return the name in `transformers` of a weight such as `layer2.0.conv1.weight`."""
    module, _, tensor = key.rpartition(".")
    in_block = re.fullmatch(r"layer(\d)\.(\d+)\.(.+)", module)
    if in_block is None:
        return f"embedder.embedder.{_PARTS[module[:-1]]}.{tensor}"
    stage, block, part = in_block.groups()
    place = _SHORTCUT.get(part) or f"layer.{int(part[-1]) - 1}.{_PARTS[part[:-1]]}"
    return f"encoder.stages.{int(stage) - 1}.layers.{block}.{place}.{tensor}"
