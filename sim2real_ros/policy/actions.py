"""From the network's output to a requested command."""

from __future__ import annotations

import math
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.policy.action_groups import ActionGroup
from sim2real_ros.policy.binary_action import BinaryAction
from sim2real_ros.policy.contract import ActionSettings, JointBounds, PolicySettings, clip_bounds
from sim2real_ros.policy.ik_action import IkAction
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.band import all_finite, clip
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, new_command
from sim2real_ros.robot.quantities import Array, per_joint

_ROWS = {"position": POSITION, "position_increment": POSITION, "velocity": VELOCITY, "effort": EFFORT}


class _Group(NamedTuple):
    action: IkAction | BinaryAction
    values: slice  # of the network's output
    rows: list[int]  # of its joints, among the driven ones


class ActionMapper:
    """Turns an action into a request: target = offset + scale × clip(action).

    An increment adds that to the last target or to the measured position. The joints of an IK or binary group get
    their targets from the group instead. `scale`, `offset`, `types`, `grouped` and `sources` are in the order of
    `joints`, the joints that the action drives.
    """

    def __init__(self, settings: PolicySettings, setup: TermSetup) -> None:
        self._action = settings.action
        where = setup.where / "action"
        joints = settings.driven
        self.joints = joints
        self.labels = settings.action_labels
        self.size = len(self.labels)
        self._columns = np.array(setup.columns(joints))
        self.types = np.array(_types(settings, where / "types"))
        self._groups = _groups(settings, setup, self.types)
        self.sources = np.zeros(len(joints), dtype=int)  # the first value of the action that drives each
        self.grouped = np.zeros(len(joints), dtype=bool)
        for group in self._groups:
            self.sources[group.rows] = group.values.start
            self.grouped[group.rows] = True
        single = ~self.grouped
        singles = tuple(name for name, alone in zip(joints, single, strict=True) if alone)
        self.sources[single] = [self.labels.index(name) for name in singles]
        if not singles:
            _refuse_idle_keys(self._action, where)
        self.scale = np.ones(len(joints))
        self.scale[single] = self._action.scale.resolve(singles)
        self.offset = np.where(self.types == "position", setup.default_pose[self._columns], 0.0)
        self.offset[single] = per_joint(self._action.offset, singles, self.offset[single])
        self._clip = _bounds(self._action.clip, singles, where / "clip")
        if self._clip is not None and isinstance(self._action.clip, JointBounds):
            unbounded = np.full((2, self.size), [[-math.inf], [math.inf]])
            unbounded[:, self.sources[single]] = self._clip
            self._clip = unbounded[0], unbounded[1]
        self._target_clip = _bounds(self._action.target_clip, joints, where / "target_clip")
        limits = [setup.robot.joints[name] for name in joints]
        self._range = np.array([joint.lower for joint in limits]), np.array([joint.upper for joint in limits])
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
        self._target = self.request[rows[0]] if self._whole else np.zeros(len(joints))
        self._check_gains(setup)

    def hold(self, position: Array) -> None:
        """Request that the driven joints stay at `position`, and the others at the default pose."""
        self.request[...] = self.rest
        self.request[POSITION, self._columns] = position[self._columns]

    def start(self, position: Array) -> Array:
        """Return what each increment is added to, and zero for the other types of action."""
        if self._action.increment_from == "measured":
            return np.where(self._increments, position[self._columns], 0.0)
        last_target = clip(self.request.take(self.places), *self._range)
        return np.where(self._increments, last_target, 0.0)

    def apply(self, action: NDArray[Any], position: Array, last_action: Array) -> None:
        """Write the action's targets into `request`, and what the policy observes of it into `last_action`."""
        last_action[...] = action
        used = last_action
        target = self._target
        if self._clip is not None:
            used = _clipped(used, self._clip)
            if self._action.feed_back == "clipped":
                last_action[:] = used
        by_joint = used[self.sources] if self._groups else used
        if self._any_increment:
            target[:] = self.start(position) + self.offset + self.scale * by_joint
        else:
            np.multiply(by_joint, self.scale, target)
            np.add(target, self.offset, target)
        for group in self._groups:
            target[group.rows] = group.action.targets(used[group.values], position)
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


def _groups(settings: PolicySettings, setup: TermSetup, types: NDArray[Any]) -> list[_Group]:
    """Return the action's groups. `types` are those of the driven joints."""
    where = setup.where / "action"

    def placed(group: ActionGroup, action: IkAction | BinaryAction, allowed: list[str], own: Where) -> _Group:
        rows = [settings.driven.index(name) for name in group.joints]
        for row in rows:
            if types[row] not in allowed:
                raise own.error(
                    f"gives targets of the type {' or '.join(allowed)}, and {settings.driven[row]} has the type "
                    f"{types[row]}. See action.type and action.types."
                )
        first = settings.action_labels.index(group.labels[0])
        return _Group(action, slice(first, first + len(group.labels)), rows)

    groups = []
    for index, ik in enumerate(settings.action.ik):
        own = where / "ik" / index
        groups.append(placed(ik, IkAction(ik, setup, own), ["position"], own))
    for index, binary in enumerate(settings.action.binary):
        own = where / "binary" / index
        groups.append(placed(binary, BinaryAction(binary), ["position", "velocity", "effort"], own))
    return groups


def _refuse_idle_keys(action: ActionSettings, where: Where) -> None:
    for key in ("scale", "offset"):
        if getattr(action, key) != getattr(ActionSettings(), key):
            raise (where / key).error("has no effect, since every driven joint is under `ik` or `binary`")


def _clipped(values: Array, bounds: tuple[Any, Any]) -> Array:
    """Clip the values. An infinite one becomes NaN, so that the clip does not hide it."""
    if all_finite(values):
        return clip(values, *bounds) + 0.0  # adding zero turns −0 into 0
    return np.where(np.isfinite(values), clip(values, *bounds) + 0.0, math.nan)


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
