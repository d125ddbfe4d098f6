"""From the network's output to a requested command."""

from __future__ import annotations

import math
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.policy.contract import JointBounds, PolicySettings, clip_bounds
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, new_command
from sim2real_ros.robot.quantities import Array, per_joint

_ROWS = {"position": POSITION, "position_increment": POSITION, "velocity": VELOCITY, "effort": EFFORT}


class ActionMapper:
    """target = offset + scale × clip(action). An increment adds that to the last target or the position.

    `scale`, `offset` and `types` are in the order of `joints`, the joints that the action drives.
    """

    def __init__(self, settings: PolicySettings, setup: TermSetup) -> None:
        self._action = settings.action
        where = setup.where / "action"
        self.joints = joints = settings.driven
        self.size = len(joints)
        self._columns = np.array(setup.columns(joints))
        self.types = np.array(_types(settings, where / "types"))
        self.scale = self._action.scale.resolve(joints)
        centre = np.where(self.types == "position", setup.default_pose[self._columns], 0.0)
        self.offset = per_joint(self._action.offset, joints, centre)
        self._clip = _bounds(self._action.clip, joints, where / "clip")
        self._target_clip = _bounds(self._action.target_clip, joints, where / "target_clip")
        self._range = np.array([(setup.robot.joints[j].lower, setup.robot.joints[j].upper) for j in joints]).T
        self.rest = new_command(len(setup.joints))  # the default pose, under the contract's gains
        self.rest[POSITION] = setup.default_pose
        self.rest[KP] = settings.kp.resolve(setup.joints)
        self.rest[KD] = settings.kd.resolve(setup.joints)
        self.request = self.rest.copy()
        rows = [_ROWS[kind] for kind in self.types]
        self.places = np.ravel_multi_index(
            (np.array(rows), self._columns), self.request.shape
        )  # in `request`
        self._increments = self.types == "position_increment"
        self._any_increment = bool(self._increments.any())
        # Where the action is one whole row of the request, it is computed in place.
        self._whole = joints == setup.joints and len(set(rows)) == 1
        self._target = self.request[rows[0]] if self._whole else np.zeros(self.size)
        self._check_gains(setup)

    def hold(self, position: Array) -> None:
        self.request[...] = self.rest
        self.request[POSITION, self._columns] = position[self._columns]

    def start(self, position: Array) -> Array:
        """What each increment is added to; zero for the other types."""
        if self._action.increment_from == "measured":
            return np.where(self._increments, position[self._columns], 0.0)
        return np.where(self._increments, np.clip(self.request.take(self.places), *self._range), 0.0)

    def apply(self, action: NDArray[Any], position: Array, last_action: Array) -> None:
        """Update `request` and `last_action`."""
        last_action[:] = action
        used = last_action
        target = self._target
        if self._clip is not None:
            used = _clipped(used, self._clip)
            if self._action.feed_back == "clipped":
                last_action[:] = used
        if self._any_increment:
            target[:] = self.start(position) + self.offset + self.scale * used
        else:
            np.multiply(used, self.scale, target)
            np.add(target, self.offset, target)
        if self._target_clip is not None:
            target[:] = _clipped(target, self._target_clip)
        if not self._whole:
            self.request.put(self.places, target)

    def _check_gains(self, setup: TermSetup) -> None:
        kp, kd = self.rest[KP:, self._columns]
        speeds = self.types == "velocity"
        places = np.char.startswith(self.types, "position")
        rules = {
            ("kp", "must be above 0 for a position action"): (kp == 0) & places,
            ("kp", "must be 0 for a velocity action"): (kp > 0) & speeds,
            ("kd", "must be above 0 for a velocity action"): (kd == 0) & speeds,
        }
        for (gain, rule), broken in rules.items():
            if broken.any():
                raise (setup.where / gain).error(f"{rule} (see {self.joints[broken.argmax()]})")


def _clipped(values: Array, bounds: tuple[Any, Any]) -> Array:
    """Infinity becomes NaN, not the clip's edge."""
    with np.errstate(invalid="ignore"):
        return np.clip(values, *bounds) + (values - values)


def _types(settings: PolicySettings, where: Where) -> list[str]:
    """As with numbers, an exact name beats a pattern, and a later pattern beats an earlier one."""
    types: dict[str, str] = dict.fromkeys(settings.driven, settings.action.type)
    for key, kind in sorted(settings.action.types.items(), key=lambda item: item[0] in types):
        chosen = [key] if key in types else [name for name in types if fnmatchcase(name, key)]
        if not chosen:
            raise (where / key).error(f"matches no joint. {suggest(key, types)}")
        types.update(dict.fromkeys(chosen, kind))
    return list(types.values())


def _bounds(
    clip: float | tuple[float, float] | JointBounds | None, joints: tuple[str, ...], where: Where
) -> tuple[Any, Any] | None:
    if not isinstance(clip, JointBounds):
        return None if clip is None else clip_bounds(clip, where)
    low = clip.min.resolve(joints, -math.inf)
    high = clip.max.resolve(joints, math.inf)
    if (low > high).any():
        raise where.error(f"min must not be above max (see {joints[(low > high).argmax()]})")
    return low, high
