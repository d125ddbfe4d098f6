"""Open a URDF or MJCF file in MuJoCo, even where its meshes are absent."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sim2real_ros.inputs.errors import Where, require
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.meshes import find_mesh
from sim2real_ros.robot.mjcf import expand_includes
from sim2real_ros.robot.xacro_file import XacroArguments

mujoco = require("mujoco", "sim")
_MESH_FORMATS = (".stl", ".obj", ".msh")


def load_spec(path: Path, xacro_arguments: XacroArguments | None = None) -> Any:
    """Return an editable `mujoco.MjSpec`, without its textures and the meshes whose files are missing."""
    root = read_description(path, xacro_arguments)
    if root.tag == "robot":
        _prepare_urdf(root, path.resolve().parent, Where(path, "mass"))
    else:
        expand_includes(root, path)
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    except ValueError as error:
        raise Where(path).error(f"MuJoCo cannot read it: {error}") from error
    spec.modelfiledir = str(path.resolve().parent)
    _drop_missing_assets(spec, path.resolve().parent)
    return spec


def compile_spec(spec: Any, path: Path) -> Any:
    """Compile a spec into a `mujoco.MjModel`. `path` is the file that an error names."""
    try:
        return spec.compile()
    except ValueError as error:
        raise Where(path).error(f"MuJoCo cannot compile it: {' '.join(str(error).split())}") from error


def _prepare_urdf(root: Element, folder: Path, where: Where) -> None:
    for link in root.findall("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
        inertia = link.find("inertial/inertia")
        mass = link.find("inertial/mass")
        if inertia is not None and mass is not None and numbers(mass.get("value", "0"), 1, where)[0] < 1e-3:
            # A placeholder link often has one tiny number in all six places, which is no inertia at all.
            inertia.attrib.update(ixy="0", ixz="0", iyz="0")
        for collision in link.findall("collision"):
            mesh = collision.find("geometry/mesh")
            if mesh is not None:
                file = find_mesh(mesh.get("filename", ""), folder)
                if file is None or file.suffix.lower() not in _MESH_FORMATS:
                    link.remove(collision)
                else:
                    mesh.set("filename", str(file))
    for extension in root.findall("mujoco") + root.findall("gazebo") + root.findall("material"):
        root.remove(extension)
    # Unfused links keep their names, which the IMU and end-effector frames go by.
    options = {"fusestatic": "false", "balanceinertia": "true", "strippath": "false"}
    extension = ElementTree.SubElement(root, "mujoco")
    ElementTree.SubElement(extension, "compiler", options)


def _drop_missing_assets(spec: Any, folder: Path) -> None:
    missing = [
        mesh for mesh in spec.meshes if mesh.file and not (folder / spec.meshdir / mesh.file).is_file()
    ]
    names = {mesh.name or Path(mesh.file).stem for mesh in missing}
    for geom in [geom for geom in spec.geoms if geom.meshname in names]:
        spec.delete(geom)
    for mesh in missing:
        spec.delete(mesh)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for texture in list(spec.textures):
        spec.delete(texture)
