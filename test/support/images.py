"""Sets of images, and a small encoder for them."""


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
