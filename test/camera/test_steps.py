"""Each step against the library call that a trainer would have made."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.camera.steps import finish, shrink
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse

COLOR = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
DEPTH = np.random.default_rng(1).uniform(0.3, 4, (48, 64)).astype(np.float32)
SIZES = [(32, 24), (21, 17), (100, 70)]
TO_FLOAT = {"normalize": {"divide": 255}}


def ours(pixels, *steps, **keys):
    kind = "color" if pixels.ndim == 3 else "depth"
    data = {"topic": "image", "size": [64, 48], "rate": 30, "type": kind, "steps": list(steps), **keys}
    settings = parse(CameraSettings, data, Where())
    values = finish(settings, shrink(settings, pixels))
    assert values.shape == tuple(settings.shape[axis] for axis in (2, 3, 1))
    return values.squeeze()


def resize(size, method, antialias=False):
    return {"resize": {"size": list(size), "method": method, "antialias": antialias}}


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="PyTorch comes with the vision extra")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("pixels", [COLOR, DEPTH])
@pytest.mark.parametrize(
    ("method", "in_opencv", "in_pillow"),
    [
        ("nearest", cv2.INTER_NEAREST, Image.NEAREST),
        ("linear", cv2.INTER_LINEAR, Image.BILINEAR),
        ("cubic", cv2.INTER_CUBIC, Image.BICUBIC),
        ("area", cv2.INTER_AREA, Image.BOX),
    ],
)
def test_a_resize_is_opencvs_and_with_antialiasing_pillows(pixels, size, method, in_opencv, in_pillow):
    assert np.array_equal(
        ours(pixels, resize(size, method)), cv2.resize(pixels, size, interpolation=in_opencv)
    )
    assert np.array_equal(
        ours(pixels, resize(size, method, True)), Image.fromarray(pixels).resize(size, in_pillow)
    )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("method", "antialias", "mode"),
    [
        ("nearest", False, "nearest"),
        ("linear", False, "bilinear"),
        ("linear", True, "bilinear"),
        ("cubic", False, "bicubic"),
        ("cubic", True, "bicubic"),
    ],
)
def test_a_resize_after_the_division_is_pytorchs(torch, size, method, antialias, mode):
    batch = torch.from_numpy(COLOR).permute(2, 0, 1)[None] / 255
    theirs = torch.nn.functional.interpolate(batch, size[::-1], mode=mode, antialias=antialias)
    expected = theirs[0].permute(1, 2, 0).numpy()
    assert ours(COLOR, TO_FLOAT, resize(size, method, antialias)) == pytest.approx(expected, abs=3e-5)


def test_a_resize_before_the_division_is_pytorchs_to_a_grey_level(torch):
    batch = torch.from_numpy(COLOR).permute(2, 0, 1)[None] / 255
    expected = torch.nn.functional.interpolate(batch, (17, 21), mode="bilinear")[0].permute(1, 2, 0).numpy()
    assert np.abs(ours(COLOR, resize((21, 17), "linear"), TO_FLOAT) - expected).max() < 1 / 255


def test_a_blur_reflects_at_the_border_as_torchvision_does(torch):
    weights = torch.exp(-(torch.arange(-2.0, 3.0) ** 2) / (2 * 1.5**2))
    kernel = torch.outer(weights, weights) / weights.sum() ** 2
    padded = torch.nn.functional.pad(torch.from_numpy(DEPTH)[None, None], (2, 2, 2, 2), mode="reflect")
    expected = torch.nn.functional.conv2d(padded, kernel[None, None])[0, 0].numpy()
    assert np.abs(ours(DEPTH, {"blur": {"size": 5, "sigma": 1.5}}) - expected).max() < 1e-5


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"flip": "horizontal"}, cv2.flip(COLOR, 1)),
        ({"flip": "vertical"}, cv2.flip(COLOR, 0)),
        ({"rotate": 90}, cv2.rotate(COLOR, cv2.ROTATE_90_CLOCKWISE)),
        ({"rotate": 180}, cv2.rotate(COLOR, cv2.ROTATE_180)),
        ({"rotate": 270}, cv2.rotate(COLOR, cv2.ROTATE_90_COUNTERCLOCKWISE)),
        (
            {"pad": {"left": 1, "top": 16, "right": 2, "value": 7}},
            ImageOps.expand(Image.fromarray(COLOR), (1, 16, 2, 0), (7, 7, 7)),
        ),
    ],
)
def test_flips_turns_and_padding_move_the_pixels_as_the_libraries_do(step, expected):
    assert np.array_equal(ours(COLOR, step), expected)


def test_grey_is_pillows_but_for_its_rounding():
    assert np.abs(ours(COLOR, channels="gray") - np.asarray(Image.fromarray(COLOR).convert("L"))).max() < 0.51


def test_inpainting_fills_holes_from_their_neighbours_and_leaves_the_rest():
    ramp = np.tile(np.linspace(1, 3, 64, dtype=np.float32), (48, 1))
    holed = ramp.copy()
    holed[5:7, 10:12] = np.nan
    holed[12, 20] = 0.1
    filled = ours(holed, {"inpaint": {"below": 0.2}})
    assert np.array_equal(filled[holed > 0.2], ramp[holed > 0.2])
    assert np.abs(filled - ramp).max() < 0.07  # two columns of the ramp


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"type": "color"}, "only a depth camera"),
        ({"missing": 2.5}, "Set that to 0"),
        ({"size": [640, 480]}, "Crop or resize the frame first"),
    ],
)
def test_inpainting_is_refused_where_it_could_not_work(keys, message):
    camera = {
        "topic": "depth",
        "type": "depth",
        "size": [64, 36],
        "rate": 30,
        "steps": [{"inpaint": {"below": 0.2}}],
    }
    with pytest.raises(InputError, match=message):
        parse(CameraSettings, camera | keys, Where("cameras.yaml"))
