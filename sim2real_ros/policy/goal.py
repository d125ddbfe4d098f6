"""The goal that the policy is given: bounded, and never older than its timeout."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from transforms3d.euler import euler2quat

from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.robot.band import clip
from sim2real_ros.robot.quantities import Array

ROUNDING = 1e-6  # of a bound, relative: a sender's float32 may be this far past it and still mean it

Box = tuple[tuple[float, ...], tuple[float, ...]]  # the lowest and the highest of each value

LAYOUTS = {"velocity": "vx,vy,yaw rate", "point": "x,y,z", "pose": "x,y,z, then a quaternion w,x,y,z"}


def plain_goal(settings: GoalSettings) -> tuple[float, ...]:
    """Return a goal for a trial that was given none.

    It is the initial goal if there is one. Otherwise it is zero for a velocity or an unbounded goal, and the middle
    of the bounds for the rest.
    """
    if settings.initial:
        return settings.initial
    orientation: tuple[float, ...] = ()
    if settings.type == "pose":
        rpy = settings.rpy or (0, 0, 0)
        orientation = tuple(euler2quat(*rpy).tolist())
    if settings.type == "velocity" or not (settings.min and settings.max):
        zeros = (0.0,) * (settings.size - len(orientation))
        return zeros + orientation
    middle = np.mean([settings.min, settings.max], axis=0)
    return (*middle.tolist(), *orientation)


def typed_goal(settings: GoalSettings) -> str:
    """Return a goal within the bounds, as text that `--goal` takes."""
    rounded = [round(value, 4) + 0.0 for value in plain_goal(settings)]  # adding zero turns −0 into 0
    return ",".join(f"{value:g}" for value in rounded)


def value_names(settings: GoalSettings) -> list[str]:
    """Return the name of each of the goal's values that can have bounds. A pose's orientation cannot."""
    if settings.type == "array":
        return [f"value {index + 1}" for index in range(settings.size)]
    return ["vx", "vy", "yaw rate"] if settings.type == "velocity" else ["x", "y", "z"]


def goal_problem(settings: GoalSettings, values: Sequence[float], cleared: Box | None = None) -> str:
    """Return why the policy would not be given this goal as it is, or ''. `cleared` are the run's own bounds."""
    if len(values) != settings.size:
        return f"The goal has {len(values)} values, and the policy takes {settings.size}."
    if settings.type == "pose" and not _ends_in_rotation(values):
        return f"The goal {_listed(values)} must end in a unit quaternion: w, x, y, z."
    if excess := _excess(settings, values):
        return f"The goal {_listed(values)} is outside policy.goal's bounds: {excess}."
    if cleared and (excess := _excess(dataclasses.replace(settings, min=cleared[0], max=cleared[1]), values)):
        return (
            f"The goal {_listed(values)} is outside what the policy is cleared for: {excess}. "
            "A tethered run that passes at this goal would clear it."
        )
    return ""


def _excess(settings: GoalSettings, values: Sequence[float]) -> str:
    """Describe each value that is outside its bounds, or return ''."""
    found = []
    for index in range(len(settings.min or settings.max or ())):
        low = settings.min[index] if settings.min else -math.inf
        high = settings.max[index] if settings.max else math.inf
        value = values[index]
        bounded = min(max(value, low), high)
        if not math.isclose(value, bounded, rel_tol=ROUNDING, abs_tol=1e-9):
            name = value_names(settings)[index].replace("yaw", "the yaw")
            found.append(f"{name} is {value:.7g}, and must be from {low:.7g} to {high:.7g}")
    return "; ".join(found)


def _listed(values: Sequence[float]) -> str:
    return ",".join(f"{value:.7g}" for value in values)


def _ends_in_rotation(pose: Sequence[float] | Array) -> bool:
    return 0.9 < math.hypot(*pose[3:]) < 1.1  # a message whose orientation was never set holds zeros


class GoalKeeper:
    """Keeps the newest goal, bounded, until its timeout passes."""

    def __init__(self, settings: GoalSettings) -> None:
        self._settings = settings
        self._accepted: tuple[float, ...] | None = None  # the goal in force, if it came under these bounds
        self._set_bounds(None)
        self._pose = settings.type == "pose"
        self._heard: Sequence[float] | Array = ()  # the last valid goal, as it came
        self._warning = ""
        self._goal = np.zeros(settings.size)
        self._time = -math.inf
        self._initial = False
        self.refusal = ""  # why the last goal was refused, or ''
        self.asked: tuple[float, ...] | None = None  # the last goal as it came, if it had to be bounded

    def begin_run(self, now: float, cleared: Box | None = None) -> None:
        """Start a run with the last goal if it is still fresh, and otherwise with the initial goal, if any.

        Until `end_run`, goals are also kept within `cleared`.
        """
        self._set_bounds(cleared)
        self._initial = False
        self.refusal = ""
        self.asked = None
        if self._fresh(now):
            self._store_bounded(self._heard)
        elif self._settings.initial is not None:
            self._initial = True
            self._store_bounded(self._settings.initial)

    def end_run(self) -> None:
        """Go back to the policy's own bounds."""
        self._set_bounds(None)

    def hear(self, values: Sequence[float] | Array, now: float) -> bool:
        """Store a goal, and return whether it was accepted.

        One of the wrong size or not finite is refused, and voids the last.
        """
        heard = tuple(values.tolist() if isinstance(values, np.ndarray) else values)
        if heard == self._accepted:  # a sender repeats its goal many times a second
            self._time = now
            return True
        valid = len(heard) == self._settings.size and all(map(math.isfinite, heard))
        if valid and self._pose:
            valid = _ends_in_rotation(heard)
        self._initial = False
        self._time = now if valid else -math.inf
        self._accepted = heard if valid else None
        self.asked = None
        if valid:
            self.refusal = ""
            self._heard = heard
            self._store_bounded(heard)
        return valid

    def refuse(self, reason: str) -> None:
        """Void the last goal, since the next could not be used. `reason` stands until the next goal or run."""
        self._initial = False
        self._time = -math.inf
        self._accepted = None
        self.asked = None
        self.refusal = reason

    def current(self, now: float) -> Array | None:
        """Return the goal in force, or None if there is none or it is stale."""
        return self._goal if self._initial or self._fresh(now) else None

    def warning(self) -> str:
        """Say how the last goal was bounded, or return ''. It stands until the next goal or run."""
        return "" if self.asked is None else self._warning

    def _set_bounds(self, cleared: Box | None) -> None:
        settings = self._settings
        self._cleared = cleared
        self._accepted = None
        self._low = np.full(settings.size, -math.inf)
        self._high = np.full(settings.size, math.inf)
        for low, high in ((settings.min, settings.max), cleared or (None, None)):
            if low:
                self._low[: len(low)] = np.maximum(self._low[: len(low)], low)
            if high:
                self._high[: len(high)] = np.minimum(self._high[: len(high)], high)

    def _store_bounded(self, values: Sequence[float] | Array) -> None:
        goal = clip(np.array(values, dtype=float), self._low, self._high)
        was_bounded = goal.tolist() != list(values)
        problem = goal_problem(self._settings, list(values), self._cleared) if was_bounded else ""
        if self._pose:
            goal[3:] /= math.hypot(*goal[3:])
        self._goal = goal
        if problem:
            self.asked = tuple(map(float, values))
            self._warning = f"{problem} It was bounded to {_listed(goal.tolist())}."

    def _fresh(self, now: float) -> bool:
        return now - self._time <= self._settings.timeout
