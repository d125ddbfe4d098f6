"""Write a calibration into a copy of the robot's MJCF or URDF, as far as the format can hold it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.fit import Identification
from sim2real_ros.robot.calibration import Calibration, JointTwin, inertia_values, mechanisms_in
from sim2real_ros.robot.fitted_model import FittedModel, mark_model
from sim2real_ros.robot.fitted_with import FittedWith
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.mjcf import expand_includes
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.calibration import calibrated_inertial

_MJCF = {"coulomb_friction": "frictionloss", "viscous_damping": "damping", "armature": "armature"}
_URDF = {"coulomb_friction": "friction", "viscous_damping": "damping"}


def export_model(result: Identification, path: Path) -> list[str]:
    """Write the identified model to `path`, and return the mechanisms that its format cannot hold.

    For those, the calibration is still needed. The copy is marked with the gains of the fit, for `check`.
    """
    bench = result.bench
    calibration = result.calibration
    source = bench.robot.path
    root = read_description(source, bench.robot.xacro_arguments)
    if root.tag == "robot":
        held = _edit_urdf(root, bench, calibration)
        for mesh in root.iter("mesh"):
            if "://" not in mesh.get("filename", "://"):
                mesh.set("filename", _relative_to_copy(path, source, mesh.attrib["filename"]))
    else:
        expand_includes(root, source)
        held = _edit_mjcf(root, bench, calibration, result.gains)
        folders = {key: value for part in root.findall("compiler") for key, value in part.attrib.items()}
        if root.find("asset/*[@file]") is not None:
            kinds = {key: folders.get(key, folders.get("assetdir", ".")) for key in ("meshdir", "texturedir")}
            SubElement(
                root,
                "compiler",
                {key: _relative_to_copy(path, source, value) for key, value in kinds.items()},
            )
    left_out = mechanisms_in(calibration, but=held)
    fitted = calibration.fitted_with or FittedWith()
    factors = {name: twin.gain for name, twin in calibration.joints.items()}
    mark_model(root, FittedModel(source.name, fitted.gains, factors, tuple(left_out)))
    ElementTree.indent(root)
    write_whole(path, ElementTree.tostring(root, encoding="unicode") + "\n")
    return left_out


def _edit_mjcf(root: Element, bench: Bench, calibration: Calibration, gains: dict[str, Array]) -> list[str]:
    """Write the calibration into an MJCF tree, and return the mechanisms that it now holds."""
    for joint in root.iterfind("worldbody//joint"):
        if twin := calibration.joints.get(joint.get("name", "")):
            _copy(twin, _MJCF, joint)
            if twin.effort_limit is not None:
                joint.attrib.update(
                    actuatorfrclimited="true", actuatorfrcrange=_text([-twin.effort_limit, twin.effort_limit])
                )
    for body in root.iterfind("worldbody//body"):
        if changes := calibration.bodies.get(body.get("name", "")):
            mass, centre, inertia = calibrated_inertial(bench.model, body.attrib["name"], changes)
            _child(body, "inertial").attrib = {
                "mass": _text([mass]),
                "pos": _text(centre),
                "fullinertia": _text(inertia_values(inertia)),
            }
    scaled = set()
    for servo in root.iterfind("actuator/position"):
        name = servo.get("joint", "")
        if name in gains and "gear" not in servo.attrib:
            kp, kd = gains[name] * calibration.joints[name].gain
            servo.attrib.pop("dampratio", None)
            servo.attrib.update(kp=_text([kp]), kv=_text([kd]))
            scaled.add(name)
    held = [*_MJCF, "effort_limit"]
    if scaled == set(bench.joints):
        held.append("gain")
    return held


def _edit_urdf(root: Element, bench: Bench, calibration: Calibration) -> list[str]:
    """Write the calibration into a URDF tree, and return the mechanisms that it now holds."""
    for joint in root.findall("joint"):
        if twin := calibration.joints.get(joint.get("name", "")):
            _copy(twin, _URDF, _child(joint, "dynamics"))
            if twin.effort_limit is not None:
                limit = _child(joint, "limit")
                limit.attrib = {"velocity": "0", **limit.attrib, "effort": _text([twin.effort_limit])}
    for link in root.findall("link"):
        if changes := calibration.bodies.get(link.get("name", "")):
            mass, centre, inertia = calibrated_inertial(bench.model, link.attrib["name"], changes)
            inertial = _child(link, "inertial")
            _child(inertial, "mass").set("value", _text([mass]))
            _child(inertial, "origin").attrib = {"xyz": _text(centre), "rpy": "0 0 0"}
            moments = zip(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), inertia_values(inertia), strict=True)
            _child(inertial, "inertia").attrib = {key: _text([value]) for key, value in moments}
    return [*_URDF, "effort_limit"]


def _copy(twin: JointTwin, names: dict[str, str], element: Element) -> None:
    for ours, theirs in names.items():
        if (value := getattr(twin, ours)) is not None:
            element.set(theirs, _text([value]))


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def _relative_to_copy(new: Path, old: Path, relative: str) -> str:
    """Return a path that is `relative` to the `old` file as one relative to the `new` file."""
    return os.path.relpath(old.resolve().parent / relative, new.resolve().parent)


def _text(values: Iterable[float]) -> str:
    return " ".join(f"{value:.9g}" for value in values)
