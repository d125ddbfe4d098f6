"""The MuJoCo model that cameras see. It has the joints of the one that is simulated, and is only ever posed."""

from __future__ import annotations

from typing import Any

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.flaws import Flaw
from sim2real_ros.sim.mujoco.appearance import prepare_appearance
from sim2real_ros.sim.mujoco.model import compile_spec, mujoco
from sim2real_ros.sim.mujoco.visible import add_daylight, visible_spec

_PLANE = mujoco.mjtGeom.mjGEOM_PLANE


def seen_model(deployment: Deployment, in_colour: bool) -> tuple[Any, list[Flaw]]:
    """Return the compiled model, and how it falls short of the description. Only `in_colour` has it textures."""
    try:
        return _build(deployment, in_colour, is_whole=True)
    except InputError as error:
        model, flaws = _build(deployment, in_colour, is_whole=False)
        return model, [Flaw(f"The cameras see no textures and no visual shapes of a URDF: {error}"), *flaws]


def _build(deployment: Deployment, in_colour: bool, is_whole: bool) -> tuple[Any, list[Flaw]]:
    robot = deployment.robot
    spec, _, causes, is_mjcf = visible_spec(
        robot, deployment.joints, is_whole, keep_textures=in_colour and is_whole
    )
    floors = []
    has_floor = any(geom.type == _PLANE for geom in spec.geoms)
    if robot.floating and not has_floor:  # as the simulated model gets one
        floors.append(spec.worldbody.add_geom(type=_PLANE, size=[0, 0, 0.05]))
    # A scene is seen as it is, since a policy may have been trained on it. A robot alone would stand in the dark.
    is_scene = is_mjcf and (has_floor or spec.worldbody.geoms or spec.lights or spec.cameras or spec.textures)
    if not is_scene:
        add_daylight(spec, floors)
    if in_colour:
        prepare_appearance(spec)
    flaws = []
    if causes:
        flaws.append(
            Flaw(f"The cameras do not see meshes or textures that cannot be read. The first is {causes[0]}")
        )
    return compile_spec(spec, robot.path), flaws


def pose_model(model: Any, data: Any, qpos: Array) -> None:
    """Place everything that can be seen, and the cameras and lights, for these positions."""
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_camlight(model, data)
    mujoco.mj_flex(model, data)
    mujoco.mj_tendon(model, data)
