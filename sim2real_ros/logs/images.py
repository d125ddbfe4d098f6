"""Open a set of images, whatever holds it."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs.image_files import open_files
from sim2real_ros.logs.image_set import ImageSet, Kind

_KINDS: dict[str | None, Kind] = {"color": "color", "colour": "color", "depth": "depth"}


def open_images(path: Path | str, camera: str | None = None) -> ImageSet:
    """Return the images of a folder or a file. `camera` is `color` or `depth`, where a folder has both."""
    path = Path(path)
    try:
        return open_files(path, _KINDS.get(camera))
    except OSError as error:
        raise Where(path).error(f"cannot be read: {error.strerror}") from error
