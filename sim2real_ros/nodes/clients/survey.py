"""Listen to the graph for the doctor. It publishes nothing."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from typing import Any

from sim2real_ros.deployment.driver_settings import BUILT_IN
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import SENSORS, Endpoint, Survey, needed_sources
from sim2real_ros.doctor.wiring import hardware_inputs
from sim2real_ros.drivers.bridge import Bridge, command_type
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.controllers import POLL_PERIOD, ControllerJoints
from sim2real_ros.nodes.process.graph import Graph, best_effort, no_qos_warnings
from sim2real_ros.nodes.process.host import Host

QUIET, LONGEST_DISCOVERY = 1.5, 10.0  # s: discovery is over once the graph has stopped growing
_DEPTH = 1000


class _Listener(Host):
    """What a driver would publish goes into the survey, and nowhere else."""

    def __init__(self, graph: Graph, survey: Survey) -> None:
        super().__init__(graph)
        self.survey = survey
        self.start = time.monotonic()

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any:
        return self.subscribe(topic, kind, receiver, best_effort(_DEPTH), event_callbacks=no_qos_warnings())

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        name = self.survey.resolve(topic)
        return lambda data: self.survey.messages[name].append((time.monotonic() - self.start, data)), None

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.graph.executor.spin_once(left)


def take_survey(deployment: Deployment, namespace: str, seconds: float, domain: int | None = None) -> Survey:
    graph = Graph(f"doctor_{secrets.token_hex(4)}", namespace, domain=domain, waits=True)
    try:
        survey = Survey(graph.namespace)
        listener = _Listener(graph, survey)
        for topic, kind in _topics(deployment).items():
            listener.subscribe_sensor(topic, kind, listener.publisher(topic, kind)[0])
        _discover(listener)
        driver = deployment.settings.robot.driver if deployment.backend == HARDWARE else None
        if driver is not None:
            controllers = ControllerJoints(graph.node, driver)
            graph.repeat(POLL_PERIOD, controllers.poll)
            survey.controller_joints = controllers.joints
            running = ("driver", graph.node.get_namespace()) in graph.node.get_node_names_and_namespaces()
            if driver.type in BUILT_IN and not running:
                Bridge(deployment, listener)
            listener.spin(2 * POLL_PERIOD)
        survey.messages.clear()
        survey.started, listener.start = time.time(), time.monotonic()
        listener.spin(seconds)
        survey.seconds = time.monotonic() - listener.start
        _list_endpoints(graph.node, survey)
        return survey
    finally:
        graph.close()


def _topics(deployment: Deployment) -> dict[str, str]:
    topics = deployment.settings.topics
    driver = deployment.settings.robot.driver
    found = {getattr(topics, SENSORS[source][0]): SENSORS[source][1] for source in needed_sources(deployment)}
    found.update({topic: kind for topic, (_, kind) in hardware_inputs(deployment).items()})
    if deployment.backend == HARDWARE and driver is not None and driver.type in BUILT_IN:
        found.update({output.topic: command_type(driver) for output in driver.outputs})
    return {**found, **dict.fromkeys(topics.estops, names.BOOL)}


def _discover(listener: _Listener) -> None:
    seen = None
    changed_at = listener.start
    while time.monotonic() < min(changed_at + QUIET, listener.start + LONGEST_DISCOVERY):
        listener.spin(0.1)
        found = len(listener.node.get_node_names()), len(listener.node.get_topic_names_and_types())
        if found != seen:
            seen = found
            changed_at = time.monotonic()


def _list_endpoints(node: Any, survey: Survey) -> None:
    sides = (
        (survey.publishers, node.get_publishers_info_by_topic),
        (survey.subscribers, node.get_subscriptions_info_by_topic),
    )
    for topic, _ in node.get_topic_names_and_types():
        for table, infos in sides:
            table[topic] = [
                Endpoint(
                    f"{info.node_namespace.rstrip('/')}/{info.node_name}",
                    info.topic_type,
                    info.qos_profile.reliability.name == "RELIABLE",
                    info.qos_profile.durability.name == "TRANSIENT_LOCAL",
                )
                for info in infos(topic)
                if info.node_name != node.get_name()
            ]
