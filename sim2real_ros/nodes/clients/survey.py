"""Listen to the graph for the doctor. It asks questions of ros2_control and Unitree's motion service, and no more."""

from __future__ import annotations

import functools
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

from sim2real_ros.camera.keeper import warm_up
from sim2real_ros.deployment.driver_settings import BUILT_IN, CONTROLLERS, DriverSettings
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.camera_sighting import CameraSighting
from sim2real_ros.doctor.survey import SENSORS, Endpoint, Survey, needed_sources
from sim2real_ros.doctor.wiring import hardware_inputs
from sim2real_ros.drivers.bridge import Bridge, command_type
from sim2real_ros.drivers.bus import Bus
from sim2real_ros.nodes.clients.discovery import LONGEST_DISCOVERY, await_delivery, await_discovery
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.cameras import matching_qos
from sim2real_ros.nodes.process.controllers import POLL_PERIOD, Controllers
from sim2real_ros.nodes.process.graph import Graph, best_effort, full_node_name, no_qos_warnings
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.large_messages import large_messages
from sim2real_ros.nodes.process.robot_link import RobotLink
from sim2real_ros.nodes.process.sim_clock import CLOCK_TOPIC
from sim2real_ros.wire.camera_info import CAMERA_INFO, info_topic
from sim2real_ros.wire.cameras import frame_type

_LINK_TIME = 0.5  # s for new subscriptions and clients to find their other ends
_DEPTH = 1000  # messages


class _Listener(Host):
    """A `Host` that publishes nothing: what a driver would publish goes into the survey."""

    def __init__(self, graph: Graph, survey: Survey) -> None:
        super().__init__(graph)
        self.survey = survey
        self.began = time.monotonic()  # messages are timed from here

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any:
        return self.subscribe(topic, kind, receiver, best_effort(_DEPTH), event_callbacks=no_qos_warnings())

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        return self.collector(topic), None

    def collector(self, topic: str) -> Callable[[bytes], None]:
        """Return a function that adds a message of `topic` to the survey."""
        full_name = self.survey.resolve(topic)

        def collect(data: bytes) -> None:
            self.survey.messages[full_name].append((time.monotonic() - self.began, data))

        return collect

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.graph.executor.spin_once(left)


def take_survey(
    deployment: Deployment,
    namespace: str,
    seconds: float,
    domain: int | None = None,
    ros_args: Sequence[str] = (),
) -> Survey:
    """Wait for discovery, listen for `seconds`, and return the messages and the endpoints that were found."""
    cameras = deployment.settings.policy.cameras
    with large_messages([camera.topic for camera in cameras.values()], namespace, ros_args):
        graph = Graph(f"doctor_{secrets.token_hex(4)}", namespace, ros_args, domain, waits=True)
    try:
        survey = Survey(graph.namespace, remaps=graph.remaps)
        listener = _Listener(graph, survey)
        link = RobotLink(listener, deployment)
        link.keep_asking_the_service()
        for topic, kind in _topics(deployment).items():
            link.bus.subscribe_sensor(topic, kind, listener.collector(topic))
        await_discovery(listener.spin, lambda: _graph_size(graph.node))
        driver = deployment.settings.robot.driver
        if deployment.backend == HARDWARE and driver is not None:
            _listen_to_hardware(listener, link.bus, deployment, driver)
        survey.messages.clear()
        if cameras:
            _listen_to_cameras(listener, deployment)
        survey.started = time.time()
        listener.began = time.monotonic()
        listener.spin(seconds)
        survey.seconds = time.monotonic() - listener.began
        _list_endpoints(graph.node, survey)
        link.add_to(survey)
        return survey
    finally:
        graph.close()


