"""Losses that draw the features of renders and of real images together, with no label on the real ones.

Both take the features of single cells, which gives hundreds of samples for each image.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

_SAMPLES = 512  # cells of each domain in one step
_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0)  # as shares of the median squared distance
_HIDDEN = 64
_REVERSED_SHARE = 0.1  # of the discriminator's gradient that reaches the features


def sampled_cells(features: Tensor) -> Tensor:
    """Return random cells of feature maps (n, channels, rows, columns), one in each row."""
    cells = features.permute(0, 2, 3, 1).flatten(0, 2)
    return cells[torch.randperm(len(cells))[:_SAMPLES]]


class MaximumMeanDiscrepancy(nn.Module):
    """The squared distance between two sets' means under a sum of Gaussian kernels (Long and others, 2015)."""

    def forward(self, rendered: Tensor, real: Tensor) -> Tensor:
        """Return the biased estimate for two sets of rows."""
        both = torch.cat([rendered, real])
        squares = (both**2).sum(1)
        distances = (squares[:, None] + squares - 2 * both @ both.T).clamp(min=0)
        median = distances.detach().median().clamp(min=1e-6)
        kernel = torch.stack([(distances / (-share * median)).exp() for share in _BANDWIDTHS]).sum(0)
        signs = torch.cat([torch.ones(len(rendered)) / len(rendered), -torch.ones(len(real)) / len(real)])
        return signs @ kernel @ signs


class DomainAdversary(nn.Module):
    """DANN: a discriminator of the domains, whose gradient reaches the features reversed (Ganin and others, 2016)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.discriminator = nn.Sequential(nn.Linear(channels, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1))

    def forward(self, rendered: Tensor, real: Tensor) -> Tensor:
        """Return the discriminator's loss on two sets of rows."""
        losses = [
            functional.softplus(sign * self.discriminator(_with_reversed_gradient(rows))).mean()
            for sign, rows in ((1, rendered), (-1, real))
        ]
        return (losses[0] + losses[1]) / 2


def _with_reversed_gradient(values: Tensor) -> Tensor:
    fixed = values.detach()
    return fixed - _REVERSED_SHARE * (values - fixed)
