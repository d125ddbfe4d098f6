"""Find where a robot touches itself or crosses a zone, by MuJoCo's own reading of its shapes.

The model is apart from the simulated one, which may have its contacts turned off, and has no zones.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from sim2real_ros.deployment.collision_model import matching_links, zone_links
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.meshes import find_mesh
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.settings import ZoneSettings
from sim2real_ros.sim.mujoco.model import compile_spec, load_spec, mujoco

Pair = tuple[str, str]  # two links, or a link and a zone's name in quotes
_WALL = 10.0  # m: the thickness of the walls around a box to keep inside
_TOUCH = 1e-6  # m of overlap that is only rounding


class TrueShapes:
    """The robot's shapes and the zones. A link with no collision shape has its visual ones.

    Neighbours do not count, nor do links that overlap in the default pose, nor links that are fixed to the base.
    """

    def __init__(self, deployment: Deployment) -> None:
        robot = deployment.robot
        spec = _spec(robot)
        for element in (*spec.excludes, *spec.keys, *spec.sensors, *spec.actuators):
            spec.delete(element)
        _make_solid(spec, deployment.joints)
        zones = [zone for zone in deployment.settings.safety.zones if zone_links(zone)]
        base = spec.worldbody if robot.base == "world" else spec.body(robot.base)
        walls = [(zone, base.add_geom(**box)) for zone in zones for box in _forbidden_boxes(zone)]
        spec.compiler.fusestatic = False
        spec.compiler.boundmass = spec.compiler.boundinertia = 1e-3  # nothing here moves by its mass
        model = compile_spec(spec, robot.path)
        model.opt.disableflags = int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
        model.opt.enableflags = 0
        self._model = model
        self._data = mujoco.MjData(model)
        self._zones = {geom.id: zone for zone, geom in walls}
        self._addresses = [model.joint(name).qposadr[0] for name in deployment.joints]
        self._mimics = [
            (model.joint(name).qposadr[0], model.joint(mimic.leader).qposadr[0], mimic)
            for name, mimic in robot.mimics.items()
            if name not in deployment.joints and mimic.leader in robot.joints
        ]
        self._names: dict[tuple[int, int], Pair | None] = {}
        self._built_in: set[Pair] = set()
        self._built_in = {
            pair for pair in self.deepest([deployment.setup.default_pose]) if pair[1][:1] != "'"
        }

    def deepest(self, positions: Iterable[Array]) -> dict[Pair, float]:
        """Return the greatest overlap of each pair that touches in any of these poses, in m."""
        data = self._data
        found: dict[Pair, float] = {}
        for position in positions:
            data.qpos[self._addresses] = position
            for follower, leader, mimic in self._mimics:
                data.qpos[follower] = mimic.multiplier * data.qpos[leader] + mimic.offset
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_collision(self._model, data)
            for (first, second), distance in zip(
                data.contact.geom.tolist(), data.contact.dist.tolist(), strict=True
            ):
                if (first, second) not in self._names:
                    self._names[first, second] = self._name(first, second)
                pair = self._names[first, second]
                if pair is not None and pair not in self._built_in and -distance > found.get(pair, _TOUCH):
                    found[pair] = -distance
        return found

    def _name(self, *shapes: int) -> Pair | None:
        """Return whose these two shapes are, or None if their touch does not count."""
        model = self._model
        for wall, shape in (shapes, shapes[::-1]):
            if wall in self._zones:
                zone = self._zones[wall]
                link = model.body(model.geom_bodyid[shape]).name
                return (link, f"'{zone.name}'") if matching_links(zone_links(zone), [link]) else None
        first, second = sorted(model.geom_bodyid[list(shapes)])
        upper, lower = sorted(model.body_weldid[[first, second]])
        if model.body_weldid[model.body_parentid[lower]] == upper:
            return None
        return model.body(first).name, model.body(second).name


_latest: list[tuple[Deployment, TrueShapes]] = []


def true_shapes(deployment: Deployment) -> TrueShapes:
    """Return a deployment's shapes. The latest are kept, since every drill has a witness of its own."""
    if not _latest or _latest[0][0] is not deployment:
        _latest[:] = [(deployment, TrueShapes(deployment))]
    return _latest[0][1]


def _spec(robot: Robot) -> Any:
    """Return the description's spec. MuJoCo is given a URDF's visual shapes as collision shapes, where they count."""
    root = read_description(robot.path, robot.xacro_arguments)
    if root.tag != "robot":
        return load_spec(robot.path)
    for link in root.findall("link"):
        if link.find("collision/geometry/*") is None:
            for visual in link.findall("visual"):
                visual.tag = "collision"
                visual[:] = [child for child in visual if child.tag != "material"]
    for mesh in root.iter("mesh"):
        mesh.set("filename", str(find_mesh(mesh.get("filename", ""), robot.path.resolve().parent)))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "robot.urdf"
        ElementTree.ElementTree(root).write(copy, encoding="utf-8")
        return load_spec(copy)


def _make_solid(spec: Any, joints: tuple[str, ...]) -> None:
    """Let each of the robot's shapes collide with every other, and let the scenery collide with none."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for pair in list(spec.pairs):
        spec.delete(pair)
    solid: list[Any] = []
    for root in spec.worldbody.bodies:
        tree = [root, *root.find_all("body")]
        if any(joint.name in joints for body in tree for joint in body.joints):
            for body in tree:
                own = [geom for geom in body.geoms if geom.contype or geom.conaffinity or geom.name in paired]
                solid += own or body.geoms
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    for geom in solid:
        geom.contype = geom.conaffinity = 1


def _forbidden_boxes(zone: ZoneSettings) -> list[dict[str, Any]]:
    """Return the zone's own box, or the six walls around it, as the arguments of a geom."""
    centre = np.add(zone.min, zone.max) / 2
    half = np.subtract(zone.max, zone.min) / 2
    boxes = [(centre, half)]
    if zone.keep == "inside":
        wall = half + _WALL
        boxes = [(centre + side * (half + wall), wall) for side in (*np.eye(3), *-np.eye(3))]
    shared = {"type": mujoco.mjtGeom.mjGEOM_BOX, "contype": 1, "conaffinity": 1, "density": 0}
    return [{"pos": place, "size": size, **shared} for place, size in boxes]
