"""The delays that a predictor tells apart, and how much of a delay the twin has by itself."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.randomize.parameters import Values, of_kind
from sim2real_ros.lab.randomize.twin_values import TwinValues

MOST_PERIODS = 10  # of the policy, in the longest delay
_LEAST_INTERVALS = 4  # between candidates, up to the longest delay
_SPARE_INTERVALS = 2  # past it, so that a longer delay is recognized as one
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Candidates:
    """Delays from zero to a little past the longest, in s. Each is a whole number of physics steps."""

    delays: tuple[float, ...]
    period: float  # s, of the policy

    @classmethod
    def up_to(cls, longest: float, period: float, step: float) -> Candidates:
        """Return the candidates for a policy of this `period`, in a simulator of this `step`, all in s."""
        if longest < step * (1 - _ROUNDING):
            raise Where("--delay").error(f"must be at least the simulator's step, {step:g} s")
        if longest > MOST_PERIODS * period * (1 + _ROUNDING):
            raise Where("--delay").error(
                f"must be at most {MOST_PERIODS} periods of the policy, which is {MOST_PERIODS * period:g} s"
            )
        per_period = max(math.ceil(_LEAST_INTERVALS * period / longest - _ROUNDING), 2)
        interval = period / min(per_period, round(period / step))
        count = math.ceil(longest / interval - _ROUNDING) + _SPARE_INTERVALS
        steps = [math.ceil(index * interval / step - _ROUNDING) for index in range(count + 1)]
        return cls(tuple(round(each * step, 9) for each in steps), period)

    @property
    def history(self) -> int:
        """The policy steps that hold every request which the longest candidate leaves unanswered, and two more."""
        return self.pending(self.delays[-1]) + 2

    @property
    def under_a_period(self) -> tuple[float, ...]:
        """The shortest candidates. Each of the others is one of these plus whole periods."""
        return tuple(itertools.takewhile(lambda delay: self.whole_periods(delay) == 0, self.delays))

    def whole_periods(self, delay: float) -> int:
        """Return how many requests a state that is `delay` late shows nothing of."""
        return math.floor(delay / self.period + _ROUNDING)

    def pending(self, delay: float) -> int:
        """Return how many requests a state that is `delay` late does not show the whole effect of."""
        return math.ceil(delay / self.period - _ROUNDING)


def motor_delay(twin: TwinValues) -> float:
    """Return the delay before the motors that all the twin's joints share, in s."""
    return min(of_kind(twin.values, "delay").values(), default=0.0)


def link_values(twin: TwinValues, delay: float, motors: float) -> Values:
    """Return the values that make states `delay` late, and commands `motors` late, whatever the ranges draw.

    A joint that is slower than the others stays so.
    """
    shift = motors - motor_delay(twin)
    joints = {f"delay.{joint}": own + shift for joint, own in of_kind(twin.values, "delay").items()}
    return {"observation_delay": delay, "action_hold": 0.0, **joints}
