"""The network's geometry, and the losses that align it. Each expected value is worked out by hand."""

import numpy as np
import pytest
import torch
from transformers import ResNetConfig, ResNetModel

from sim2real_ros.lab.vision.alignment import DomainAdversary, MaximumMeanDiscrepancy
from sim2real_ros.lab.vision.effects import warp
from sim2real_ros.lab.vision.geometry import Pinhole
from sim2real_ros.lab.vision.network import Locator, corrected
from sim2real_ros.lab.vision.task import CameraRanges


def locator(top=0.0):
    """A camera 2 m over the origin, with a focal length of 2, and 8×8 cells."""
    resnet = ResNetModel(
        ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], layer_type="basic")
    )
    camera = Pinhole(np.array([0, 0, 2.0]), np.eye(3), 2.0)
    return Locator(resnet, (64, 64), 1.0, camera, np.array([-1, -1, 0.0]), np.array([1, 1, top]))


@pytest.mark.parametrize(("top", "position"), [(0.0, [0.6, 0.25, 0]), (1.0, [0.3, 0.125, 1])])
def test_the_likelier_of_two_places_is_corrected_and_met_with_its_height(top, position):
    network = locator(top)
    chances = torch.full((1, 64), 1e-12)
    chances[0, [9, 54]] = torch.tensor([0.3, 0.6])
    points = torch.zeros(1, 64, 2)
    points[0, 54] = torch.tensor([0.5, -0.25])
    maps = network.maps(torch.zeros(1, 3, 64, 64))._replace(
        log_chances=chances.log(), points=points, heights=torch.ones(1, 64), homography=0.1 * torch.eye(8)[:1]
    )
    found, confidence = network.locate(maps)
    assert found[0].tolist() == pytest.approx(position, abs=1e-5)
    assert confidence.item() == pytest.approx(0.6)


def test_the_homography_fits_the_sure_cells_and_ignores_the_unsure():
    network = locator()
    shifts = (0.1 * network.coarse + torch.tensor([0.05, -0.02]))[None].clone()
    spreads = torch.full_like(shifts, 1e-4)
    shifts[0, 5] = 3.0
    spreads[0, 5] = 10.0
    moved = corrected(torch.tensor([[[0.5, 0.5]]]), network._fit_homography(shifts, spreads))
    assert moved.flatten().tolist() == pytest.approx([0.6, 0.53], abs=1e-4)


def test_a_warps_matrix_leads_from_a_spot_back_to_where_it_was():
    torch.manual_seed(0)
    images = torch.zeros(4, 3, 48, 64)
    images[..., 10:14, 46:50] = 1  # its middle is at (2/3, -1/2)
    warped, matrices = warp(images, 4 / 3, CameraRanges(rotation=0.3, zoom=0.3))
    rows, columns = np.indices((48, 64)) + 0.5
    for image, matrix in zip(warped[:, 0].numpy(), matrices.numpy(), strict=True):
        spot = [np.average(columns - 32, weights=image) / 24, np.average(rows - 24, weights=image) / 24, 1]
        assert matrix @ spot == pytest.approx([2 / 3, -1 / 2, 1], abs=0.005)


@pytest.mark.parametrize("kind", ["mmd", "dann"])
def test_descending_an_alignment_loss_draws_two_clouds_together(kind):
    torch.manual_seed(0)
    loss = MaximumMeanDiscrepancy() if kind == "mmd" else DomainAdversary(2)
    offset = torch.tensor([3.0, -3.0], requires_grad=True)
    optimizer = torch.optim.Adam([offset, *loss.parameters()], 0.03, betas=(0.5, 0.99))
    for _ in range(250):
        optimizer.zero_grad()
        loss(torch.randn(64, 2), torch.randn(64, 2) + offset).backward()
        optimizer.step()
    assert offset.norm() < 0.5
