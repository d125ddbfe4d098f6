"""The network that locates the target.

The first stages of a pretrained ResNet feed two small heads. One finds the target in the image. The other
says, for each patch, where the stated camera would see it and how sure that is, and a homography is fitted
to those. That takes out the error in the camera's pose. The target's ray then meets the region's plane.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sim2real_ros.lab.vision.geometry import Pinhole, plane_axis
from sim2real_ros.robot.quantities import Array

STRIDE = 8  # pixels between two cells of the target's head. The camera's head has twice that
CHANNELS = 96
_MEAN = (0.485, 0.456, 0.406)  # of ImageNet
_STD = (0.229, 0.224, 0.225)
_SHIFT_UNIT = 0.1  # half image heights
_SHIFT_PRIOR = (0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.03, 0.03)  # the spread of each term of the homography
_CELLS_THAT_AGREE = 10  # neighbours err alike, so this many count as one measurement
_MARGIN = 0.1  # of the region's longest side: how far outside it an answer may lie


class Maps(NamedTuple):
    """What the heads make of a batch. A fine cell belongs to the target's head, a coarse one to the camera's."""

    features: Tensor  # (n, channels, rows, columns): what both heads read, and alignment acts on
    log_chances: Tensor  # (n, fine): that the target is in each cell. What is left is that it is absent
    points: Tensor  # (n, fine, 2): where each cell puts the target
    heights: Tensor  # (n, fine): its place across the region's plane, from −1 to 1
    shifts: Tensor  # (n, coarse, 2): from each cell to where the stated camera would see it
    spreads: Tensor  # (n, coarse, 2): the expected error of each shift
    homography: Tensor  # (n, 8): the terms that fit the shifts


class Locator(nn.Module):
    """Takes RGB images from 0 to 1, and returns the target's position and the confidence in it."""

    mean: Tensor
    std: Tensor
    fine: Tensor
    coarse: Tensor
    prior: Tensor
    rays: Tensor
    eye: Tensor
    low: Tensor
    high: Tensor

    def __init__(
        self, resnet: Any, size: tuple[int, int], aspect: float, camera: Pinhole, low: Array, high: Array
    ) -> None:
        """`resnet` is a `transformers.ResNetModel`, whose layers it takes over. `size` is the input's."""
        super().__init__()
        self.aspect = aspect
        self.axis = plane_axis(camera, low, high)
        self.rows = size[1] // STRIDE
        self.columns = size[0] // STRIDE
        self.cell = 2 / self.rows  # in half image heights
        stages = resnet.encoder.stages
        self.stem = _without_batch_norm(nn.Sequential(resnet.embedder, stages[0])).requires_grad_(False)
        self.trunk = _without_batch_norm(stages[1]).requires_grad_(True)
        self.narrow = nn.Sequential(
            nn.Conv2d(resnet.config.hidden_sizes[1], CHANNELS, 1), nn.GroupNorm(1, CHANNELS)
        )
        self.places = nn.Parameter(0.1 * torch.randn(1, CHANNELS, self.rows, self.columns))
        self.down = _layer(stride=2)
        self.context = nn.ModuleList([_layer(), _layer(dilation=2)])
        self.camera_head = nn.Sequential(_layer(), nn.Conv2d(CHANNELS, 4, 1))
        self.target_head = nn.Sequential(_layer(), nn.Conv2d(CHANNELS, 4, 1))
        constants = {
            "mean": np.reshape(_MEAN, (3, 1, 1)),
            "std": np.reshape(_STD, (3, 1, 1)),
            "fine": _cell_points(size, aspect, STRIDE),
            "coarse": _cell_points(size, aspect, 2 * STRIDE),
            "prior": np.diag(np.power(_SHIFT_PRIOR, -2)),
            "rays": camera.rays,
            "eye": camera.position,
            "low": low,
            "high": high,
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return positions (n, 3), in m, and confidences (n, 1) from 0 to 1."""
        return self.locate(self.maps(images))

    def maps(self, images: Tensor, bfloat16: bool = False) -> Maps:
        """Run the convolutions, in `bfloat16` if asked. The geometry always has full precision."""
        with torch.autocast("cpu", enabled=bfloat16):
            features = self.narrow(self.trunk(self.stem((images - self.mean) / self.std)))
            placed = features + self.places
            context = self.down(placed)
            for layer in self.context:
                context = context + layer(context)
            camera = self.camera_head(context)
            target = self.target_head(placed + functional.interpolate(context, scale_factor=2.0))
        camera = camera.float().flatten(2).transpose(1, 2)
        target = target.float().flatten(2).transpose(1, 2)
        logits = functional.pad(4 * target[..., 0] - 4, (0, 1))  # the last stands for no target
        shifts = _SHIFT_UNIT * camera[..., :2]
        spreads = _SHIFT_UNIT * (0.02 + functional.softplus(2 * camera[..., 2:]))
        return Maps(
            features.float(),
            logits.log_softmax(1)[:, :-1],
            self.fine + self.cell * target[..., 1:3],
            target[..., 3],
            shifts,
            spreads,
            self._fit_homography(shifts, spreads),
        )

    def locate(self, maps: Maps) -> tuple[Tensor, Tensor]:
        """Return what `forward` does. Only the likeliest 3×3 cells count, so two candidates are never averaged."""
        chances = maps.log_chances.exp()
        nearby = functional.avg_pool2d(chances.reshape(-1, 1, self.rows, self.columns), 3, 1, 1).flatten(1)
        peak = self.fine[nearby.argmax(1)]
        spacing = torch.tensor([2 * self.aspect / self.columns, self.cell])
        is_near = ((self.fine - peak[:, None]).abs() / spacing).amax(2) < 1.5
        weights = torch.where(is_near, maps.log_chances, -1e9).softmax(1)
        point = (weights[..., None] * maps.points).sum(1, keepdim=True)
        height = (weights * maps.heights).sum(1, keepdim=True)
        position = self._on_plane(corrected(point, maps.homography)[:, 0], height)
        return position, (chances * is_near).sum(1, keepdim=True)

    def project(self, positions: Tensor) -> Tensor:
        """Return where the stated camera sees positions (n, 3)."""
        scaled = (positions - self.eye) @ self.rays.inverse().T
        return scaled[:, :2] / scaled[:, 2:]

    def _fit_homography(self, shifts: Tensor, spreads: Tensor) -> Tensor:
        """Return the terms that fit the shifts best, by weighted least squares."""
        terms = _homography_terms(self.coarse).flatten(0, 1)
        weighted = terms.T / (_CELLS_THAT_AGREE * spreads.flatten(1)[:, None] ** 2)
        system = torch.cat([weighted @ terms + self.prior, weighted @ shifts.flatten(1)[..., None]], 2)
        for index, unit in enumerate(torch.eye(len(_SHIFT_PRIOR))):  # Gauss-Jordan, since ONNX has no solver
            row = system[:, index : index + 1] / system[:, index : index + 1, index : index + 1]
            system = torch.where(unit[:, None] > 0, row, system - system[:, :, index : index + 1] * row)
        return system[:, :, -1]

    def _on_plane(self, points: Tensor, heights: Tensor) -> Tensor:
        axis = slice(self.axis, self.axis + 1)
        extent = self.high - self.low
        drop = (self.low + extent * (heights + 1) / 2 - self.eye)[:, axis]
        rays = functional.pad(points, (0, 1), value=1.0) @ self.rays.T
        depth = drop.abs() / (rays[:, axis] * drop.sign()).clamp(min=1e-3)  # a ray may pass over the horizon
        margin = _MARGIN * extent.max() * (extent > 0)
        return torch.minimum(torch.maximum(self.eye + depth * rays, self.low - margin), self.high + margin)


def corrected(points: Tensor, homography: Tensor) -> Tensor:
    """Return where the stated camera would see image points (n, m, 2), by the terms (n, 8) of `Maps`."""
    return points + (_homography_terms(points) * homography[:, None, None]).sum(3)


def _homography_terms(points: Tensor) -> Tensor:
    """Return (..., 2, 8): how each term of a homography near the identity moves each of `points`."""
    u = points[..., 0]
    v = points[..., 1]
    one = torch.ones_like(u)
    zero = torch.zeros_like(u)
    along_u = torch.stack([one, u, v, zero, zero, zero, u * u, u * v], -1)
    along_v = torch.stack([zero, zero, zero, one, u, v, u * v, v * v], -1)
    return torch.stack([along_u, along_v], -2)


def _cell_points(size: tuple[int, int], aspect: float, stride: int) -> Array:
    """Return the image point of each cell, row by row. A ResNet centres its cells on every `stride`th pixel."""
    across, down = (2 * (np.arange(0, side, stride) + 0.5) / side - 1 for side in size)
    return np.stack(np.meshgrid(aspect * across, down), -1).reshape(-1, 2)


def _layer(stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(CHANNELS, CHANNELS, 3, stride, dilation, dilation)
    return nn.Sequential(convolution, nn.GroupNorm(1, CHANNELS), nn.ReLU())


def _without_batch_norm(module: Any) -> Any:
    """Fold each batch norm into its convolution, so that an image's result never depends on its batch."""
    for part in list(module.eval().modules()):
        if isinstance(getattr(part, "normalization", None), nn.BatchNorm2d):
            part.convolution = fuse_conv_bn_eval(part.convolution, part.normalization)
            part.normalization = nn.Identity()
    return module
