"""Fit the network to renders, and alongside them to real images, with or without labels."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.vision.alignment import sampled_cells
from sim2real_ros.lab.vision.effects import photograph, warp
from sim2real_ros.lab.vision.network import Locator, Maps, corrected
from sim2real_ros.lab.vision.renders import Renders
from sim2real_ros.lab.vision.task import VisionRanges
from sim2real_ros.robot.quantities import Array

_BATCH = 16
_REAL_BATCH = 6  # of the batch, where there are real images
_RATE = 2e-3
_ADAPTING_RATE = 5e-4
_TRUNK_SHARE = 0.15  # of the rate, for the pretrained layers
_WARM_UP = 0.05  # of the steps
_REPORT_EVERY = 200  # steps
_CAMERA_WEIGHT = 30.0  # on the homography's error, which is in half image heights
_REAL_EFFECTS = 0.5  # of their strength on renders


@dataclass(frozen=True, eq=False)
class RealImages:
    """Real images for a fit: with `positions` to fine-tune on, or else with a loss to align by."""

    images: NDArray[np.uint8]  # (n, height, width, 3)
    positions: Array | None = None
    alignment: nn.Module | None = None
    weight: float = 1.0


def fit(
    network: Locator,
    renders: Renders,
    ranges: VisionRanges,
    steps: int,
    real: RealImages | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> None:
    """Train the network in place. It draws from PyTorch's global generator."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = _optimizer(network, real)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate_share(step / steps))
    bfloat16 = torch.cpu._is_avx512_bf16_supported()  # elsewhere it is emulated, and slower
    count = _BATCH if real is None else _BATCH - _REAL_BATCH
    losses = []
    for step, chosen in enumerate(_batches(len(renders), count, steps), 1):
        images, moves = _shown(renders["image"][chosen], network, ranges, ranges.effects)
        if real is not None:
            real_chosen = torch.randint(len(real.images), (_REAL_BATCH,)).numpy()
            real_images, _ = _shown(real.images[real_chosen], network, ranges, _REAL_EFFECTS * ranges.effects)
            images = torch.cat([images, real_images])
        maps = network.maps(images.contiguous(memory_format=torch.channels_last), bfloat16)
        rendered = Maps(*(part[:count] for part in maps))
        loss = _render_loss(network, rendered, renders, chosen, moves)
        if real is not None:
            real_maps = Maps(*(part[count:] for part in maps))
            loss = loss + real.weight * _real_loss(network, rendered, real_maps, real, real_chosen)
        if not loss.isfinite():
            raise InputError(
                f"Training diverged at step {step}. Check the region, the ranges and the labels."
            )
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % _REPORT_EVERY == 0:
            progress(f"step {step} of {steps}: loss {np.mean(losses[-_REPORT_EVERY:]):.2f}")


def as_tensor(images: NDArray[np.uint8]) -> Tensor:
    """Return images (n, height, width, 3) as the network takes them."""
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 255


def _optimizer(network: Locator, real: RealImages | None) -> torch.optim.Optimizer:
    rate = _RATE if real is None else _ADAPTING_RATE
    heads = [value for name, value in network.named_parameters() if not name.startswith(("stem", "trunk"))]
    groups = [
        {"params": heads, "lr": rate},
        {"params": network.trunk.parameters(), "lr": rate * _TRUNK_SHARE},
    ]
    if real is not None and real.alignment is not None:
        groups.append({"params": real.alignment.parameters(), "lr": _RATE})
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)


def _rate_share(done: float) -> float:
    return min(done / _WARM_UP + 0.02, 1, 1.5 * (1 - done))


def _batches(total: int, count: int, steps: int) -> NDArray[np.int64]:
    """Return the indices of each step's renders. None comes again before all have come."""
    epochs = [torch.randperm(total) for _ in range(math.ceil(steps * count / total))]
    return torch.cat(epochs)[: steps * count].reshape(steps, count).numpy()


def _shown(
    images: NDArray[np.uint8], network: Locator, ranges: VisionRanges, effects: float
) -> tuple[Tensor, Tensor]:
    warped, moves = warp(as_tensor(images), network.aspect, ranges.camera)
    return photograph(warped, effects), moves


def _render_loss(
    network: Locator, maps: Maps, renders: Renders, chosen: NDArray[np.int64], moves: Tensor
) -> Tensor:
    """Return the loss on renders, of which all is known. `moves` are the matrices of their warps."""
    visible = torch.from_numpy(renders["visible"][chosen])
    points = _mapped(moves.inverse(), _floats(renders["point"][chosen])[:, None])
    homographies = _floats(renders["homography"][chosen]) @ moves
    squares = ((network.fine - points) ** 2).sum(2) / network.cell**2
    wanted = (-2 * squares).softmax(1)
    around = (-0.7 * squares).softmax(1)
    errors = (maps.points - points).abs().sum(2) / network.cell
    errors = errors + _height_errors(network, maps, _floats(renders["position"][chosen]))
    found = (around * errors - wanted * maps.log_chances).sum(1)
    absent = -torch.log1p(-maps.log_chances.exp().sum(1).clamp(max=1 - 1e-6))
    shifts = _mapped(homographies, network.coarse.expand(len(chosen), -1, -1)) - network.coarse
    each_cell = (maps.shifts - shifts).abs() / maps.spreads + maps.spreads.log()  # Laplace's likelihood
    fitted = (corrected(points, maps.homography) - _mapped(homographies, points)).norm(dim=2)
    return torch.where(visible, found, absent).mean() + 2 * each_cell.mean() + _CAMERA_WEIGHT * fitted.mean()


def _real_loss(
    network: Locator, rendered: Maps, maps: Maps, real: RealImages, chosen: NDArray[np.int64]
) -> Tensor:
    if real.positions is None:
        assert real.alignment is not None
        return real.alignment(sampled_cells(rendered.features), sampled_cells(maps.features))
    # A label does not say where the target is in the image, so each cell's answer counts by its chance.
    positions = _floats(real.positions[chosen])
    misses = corrected(maps.points, maps.homography) - network.project(positions)[:, None]
    errors = misses.norm(dim=2) / network.cell + _height_errors(network, maps, positions)
    return -(maps.log_chances - 2 * errors).logsumexp(1).mean()


def _height_errors(network: Locator, maps: Maps, positions: Tensor) -> Tensor:
    low = network.low[network.axis]
    extent = network.high[network.axis] - low
    if not extent:
        return torch.zeros(())
    heights = 2 * (positions[:, network.axis, None] - low) / extent - 1
    return 2 * (maps.heights - heights).abs()


def _mapped(matrices: Tensor, points: Tensor) -> Tensor:
    """Return image points (n, m, 2) through the homographies (n, 3, 3)."""
    scaled = functional.pad(points, (0, 1), value=1.0) @ matrices.transpose(1, 2)
    return scaled[..., :2] / scaled[..., 2:]


def _floats(values: Array) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
