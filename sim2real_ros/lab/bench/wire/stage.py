"""What every contender is given alike: the same states from the same player, and the same stopwatch."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.usage import cpu_time, resident_memory
from sim2real_ros.lab.bench.wire.attribution import Motors
from sim2real_ros.lab.bench.wire.layout import Messages
from sim2real_ros.lab.bench.wire.player import Order, Player, Trace, clock, open_player
from sim2real_ros.lab.bench.wire.tally import Window
from sim2real_ros.lab.bench.wire.tapes import Breach, Motion, encode
from sim2real_ros.lab.bench.wire.variant import driver_of

RATES = (500.0, 1000.0)  # Hz
_SETTLING_TIME = 0.3  # s
_LAST_ANSWER = 0.1  # s for which the states go on after those that are timed


def warm_up(deployment: Deployment) -> float:
    """Return how long a turn goes on before it is timed, in s. The stack's blend is over by then."""
    return deployment.settings.safety.blend_time + _SETTLING_TIME


class Stage:
    """Has the player send the robot at rest, in motion or past a limit, on the topics that begin with a prefix."""

    def __init__(
        self, deployment: Deployment, player: Player, still: Motion, moving: Mapping[float, Messages]
    ) -> None:
        """`moving` has the player's motion for each of RATES."""
        self.deployment = deployment
        self.motors = Motors.of(deployment)
        self.moving = moving
        self._player = player
        self._still = still
        self._resting = encode(still, deployment)

    @classmethod
    @contextlib.contextmanager
    def open(cls, deployment: Deployment, motion: Motion, prefixes: Sequence[str]) -> Iterator[Stage]:
        """Start the player in the domain of the deployment's driver, and yield the stage."""
        driver = driver_of(deployment)
        moving = {rate: encode(motion.resampled(1 / rate), deployment) for rate in RATES}
        with open_player(driver.type, driver.domain, prefixes, moving) as player:
            yield cls(deployment, player, motion.at_rest(), moving)

    def rest(self, prefix: str, rate: float) -> Trace:
        """Play the robot at rest from now on, and return the trace of what was played until now."""
        return self._player.play(Order(prefix, rate, self._resting, once=self._resting[:0]))

    def move(self, prefix: str, rate: float, seconds: float, pids: Mapping[str, int]) -> Window:
        """Play the robot in motion, and return when `seconds` of it have been timed. `pids` are by name."""
        self._player.play(Order(prefix, rate, self._resting, once=None))
        time.sleep(warm_up(self.deployment))
        used_before = _of_each(cpu_time, pids)
        start = clock()
        time.sleep(seconds)
        cpu = {name: used - used_before[name] for name, used in _of_each(cpu_time, pids).items()}
        end = clock()
        time.sleep(_LAST_ANSWER)
        return Window(start, end, cpu, _of_each(resident_memory, pids))

    def break_limit(self, prefix: str, rate: float, breach: Breach, healthy_states: int) -> None:
        """Play so many states at rest, and from then on ones that show `breach`."""
        healthy = self._resting.take(range(healthy_states), axis=0, mode="wrap")
        broken = encode(breach.shown_in(self._still), self.deployment)
        self._player.play(Order(prefix, rate, broken, once=healthy))


def _of_each(measure: Callable[[int], float], pids: Mapping[str, int]) -> dict[str, float]:
    """Return what `measure` gives for each process, by name. Raise Spoiled if one has ended."""
    found = {}
    for name, pid in pids.items():
        try:
            found[name] = measure(pid)
        except OSError as error:
            raise Spoiled(f"The {name} process ended during its turn.") from error
    return found
