"""What is wrong with a MuJoCo robot as it stands at its start, before any command."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.sim.flaws import SUNKEN, Flaw, Hindrance, Resistance, listed, sunken_text
from sim2real_ros.sim.mujoco.constraints import resistances
from sim2real_ros.sim.mujoco.contacts import floor_of, floor_shapes, shapes_that_touch, standing_shapes
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.overlaps import Overlap, overlaps
from sim2real_ros.sim.mujoco.scene import Scene
from sim2real_ros.sim.mujoco.start import HIGH_UP, Start

_LEAST_MASS = 0.005  # kg: a lighter link only marks a frame, which may lie anywhere
_LEVEL = 0.01  # m: links whose heights differ by less are equally low
_PRESSED = 0.002  # m of overlap that throws two links apart
_DEADBAND = {
    "prismatic": 0.01,
    "revolute": 0.1,
    "continuous": 0.1,
}  # m or rad of error that friction may leave
_HELD = 0.85  # of a joint's effort. MuJoCo's constraints are soft, and never take up all of it.
_FRICTION_LIKE = (Hindrance.OWN_LINK, Hindrance.SCENE, Hindrance.CONSTRAINT)


def heights(model: Any, data: Any, floor: int) -> Array:
    """Return the height of each body's centre of mass above the floor, in m."""
    up = data.geom_xmat[floor].reshape(3, 3)[:, 2]
    return np.array((data.xipos - data.geom_xpos[floor]) @ up)


def sunken_links(model: Any, data: Any, start: Start) -> dict[str, float]:
    """Return the depth, in m, of each link that can move and whose centre of mass is under the floor."""
    floor = floor_of(model)
    if floor is None or not shapes_that_touch(model, floor).any():
        return {}
    depths = -heights(model, data, floor)
    moving = start.on_robot & (model.body_weldid != 0)
    sunken = moving & (model.body_mass > _LEAST_MASS) & (depths > SUNKEN)
    return {model.body(index).name: float(depths[index]) for index in np.flatnonzero(sunken)}


def inertia_flaws(scene: Scene) -> list[Flaw]:
    """Name the links whose inertia had to be changed."""
    if not scene.impossible_inertias:
        return []
    links = listed(scene.impossible_inertias)
    return [Flaw(f"These links have an inertia that no body can have, so it was evened out: {links}.")]


def floor_flaws(deployment: Deployment, scene: Scene, start: Start, model: Any, data: Any) -> list[Flaw]:
    """Describe the links that start under the floor, and the feet that have lost their shapes."""
    settings = deployment.settings.simulation
    flaws = []
    if settings.floor_friction is not None and not floor_shapes(model).any():
        flaws.append(Flaw("simulation.floor_friction has no effect, since the scene has no floor."))
    if deployment.robot.floating and not _has_ground(model, start):
        text = (
            "No shape of the robot collides with the floor, so it falls through. See contype and conaffinity."
        )
        flaws.append(Flaw(text, disqualifies=True))
    bare = _bare_feet(scene, start, model, data) if deployment.robot.floating else []
    if bare:
        text = (
            f"What the robot stands on has no collision shape, and sinks through the floor: {listed(bare)}."
        )
        flaws.append(Flaw(text, disqualifies=True))
    sunken = sunken_links(model, data, start)
    if sunken and not bare:
        if not deployment.robot.floating:
            remedy = "Its base is fixed there: raise it in the model, or see robot.floating and simulation.start_pose."
        elif settings.start_height:
            remedy = "Raise simulation.start_height, or leave it out."
        else:
            remedy = "Give them collision shapes that meet the floor."
        flaws.append(Flaw(f"Links start under the floor: {sunken_text(sunken)}. {remedy}", disqualifies=True))
    return flaws


def overlap_flaws(mended: list[Overlap], start: Start, model: Any, data: Any) -> list[Flaw]:
    """Describe the overlaps whose contact was turned off, and the deep ones that remain."""
    remaining = overlaps(model, data)
    flaws = []
    gone = [overlap for overlap in mended if overlap.bodies not in remaining]
    if gone:
        flaws.append(Flaw(f"Links that overlap at rest do not collide in this simulation: {_pairs(gone)}."))
    own = [overlap for overlap in remaining.values() if start.on_robot[list(overlap.bodies)].any()]
    pressed = [overlap for overlap in own if overlap.depth > _PRESSED]
    if pressed:
        text = f"Shapes overlap at the start, and will be thrown apart: {_pairs(pressed)}."
        remedy = "See simulation.start_pose and simulation.start_height."
        in_scene = [overlap for overlap in pressed if not model.body_weldid[list(overlap.bodies)].all()]
        flaws.append(Flaw(f"{text} {remedy}", any(overlap.depth > SUNKEN for overlap in in_scene)))
    return flaws


