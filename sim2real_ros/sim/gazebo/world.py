"""The default or the user's world, with the robot in it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.xml_file import numbers, read_xml
from sim2real_ros.robot.calibration import ContactTwin, gravity_in_base
from sim2real_ros.robot.sdf_poses import is_true, text_of
from sim2real_ros.sim.gazebo.editing import put, remove
from sim2real_ros.sim.gazebo.model import set_surfaces

DEFAULT_WORLD = Path(__file__).with_name("floor.sdf")
_SDF_GRAVITY = "0 0 -9.8"  # what a world has that names none
_SYSTEMS = {
    "Physics": "physics",
    "Contact": "contact",
    "Sensors": "sensors",
    "SceneBroadcaster": "scene-broadcaster",
}


class World:
    """An SDF world that has been read and checked, and can be written with the robot in it."""

    def __init__(self, deployment: Deployment) -> None:
        given = deployment.settings.simulation.world
        self._floor_friction = deployment.settings.simulation.floor_friction
        self.path = (given or DEFAULT_WORLD).resolve()
        self._root = read_xml(self.path)
        where = Where(self.path)
        if self._root.tag != "sdf" or len(self._root.findall("world")) != 1:
            raise where.error("must be an SDF file with one <world>")
        world = self._root.findall("world")[0]
        if given is None and not deployment.robot.floating:
            remove(world, "model")
        self.name = world.get("name", "")
        self.step = numbers(text_of(world, "physics/max_step_size", "0.001"), 1, where / "max_step_size")[0]
        if not 1e-6 <= self.step <= 1:
            raise (where / "max_step_size").error(f"must be from 1e-6 to 1 s, not {self.step:g}")
        self.gravity = np.array(
            numbers(text_of(world, "gravity", _SDF_GRAVITY), 3, where / "gravity")
        )  # m/s²
        for uri in world.iter("uri"):  # the file that Gazebo reads is in another folder
            name = (uri.text or "").strip()
            if name and "://" not in name and (self.path.parent / name).exists():
                uri.text = str(self.path.parent / name)

    def write(
        self,
        folder: Path,
        model: Element,
        step: float,
        contact: ContactTwin,
        systems: list[str],
        tilt: tuple[float, float] = (0.0, 0.0),
        more: Sequence[Element] = (),
    ) -> Path:
        """Write the world and the robot into `folder`, and return the world's path.

        `step` is in s. `systems` names Gazebo's plugins to add, if the world lacks them. `tilt` is the roll and pitch
        of a fixed base, in rad, by which gravity is turned. `more` are further models.
        """
        root = copy.deepcopy(self._root)
        model = copy.deepcopy(model)
        world = root.findall("world")[0]
        for physics in world.findall("physics") or [SubElement(world, "physics", name="default", type="ode")]:
            put(physics, "max_step_size", step)
            put(physics, "real_time_factor", 0)  # as fast as it is asked to
        if any(tilt):
            put(world, "gravity", " ".join(map(repr, gravity_in_base(tilt, self.gravity).tolist())))
        present = [plugin.get("name", "").rpartition("::")[2] for plugin in world.findall("plugin")]
        for name in systems:
            if name not in present:
                filename = f"gz-sim-{_SYSTEMS[name]}-system"
                SubElement(world, "plugin", filename=filename, name=f"gz::sim::systems::{name}")
        # Gazebo takes the lesser of two surfaces' frictions, and the product of their restitutions.
        friction = self._floor_friction if contact.friction is None else contact.friction
        set_surfaces(model.findall("link/collision"), friction, contact.restitution)
        static_restitution = 1.0 if contact.restitution else contact.restitution
        for other in world.findall("model"):
            if is_true(text_of(other, "static")):
                set_surfaces(other.findall(".//link/collision"), friction, static_restitution)
        world.extend(more)
        # In a file of its own, the robot keeps its own version of SDF.
        holder = Element("sdf", version=model.attrib.pop("version"))
        holder.append(model)
        put(SubElement(world, "include"), "uri", _save(holder, folder / "robot.sdf"))
        if not present:  # or it adds systems that slow every step
            root.set("xmlns:gz", "http://gazebosim.org/schema")
            put(SubElement(world, "gz:policies"), "include_server_config_plugins", "false")
        return _save(root, folder / "world.sdf")


def _save(root: Element, path: Path) -> Path:
    ElementTree.register_namespace("gz", "http://gazebosim.org/schema")
    path.write_text(ElementTree.tostring(root, encoding="unicode"), encoding="utf-8")
    return path
