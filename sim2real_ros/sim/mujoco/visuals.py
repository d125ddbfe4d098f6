"""Add a URDF's visual shapes to a spec, with their colours."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from transforms3d.quaternions import mat2quat

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.robot.collada_file import MeshPart, read_collada
from sim2real_ros.robot.mesh_files import read_triangles
from sim2real_ros.robot.meshes import NOT_FOUND, find_mesh
from sim2real_ros.robot.shapes import Shape, finite_numbers, urdf_shapes
from sim2real_ros.sim.mujoco.model import mujoco

SLATE = (0.4, 0.5, 0.65, 1.0)  # of a shape that has no colour
Colour = tuple[float, ...]


def add_visuals(spec: Any, root: Element, path: Path) -> tuple[set[str], list[str]]:
    """Add the visual shapes of each link that can have all of them. Return those links, and why others could not."""
    materials = {material.get("name"): material for material in root.findall("material")}
    links = set()
    causes = []
    for link in root.findall("link"):
        name = link.get("name", "")
        alone = Element("robot")
        alone.append(link)
        shapes = [shape for shape in urdf_shapes(alone, path) if not shape.solid]
        visuals = [visual for visual in link.findall("visual") if visual.find("geometry/*") is not None]
        try:
            meshes = [_read_parts(shape, path.resolve().parent) for shape in shapes]
        except InputError as error:
            causes.append(str(error))
            continue
        for shape, visual, parts in zip(shapes, visuals, meshes, strict=True):
            _add_shape(spec, shape, parts, _colour(visual, materials))
            links.add(name)
    return links, causes


def _add_shape(spec: Any, shape: Shape, parts: list[MeshPart], colour: Colour) -> None:
    body = spec.body(shape.link)
    shared = {
        "pos": shape.placement[:3, 3],
        "quat": mat2quat(shape.placement[:3, :3]),
        "contype": 0,
        "conaffinity": 0,
        "density": 0,
        "group": 1,
    }
    if shape.kind != "mesh" and min(shape.size) > 0:
        kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}")
        body.add_geom(type=kind, size=[*shape.size, 0, 0][:3], rgba=colour, **shared)
    for part in parts:
        # No corner is shared, which keeps the edges of a machined part sharp.
        mesh = spec.add_mesh(name=f"#visual {len(spec.meshes)}", scale=shape.size)
        mesh.uservert = part.triangles.ravel()
        mesh.userface = np.arange(3 * len(part.triangles))
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # it need not enclose a volume
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, rgba=part.colour or colour, **shared
        )


def _colour(visual: Element, materials: dict[str | None, Element]) -> Colour:
    material = visual.find("material")
    if material is None:
        return SLATE
    colour = material.find("color")
    if colour is None:
        colour = materials.get(material.get("name"), material).find("color")
    if colour is None:
        return SLATE
    try:
        return (*finite_numbers(colour.get("rgba", ""), 4, Where())[:3], 1.0)
    except InputError:
        return SLATE


def _read_parts(shape: Shape, folder: Path) -> list[MeshPart]:
    """Return a mesh's parts, or none for a primitive. Raise `InputError` if the shape cannot be had."""
    if shape.problem:
        raise InputError(shape.problem)
    if shape.kind != "mesh":
        return []
    file = find_mesh(shape.mesh, folder)
    if file is None:
        raise Where(shape.mesh).error(NOT_FOUND)
    parts = read_collada(file) if file.suffix.lower() == ".dae" else [MeshPart(read_triangles(file), None)]
    parts = [part for part in parts if len(part.triangles) > 1]  # MuJoCo needs four corners
    if not parts:
        raise Where(file).error("holds too few triangles")
    return parts
