"""What a real camera and its room do to an image, drawn anew each time that training shows one."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from sim2real_ros.lab.vision.task import CameraRanges

_WARP_SHARE = 0.4  # of the camera's ranges; the renders have the whole of them already


def uniform(*shape: int) -> Tensor:
    """Return random numbers from −1 to 1."""
    return 2 * torch.rand(shape) - 1


def warp(images: Tensor, aspect: float, ranges: CameraRanges) -> tuple[Tensor, Tensor]:
    """Shift, turn and zoom images as a small move of the camera would.

    Return them, and the matrices (n, 3, 3) from their image points to those that they had before.
    """
    count = len(images)
    angle = _WARP_SHARE * ranges.rotation * uniform(count)
    zoom = 1 + _WARP_SHARE * ranges.zoom * uniform(count)
    matrices = torch.eye(3).repeat(count, 1, 1)
    matrices[:, 0, 0] = matrices[:, 1, 1] = zoom * angle.cos()
    matrices[:, 1, 0] = zoom * angle.sin()
    matrices[:, 0, 1] = -zoom * angle.sin()
    matrices[:, :2, 2] = 2 * _WARP_SHARE * ranges.rotation * uniform(count, 2)
    stretch = torch.tensor([aspect, 1, 1])  # PyTorch's image runs from −1 to 1 both ways
    grid = functional.affine_grid((matrices * stretch / stretch[:, None])[:, :2], list(images.shape), False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False), matrices


def photograph(images: Tensor, strength: float) -> Tensor:
    """Return images (n, 3, height, width) from 0 to 1 with shading, exposure, colour, blur and noise changed."""
    if not strength:
        return images
    count, _, height, width = images.shape

    def each(most: float) -> Tensor:
        return strength * most * uniform(count, 1, 1, 1)

    grey = images.mean(1, keepdim=True)
    images = torch.lerp(images, grey, each(0.5))
    images = torch.lerp(images, _blurred(images), each(0.8))  # under zero, it sharpens
    shading = each(0.5) * uniform(count, 1, 4, 5) + each(0.15) * uniform(count, 3, 4, 5)
    gain = (shading + each(0.4) + strength * 0.15 * uniform(count, 3, 1, 1)).exp()
    images = images * functional.interpolate(gain, (height, width), mode="bilinear", align_corners=True)
    images = (images + each(0.08)).clamp_(1e-3, 1).log_().mul_(each(0.5).exp()).exp_()
    return (images + each(0.04) * uniform(1, 3, height, width)).clamp_(0, 1)


def _blurred(images: Tensor) -> Tensor:
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
