"""Tell from a list of joints that the model which it came from had another base than the description."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.robot.description import Robot

IMU_TERMS = ("base_ang_vel", "projected_gravity")  # the observations that can be moved to another link
_LEAST_LIMBS = 3  # such as two arms and the waist


def joints_to(robot: Robot, frame: str) -> list[str]:
    """Return the joints between the base and `frame`, from the base outwards."""
    return [joint for name in _frames_to(robot, frame) if (joint := robot.frames[name].joint) is not None]


def other_base(robot: Robot, order: Sequence[str]) -> str | None:
    """Return the link from which a simulator numbered the joints in this order, if it cannot have been the base.

    Every simulator lists a joint before those that it carries. Only a link where limbs meet is considered, since
    an order that was chosen by hand often fits some link in the middle of a limb.
    """
    places = {joint: place for place, joint in enumerate(order)}
    links = {frame.joint: name for name, frame in robot.frames.items()}
    ways = {joint: set(joints_to(robot, links[joint])) for joint in order}

    def carriers(root: str) -> dict[str, set[str]]:
        """Return the listed joints that lie between each joint and `root`."""
        to_root = set(joints_to(robot, root))
        return {joint: ((way ^ to_root) & places.keys()) - {joint} for joint, way in ways.items()}

    def fits(root: str) -> bool:
        return all(places[each] < places[joint] for joint, inner in carriers(root).items() for each in inner)

    def is_trunk(root: str) -> bool:
        return sum(not inner for inner in carriers(root).values()) >= _LEAST_LIMBS

    if fits(robot.base):
        return None
    trunks = [name for name in robot.named_frames if fits(name) and is_trunk(name)]
    return min(trunks, key=lambda name: len(_frames_to(robot, name)), default=None)


def _frames_to(robot: Robot, frame: str) -> list[str]:
    names = [frame]
    while (parent := robot.frames[names[-1]].parent) is not None:
        names.append(parent)
    return names[::-1]
