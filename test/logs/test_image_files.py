"""Folders of images as people have them."""

import numpy as np
import pytest
from PIL import Image

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import image_files
from sim2real_ros.logs.image_files import read_image
from sim2real_ros.logs.images import open_images

ORIENTATION = 0x0112


def plain(path, colour=(200, 100, 50), size=(8, 6), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, **options)
    return path


def names(images):
    return [picture.name for picture in images]


def exif_of(orientation=1, **tags):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    numbers = {"focal": 0xA405, "width": 0xA002, "height": 0xA003}
    exif[0x8769] = {numbers[name]: value for name, value in tags.items()}
    return exif


def test_a_folder_is_read_in_natural_order_without_its_hidden_and_stray_files(tmp_path):
    for name in ("f10.JPG", "f9.png", "F2.jpeg", "f1.PNG", ".thumbnails/f0.png", "old/f3.png"):
        plain(tmp_path / name)
    for name in ("._f1.jpg", "Thumbs.db", ".DS_Store", "labels.csv"):
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    images = open_images(tmp_path)
    assert names(images) == ["f1.PNG", "F2.jpeg", "f9.png", "f10.JPG"]
    assert (len(images), images.kind, images.notes) == (4, "color", [])


def test_stamps_as_names_are_in_order_of_time(tmp_path):
    for name in ("10.1.png", "9.5.png", "9.25.png"):
        plain(tmp_path / name)
    assert names(open_images(tmp_path)) == ["9.25.png", "9.5.png", "10.1.png"]


def test_subfolders_are_read_where_the_folder_has_no_images_of_its_own(tmp_path):
    for name in ("ep10/0.png", "ep2/0.png", "__MACOSX/ep2/._0.png"):
        plain(tmp_path / name)
    images = open_images(tmp_path)
    assert names(images) == ["ep2/0.png", "ep10/0.png"]
    assert "2 subfolders are one set" in images.notes[0]


@pytest.mark.parametrize(
    ("mode", "suffix", "expected"),
    [
        ("RGBA", "png", [204, 102, 51]),
        ("P", "png", [204, 102, 51]),
        ("CMYK", "tif", [204, 102, 51]),
        ("RGB", "bmp", [204, 102, 51]),
        ("L", "png", [127] * 3),  # 0.299 × 204 + 0.587 × 102 + 0.114 × 51
        ("LA", "png", [127] * 3),
    ],
)
def test_every_mode_of_eight_bits_reads_as_rgb(tmp_path, mode, suffix, expected):
    Image.new("RGB", (3, 2), (204, 102, 51)).convert(mode).save(tmp_path / f"a.{suffix}")
    pixels = read_image(tmp_path / f"a.{suffix}").pixels
    assert (pixels.shape, pixels.dtype) == ((2, 3, 3), np.uint8)
    assert pixels[1, 2].tolist() == expected


def test_a_photograph_taken_on_its_side_is_turned_upright(tmp_path):
    pixels = np.zeros((16, 32, 3), np.uint8)
    pixels[:, :16] = 255  # orientation 6 shows the stored left side at the top
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif_of(6))
    upright = read_image(tmp_path / "a.jpg").pixels
    assert upright.shape == (32, 16, 3)
    assert upright[:14].min() > 250
    assert upright[18:].max() < 5


def test_depth_is_in_metres_and_is_chosen_apart_from_colour(tmp_path):
    Image.fromarray(np.array([[0, 1500, 65535]], np.uint16)).save(tmp_path / "1.png")
    Image.fromarray(np.array([[0, 1.5, 65.535]], np.float32)).save(tmp_path / "2.tiff")
    assert open_images(tmp_path).kind == "depth"
    with pytest.raises(InputError, match="holds no color images"):
        open_images(tmp_path, "color")
    plain(tmp_path / "3.png")
    assert "left out 2 depth images" in open_images(tmp_path).notes[0]
    depths = [picture.pixels for picture in open_images(tmp_path, "depth")]
    assert np.concatenate(depths) == pytest.approx(np.array([[0, 1.5, 65.535]] * 2))


def test_depth_under_a_jpegs_name_never_joins_the_colour_images(tmp_path):
    plain(tmp_path / "1.jpg")
    Image.fromarray(np.ones((2, 2), np.uint16)).save(tmp_path / "2.jpg", "PNG")
    images = open_images(tmp_path)
    assert names(images) == ["1.jpg"]
    assert "left out 2.jpg" in images.notes[0]


def test_damaged_files_are_named_once_and_left_out(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    for name in ("1.jpg", "2.jpg", "3.png"):
        noise.save(tmp_path / name)
    for name in ("2.jpg", "3.png"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1500])
    (tmp_path / "4.png").touch()
    images = open_images(tmp_path)
    assert names(images) == names(images) == ["1.jpg"]
    assert [note.split("/")[-1].split(":")[0] for note in images.notes] == ["4.png", "2.jpg", "3.png"]
    with pytest.raises(InputError, match=r"no image that can be read"):
        list(images.pictures([1]))


def test_only_the_images_that_are_asked_for_are_decoded(tmp_path):
    plain(tmp_path / "1.jpg")
    (tmp_path / "2.jpg").write_text("not an image")
    plain(tmp_path / "3.jpg", size=(5, 9))
    images = open_images(tmp_path)
    assert [picture.pixels.shape for picture in images.pictures([2, 0])] == [(6, 8, 3), (9, 5, 3)]
    assert images.notes == []


def test_too_many_pixels_too_many_images_and_none_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no images"):
        open_images(tmp_path)
    with pytest.raises(InputError, match=r"absent.*cannot be read"):
        open_images(tmp_path / "absent")
    Image.new("1", (9000, 8000)).save(tmp_path / "1.png")
    with pytest.raises(InputError, match="9000×8000, over the limit of 64,000,000 pixels"):
        open_images(tmp_path)
    plain(tmp_path / "2.png")
    monkeypatch.setattr(image_files, "MAX_IMAGES", 1)
    with pytest.raises(InputError, match="holds 2 images, over the limit of 1"):
        open_images(tmp_path)


@pytest.mark.parametrize(
    ("tags", "degrees"),
    [
        ({"focal": 50}, 26.99),  # 2 atan(12 / 50)
        ({"focal": 50, "orientation": 6}, 39.60),  # 2 atan(18 / 50)
        ({"focal": 50, "width": 6000, "height": 4000}, 26.99),
        ({"focal": 50, "width": 4000, "height": 3000}, None),
        ({"focal": 0}, None),
    ],
)
def test_exif_gives_the_field_of_view_of_a_photograph_that_kept_its_shape(tmp_path, tags, degrees):
    picture = read_image(plain(tmp_path / "a.jpg", size=(36, 24), exif=exif_of(**tags)))
    assert picture.vertical_fov == pytest.approx(degrees, abs=0.01)


def test_a_calibration_in_the_folder_gives_the_field_of_view(tmp_path):
    plain(tmp_path / "a.png")
    calibration = tmp_path / "camera_info.yaml"
    calibration.write_text("image_height: 480\ncamera_matrix: {data: [250, 0, 320, 0, 240, 240, 0, 0, 1]}")
    assert next(iter(open_images(tmp_path))).vertical_fov == pytest.approx(90)
    calibration.write_text("image_height: 480")
    with pytest.raises(InputError, match=r"camera_info\.yaml: needs image_height, and nine numbers"):
        open_images(tmp_path)
