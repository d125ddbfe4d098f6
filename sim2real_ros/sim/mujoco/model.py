"""Open a URDF or MJCF file in MuJoCo, even where its meshes are absent."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.calibration import inertia_matrix
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.meshes import NOT_FOUND, find_mesh
from sim2real_ros.robot.mjcf import expand_includes
from sim2real_ros.robot.sdf import MOMENTS
from sim2real_ros.robot.xacro_file import XacroArguments
from sim2real_ros.sim.flaws import DroppedShape

try:
    mujoco = require("mujoco", "sim")
except RuntimeError as error:  # its import checks MUJOCO_GL
    raise InputError(f"MuJoCo cannot be imported: {error}") from error
_MESH_FORMATS = (".stl", ".obj", ".msh")
_URDF_SHAPES = ("box", "sphere", "cylinder", "capsule", "mesh")


def load_spec(path: Path, xacro_arguments: XacroArguments | None = None) -> Any:
    """Return an editable `mujoco.MjSpec`, without its textures and the shapes that MuJoCo cannot have."""
    return read_model(path, xacro_arguments).spec


class ReadModel(NamedTuple):
    """A description as MuJoCo has read it."""

    spec: Any
    dropped: list[DroppedShape]
    impossible_inertias: list[str]  # the links whose inertia was changed for that reason
    is_mjcf: bool


def read_model(
    path: Path,
    xacro_arguments: XacroArguments | None = None,
    for_display: bool = False,
    keep_textures: bool = False,
) -> ReadModel:
    """Return the spec of `load_spec`, with the shapes that it lacks. `for_display`, an MJCF's visual ones count too.

    With `keep_textures`, only the textures whose files are missing are left out.
    """
    root = read_description(path, xacro_arguments)
    folder = path.resolve().parent
    dropped = []
    impossible = []
    if root.tag == "robot":
        impossible = [link.get("name", "") for link in root.findall("link") if _mend_inertia(link, path)]
        dropped += _prepare_urdf(root, folder)
    else:
        expand_includes(root, path)
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    except ValueError as error:
        raise Where(path).error(f"MuJoCo cannot read it: {error}") from error
    spec.modelfiledir = str(folder)
    dropped += drop_missing_assets(spec, folder, for_display, keep_textures)
    return ReadModel(spec, dropped, impossible, root.tag == "mujoco")


def compile_spec(spec: Any, path: Path) -> Any:
    """Compile a spec into a `mujoco.MjModel`. `path` is the file that an error names."""
    try:
        return spec.compile()
    except ValueError as error:
        raise Where(path).error(f"MuJoCo cannot compile it: {' '.join(str(error).split())}") from error


def _mend_inertia(link: Element, path: Path) -> bool:
    """Make a URDF link's inertia one that MuJoCo takes. Return whether it was impossible, on a link that matters."""
    inertia = link.find("inertial/inertia")
    mass = link.find("inertial/mass")
    if inertia is None or mass is None:
        return False
    where = Where(path, f"link '{link.get('name', '')}'")
    is_light = numbers(mass.get("value", "0"), 1, where / "mass")[0] < 1e-3
    values: Any = [numbers(inertia.get(key, "0"), 1, where / key)[0] for key in MOMENTS]
    if not all(map(math.isfinite, values)):
        raise (where / "inertia").error("must be finite")
    least, middle, greatest = np.linalg.eigvalsh(inertia_matrix(tuple(values)))
    is_singular = any(values[3:]) and least <= 1e-9 * greatest
    if is_light or is_singular:
        # A placeholder often has one number in all six places, which is no inertia at all.
        inertia.attrib.update(ixy="0", ixz="0", iyz="0")
    is_unbalanced = least + middle < greatest  # MuJoCo gives all three their mean
    return not is_light and bool(is_singular or is_unbalanced)


