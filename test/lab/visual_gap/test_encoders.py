"""Encoders from the hub and from folders."""

import json

import numpy as np
import pytest
from support.images import hub_model, tiny_encoder

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.visual_gap.encoders import load_encoder

torch = pytest.importorskip("torch", reason="encoders need the vision extra")
transformers = pytest.importorskip("transformers", reason="encoders need the vision extra")
safetensors = pytest.importorskip("safetensors.torch", reason="encoders need the vision extra")

PICTURE = np.random.default_rng(0).integers(0, 255, (224, 224, 3), np.uint8)


def resnet_by_the_paper(weights, x):
    """He et al.'s network, straight from timm's names."""
    layers = torch.nn.functional

    def unit(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        x = layers.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return layers.batch_norm(
            x, *(weights[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
        )

    x = layers.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in [f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)]:
        shrinks = f"{block}.downsample.0.weight" in weights
        y = unit(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
        y = unit(y, f"{block}.conv2", f"{block}.bn2", 1)
        x = (y + (unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x)).relu()
    return x.mean((2, 3))


def test_timms_resnet_gives_the_features_of_its_own_weights():
    name = "timm/resnet18.a1_in1k"
    weights = safetensors.load_file(hub_model(name) / "model.safetensors")
    values = (PICTURE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = resnet_by_the_paper(weights, torch.tensor(values).float().permute(2, 0, 1)[None])
    assert load_encoder(name).features([PICTURE]) == pytest.approx(expected.numpy(), abs=1e-4)


def test_a_pooler_that_was_never_trained_is_not_used(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    classifier = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).eval()
    classifier.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    expected = classifier.vit(torch.tensor(PICTURE / 255).float().permute(2, 0, 1)[None])[0][:, 0]
    assert load_encoder(str(tmp_path)).features([PICTURE]) == pytest.approx(
        expected.detach().numpy(), abs=1e-5
    )


def test_weights_that_are_pickled_or_missing_or_cut_short_are_refused(tmp_path):
    file = tiny_encoder(tmp_path) / "model.safetensors"
    whole = file.read_bytes()
    weights = safetensors.load(whole)
    safetensors.save_file(dict(sorted(weights.items())[1:]), file)
    with pytest.raises(InputError, match="lacks 1 of its weights"):
        load_encoder(str(tmp_path))
    file.write_bytes(whole[:-100])
    with pytest.raises(InputError, match="cannot be loaded as an image encoder"):
        load_encoder(str(tmp_path))
    file.unlink()
    torch.save(weights, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="never read"):
        load_encoder(str(tmp_path))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}, "custom code"),
        ({"architecture": "convnext_tiny", "pretrained_cfg": {}}, "timm's convnext_tiny.*only resnet18"),
    ],
)
def test_a_model_that_needs_other_code_is_refused_and_none_of_it_runs(tmp_path, config, message):
    tiny_encoder(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match=message):
        load_encoder(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_a_hub_that_cannot_be_reached_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(
        InputError, match=r"dinov2-small: .* cannot be fetched from the model hub.*name a folder"
    ):
        load_encoder()
