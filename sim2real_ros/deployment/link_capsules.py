"""Each link's capsules: those that the deployment gives, or else those around its shapes in the description."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.robot.capsules import LARGEST_SHAPE, Capsule, bounding_capsules
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.shapes import shapes_to_enclose

Capsules = dict[str, tuple[Capsule, ...]]  # by link


def link_capsules(
    robot: Robot, joints: Sequence[str], given: Mapping[str, tuple[Capsule, ...]], where: Where
) -> tuple[Capsules, dict[str, str]]:
    """Return the capsules of each link that has any, and for each link with a shape that cannot be read, why."""
    for link, own in given.items():
        if link not in robot.frames:
            named = robot.named_frames
            raise (where / link).error(f"{robot.path.name} has no such link or site. {suggest(link, named)}")
        if any(abs(capsule.ends).max() + capsule.radius > LARGEST_SHAPE for capsule in own):
            raise (where / link).error(
                f"reaches over {LARGEST_SHAPE:g} m from the link. Is it in millimetres?"
            )

    folder = robot.path.resolve().parent
    scenery = _scenery(robot, joints)
    capsules: Capsules = {}
    unreadable = {}
    for link in robot.frames:
        found = list(given.get(link, ()))
        for shape in [] if link in given or link in scenery else shapes_to_enclose(robot.shapes, link):
            try:
                found += bounding_capsules(shape, folder)
            except InputError as error:
                unreadable[link] = str(error)
        if found:
            capsules[link] = tuple(found)
    return capsules, unreadable


def saved_capsules(capsules: Capsules) -> dict[str, list[list[float]]]:
    """Return capsules as plain data: for each, the radius and then the coordinates of both ends."""
    return {
        link: [[each.radius, *each.ends.ravel().tolist()] for each in own] for link, own in capsules.items()
    }


def restored_capsules(saved: dict[str, list[list[float]]]) -> Capsules:
    """Rebuild what `saved_capsules` was given."""
    return {
        link: tuple(Capsule(radius, (a, b, c), (x, y, z)) for radius, a, b, c, x, y, z in rows)
        for link, rows in saved.items()
    }


def _scenery(robot: Robot, joints: Sequence[str]) -> set[str]:
    """Return the frames that are no part of the robot: an MJCF's world, and its trees with none of the joints."""
    if robot.scene is None:
        return set()
    roots = {}
    for name in robot.frames:
        root = name
        while (parent := robot.frames[root].parent) not in (None, robot.scene):
            root = str(parent)
        roots[name] = root
    driven = {roots[name] for name, frame in robot.frames.items() if frame.joint in joints}
    return {name for name, root in roots.items() if root not in driven}
