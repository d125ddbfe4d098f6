"""Who publishes and who listens: missing topics, types, QoS and competitors."""

from __future__ import annotations

import difflib
import itertools

from sim2real_ros.deployment.driver_settings import BUILT_IN, UNITREE
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import (
    JOINT_STATE,
    SENSORS,
    Diagnosis,
    Endpoint,
    Survey,
    listed,
    needed_sources,
)
from sim2real_ros.drivers.bridge import command_type
from sim2real_ros.drivers.health import KINDS
from sim2real_ros.wire.plain import GOAL_TYPES

_OWN_NODES = ("driver", "backstop")


def hardware_inputs(deployment: Deployment) -> dict[str, tuple[str, str]]:
    """Return the topics that the driver reads, each with its setting and its type."""
    driver = deployment.settings.robot.driver
    found = {}
    if driver is None or deployment.backend != HARDWARE:
        return {}
    if driver.type in BUILT_IN:
        kind = f"{driver.type}/msg/LowState" if driver.type in UNITREE else JOINT_STATE
        found[driver.states] = "robot.driver.state_topic", kind
        for topic in driver.state_topics[1:]:
            found[topic] = "robot.driver.commands.state_topic", kind
    for quantity, source in (("current", driver.current), ("temperature", driver.temperature)):
        if source is None:
            continue
        for joint in deployment.joints:
            topic = source.topic_of(driver.names.get(joint, joint))
            found[topic] = f"robot.driver.{quantity}.topic", KINDS[source.source]
    return found


def check_wiring(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    """Add findings about topics that are missing, silent, of the wrong type or QoS, or that have competitors."""
    settings = deployment.settings
    topics = deployment.settings.topics
    inputs = hardware_inputs(deployment)
    arriving = [_check_source(survey, diagnosis, topic, *wanted) for topic, wanted in inputs.items()]
    for source in needed_sources(deployment):
        key, kind = SENSORS[source]
        # What the driver makes of a missing input is missing too, and saying so would only mislead.
        if getattr(topics, key) not in inputs and (all(arriving) or source == "odometry"):
            _check_source(survey, diagnosis, getattr(topics, key), f"topics.{key}", kind)
    operator = dict.fromkeys(topics.estops, ("topics.estop", "std_msgs/msg/Bool"))
    if settings.policy.goal is not None:
        operator[topics.goal] = "topics.goal", GOAL_TYPES[topics.goal_message(settings.policy.goal.type)]
    for topic, (key, kind) in operator.items():
        _check_types(survey, diagnosis, survey.resolve(topic), key, kind)
    for topic in topics.estops:
        name = survey.resolve(topic)
        if not survey.messages[name]:
            diagnosis.unchecked.append(
                f"No e-stop heartbeat on {name}: runs need one from {settings.safety.heartbeat_from} on."
            )
    sensor_topics = [getattr(topics, key) for key, _ in SENSORS.values()]
    for topic in dict.fromkeys([*inputs, *sensor_topics, topics.commands]):
        name = survey.resolve(topic)
        check_qos(diagnosis, name, survey.publishers[name], survey.subscribers[name])
    _check_competitors(survey, diagnosis, survey.resolve(topics.commands), ("supervisor",))
    if deployment.backend == HARDWARE:
        _check_outputs(deployment, survey, diagnosis)


def _check_source(survey: Survey, diagnosis: Diagnosis, topic: str, key: str, kind: str) -> bool:
    """Add a finding if a topic is of the wrong type, silent or missing. Return whether it can be read."""
    name = survey.resolve(topic)
    if not _check_types(survey, diagnosis, name, key, kind):
        return False
    if not survey.messages[name]:
        report_absent(survey, diagnosis, name, key, kind)
    return bool(survey.messages[name])


def report_absent(survey: Survey, diagnosis: Diagnosis, name: str, key: str, kind: str) -> None:
    """Add the finding of a topic on which nothing came. `key` is the setting that names it."""
    publishers = survey.publishers[name]
    if publishers:
        nodes = listed([publisher.node for publisher in publishers])
        fix = "See that it is active, and that no firewall drops DDS data."
        diagnosis.add(
            "silent topic", f"{nodes} advertises {name}, and sent nothing in {survey.seconds:g} s.", fix
        )
        return
    alike = [other for other, ends in survey.publishers.items() if any(end.kind == kind for end in ends)]
    nearest = difflib.get_close_matches(name, alike, n=3, cutoff=0)
    fix = f"Start its driver, in the same ROS_DOMAIN_ID and namespace, or set {key}."
    if nearest:
        fix += f" These have the right type: {', '.join(nearest)}."
    diagnosis.add("missing topic", f"Nothing publishes {name} ({kind}).", fix)


def _check_types(survey: Survey, diagnosis: Diagnosis, name: str, key: str, kind: str) -> bool:
    wrong = [publisher for publisher in survey.publishers[name] if publisher.kind != kind]
    for publisher in wrong:
        problem = f"{publisher.node} publishes {name} as {publisher.kind}, and it is read as {kind}."
        diagnosis.add("wrong type", problem, f"Have it publish {kind}, or set {key} to a topic that does.")
    return not wrong


def check_qos(
    diagnosis: Diagnosis, name: str, publishers: list[Endpoint], subscribers: list[Endpoint]
) -> None:
    """Add a finding for each subscriber that asks for more than a publisher offers."""
    for publisher, subscriber in itertools.product(publishers, subscribers):
        for offered, asked, policy in (
            ("best effort", "reliable", "reliable"),
            ("volatile", "transient local", "durable"),
        ):
            if getattr(subscriber, policy) and not getattr(publisher, policy):
                diagnosis.add(
                    "QoS mismatch",
                    f"{subscriber.node} gets nothing on {name} from {publisher.node}: it asks for {asked}, "
                    f"and is offered {offered}.",
                    f"Make the subscriber {offered}.",
                )


def _check_competitors(survey: Survey, diagnosis: Diagnosis, name: str, owners: tuple[str, ...]) -> None:
    ours = [survey.resolve(owner) for owner in owners]
    for node in dict.fromkeys(end.node for end in survey.publishers[name] if end.node not in ours):
        fix = "Stop it before a tethered or powered run: only the supervisor's commands may reach the motors."
        diagnosis.add("competing publisher", f"{node} publishes motor commands on {name}.", fix)


def _check_outputs(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    driver = deployment.settings.robot.driver
    if driver is None:
        wanted = {
            deployment.settings.topics.commands: ("topics.commands", "trajectory_msgs/msg/JointTrajectory")
        }
    else:
        wanted = {
            output.topic: ("robot.driver.commands", command_type(driver, output))
            for output in driver.topic_outputs
        }
    ours = [survey.resolve(node) for node in (*_OWN_NODES, "logger")]
    for topic, (key, kind) in wanted.items():
        name = survey.resolve(topic)
        listeners = [end for end in survey.subscribers[name] if end.node not in ours or driver is None]
        if not any(end.kind == kind for end in listeners):
            fix = f"Start and activate the controller that drives the motors, or set {key}."
            diagnosis.add("missing topic", f"Nothing listens for motor commands on {name} ({kind}).", fix)
        if driver is None:
            continue
        check_qos(diagnosis, name, [Endpoint("the driver", kind)], listeners)
        # A Unitree robot's own service may still advertise the topic after it has been released.
        if driver.type not in UNITREE or survey.messages[name]:
            _check_competitors(survey, diagnosis, name, _OWN_NODES)
