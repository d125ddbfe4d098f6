"""Arrays from other topics, such as a height scan. The policy never steps on one that is stale."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sim2real_ros.policy.contract import ArraySettings
from sim2real_ros.robot.quantities import Array


class ArrayKeeper:
    """Keeps the newest array of each topic, and knows whether it is still fresh."""

    def __init__(self, settings: Mapping[str, ArraySettings], values: Mapping[str, Array], simulated: bool):
        """Fill `values` in place. Only on a `simulated` robot may a constant stand in for a topic."""
        self._settings = settings
        self._values = values
        self._times = dict.fromkeys(settings, -math.inf)
        self._causes = dict.fromkeys(settings, "no message has arrived")
        for topic, array in settings.items():
            if simulated and array.simulated is not None:
                values[topic][:] = array.simulated
                self._times[topic] = math.inf

    def hear(self, topic: str, values: Sequence[float] | Array, now: float) -> bool:
        """Store a message, and return whether it was accepted.

        One of the wrong size or not finite is refused, and voids the last.
        """
        settings = self._settings[topic]
        self._times[topic] = -math.inf
        if len(values) != settings.size:
            self._causes[topic] = f"its last message had {len(values)} values, not {settings.size}"
        elif not np.isfinite(values).all():
            self._causes[topic] = "its last message held a value that is not finite"
        else:
            self._values[topic][:] = values
            self._times[topic] = now
            self._causes[topic] = f"its last message is over {settings.timeout:g} s old"
        return self._times[topic] == now

    def obstacle(self, now: float) -> str:
        """Return why the policy cannot step, or '' if every array is fresh."""
        for topic, time in self._times.items():
            if not now - time <= self._settings[topic].timeout:
                return f"The policy sends no request without the topic {topic}: {self._causes[topic]}."
        return ""
