"""Image files, and folders of them."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Kind, Pixels
from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.inputs.folders import files_under
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.logs.image_set import MAX_IMAGES, ImageSet, Picture, add_note, field_of_view

MAX_PIXELS = 64_000_000  # of one image
MAX_BYTES = 256 * MEGABYTE  # of one file
SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
CALIBRATIONS = ("camera_info.yaml", "ost.yaml")  # as camera_calibration and camera_info_manager write them
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")  # of Pillow's; some others start a program
_NEVER_DEPTH = (".jpg", ".jpeg", ".bmp", ".webp", ".ppm")
_MILLIMETRE = np.float32(0.001)  # m: the unit of 16-bit depth, by REP 118
_FILM_DIAGONAL = math.hypot(36, 24)  # mm
_EXIF = 0x8769
_FOCAL_LENGTH_35MM = 0xA405
_EXIF_SIZE = (0xA002, 0xA003)


def is_image(path: Path) -> bool:
    """Return whether a file is named as an image."""
    return path.suffix.lower() in SUFFIXES


def read_image(path: Path) -> Picture:
    """Read one image. Eight bits are colour, without any alpha. 16 bits are depth in mm, and floats depth in m."""
    with _opened(path) as image:
        upright = require("PIL.ImageOps", "camera").exif_transpose(image)
        return Picture(path.name, _pixels(upright), vertical_fov=_exif_fov(image, upright.height))


def open_files(path: Path, kind: Kind | None = None) -> ImageSet:
    """Return one image, or a folder's, in the order in which `10.png` follows `9.png`.

    Subfolders are read only if the folder itself holds no image. Of colour and depth, `kind` chooses,
    and colour is the default.
    """
    require("PIL.Image", "camera")
    folder = path if path.is_dir() else path.parent
    notes: list[str] = []
    kind, files = _of_one_kind(path, _listed(path, notes), kind, notes)
    calibrated = _calibrated_fov(folder)

    def read(indices: list[int]) -> Iterator[Picture]:
        for index in indices:
            try:
                picture = read_image(files[index])
            except InputError as error:
                add_note(notes, f"left out {error}")
                continue
            name = files[index].relative_to(folder).as_posix()
            yield dataclasses.replace(picture, name=name, vertical_fov=calibrated or picture.vertical_fov)

    return ImageSet(path, "", kind, len(files), read, notes)


def _listed(path: Path, notes: list[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.iterdir() if is_image(file) and not file.name.startswith(".")]
    if not files:
        files = [file for file in files_under(path) if is_image(file)]
        folders = sorted({file.relative_to(path).parts[0] for file in files})
        if len(folders) > 1:
            notes.append(f"{path}: its {len(folders)} subfolders are one set: {', '.join(folders[:8])}")
    if not files:
        raise Where(path).error(f"holds no images. Their names must end in one of {' '.join(SUFFIXES)}")
    if len(files) > MAX_IMAGES:
        raise Where(path).error(f"holds {len(files)} images, over the limit of {MAX_IMAGES}")
    return sorted(files, key=_natural_order)


def _natural_order(file: Path) -> tuple[list[Any], str]:
    """Return a key that compares numbers by value. A fraction, as in the stamp `12.25.png`, is part of one."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+$)?)", file.with_suffix("").as_posix().casefold())
    key: list[Any] = list(parts)
    for index in range(1, len(parts), 2):
        whole, _, fraction = parts[index].partition(".")
        key[index] = (int(whole), fraction)
    return key, file.name


def _of_one_kind(
    path: Path, files: list[Path], kind: Kind | None, notes: list[str]
) -> tuple[Kind, list[Path]]:
    by_kind: dict[Kind, list[Path]] = {"color": [], "depth": []}
    for file in files:
        try:
            by_kind[_file_kind(file)].append(file)
        except InputError as error:
            notes.append(f"left out {error}")
    if not any(by_kind.values()):
        raise Where(path).error(f"has no image that can be read: {notes[-1]}")
    if kind is None and all(by_kind.values()):
        notes.append(
            f"{path}: left out {len(by_kind['depth'])} depth images. The camera `depth` chooses them"
        )
    if kind is None:
        kind = "color" if by_kind["color"] else "depth"
    if not by_kind[kind]:
        raise Where(path).error(f"holds no {kind} images. Depth is 16-bit in mm, or a float TIFF in m")
    return kind, by_kind[kind]


def _file_kind(file: Path) -> Kind:
    if file.suffix.lower() in _NEVER_DEPTH:
        return "color"
    with _opened(file) as image:
        return "depth" if image.mode.startswith(("I", "F")) else "color"


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Yield an image whose pixels are not yet decoded. Whatever fails inside is the file's fault."""
    pillow = require("PIL.Image", "camera")
    check_file(path, MAX_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd EXIF data, and of sizes that are refused here
            with pillow.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Where(path).error(
                        f"is {image.width}×{image.height}, over the limit of {MAX_PIXELS:,} pixels"
                    )
                yield image
    except InputError:
        raise
    except pillow.UnidentifiedImageError as error:
        raise Where(path).error("is not an image") from error
    except Exception as error:  # Pillow's decoders share no base class
        raise Where(path).error(f"cannot be decoded: {error}") from error


def _pixels(image: Any) -> Pixels:
    if image.mode == "F":
        return np.array(image, np.float32)
    if image.mode.startswith("I"):
        return np.asarray(image).astype(np.float32) * _MILLIMETRE
    return np.array(image.convert("RGB"))


def _exif_fov(image: Any, upright_height: int) -> float | None:
    """Return the field of view by EXIF's 35 mm focal length, unless the image has been cropped to a new shape."""
    exif = image.getexif().get_ifd(_EXIF)
    focal_length = exif.get(_FOCAL_LENGTH_35MM)
    if not isinstance(focal_length, int):
        return None
    taken = [exif.get(tag) for tag in _EXIF_SIZE]
    if all(isinstance(side, int) and side > 0 for side in taken):
        shape = max(image.size) / min(image.size)
        if not math.isclose(max(taken) / min(taken), shape, rel_tol=0.02):
            return None
    return field_of_view(_FILM_DIAGONAL * upright_height / math.hypot(*image.size), focal_length)


def _calibrated_fov(folder: Path) -> float | None:
    file = next((folder / name for name in CALIBRATIONS if (folder / name).exists()), None)
    if file is None:
        return None
    calibration = read_yaml(file)
    try:
        return field_of_view(
            float(calibration["image_height"]), float(calibration["camera_matrix"]["data"][4])
        )
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise Where(file).error("needs image_height, and nine numbers under camera_matrix.data") from error
