"""Labels are read as people save them, and an image that training has seen is known by its content."""

import numpy as np
import pytest
from PIL import Image
from support.vision import table_task

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.vision.entries import with_steps
from sim2real_ros.lab.vision.labels import read_labels
from sim2real_ros.lab.vision.real_images import check_unseen, labelled_images, marks

CAMERA = with_steps(CameraSettings("image", (128, 96), 30), 64, 45)


def photograph(path, left=20, size=(128, 96)):
    pixels = np.full((96, 128, 3), 120, np.uint8)
    pixels[40:48, left : left + 8] = 150
    Image.fromarray(pixels).resize(size).save(path, quality=95)


def labels_of(folder, text):
    photograph(folder / "a.png")
    (folder / "labels.csv").write_bytes(text.encode())
    return read_labels(folder / "labels.csv", table_task(folder))


def images_of(folder, name):
    (folder / "labels.csv").write_text(f"image,x,y\n{name},0.5,0\n")
    return labelled_images(folder / "labels.csv", table_task(folder), CAMERA)


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,z\na.png,0.5,-0.125,0.04",
        "\ufeffMy labels\r\n\r\nY;X;File;note\r\n-0,125;0,5;a.png;near\r\n;;;\r\n",
        '# image\tx (mm)\ty [cm]\n# a remark\n"a.png"\t500\t−12.5\n',
    ],
)
def test_labels_read_the_same_however_they_are_saved(tmp_path, text):
    [label] = labels_of(tmp_path, text)
    assert label.path == tmp_path / "a.png"
    assert label.position == pytest.approx([0.5, -0.125, 0.04])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,0.5,0", "needs a row of column names"),
        ("image,x\na.png,0.5", "line 1: needs a column y"),
        ("image,x,x,y\na.png,0.5,0.5,0", "two columns for the x"),
        ("image,x (in),y\na.png,0.5,0", "must be m, cm or mm"),
        ("image,x,y\n", "has 0 labels"),
        ("image,x,y\na.png,500,0", "line 2: x is 500 m, and the region runs from 0.25 to 0.75"),
        ("image,x,y\na.png,0.5,", "column y: needs a finite number"),
        ("image,x,y\na.png,0,5,0,1", "has 5 values under 3"),
        ("image,x,y\nb.png,0.5,0", "there is no image 'b.png'"),
        ("image,x,y\na.png,0.5,0\n./a.png,0.6,0", "line 3: labels ./a.png a second time"),
    ],
)
def test_bad_labels_are_refused_with_their_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path, text)


def test_a_copy_is_refused_a_resaved_one_gets_a_warning_and_a_moved_target_gets_none(tmp_path):
    photograph(tmp_path / "seen.png")
    photograph(tmp_path / "copy.bmp")
    photograph(tmp_path / "resaved.jpg", size=(256, 192))
    photograph(tmp_path / "moved.png", left=24)
    seen = marks(images_of(tmp_path, "seen.png"))
    with pytest.raises(InputError, match=r"copy\.bmp is the same image as seen\.png"):
        check_unseen(images_of(tmp_path, "copy.bmp"), seen)
    [warning] = check_unseen(images_of(tmp_path, "resaved.jpg"), seen)
    assert "resaved.jpg looks the same as seen.png" in warning
    assert check_unseen(images_of(tmp_path, "moved.png"), seen) == []


def test_an_image_of_another_shape_than_the_cameras_is_refused(tmp_path):
    photograph(tmp_path / "upright.png", size=(96, 128))
    with pytest.raises(InputError, match=r"upright\.png: is 96×128, another shape than the camera's 128×96"):
        images_of(tmp_path, "upright.png")
