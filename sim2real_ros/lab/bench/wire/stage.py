"""What every contender is given alike: the same states from the same player, and the same stopwatch."""

from __future__ import annotations

import time
from collections.abc import Mapping

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.lab.bench.usage import cpu_time, resident_memory
from sim2real_ros.lab.bench.wire.attribution import Motors
from sim2real_ros.lab.bench.wire.player import Order, Player, Trace, clock
from sim2real_ros.lab.bench.wire.tally import Window
from sim2real_ros.lab.bench.wire.tapes import Breach, Motion, encode

RATES = (500.0, 1000.0)  # Hz
_SETTLING_TIME = 0.3  # s
_LAST_ANSWER = 0.1  # s for which the states go on after those that are timed


def warm_up(deployment: Deployment) -> float:
    """Return how long a turn goes on before it is timed, in s. The stack's blend is over by then."""
    return deployment.settings.safety.blend_time + _SETTLING_TIME


class Stage:
    """Has the player send the robot at rest, in motion or past a limit, on the topics that begin with a prefix."""

    def __init__(self, deployment: Deployment, player: Player, motion: Motion) -> None:
        driver = deployment.settings.robot.driver
        assert driver is not None
        self.deployment = deployment
        self.motors = Motors(driver.type, plan_motors(deployment).slots)
        self.moving = {rate: encode(motion.resampled(1 / rate), deployment) for rate in RATES}
        self._player = player
        self._still = motion.at_rest()
        self._resting = encode(self._still, deployment)

    def rest(self, prefix: str, rate: float) -> Trace:
        """Play the robot at rest from now on, and return the trace of what was played until now."""
        return self._player.play(Order(prefix, rate, self._resting))

    def move(self, prefix: str, rate: float, seconds: float, pids: Mapping[str, int]) -> Window:
        """Play the robot in motion, and return when `seconds` of it have been timed. `pids` are by name."""
        self._player.play(Order(prefix, rate, self._resting, self.moving[rate]))
        time.sleep(warm_up(self.deployment))
        used_before = {name: cpu_time(pid) for name, pid in pids.items()}
        start = clock()
        time.sleep(seconds)
        cpu = {name: cpu_time(pid) - used_before[name] for name, pid in pids.items()}
        end = clock()
        time.sleep(_LAST_ANSWER)
        return Window(start, end, cpu, {name: resident_memory(pid) for name, pid in pids.items()})

    def break_limit(self, prefix: str, rate: float, breach: Breach, healthy_states: int) -> None:
        """Play so many states at rest, and from then on ones that show `breach`."""
        healthy = self._resting.take(range(healthy_states), axis=0, mode="wrap")
        broken = encode(breach.shown_in(self._still), self.deployment)
        self._player.play(Order(prefix, rate, broken, healthy))
