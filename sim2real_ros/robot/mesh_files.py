"""Read the triangles of an STL or OBJ file."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_bytes, read_text
from sim2real_ros.robot.quantities import Array

MAX_BYTES = 64 * MEGABYTE
_STL_HEADER = 84  # bytes. The last four are the number of triangles.
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_STL_VERTEX = re.compile(r"^[ \t]*vertex[ \t]+(.*)$", re.IGNORECASE | re.MULTILINE)


def read_triangles(path: Path) -> Array:
    """Return a mesh's triangles, with shape (triangles, 3 corners, 3), in the file's own unit."""
    where = Where(path)
    readers = {".stl": _read_stl, ".obj": _read_obj}
    if path.suffix.lower() not in readers:
        beside = any(path.with_suffix(ending).is_file() for ending in (".stl", ".STL", ".obj"))
        advice = (
            ", and there is one of the same name beside it that the description could use" if beside else ""
        )
        raise where.error(f"only STL and OBJ meshes are read{advice}")
    try:
        triangles = readers[path.suffix.lower()](path)
    except (ValueError, IndexError, OverflowError) as error:
        raise where.error("has a vertex or a face that is malformed") from error
    if not len(triangles):
        raise where.error("holds no triangles")
    if not np.isfinite(triangles).all():
        raise where.error("has a vertex that is not finite")
    return triangles


def _read_stl(path: Path) -> Array:
    data = read_bytes(path, MAX_BYTES)
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    spare = len(data) - _STL_HEADER - count * _STL_TRIANGLE.itemsize
    # A binary file may begin with "solid" too, so its length decides. Some writers pad the end.
    if 0 <= spare < _STL_TRIANGLE.itemsize:
        with np.errstate(invalid="ignore"):
            return np.frombuffer(data, _STL_TRIANGLE, count, _STL_HEADER)["corners"].astype(float)
    text = _text(path, data)
    if "endsolid" not in text.lower():
        raise Where(path).error("is cut short, or is no STL file")
    vertices = [line.split() for line in _STL_VERTEX.findall(text)]
    return np.array(vertices, dtype=float).reshape(len(vertices) // 3, 3, 3)


def _read_obj(path: Path) -> Array:
    vertices: list[list[str]] = []
    faces = []
    for line in _text(path, read_bytes(path, MAX_BYTES)).replace("\\\n", " ").splitlines():
        kind, *words = line.partition("#")[0].split() or [""]
        if kind == "v":
            vertices.append(words[:3])
        elif kind == "f":
            written = [int(word.partition("/")[0]) for word in words]
            # They count from 1, or back from the latest vertex.
            corners = [index - 1 if index >= 0 else len(vertices) + index for index in written]
            if len(corners) < 3 or min(corners) < 0:
                raise IndexError
            faces += [(corners[0], *corners[i : i + 2]) for i in range(1, len(corners) - 1)]
    points = np.array(vertices, dtype=float).reshape(len(vertices), 3)
    return points[np.array(faces, dtype=int).reshape(-1, 3)]


def _text(path: Path, data: bytes) -> str:
    """Return a mesh file's text. Its names and comments may be in any encoding, since only the numbers count."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return read_text(path, MAX_BYTES)
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
