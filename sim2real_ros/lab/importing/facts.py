"""The facts that sources may state, and when two statements of one are the same.

A value is a number, a word or a sequence of them, or a map of those by joint or by term. Two maps are compared where
both have an entry, so a source may state a fact for some joints or terms only.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

NO_CLIP = (-math.inf, math.inf)
IDLE_CLIP = 100.0  # trainers write ±100 for a clip that never acts
FLOOR = "on the floor"  # the two values of the fact `rest`
GANTRY = "on a gantry"
_THREE_DIGITS = 5e-3  # relative: exporters keep no more
_THREE_DECIMALS = 5.1e-4
_ANGLE_SLACK = 0.011  # rad: Unitree exports the pose of one environment, randomized by up to 0.01
_SHORTENED = {2: 0.07, 1: 0.035}  # decimals that a person keeps, and the largest share that this may lose


class Agreement(IntEnum):
    """How well two values agree. A higher one is worse."""

    SAME = 0
    NEAR = 1  # one is the other, shortened
    DIFFERENT = 2


def _exported(first: float, second: float) -> Agreement:
    return Agreement.SAME if math.isclose(first, second, rel_tol=_THREE_DIGITS) else Agreement.DIFFERENT


def _scale(first: float, second: float) -> Agreement:
    if math.isclose(first, second, rel_tol=_THREE_DIGITS):
        return Agreement.SAME
    for short, exact in ((first, second), (second, first)):
        if short == round(exact, 3):
            return Agreement.SAME
        for decimals, share in _SHORTENED.items():
            if short == round(exact, decimals) and math.isclose(short, exact, rel_tol=share):
                return Agreement.NEAR
    return Agreement.DIFFERENT


def _angle(first: float, second: float) -> Agreement:
    if abs(first - second) <= _THREE_DECIMALS:
        return Agreement.SAME
    return Agreement.NEAR if abs(first - second) <= _ANGLE_SLACK else Agreement.DIFFERENT


def _bound(first: float, second: float) -> Agreement:
    both_idle = min(first, second) >= IDLE_CLIP or max(first, second) <= -IDLE_CLIP
    return Agreement.SAME if both_idle else _exported(first, second)


@dataclass(frozen=True)
class Fact:
    """Something about the contract that several sources may state."""

    subject: str  # in a message
    numbers: Callable[[float, float], Agreement] = _exported
    unit: str = ""
    follows: tuple[str, ...] = ()  # a source that is overruled on one of those is not heard on this one
    advisory: bool = False  # a difference is only noted, and the last statement counts
    broadcasts: bool = False  # one number stands for any count of the same

    def compare(self, first: Any, second: Any) -> Agreement:
        """Return how well two values agree, or two entries of a map."""
        if _is_number(first) and _is_number(second):
            return self.numbers(first, second)
        if self.broadcasts and _is_number(first):
            first = [first] * len(second)
        if self.broadcasts and _is_number(second):
            second = [second] * len(first)
        if _is_sequence(first) and _is_sequence(second) and len(first) == len(second):
            return max(map(self.compare, first, second), default=Agreement.SAME)
        return Agreement.SAME if first == second else Agreement.DIFFERENT

    def shown(self, value: Any) -> str:
        """Return a value as a message shows it."""
        return f"{plain(value)} {self.unit}".strip()


# By the name that `--trust` takes.
FACTS = {
    "robot": Fact("the robot"),
    "period": Fact("the period", unit="s"),
    "joint_order": Fact("the joint order"),
    "units": Fact("the joints' units"),
    "default_pose": Fact("the default pose", _angle),
    "kp": Fact("kp", _scale),
    "kd": Fact("kd", _scale),
    "action_order": Fact("the joints of the action"),
    "action_type": Fact("the action's type", follows=("action_order",)),
    "action_scale": Fact("the action scale", _scale, follows=("action_order",)),
    "action_offset": Fact("the action offset", _angle, follows=("action_order", "default_pose")),
    "action_groups": Fact("the IK or binary action", follows=("action_order", "action_type")),
    "action_clip": Fact("the clip on the network's output", _bound),
    "target_clip": Fact("the clip on the target", _bound, follows=("action_order",)),
    "observations": Fact("the terms"),
    "term_kind": Fact("the meaning"),
    "term_joints": Fact("the joints", follows=("observations",)),
    "term_params": Fact("the parameters", follows=("observations",)),
    "term_input": Fact("the network's input", follows=("observations",)),
    "term_scale": Fact("the scale", _scale, follows=("observations",), broadcasts=True),
    "term_clip": Fact("the clip", _bound, follows=("observations",)),
    "term_history": Fact("the history", unit="steps back", follows=("observations",)),
    "camera": Fact("the setting", follows=("observations",)),
    "history_layout": Fact("the history's layout", follows=("observations",)),
    "history_fill": Fact("what fills the history at first", follows=("observations",)),
    "scale_first": Fact("whether a term is scaled before it is clipped", follows=("observations",)),
    "quaternion_order": Fact("the order of a quaternion"),
    "gait_period": Fact("the gait period", unit="s"),
    "goal": Fact("the goal's type"),
    "goal_range": Fact("the goal's range", advisory=True),
    "motion_anchor": Fact("the motion's anchor body"),
    "motion_bodies": Fact("the motion's bodies"),
    "motion_order": Fact("the order of the motion's joints"),
    "motion_fps": Fact("the motion's frame rate", unit="Hz"),
    "rest": Fact("where the robot rests"),
    "lying_pose": Fact("the lying pose", _angle),
    "standing_pose": Fact("the standing pose", _angle),
    "posture_kp": Fact("the kp of standing", _scale),
    "posture_kd": Fact("the kd of standing", _scale),
    "fold_time": Fact("the time to fold the legs", unit="s"),
    "rise_time": Fact("the time to stand up", unit="s"),
}


def plain(value: Any) -> str:
    """Return a value as short text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {plain(entry)}" for key, entry in value.items()) + "}"
    if _is_sequence(value):
        texts = [f"({plain(entry)})" if _is_sequence(entry) else plain(entry) for entry in value]
        return ",".join(texts) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)
