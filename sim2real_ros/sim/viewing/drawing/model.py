"""The model that is drawn: the robot's best shapes, a floor and light."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.mujoco.model import compile_spec, mujoco
from sim2real_ros.sim.mujoco.visible import ROBOT, add_daylight, visible_spec
from sim2real_ros.sim.viewing.video_formats import HEIGHT, WIDTH

OWN_FLOOR = "#floor"  # the name of the floor, if the description has none
_PLANE = mujoco.mjtGeom.mjGEOM_PLANE
_STICK_RADIUS = 0.025  # of the robot's size
_STICK_COLOUR = (0.25, 0.3, 0.4, 1.0)


def drawn_model(robot: Robot, joints: list[str]) -> tuple[Any, list[str]]:
    """Return the compiled model, and a sentence for each way in which it falls short of the description."""
    try:
        return _build(robot, joints, with_visuals=True)
    except InputError as error:
        model, notes = _build(robot, joints, with_visuals=False)
        return model, [f"The visual shapes are left out: {error}", *notes]


def _build(robot: Robot, joints: list[str], with_visuals: bool) -> tuple[Any, list[str]]:
    spec, links, causes, _ = visible_spec(robot, joints, with_visuals)
    for light in list(spec.lights):
        spec.delete(light)
    _add_surroundings(spec)
    sticks = _add_sticks(spec, compile_spec(spec, robot.path), links)

    notes = []
    if causes:
        notes.append(
            f"Collision shapes stand in where a mesh cannot be drawn. The first such mesh is {causes[0]}"
        )
    if sticks:
        notes.append(f"Links that have no shape are drawn as sticks ({sticks} of them).")
    model = compile_spec(spec, robot.path)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)  # the viewer would solve them
    return model, notes


def _add_sticks(spec: Any, model: Any, links: list[str]) -> int:
    """Draw each rigid part that has no shape as sticks from joint to joint. Return how many parts those are."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    bodies = [model.body(name).id for name in links]
    size = max(float(np.linalg.norm(np.ptp(data.xpos[bodies], axis=0))), 0.3)
    radius = _STICK_RADIUS * size
    shaped = set(model.body_weldid[model.geom_bodyid[model.geom_group == ROBOT]])
    bare = [index for index in bodies if model.body_weldid[index] not in shaped]
    shared = {"contype": 0, "conaffinity": 0, "density": 0, "group": ROBOT, "rgba": _STICK_COLOUR}
    for index in bare:
        body = spec.body(model.body(index).name)
        ends = list(model.body_pos[model.body_parentid == index])
        if not ends:  # the last link reaches about as far beyond its centre of mass
            ends = [2 * model.body_ipos[index]]
        if body.joints or index == bodies[0]:
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[1.3 * radius, 0, 0], **shared)
        for end in ends:
            if np.linalg.norm(end) > radius:
                body.add_geom(
                    type=mujoco.mjtGeom.mjGEOM_CAPSULE,
                    fromto=[0, 0, 0, *end],
                    size=[0.8 * radius, 0, 0],
                    **shared,
                )
    return len(set(model.body_weldid[bare]))


def _add_surroundings(spec: Any) -> None:
    """Add a floor of half-metre tiles, by which a walker is seen to move, a sky and light."""
    planes = [geom for geom in spec.geoms if geom.type == _PLANE]
    add_daylight(spec, planes or [spec.worldbody.add_geom(name=OWN_FLOOR, type=_PLANE, size=[0, 0, 0.05])])
    visual = spec.visual
    visual.global_.fovy = 35
    visual.global_.offwidth = WIDTH
    visual.global_.offheight = HEIGHT
    # These are what is slow with no GPU.
    visual.quality.shadowsize = 0
    visual.quality.offsamples = 0
    visual.quality.numslices = 16
    visual.quality.numstacks = 8
    for material in spec.materials:
        material.reflectance = 0
    spec.stat.extent = 2.0  # m. The planes that clip the view are multiples of it.
    visual.map.znear = 0.01
    visual.map.zfar = 30
    visual.map.haze = 0
