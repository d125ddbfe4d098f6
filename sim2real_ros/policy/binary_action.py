"""The binary gripper action: one value chooses between two sets of targets."""

from __future__ import annotations

import math
import operator

import numpy as np

from sim2real_ros.policy.action_groups import BinarySettings
from sim2real_ros.robot.quantities import Array

_COMPARISONS = {"at_or_above": operator.ge, "above": operator.gt, "below": operator.lt}


class BinaryAction:
    """Gives the open or the closed targets of a group of joints."""

    def __init__(self, settings: BinarySettings) -> None:
        self._open = settings.open.resolve(settings.joints)
        self._close = settings.close.resolve(settings.joints)
        self._opens = _COMPARISONS[settings.opens]
        self._threshold = float(np.float32(settings.threshold))  # training compares in single precision

    def targets(self, action: Array, position: Array) -> Array:
        """Return the joints' targets. They are NaN if the action is not finite, so that the choice hides nothing."""
        value = action.item()
        if not math.isfinite(value):
            return np.full(len(self._open), math.nan)
        return self._open if self.opens(value) else self._close

    def opens(self, value: float) -> bool:
        """Return whether this value of the action opens the gripper."""
        return bool(self._opens(value, self._threshold))
