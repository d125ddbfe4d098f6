"""An operator who can also jog joints."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sim2real_ros.deployment.teleop_settings import Act
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.nodes.clients.operator import Operator, Status, Unreachable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.teleop import SERVICES
from sim2real_ros.wire.sensors import JointStateEncoder

PUBLISH_PERIOD = 0.02  # s


class Teleoperator(Operator):
    """After `join`, `velocities` are published for as long as they are set."""

    def __init__(
        self, topic: str, namespace: str = "", timeout: float = 10.0, domain: int | None = None
    ) -> None:
        super().__init__(namespace, timeout, domain)
        self.velocities: Mapping[str, float] = {}
        self._topic = topic

    def act(self, act: Act) -> Reply:
        try:
            return self.call(SERVICES[act])
        except Unreachable as error:
            raise Unreachable(f"{error} Does its deployment have a `teleop` section?") from error

    def jog(self, velocities: Mapping[str, float], seconds: float) -> bool:
        """For `seconds` on the graph's clock, and then stand still. False if the run ended first."""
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
        self.wait_for(lambda later: later["time"] > status["time"] + 2 * PUBLISH_PERIOD)
        self.velocities = {}
        return bool(status["phase"] == "run")

    def on_join(self, host: Host, status: Status) -> None:
        send, self._publisher = host.publisher(self._topic, names.JOINT_STATE)

        def publish() -> None:
            if sent := self.velocities:
                send(
                    JointStateEncoder(list(sent), ["velocity"]).encode(
                        host.stamp_now(), np.array([[*sent.values()]])
                    )
                )

        host.every(PUBLISH_PERIOD, publish)
