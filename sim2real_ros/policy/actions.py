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
    """Turns an action into a request: target = offset + scale × clip(action).

    An increment adds that to the last target or to the measured position. `scale`, `offset` and `types` are in the
    order of `joints`, the joints that the action drives.
    """

    def __init__(self, settings: PolicySettings, setup: TermSetup) -> None:
        self._action = settings.action
        where = setup.where / "action"
        joints = settings.driven
        self.joints = joints
        self.size = len(joints)
        self._columns = np.array(setup.columns(joints))
        self.types = np.array(_types(settings, where / "types"))
        self.scale = self._action.scale.resolve(joints)
        centre = np.where(self.types == "position", setup.default_pose[self._columns], 0.0)
        self.offset = per_joint(self._action.offset, joints, centre)
        self._clip = _bounds(self._action.clip, joints, where / "clip")
        self._target_clip = _bounds(self._action.target_clip, joints, where / "target_clip")
        limits = [setup.robot.joints[name] for name in joints]
        self._range = np.array([(joint.lower, joint.upper) for joint in limits]).T
        self.rest = new_command(len(setup.joints))  # the default pose, under the contract's gains
        self.rest[POSITION] = setup.default_pose
        self.rest[KP] = settings.kp.resolve(setup.joints)
        self.rest[KD] = settings.kd.resolve(setup.joints)
        self.request = self.rest.copy()
        rows = [_ROWS[kind] for kind in self.types]
        # The index of each action's target in the flattened `request`.
        self.places = np.ravel_multi_index((np.array(rows), self._columns), self.request.shape)
        self._increments = self.types == "position_increment"
        self._any_increment = bool(self._increments.any())
        # Where the action is one whole row of the request, it is computed in place.
        self._whole = joints == setup.joints and len(set(rows)) == 1
        self._target = self.request[rows[0]] if self._whole else np.zeros(self.size)
        self._check_gains(setup)

    def hold(self, position: Array) -> None:
        """Request that the driven joints stay at `position`, and the others at the default pose."""
        self.request[...] = self.rest
        self.request[POSITION, self._columns] = position[self._columns]

    def start(self, position: Array) -> Array:
        """Return what each increment is added to, and zero for the other types of action."""
        if self._action.increment_from == "measured":
            return np.where(self._increments, position[self._columns], 0.0)
        last_target = np.clip(self.request.take(self.places), *self._range)
        return np.where(self._increments, last_target, 0.0)

    def apply(self, action: NDArray[Any], position: Array, last_action: Array) -> None:
        """Write the action's targets into `request`, and what the policy observes of it into `last_action`."""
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
        kp = self.rest[KP, self._columns]
        kd = self.rest[KD, self._columns]
        is_velocity = self.types == "velocity"
        is_position = np.char.startswith(self.types, "position")
        rules = {
            ("kp", "must be above 0 for a position action"): (kp == 0) & is_position,
            ("kp", "must be 0 for a velocity action"): (kp > 0) & is_velocity,
            ("kd", "must be above 0 for a velocity action"): (kd == 0) & is_velocity,
        }
        for (gain, rule), broken in rules.items():
            if broken.any():
                raise (setup.where / gain).error(f"{rule} (see {self.joints[broken.argmax()]})")


def _clipped(values: Array, bounds: tuple[Any, Any]) -> Array:
    """Clip the values. An infinite one becomes NaN, so that the clip does not hide it."""
    with np.errstate(invalid="ignore"):
        nan_unless_finite = values - values  # 0 for a finite value
    return np.clip(values, *bounds) + nan_unless_finite


def _types(settings: PolicySettings, where: Where) -> list[str]:
    """Return each driven joint's type. An exact name beats a pattern, and a later pattern an earlier one."""
    types: dict[str, str] = dict.fromkeys(settings.driven, settings.action.type)
    patterns_first = sorted(settings.action.types.items(), key=lambda item: item[0] in types)
    for key, kind in patterns_first:
        chosen = [key] if key in types else [name for name in types if fnmatchcase(name, key)]
        if not chosen:
            raise (where / key).error(f"matches no joint. {suggest(key, types)}")
        types.update(dict.fromkeys(chosen, kind))
    return list(types.values())


def _bounds(
    clip: float | tuple[float, float] | JointBounds | None, joints: tuple[str, ...], where: Where
) -> tuple[Any, Any] | None:
    if clip is None:
        return None
    if not isinstance(clip, JointBounds):
        return clip_bounds(clip, where)
    low = clip.min.resolve(joints, -math.inf)
    high = clip.max.resolve(joints, math.inf)
    if (low > high).any():
        raise where.error(f"min must not be above max (see {joints[(low > high).argmax()]})")
    return low, high
