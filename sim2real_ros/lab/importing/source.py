"""What an importer works from: the trainer's files, the robot, and the user's answers to what they lack."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.policy.contract import Numbers, check_names
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.robot.description import Robot


@dataclass(frozen=True)
class Answers:
    """What the user's flags say about things that the trainer's files may lack, or disagree on."""

    kind: str | None = None
    preset: str | None = None
    period: float | None = None
    joint_order: tuple[str, ...] | None = None
    gait_period: float | None = None
    kp: Numbers | None = None
    kd: Numbers | None = None
    terms: Mapping[str, str] = field(default_factory=dict)  # the trainer's name to ours
    trust: Mapping[str, str] = field(default_factory=dict)  # a fact to the source whose word counts
    quaternion_order: str | None = None
    motion: Path | None = None
    motion_fps: float | None = None
    cameras: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # some keys of each, by its name
    goal_range: tuple[Numbers, Numbers] | None = None  # the lowest and the highest of each value
    encoder: Path | None = None
    base_link: str | None = None  # of training's model
    reversed_joints: tuple[str, ...] | None = None  # that training's model counts the other way round
    dataset: Path | None = None  # these three are for LeRobot
    units: str | None = None
    calibration: Path | None = None


@dataclass(frozen=True)
class TrainerFiles:
    """The model and the trainer's parsed files, with the robot and the user's answers."""

    model: OnnxFile
    files: Mapping[str, Section]  # by role; the model's metadata is one of them
    robot: Robot
    answers: Answers
    motions: tuple[Path, ...] = ()  # files that may hold a reference motion
    unread: tuple[str, ...] = ()  # each other file that was seen, and why it was not read
    notes: tuple[str, ...] = ()
    other_models: tuple[Path, ...] = ()  # beside the policy's, among which an image's encoder may be

    def named(self, names: Sequence[str], where: Where) -> list[str]:
        """Return the joints' names as the robot spells them.

        Descriptions of one robot often differ in the ending `_joint`.
        """
        check_names(tuple(names), where)
        return [self.robot.joint(self.spelling(name), where).name for name in names]

    def joints_at(self, section: Section, key: str) -> list[str]:
        """Return the joints that a file lists at `key`, as the robot spells them."""
        return self.named(section.get(key, tuple[str, ...]), section.where / key)

    def spelling(self, name: str) -> str:
        """Return a joint's name as the robot spells it, or as it is if the robot has no such joint."""
        for form in (name, name.removesuffix("_joint"), f"{name}_joint"):
            if form in self.robot.joints:
                return form
        return name


def width(shape: Sequence[int | None]) -> int:
    """Return how many values a port takes, with a batch of one."""
    return math.prod(size or 1 for size in shape)
