"""From the network's output to a requested command."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.policy.contract import PolicySettings, clip_bounds
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, new_command
from sim2real_ros.robot.quantities import Array, per_joint

_ROWS = {"position": POSITION, "position_increment": POSITION, "velocity": VELOCITY, "effort": EFFORT}


class ActionMapper:
    """target = offset + scale × clip(action). An increment adds that to the last target or the position."""

    def __init__(self, settings: PolicySettings, setup: TermSetup) -> None:
        self._action, joints, where = settings.action, setup.joints, setup.where / "action"
        self.size = len(joints)
        self.scale = self._action.scale.resolve(joints)
        self.offset = per_joint(
            self._action.offset, joints, setup.default_pose * (self._action.type == "position")
        )
        self._clip = None if self._action.clip is None else clip_bounds(self._action.clip, where / "clip")
        self._range = np.array([(setup.robot.joints[j].lower, setup.robot.joints[j].upper) for j in joints]).T
        self.rest = new_command(len(joints))  # the default pose, under the contract's gains
        self.rest[POSITION] = setup.default_pose
        self.rest[KP], self.rest[KD] = settings.kp.resolve(joints), settings.kd.resolve(joints)
        self.request = self.rest.copy()
        self._row = self.request[_ROWS[self._action.type]]
        self._increments = self._action.type == "position_increment"
        self._check_gains(setup)

    def hold(self, position: Array) -> None:
        self.request[...] = self.rest
        self.request[POSITION] = position

    def apply(self, action: NDArray[Any], position: Array, last_action: Array) -> None:
        """Update `request` and `last_action`."""
        last_action[:] = action
        used = last_action
        if self._clip is not None:
            used = np.clip(used, *self._clip) + (used - used)  # infinity becomes NaN, not the clip's edge
            if self._action.feed_back == "clipped":
                last_action[:] = used
        if self._increments:
            start = (
                position if self._action.increment_from == "measured" else np.clip(self._row, *self._range)
            )
            self._row[:] = start + self.offset + self.scale * used
        else:
            np.multiply(used, self.scale, self._row)
            np.add(self._row, self.offset, self._row)

    def _check_gains(self, setup: TermSetup) -> None:
        kind, kp, kd = self._action.type, self.rest[KP], self.rest[KD]
        rules = {
            ("kp", "must be above 0 for a position action"): (kp == 0) & kind.startswith("position"),
            ("kp", "must be 0 for a velocity action"): (kp > 0) & (kind == "velocity"),
            ("kd", "must be above 0 for a velocity action"): (kd == 0) & (kind == "velocity"),
        }
        for (gain, rule), broken in rules.items():
            if broken.any():
                raise (setup.where / gain).error(f"{rule} (see {setup.joints[broken.argmax()]})")
