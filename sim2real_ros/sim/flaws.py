"""How a simulated robot differs from its description, or goes wrong, in words that every engine shares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.description import NO_RANGE
from sim2real_ros.robot.xacro_file import is_xacro

SUNKEN = 0.02  # m under the floor: more than a soft contact yields


@dataclass(frozen=True)
class Flaw:
    """One thing that is wrong with a simulation, as a sentence."""

    text: str
    disqualifies: bool = False  # the simulation does not stand for the robot, so no result of it counts


@dataclass(frozen=True)
class DroppedShape:
    """A shape of the description that the simulator does without."""

    link: str
    source: str  # its mesh file, or its kind
    cause: str  # completes "…, because"
    collides: bool = True
    weighs: bool = False  # the link's mass is worked out from its shapes


class Hindrance(Enum):
    """What takes up the effort of a joint that does not move."""

    OWN_LINK = auto()
    SCENE = auto()
    OBJECT = auto()  # a loose one
    STOP = auto()
    FRICTION = auto()
    CONSTRAINT = auto()
    SPRING = auto()  # or a damper
    LOAD = auto()


@dataclass(frozen=True)
class Resistance:
    """The main thing that works against a joint's motor."""

    kind: Hindrance
    text: str  # a clause, such as "it is blocked by a contact between a and b"


def listed(names: Iterable[str]) -> str:
    """Join names with commas, each once."""
    return ", ".join(dict.fromkeys(names))


def dropped_shape_flaws(dropped: Sequence[DroppedShape]) -> list[Flaw]:
    """Return one flaw for each cause for which collision shapes or masses are missing."""
    flaws = []
    for cause in dict.fromkeys(shape.cause for shape in dropped):
        solid = [shape for shape in dropped if shape.cause == cause and shape.collides]
        heavy = [shape for shape in dropped if shape.cause == cause and shape.weighs]
        if solid:
            flaws.append(Flaw(f"Collision shapes are left out, because {cause}: {_links_and_source(solid)}."))
        if heavy:
            flaws.append(
                Flaw(
                    f"Links that take their mass from a mesh lack it, because {cause}: {_links_and_source(heavy)}."
                )
            )
    return flaws


def sunken_text(depths: Mapping[str, float]) -> str:
    """Describe the links that are under the floor, given how deep each is, in m."""
    deepest_first = sorted(depths, key=lambda link: -depths[link])
    return f"{listed(deepest_first)} (up to {max(depths.values()):.2f} m)"


def setting_flaws(deployment: Deployment) -> list[Flaw]:
    """Return a flaw for each thing in the files that no engine can apply."""
    robot = deployment.robot
    flaws = []
    if robot.xacro_arguments and not is_xacro(robot.path):
        flaws.append(Flaw(f"robot.xacro_arguments has no effect, since {robot.path.name} is no xacro file."))
    settings = deployment.settings.robot
    is_deliberate = bool(settings.limits.lower or settings.limits.upper or settings.joint_limits)
    for name in deployment.joints:
        if robot.joints[name].lower == robot.joints[name].upper:
            flaws.append(Flaw(f"{name} cannot move: it {NO_RANGE}.", disqualifies=not is_deliberate))
    for name, mimic in robot.mimics.items():
        if mimic.leader not in robot.joints:
            flaws.append(
                Flaw(f"{name} mimics '{mimic.leader}', which is no moving joint, so it moves freely.")
            )
    return flaws


def limp_joint_flaws(joints: Sequence[str]) -> list[Flaw]:
    """Return a flaw that names these joints, which have motors and get no command."""
    if not joints:
        return []
    return [Flaw(f"These joints are not among policy.joints, so they are simulated limp: {listed(joints)}.")]


def _links_and_source(shapes: Sequence[DroppedShape]) -> str:
    sources = list(dict.fromkeys(shape.source for shape in shapes))
    more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    return f"{listed(shape.link for shape in shapes)} ({sources[0]}{more})"