def _prepare_urdf(root: Element, folder: Path) -> list[DroppedShape]:
    dropped = []
    for link in root.findall("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
        for collision in link.findall("collision"):
            shape = collision.find("geometry/*")
            if shape is None:
                link.remove(collision)
            elif cause := _prepare_shape(shape, folder):
                link.remove(collision)
                dropped.append(DroppedShape(link.get("name", ""), shape.get("filename", shape.tag), cause))
    for joint in root.findall("joint"):
        for mimic in joint.findall("mimic"):  # whether one applies depends on which joints the policy drives
            joint.remove(mimic)
    for extension in root.findall("mujoco") + root.findall("gazebo") + root.findall("material"):
        root.remove(extension)
    # Unfused links keep their names, which the IMU and end-effector frames go by.
    options = {"fusestatic": "false", "balanceinertia": "true", "strippath": "false"}
    extension = ElementTree.SubElement(root, "mujoco")
    ElementTree.SubElement(extension, "compiler", options)
    return dropped


def _prepare_shape(shape: Element, folder: Path) -> str:
    """Give a mesh its absolute path. Return why MuJoCo cannot have the shape, or ''."""
    if shape.tag not in _URDF_SHAPES:
        return "only boxes, spheres, cylinders, capsules and meshes are supported"
    if shape.tag != "mesh":
        return ""
    name = shape.get("filename", "")
    suffix = Path(name.strip()).suffix.lower()
    if suffix not in _MESH_FORMATS:
        return f"MuJoCo reads STL and OBJ meshes, and no {suffix} files"
    file = find_mesh(name, folder)
    if file is None:
        return NOT_FOUND
    shape.set("filename", str(file))
    return ""


def drop_missing_assets(
    spec: Any, folder: Path, for_display: bool = False, keep_textures: bool = False
) -> list[DroppedShape]:
    """Delete a spec's textures, and its meshes whose files are missing. Return the shapes that mattered."""
    missing = [
        mesh for mesh in spec.meshes if mesh.file and not (folder / spec.meshdir / mesh.file).is_file()
    ]
    files = {mesh.name or Path(mesh.file).stem: str(Path(spec.meshdir, mesh.file)) for mesh in missing}
    dropped = []
    for geom in [geom for geom in spec.geoms if geom.meshname in files]:
        pairs = [pair for pair in spec.pairs if geom.name in (pair.geomname1, pair.geomname2)]
        collides = bool(geom.contype or geom.conaffinity or pairs)
        weighs = _adds_mass(spec, geom)
        if collides or weighs or for_display:
            link = geom.parent.name or "a link with no name"
            dropped.append(DroppedShape(link, files[geom.meshname], NOT_FOUND, collides, weighs))
        for element in (*pairs, geom):
            spec.delete(element)
    for mesh in missing:
        spec.delete(mesh)
    unwanted = list(spec.textures)
    if keep_textures:
        unwanted = _missing_textures(spec, folder)
        for texture in unwanted:
            dropped.append(DroppedShape("", texture.file or texture.name, NOT_FOUND, collides=False))
    _drop_textures(spec, unwanted)
    return dropped


def _missing_textures(spec: Any, folder: Path) -> list[Any]:
    return [
        texture
        for texture in spec.textures
        if any(
            file and not (folder / spec.texturedir / file).is_file()
            for file in (texture.file, *texture.cubefiles)
        )
    ]


def _drop_textures(spec: Any, textures: list[Any]) -> None:
    names = {texture.name or Path(texture.file).stem for texture in textures}
    for material in spec.materials:
        material.textures = ["" if name in names else name for name in material.textures]
    for texture in textures:
        spec.delete(texture)


def _adds_mass(spec: Any, geom: Any) -> bool:
    """Return whether a shape counts towards the mass of a link that can move."""
    body = geom.parent
    if body.explicitinertial or geom.mass == 0 or (math.isnan(geom.mass) and geom.density == 0):
        return False
    lowest, highest = spec.compiler.inertiagrouprange
    if not lowest <= geom.group <= highest:
        return False
    while body.name != "world" and not body.joints:
        body = body.parent
    return bool(body.joints)
