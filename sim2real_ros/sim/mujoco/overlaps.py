"""Find the links whose collision shapes overlap while the robot is at rest.

Shapes are often cruder than the parts, so two of them overlap where the real parts are clear of each other.
MuJoCo then presses them apart with great force, and the friction of that contact locks the joint between them.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.sim.mujoco.contacts import shape_owner
from sim2real_ros.sim.mujoco.model import mujoco

Bodies = tuple[int, int]
_NUDGES = {int(mujoco.mjtJoint.mjJNT_HINGE): 0.05, int(mujoco.mjtJoint.mjJNT_SLIDE): 0.005}  # rad and m
_TOUCH = 1e-6  # m of overlap that is only rounding


@dataclass(frozen=True)
class Overlap:
    """Two bodies whose shapes overlap."""

    bodies: Bodies
    names: str  # "a and b"
    depth: float  # m


def overlaps(model: Any, data: Any) -> dict[Bodies, Overlap]:
    """Return the deepest overlap of each pair of bodies among the present contacts."""
    found: dict[Bodies, Overlap] = {}
    depths = data.contact.includemargin - data.contact.dist
    for index in np.argsort(depths):
        shapes = data.contact.geom[index]
        if depths[index] > _TOUCH and shapes.min() >= 0:  # a flexible body has no shape's number
            first, second = sorted(shapes.tolist())
            bodies = int(model.geom_bodyid[first]), int(model.geom_bodyid[second])
            names = f"{shape_owner(model, first)} and {shape_owner(model, second)}"
            found[bodies] = Overlap(bodies, names, float(depths[index]))
    return found


def false_overlaps(model: Any, data: Any, on_robot: NDArray[np.bool_]) -> list[Overlap]:
    """Return the overlaps of a placed robot that are no real contact.

    Those are between two of its links, or between a first link and what it is mounted on. A contact that a nudge
    of one joint ends is real, as between closed fingers, and so is every contact with a loose object.
    """
    suspects = {}
    for bodies, overlap in overlaps(model, data).items():
        if on_robot[list(bodies)].all() or _is_mounting(model, bodies, on_robot):
            suspects[bodies] = overlap
    if not suspects:
        return []
    nudged = copy.copy(data)
    for joint in np.flatnonzero(on_robot[model.jnt_bodyid]):
        nudge = _NUDGES.get(int(model.jnt_type[joint]), 0.0)
        for change in (nudge, -nudge):
            nudged.qpos[:] = data.qpos
            nudged.qpos[model.jnt_qposadr[joint]] += change
            mujoco.mj_kinematics(model, nudged)
            mujoco.mj_collision(model, nudged)
            remaining = overlaps(model, nudged)
            suspects = {bodies: overlap for bodies, overlap in suspects.items() if bodies in remaining}
    return list(suspects.values())


def _is_mounting(model: Any, bodies: Bodies, on_robot: NDArray[np.bool_]) -> bool:
    """Return whether one body is fixed to the world, and the other is a link that one hinge or slide joins to it."""
    fixed, moving = sorted(model.body_weldid[list(bodies)])
    if fixed != 0 or not on_robot[moving] or model.body_weldid[model.body_parentid[moving]] != 0:
        return False
    return bool(model.body_dofnum[moving] == 1)
