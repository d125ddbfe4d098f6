"""Sets of images, and a small encoder for them."""

import os

import numpy as np
import pytest
from PIL import Image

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


def tabletop(count, seed, size=(160, 120)):
    """Pictures of one real scene, with a box somewhere in it and a little noise."""
    from sklearn.datasets import load_sample_image

    scene = 0.75 * np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize(size))
    random = np.random.default_rng(seed)
    pictures = []
    for left, top in random.integers(0, np.subtract(size, 24), (count, 2)):
        values = scene.copy()
        values[top : top + 24, left : left + 24] = (160, 60, 40)
        pictures.append(random.normal(values, 1).round().clip(0, 255).astype(np.uint8))
    return pictures


def steps_in_depth(count, seed):
    """Depths of a floor that slopes away, with a box somewhere on it."""
    pictures = []
    for left, top in np.random.default_rng(seed).integers(4, (60, 40), (count, 2)):
        depths = np.linspace(3, 1.5, 60, dtype=np.float32)[:, None].repeat(80, axis=1)
        depths[top : top + 16, left : left + 16] = 1
        pictures.append(depths)
    return pictures


def save_pictures(folder, pictures):
    """Write PNG files. Depths become 16 bits in mm."""
    folder.mkdir(parents=True)
    for index, pixels in enumerate(pictures):
        stored = pixels if pixels.ndim == 3 else (1000 * pixels).round().astype(np.uint16)
        Image.fromarray(stored).save(folder / f"{index}.png", compress_level=1)
    return folder
