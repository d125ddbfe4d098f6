"""An operator who can also jog joints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sim2real_ros.control.status import GateStatus
from sim2real_ros.deployment.teleop_settings import Act
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.nodes.clients.operator import Operator, Unreachable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.teleop import SERVICES
from sim2real_ros.wire.sensors import JointStateEncoder

PUBLISH_PERIOD = 0.02  # s


class Teleoperator(Operator):
    """An `Operator` that also publishes `velocities` on `topic`, after `join` and for as long as they are set."""

    def __init__(
        self,
        topic: str,
        namespace: str = "",
        timeout: float = 10.0,
        domain: int | None = None,
        ros_args: Sequence[str] = (),
    ) -> None:
        super().__init__(namespace, timeout, domain, ros_args)
        self.velocities: Mapping[str, float] = {}  # by joint, in rad/s or m/s
        self._topic = topic

    def act(self, act: Act) -> Reply:
        """Ask the policy's process to carry out an action, such as `take_over`, and return its reply."""
        try:
            return self.call(SERVICES[act])
        except Unreachable as error:
            raise Unreachable(f"{error} Does its deployment have a `teleop` section?") from error

    def jog(self, velocities: Mapping[str, float], seconds: float) -> bool:
        """Move joints at `velocities` for `seconds` on the graph's clock, and then stand still.

        Return False if the run ended first.
        """
        self.join()
        self.wait_for(
            lambda _: self._publisher.get_subscription_count(), f"a reader of {self._topic}", self.timeout
        )
        try:
            self.velocities = velocities
            end = self.status()["time"] + seconds
            status = self.wait_for(lambda status: status["time"] >= end or status["phase"] != "run")
        finally:
            self.velocities = dict.fromkeys(velocities, 0.0)  # sooner than the last message would expire
        # Let the zeros go out before the topic falls silent.
        self.wait_for(lambda later: later["time"] > status["time"] + 2 * PUBLISH_PERIOD)
        self.velocities = {}
        return status["phase"] == "run"

    def on_join(self, host: Host, status: GateStatus) -> None:
        """Start the timer that publishes `velocities`."""
        publish, self._publisher = host.publisher(self._topic, names.JOINT_STATE)

        def publish_if_set() -> None:
            velocities = self.velocities  # read once, since another thread sets it
            if velocities:
                encoder = JointStateEncoder(list(velocities), ["velocity"])
                rows = np.array([list(velocities.values())])
                publish(encoder.encode(host.stamp_now(), rows))

        host.every(PUBLISH_PERIOD, publish_if_set)
