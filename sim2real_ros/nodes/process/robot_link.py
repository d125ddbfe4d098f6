"""The way from a process to the hardware's own topics: the ROS graph, or DDS on `robot.driver.interface`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import Endpoint, Survey
from sim2real_ros.drivers.bus import Bus
from sim2real_ros.drivers.guarded import handing_errors_to
from sim2real_ros.drivers.network import check_link
from sim2real_ros.drivers.unitree_service import ASK_PERIOD, MotionService
from sim2real_ros.nodes.process.graph import full_node_name
from sim2real_ros.nodes.process.host import Host

if TYPE_CHECKING:
    from sim2real_ros.drivers.dds_bus import DdsBus, DdsEndpoint

POLL_PERIOD = 0.001  # s: half the time between a Unitree robot's states


class RobotLink:
    """Its `bus` is the one to make a driver on."""

    def __init__(
        self,
        host: Host,
        deployment: Deployment,
        poll_period: float | None = None,
        fail: Callable[[Exception], object] | None = None,
    ) -> None:
        """A message is delivered as soon as the host can, or else waits for up to `poll_period` s.

        With `fail`, an error in a receiver is handed to it, and the process carries on.
        """
        check_link(deployment)
        self._host = host
        self._fail = fail
        self._settings = deployment.settings.robot.driver
        self._dds: DdsBus | None = None
        self._service: MotionService | None = None
        self.bus: Bus = host
        settings = self._settings
        if deployment.backend == HARDWARE and settings is not None and settings.interface is not None:
            from sim2real_ros.drivers import dds_bus  # only here is the extra needed

            name = host.node.get_fully_qualified_name()
            self._dds = dds_bus.DdsBus(host, settings.interface, settings.domain, name, host.guarded)
            self.bus = self._dds
            poll = self._guarded(self._dds.poll)
            if poll_period is None:
                host.watch(self._dds.wait, poll, POLL_PERIOD)
            else:
                host.every(poll_period, poll)

    @property
    def service_mode(self) -> str | None:
        """Return the mode of Unitree's motion service, '' if it is released, or None if that is not known."""
        return None if self._service is None else self._service.mode

    def keep_asking_the_service(self) -> None:
        """Ask Unitree's motion service for its mode from now on. It is not asked over the ROS graph."""
        if self._dds is not None:
            self._service = MotionService(self._dds)
            self._host.every(ASK_PERIOD, self._guarded(self._service.ask))

    def subscriber_names(self, topic: str) -> list[str]:
        """Return the full name of each node that listens on one of the hardware's topics."""
        if self._dds is not None:
            return [endpoint.node for endpoint in self._dds.subscribers(topic)]
        node = self._host.node
        subscribers = node.get_subscriptions_info_by_topic(node.resolve_topic_name(topic))
        return [full_node_name(subscriber) for subscriber in subscribers]

    def add_to(self, survey: Survey) -> None:
        """Put what the ROS graph does not show into the doctor's survey."""
        if self._dds is None or self._settings is None:
            return
        survey.service_mode = self.service_mode
        for topic in (self._settings.states, self._settings.outputs[0].topic):
            name = survey.resolve(topic)
            survey.publishers[name] = _for_the_doctor(self._dds.publishers(topic))
            survey.subscribers[name] = _for_the_doctor(self._dds.subscribers(topic))

    def _guarded(self, callback: Callable[[], object]) -> Callable[[], object]:
        return callback if self._fail is None else handing_errors_to(self._fail, callback)


def _for_the_doctor(endpoints: list[DdsEndpoint]) -> list[Endpoint]:
    return [Endpoint(endpoint.node, endpoint.kind, endpoint.reliable) for endpoint in endpoints]
