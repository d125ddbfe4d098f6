"""Hold the robot that a trainer's files name against the description that the user gave."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from sim2real_ros.lab.importing.evidence import FLAGS, NO_CHOICE, Origin
from sim2real_ros.lab.importing.statements import Hearing

# Robots that share their joints' names with another, so that nothing else would tell them apart.
_LOOKALIKES = re.compile(r"(?<![a-z0-9])(a1|aliengo|b[12]|go[12]|[gh]1|h2|ur\d+e?|fr3|panda)(?![a-z0-9])")


def state_robot(hearing: Hearing, text: str, origin: Origin) -> None:
    """State the robot that `text` names, if the description's name and file name give only other robots.

    Of a path, only the last three parts count.
    """
    robot = hearing.source.robot
    trained = _robots_in("/".join(PurePosixPath(text).parts[-3:]))
    described = _robots_in(f"{robot.name} {robot.path.name}")
    if trained and described and trained.isdisjoint(described):
        hearing.evidence.state("robot", sorted(trained), Origin(NO_CHOICE, origin.place))
        hearing.evidence.state("robot", sorted(described), Origin(FLAGS, f"--robot {robot.path.name}"))


def _robots_in(text: str) -> set[str]:
    return set(_LOOKALIKES.findall(text.lower()))