def _listen_to_cameras(listener: _Listener, deployment: Deployment) -> None:
    """Subscribe to each camera as the policy would, and leave the survey with no frame and only its CameraInfo."""
    survey = listener.survey
    node = listener.node
    cameras = deployment.settings.policy.cameras
    info_topics = {info_topic(survey.resolve(camera.topic)) for camera in cameras.values()}

    def hear(name: str, data: bytes) -> None:
        survey.cameras[name].hear(time.monotonic() - listener.began, data)

    def forget() -> None:
        survey.cameras = {
            name: CameraSighting(camera, deployment.is_simulated) for name, camera in cameras.items()
        }

    def have_all_spoken() -> bool:
        silent = [topic for topic in info_topics if not survey.messages[survey.resolve(topic)]]
        for name, seen in survey.cameras.items():
            if not (seen.arrivals or seen.unreadable):
                silent.append(survey.resolve(cameras[name].topic))
        return not any(node.get_publishers_info_by_topic(topic) for topic in silent)

    forget()
    for name, camera in cameras.items():
        warm_up(camera)
        qos = matching_qos(node, survey.resolve(camera.topic))
        receive = functools.partial(hear, name)
        listener.subscribe(camera.topic, frame_type(camera), receive, qos, event_callbacks=no_qos_warnings())
    for topic in info_topics:
        offers = [info.qos_profile for info in node.get_publishers_info_by_topic(topic)]
        qos = best_effort(1)
        if len(offers) == 1:  # it may have published once, and kept the message for those who come later
            qos.reliability = offers[0].reliability
            qos.durability = offers[0].durability
        listener.subscribe(
            topic, CAMERA_INFO, listener.collector(topic), qos, event_callbacks=no_qos_warnings()
        )
    await_delivery(listener.spin, have_all_spoken)
    listener.spin(_LINK_TIME)  # for the frames that queued while the link was made
    forget()
    for topic in survey.messages.keys() - map(survey.resolve, info_topics):
        del survey.messages[topic]


def _listen_to_hardware(
    listener: _Listener, bus: Bus, deployment: Deployment, driver: DriverSettings
) -> None:
    """Ask the controllers about themselves. If no driver is running, convert the readings as it would."""
    node = listener.node
    driver_is_running = ("driver", node.get_namespace()) in node.get_node_names_and_namespaces()
    if driver.type in BUILT_IN and not driver_is_running:
        Bridge(deployment, bus)  # its subscriptions keep it alive
    if driver.type not in CONTROLLERS:
        listener.spin(_LINK_TIME)
        return
    controllers = Controllers(listener, deployment)
    listener.graph.repeat(POLL_PERIOD, controllers.poll)
    listener.survey.controllers = controllers.facts
    listener.spin(_LINK_TIME)
    await_delivery(listener.spin, lambda: not controllers.awaited(), patience=LONGEST_DISCOVERY)
    listener.survey.unanswered = controllers.awaited()


def _topics(deployment: Deployment) -> dict[str, str]:
    """Return the message type of each topic to listen to."""
    topics = deployment.settings.topics
    driver = deployment.settings.robot.driver
    kinds = {}
    for source in needed_sources(deployment):
        setting, kind = SENSORS[source]
        kinds[getattr(topics, setting)] = kind
    for topic, (_, kind) in hardware_inputs(deployment).items():
        kinds[topic] = kind
    if deployment.backend == HARDWARE and driver is not None:
        for output in driver.topic_outputs:
            kinds[output.topic] = command_type(driver, output)
    for topic in topics.estops:
        kinds[topic] = names.BOOL
    if deployment.uses_sim_time:
        kinds[CLOCK_TOPIC] = names.CLOCK
    return kinds


def _graph_size(node: Any) -> tuple[int, int]:
    return len(node.get_node_names()), len(node.get_topic_names_and_types())


def _list_endpoints(node: Any, survey: Survey) -> None:
    for topic, _ in node.get_topic_names_and_types():
        survey.publishers[topic] = _other_endpoints(node, node.get_publishers_info_by_topic(topic))
        survey.subscribers[topic] = _other_endpoints(node, node.get_subscriptions_info_by_topic(topic))


def _other_endpoints(node: Any, infos: list[Any]) -> list[Endpoint]:
    """Return the graph's endpoints in `infos`, without those of `node` itself."""
    return [
        Endpoint(
            full_node_name(info),
            info.topic_type,
            info.qos_profile.reliability.name == "RELIABLE",
            info.qos_profile.durability.name == "TRANSIENT_LOCAL",
        )
        for info in infos
        if info.node_name != node.get_name()
    ]
