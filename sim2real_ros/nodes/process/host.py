"""The clock, timers and topics that a node's code sees, the same in real time, simulated time and lockstep."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, Receiver, best_effort, reliable
from sim2real_ros.nodes.process.sim_clock import CLOCK_TOPIC, IDLE_PERIOD, SimClock
from sim2real_ros.wire.cdr import Malformed

if TYPE_CHECKING:  # an operator's client needs no deployment, and should not wait for its imports
    from sim2real_ros.deployment.loading import Deployment


class Host:
    """The clock, timers and topics. Callbacks run as messages arrive, on the steady clock or a simulator's."""

    lockstep = False
    is_behind = False  # later messages from the same sender wait behind the one that is being delivered

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.node = graph.node
        self.now: Callable[[], float] = time.monotonic  # s, for timeouts
        self.stamp_now: Callable[[], float] = time.time  # s, for the stamps of messages
        self.malformed: dict[str, str] = {}  # by topic, the last reason that a message was ignored
        self.sim_clock: SimClock | None = None

    def keep_time_for(self, deployment: Deployment) -> None:
        """Follow an outside simulator's clock if the deployment says so. Call it before any other method.

        ROS's parameter of the same name cannot stand for that setting, since it is in no fingerprint.
        """
        is_hardware = deployment.backend == "hardware"
        if deployment.uses_sim_time:
            self.follow_sim_clock(deployment.limits.policy_period)
        elif is_hardware and self.node.get_parameter("use_sim_time").value:
            error = (deployment.where / "runtime.use_sim_time").error(
                "must be true for ROS's parameter use_sim_time to take effect. It is in the fingerprint, "
                "so a clearance from a simulator does not pass to a robot."
            )
            if deployment.settings.version > 1:
                raise error
            print(f"warning: {error}", file=sys.stderr, flush=True)

    def follow_sim_clock(self, longest_step: float = math.inf) -> None:
        """Take the time, the stamps and later timers from /clock, which must step by `longest_step` s or less."""
        clock = SimClock(longest_step)
        self.sim_clock = clock
        self.now = lambda: clock.time
        self.stamp_now = lambda: clock.stamp
        self.subscribe(CLOCK_TOPIC, names.CLOCK, clock.hear, best_effort(1))
        self.graph.repeat(IDLE_PERIOD / 2, clock.idle)

    def arrival(self) -> float:
        """Return when the message that is being delivered arrived, in s on the clock of `now`."""
        return self.now()

    def subscribe(self, topic: str, kind: str, receiver: Receiver, qos: Any = None, **options: Any) -> Any:
        """Pass each message of `topic` to `receiver` as bytes, reliably unless `qos` says otherwise.

        A message that cannot be decoded is ignored, so its source goes stale.
        """
        return self.graph.subscribe(topic, kind, self.guarded(topic, receiver), qos or reliable(), **options)

    def subscribe_sensor(self, topic: str, kind: str, receiver: Receiver, depth: int = 10) -> Any:
        """Subscribe with best effort, which matches a sensor's publisher of either reliability."""
        return self.subscribe(topic, kind, receiver, best_effort(depth))

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Return a function that publishes bytes on `topic`, and the publisher behind it."""
        publisher = self.graph.advertise(topic, kind, qos or reliable())
        return publisher.publish, publisher

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """Call `callback` once per `period` seconds."""
        if self.sim_clock is None:
            self.graph.repeat(period, callback)
        else:
            self.sim_clock.every(period, callback)

    def watch(self, wait: Callable[[], object], callback: Callable[[], object], period: float) -> None:
        """Call `callback` each time that `wait` returns, or as here, with no thread to wait on, every `period` s."""
        self.every(period, callback)

    def doze(self, until: float) -> None:
        """Say that no sensor's message is needed before that time. This host delivers each at once all the same."""

    def hurry_when(self, topic: str, is_urgent: Callable[[], bool]) -> None:
        """Have a message of `topic` wake subscribers that doze, if `is_urgent`. With this host none does."""

    def start(self) -> None:
        """Start whatever runs beside the graph's executor, once the node is whole."""

    def stop(self) -> None:
        """End what `start` began."""

    def problem(self) -> str:
        """Return why this process cannot take part in a run, or ''. In real time it always can."""
        return "" if self.sim_clock is None else self.sim_clock.problem()

    def leave(self) -> None:
        """Announce that the process is about to end. In real time, nobody needs to know."""

    def guarded(self, topic: str, receiver: Receiver) -> Receiver:
        """Wrap `receiver` so that it ignores a message that cannot be decoded, with one warning per topic.

        Any other error is still raised.
        """

        def receive(data: bytes) -> None:
            try:
                receiver(data)
            except Malformed as error:
                if topic not in self.malformed:
                    print(f"warning: ignoring a message on {topic}: {error}", file=sys.stderr, flush=True)
                self.malformed[topic] = str(error)

        return receive