def joint_flaws(deployment: Deployment, start: Start, model: Any, data: Any, friction: Array) -> list[Flaw]:
    """Describe each of the policy's joints that cannot follow a target. `friction` is its dry friction."""
    stiffness = per_joint(deployment.settings.policy.kp, deployment.joints, 0.0)
    probe = copy.copy(data)
    if start.height_address is not None:
        probe.qpos[start.height_address] = HIGH_UP
    hangs_freely = not (deployment.robot.floating or model.neq or data.ncon)
    flaws = []
    for index, name in enumerate(deployment.joints):
        joint = deployment.robot.joints[name]
        dof = int(model.joint(name).dofadr[0])
        load = abs(data.qfrc_bias[dof] - data.qfrc_passive[dof])
        limit = f"its effort limit of {joint.effort:.3g}"
        if friction[index] >= joint.effort:
            text = f"{name} cannot move: its dry friction of {friction[index]:.3g} is not below {limit}."
            flaws.append(Flaw(text, disqualifies=True))
        elif jam := _jam(model, probe, start, dof, joint.effort):
            flaws.append(Flaw(f"{name} cannot move either way: {jam.text}.", disqualifies=True))
        elif hangs_freely and load > joint.effort + friction[index]:
            flaws.append(Flaw(f"{name} cannot hold the start pose: that takes {load:.3g}, over {limit}."))
        elif 0 < stiffness[index] * _DEADBAND[joint.kind] < friction[index]:
            unit = "m" if joint.kind == "prismatic" else "rad"
            error = f"{friction[index] / stiffness[index]:.3g} {unit}"
            flaws.append(
                Flaw(f"{name} cannot follow closely: its dry friction holds it up to {error} off its target.")
            )
    return flaws


def _jam(model: Any, data: Any, start: Start, dof: int, effort: float) -> Resistance | None:
    """Return the contact or constraint that takes up a joint's whole effort in both directions, if any does."""
    mujoco.mj_forward(model, data)
    carrying = data.qfrc_bias - data.qfrc_passive  # so that nothing falls meanwhile
    found = None
    for sign in (1.0, -1.0):
        data.qfrc_applied[:] = carrying
        data.qfrc_applied[dof] += sign * effort
        mujoco.mj_forward(model, data)
        efforts = resistances(model, data, dof, start.on_robot)
        against = {each: -sign * value for each, value in efforts.items() if each.kind in _FRICTION_LIKE}
        if sum(against.values()) < _HELD * effort or sign * data.qacc[dof] > _free_share(model, dof, effort):
            return None
        found = max(against, key=lambda each: against[each])
    return found


def _free_share(model: Any, dof: int, effort: float) -> float:
    """Return the acceleration that soft constraints leave to a joint that they hold."""
    return float((1 - _HELD) * effort * model.dof_invweight0[dof])


def _has_ground(model: Any, start: Start) -> bool:
    """Return whether anything that is not the robot can touch it."""
    own = start.on_robot[model.geom_bodyid]
    return any(shapes_that_touch(model, shape)[own].any() for shape in np.flatnonzero(~own).tolist())


def _bare_feet(scene: Scene, start: Start, model: Any, data: Any) -> list[str]:
    """Return the links that lost all their shapes, and are as low as any link that can still touch the floor."""
    floor = floor_of(model)
    assert floor is not None
    shaped = np.zeros(model.nbody, dtype=bool)
    shaped[model.geom_bodyid[standing_shapes(model, floor, start.on_robot)]] = True
    height = heights(model, data, floor)
    lowest = height[shaped].min(initial=np.inf)
    carries_shapes = shaped.copy()
    for body in range(model.nbody - 1, 0, -1):
        carries_shapes[model.body_parentid[body]] |= carries_shapes[body]
    bare = []
    for link in [shape.link for shape in scene.dropped if shape.collides and shape.link in scene.links]:
        body = model.body(link).id
        is_on_shaped_part = shaped[model.body_weldid == model.body_weldid[body]].any()
        margin = -_LEVEL if is_on_shaped_part else _LEVEL  # a cover on a foot is no loss
        if not carries_shapes[body] and height[body] < lowest + margin:
            bare.append(link)
    return bare


def _pairs(found: list[Overlap]) -> str:
    return ", ".join(f"{overlap.names} (by {1e3 * overlap.depth:.3g} mm)" for overlap in found)
