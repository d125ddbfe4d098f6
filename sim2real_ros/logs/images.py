"""Open a set of images, whatever holds it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.camera.frame import Kind
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import check_file
from sim2real_ros.logs.bag_images import bag_cameras
from sim2real_ros.logs.bag_storage import MCAP, ROS1, SQLITE, ZSTD, storage_files
from sim2real_ros.logs.image_files import is_image, open_files
from sim2real_ros.logs.image_set import ImageSet
from sim2real_ros.logs.run_log_images import run_log_cameras
from sim2real_ros.record.container import looks_like_run_log

_KINDS: dict[str, Kind] = {"color": "color", "colour": "color", "depth": "depth"}


def holds_images(path: Path) -> bool:
    """Return whether a path is a folder, an image or a log, and so is for `open_images`."""
    return path.is_dir() or is_image(path) or path.name == "metadata.yaml" or _is_log_file(path)


def open_images(path: Path | str, camera: str | None = None, fallbacks: Sequence[str] = ()) -> ImageSet:
    """Return one camera's images from a folder, an image file, a run log or a bag.

    `camera` is a name, a topic or a part of one, a subfolder, `color` or `depth`. A log with several cameras
    needs it. The `fallbacks` are tried in turn where it is not given or fits none.
    """
    path = Path(path)
    if path.name == "metadata.yaml" and path.is_file():
        path = path.parent
    wishes = [wish for wish in (camera, *fallbacks) if wish]
    try:
        if _is_log_file(path) and looks_like_run_log(path):
            return _chosen(path, run_log_cameras(path), wishes)
        if _is_log_file(path) or _is_bag_folder(path):
            return _chosen(path, bag_cameras(path), wishes)
        if path.is_dir() and camera and Path(camera).name == camera and (path / camera).is_dir():
            return open_images(path / camera, fallbacks=fallbacks)
        return open_files(path, next((_KINDS[wish] for wish in wishes if wish in _KINDS), None))
    except OSError as error:
        raise Where(path).error(f"cannot be read: {error.strerror}") from error


def _is_log_file(path: Path) -> bool:
    if path.is_dir():
        return False
    check_file(path)
    with path.open("rb") as stream:
        return stream.read(16).startswith((MCAP, SQLITE, ROS1, ZSTD))


def _is_bag_folder(path: Path) -> bool:
    if not path.is_dir() or any(map(is_image, path.iterdir())):
        return False
    files = storage_files(path)
    if any(map(looks_like_run_log, files)):
        raise Where(path).error(f"holds run logs. Name one, such as {files[-1].name}")
    return bool(files)


def _chosen(path: Path, cameras: list[ImageSet], wishes: list[str]) -> ImageSet:
    if len(cameras) == 1 and not wishes:
        return cameras[0]
    listed = ", ".join(f"{each.camera} ({each.kind})" for each in cameras)
    for wish in wishes:
        fitting = _fitting(cameras, wish)
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise Where(path).error(f"has {len(fitting)} cameras that fit '{wish}'. Choose one of: {listed}")
    if wishes:
        raise Where(path).error(f"has no camera '{wishes[0]}'. Choose one of: {listed}")
    raise Where(path).error(f"has {len(cameras)} cameras. Choose one of: {listed}")


def _fitting(cameras: list[ImageSet], wish: str) -> list[ImageSet]:
    """Return the cameras that have this name or topic, or else this kind, or else this part in their topic."""
    part = f"/{wish.strip('/')}/"
    names = {each: [f"/{name.strip('/')}/" for name in each.names] for each in cameras}
    named = [each for each in cameras if part in names[each]]
    if named:
        return named
    if wish in _KINDS:
        return [each for each in cameras if each.kind == _KINDS[wish]]
    return [each for each in cameras if any(part in name for name in names[each])]
