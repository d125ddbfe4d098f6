"""An MJCF <geom> as a shape."""

from __future__ import annotations

from pathlib import PurePosixPath

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import unit
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.shapes import Shape, finite_numbers

Attributes = dict[str, str]
_SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "box": 3, "ellipsoid": 3}  # how many numbers each takes


def mesh_name(asset: Attributes) -> str:
    """Return the name that geoms know a <mesh> by."""
    return asset.get("name") or PurePosixPath(asset.get("file", "")).stem


def primitive_shape(link: str, solid: bool, geom: Attributes, placement: Array, where: Where) -> Shape:
    """Return the shape of a geom that has no mesh. Its `fromto`, if any, replaces `placement`."""
    kind = geom.get("type", "sphere")
    if kind not in _SIZES:
        raise where.error(f"a {kind} has no bounding capsule")
    size = finite_numbers(geom.get("size", ""), None, where / "size")
    if "fromto" in geom:
        start, end = np.reshape(finite_numbers(geom["fromto"], 6, where / "fromto"), (2, 3))
        placement = _along(unit((end - start).tolist(), where / "fromto"))
        placement[:3, 3] = (start + end) / 2
        size = [size[0]] * (_SIZES[kind] - 1) + [float(np.linalg.norm(end - start)) / 2]
    if len(size) < _SIZES[kind]:
        raise (where / "size").error(f"needs {_SIZES[kind]} numbers")
    return Shape(link, kind, solid, tuple(size[: _SIZES[kind]]), placement)


def mesh_shape(
    link: str, solid: bool, asset: Attributes, folder: str, placement: Array, where: Where
) -> Shape:
    """Return the shape of a geom whose <mesh> is `asset`. Mesh files are in `folder`."""
    # MuJoCo moves the vertices by −refpos, turns them back by refquat, and then scales them.
    scale = finite_numbers(asset.get("scale", "1 1 1"), 3, where / "scale")
    turn = unit(finite_numbers(asset.get("refquat", "1 0 0 0"), 4, where / "refquat"), where / "refquat")
    own = np.eye(4)
    own[:3, :3] = np.diag(scale) @ quat2mat(turn).T
    own[:3, 3] = -own[:3, :3] @ finite_numbers(asset.get("refpos", "0 0 0"), 3, where / "refpos")
    unscaled = (1.0, 1.0, 1.0)
    if "file" in asset:
        return Shape(
            link, "mesh", solid, unscaled, placement @ own, str(PurePosixPath(folder, asset["file"]))
        )
    vertices = finite_numbers(asset.get("vertex", ""), None, where / "vertex")
    if len(vertices) % 3:
        raise (where / "vertex").error("needs three numbers for each vertex")
    return Shape(link, "mesh", solid, unscaled, placement @ own, vertices=tuple(vertices))


def _along(direction: Array) -> Array:
    """Return the shortest turn from straight up to the line of `direction`, as a homogeneous transform."""
    x, y, z = -direction  # as MuJoCo has it, which decides how a box's sides lie
    placement = np.eye(4)
    if z > -1 + 1e-9:
        placement[:3, :3] = quat2mat([1 + z, -y, x, 0])
    return placement
