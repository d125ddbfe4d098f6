"""Sets of images, and a small encoder for them."""

import os

import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.visual_gap.encoders import model_folder


def hub_model(name):
    """The folder of one of the Makefile's TEST_MODELS. In CI, its absence is a failure."""
    try:
        return model_folder(name)
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"`make models` has not fetched it: {error}")


def tiny_encoder(folder):
    """A real ResNet of `transformers`, with seeded random weights and 24 features."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 24], depths=[1, 1], layer_type="basic", image_size=64
    )
    transformers.ResNetModel(config).save_pretrained(folder)
    return folder
