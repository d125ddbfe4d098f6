"""A description as it is seen, in a window or by a camera: each link's best shapes, and no dynamics."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import read_description
from sim2real_ros.sim.mujoco.model import mujoco, read_model
from sim2real_ros.sim.mujoco.scene import mount_base, name_everything, robot_links
from sim2real_ros.sim.mujoco.visuals import SLATE, add_visuals

# MuJoCo's groups of shapes. It shows the first three unless it is told otherwise.
SCENERY = 0
ROBOT = 1
HIDDEN = 3


class VisibleSpec(NamedTuple):
    """A `mujoco.MjSpec` whose every shape is in the group SCENERY, ROBOT or HIDDEN."""

    spec: Any
    links: list[str]  # of the robot
    causes: list[str]  # for which meshes cannot be drawn
    is_mjcf: bool


def visible_spec(
    robot: Robot, joints: Collection[str], with_visuals: bool = True, keep_textures: bool = False
) -> VisibleSpec:
    """Read the description for drawing. Without `with_visuals`, a URDF shows its collision shapes."""
    spec, dropped, _, is_mjcf = read_model(
        robot.path, robot.xacro_arguments, for_display=True, keep_textures=keep_textures
    )
    name_everything(spec)
    spec.compiler.fusestatic = False
    spec.compiler.discardvisual = False
    spec.compiler.boundmass = 1e-3  # nothing here moves by its mass, and a description may give none
    spec.compiler.boundinertia = 1e-6
    for element in (*spec.keys, *spec.sensors, *spec.actuators):
        spec.delete(element)
    mount_base(spec, robot)

    torn = set()  # the links that lack one of the shapes that they show
    if is_mjcf:
        torn = {shape.link for shape in dropped}
        causes = [f"{shape.source}: {shape.cause}" for shape in dropped]
    else:
        causes = []
        collision_shapes = list(spec.geoms)
        shown: set[str] = set()
        if with_visuals:
            shown, causes = add_visuals(spec, read_description(robot.path, robot.xacro_arguments), robot.path)
        for geom in collision_shapes:
            geom.group = HIDDEN if geom.parent.name in shown else ROBOT
            geom.rgba = SLATE
    links = robot_links(spec, joints)
    for body in spec.bodies:
        choose_shapes(body, body.name in links, is_whole=body.name not in torn)
    return VisibleSpec(spec, links, causes, is_mjcf)


def add_daylight(spec: Any, floors: Iterable[Any]) -> None:
    """Add a sky and light, and lay half-metre tiles on `floors`, by which a walker is seen to move."""
    kinds = mujoco.mjtTexture
    patterns = mujoco.mjtBuiltin
    spec.add_texture(
        name="#sky", type=kinds.mjTEXTURE_SKYBOX, builtin=patterns.mjBUILTIN_FLAT, width=8, height=48,
        rgb1=[0.9, 0.92, 0.95], rgb2=[0.9, 0.92, 0.95],
    )  # fmt: skip
    spec.add_texture(
        name="#tiles", type=kinds.mjTEXTURE_2D, builtin=patterns.mjBUILTIN_CHECKER, width=256, height=256,
        rgb1=[0.8, 0.8, 0.8], rgb2=[0.7, 0.7, 0.7],
    )  # fmt: skip
    tiles = spec.add_material(name="#tiles", texuniform=True, texrepeat=[2, 2], specular=0)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "#tiles"
    for plane in floors:
        plane.material = "#tiles"
        plane.rgba = [1, 1, 1, 1]
        plane.group = SCENERY
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, pos=[0, 0, 5], dir=[-0.3, 0.2, -1], diffuse=[0.45] * 3,
        specular=[0.1] * 3, castshadow=False,
    )  # fmt: skip

    visual = spec.visual
    visual.headlight.active = 1
    visual.headlight.ambient = [0.4] * 3
    visual.headlight.diffuse = [0.4] * 3
    visual.headlight.specular = [0] * 3
    visual.quality.numquads = 1  # such light is even across a flat face, and more are slow with no GPU


def choose_shapes(body: Any, is_link: bool, is_whole: bool) -> None:
    """Show a body's shapes that MuJoCo would show. A link that has none, or has lost one, shows its hidden ones."""
    visible: list[Any] = []
    hidden: list[Any] = []
    for geom in body.geoms:
        (visible if geom.group < HIDDEN and geom.rgba[3] > 0 else hidden).append(geom)
    if is_link and not (visible and is_whole):
        for geom in hidden:
            geom.material = ""
            geom.rgba = SLATE
        visible += hidden
    for geom in body.geoms:
        geom.group = HIDDEN
    for geom in visible:
        geom.group = ROBOT if is_link else SCENERY
