"""Unitree's topics over Cyclone DDS, on one network interface, with no ROS package and no part in the ROS graph."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import quoteattr

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication, BuiltinTopicDcpsSubscription
from cyclonedds.core import DDSException, DDSStatus, InstanceState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from sim2real_ros.drivers.bus import Bus
from sim2real_ros.drivers.dds_types import dds_type, ros_kind
from sim2real_ros.drivers.network import LOOPBACK
from sim2real_ros.drivers.unitree_types import FIELDS
from sim2real_ros.inputs.errors import InputError

Receiver = Callable[[bytes], object]
_OUR_MARK = b"sim2real "  # in an endpoint's user data, before its node's name
_BATCH = 64  # samples that are taken at once
_LONGEST_WRITE = 1_000_000  # ns for which a write may block
_LONGEST_WAIT = 100_000_000  # ns
# Loopback has no multicast. Cyclone 0.10 then looks for its peers on this computer, and 11 must be told to.
_LOCAL_DISCOVERY = (
    "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    '<Peers><Peer address="127.0.0.1"/></Peers></Discovery>'
)


@dataclass(frozen=True)
class DdsEndpoint:
    """Another participant's reader or writer."""

    topic: str  # DDS's name for it
    kind: str  # ROS's name for its type
    node: str  # the full name of one of our own nodes, or else the participant's GUID
    reliable: bool


class DdsBus:
    """A bus that carries Unitree's message types itself, and leaves all others to the bus that it wraps.

    Messages wait in DDS until `poll`, so every receiver runs on the caller's thread.
    """

    def __init__(
        self, bus: Bus, interface: str, domain: int, name: str, guard: Callable[[str, Receiver], Receiver]
    ) -> None:
        """Others see our endpoints under `name`. `guard` wraps each topic's receiver, as `Host.guarded` does."""
        self._bus = bus
        self.node = bus.node
        self.now = bus.now
        self.stamp_now = bus.stamp_now
        self._guard = guard
        _open_domain(domain, interface)
        self._participant = DomainParticipant(domain)
        self._policies = (
            Policy.Userdata(_OUR_MARK + name.encode()),
            Policy.DataRepresentation(use_cdrv0_representation=True),  # the encoding of our bytes
        )
        self._readers: list[tuple[Any, int, Receiver]] = []
        self._arrivals = WaitSet(self._participant)
        self._writers_seen = _Directory(self._participant, BuiltinTopicDcpsPublication)
        self._readers_seen = _Directory(self._participant, BuiltinTopicDcpsSubscription)

    def subscribe_sensor(self, topic: str, kind: str, receiver: Receiver, depth: int = 10) -> Any:
        """Subscribe with best effort, which matches a writer of either reliability."""
        if kind not in FIELDS:
            return self._bus.subscribe_sensor(topic, kind, receiver, depth)
        not_our_own = Policy.IgnoreLocal.Participant
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), not_our_own, *self._policies)
        reader = DataReader(self._participant, self._topic(topic, kind), qos)
        reader.set_status_mask(DDSStatus.DataAvailable)
        self._arrivals.attach(reader)
        self._readers.append((reader, depth, self._guard(topic, receiver)))
        return reader

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]:
        """Advertise reliably, which matches a reader of either reliability. Only the last message is ever resent."""
        if kind not in FIELDS:
            return self._bus.publisher(topic, kind, qos)
        own_qos = Qos(
            Policy.Reliability.Reliable(_LONGEST_WRITE), Policy.History.KeepLast(1), *self._policies
        )
        writer = DataWriter(self._participant, self._topic(topic, kind), own_qos)
        wrap = dds_type(kind).deserialize
        return lambda data: writer.write(wrap(data)), None

    def wait(self) -> None:
        """Block until a message has arrived, or for a tenth of a second. Any thread may call it."""
        self._arrivals.wait(_LONGEST_WAIT)

    def poll(self) -> None:
        """Pass the messages that have arrived to their receivers."""
        for reader, depth, receiver in self._readers:
            for sample in reader.take(depth):
                if sample.sample_info.valid_data:  # or else it only says that a writer has gone
                    receiver(sample.cdr)

    def publishers(self, topic: str) -> list[DdsEndpoint]:
        """Return the other participants' writers on a topic."""
        return self._writers_seen.on(_dds_name(topic))

    def subscribers(self, topic: str) -> list[DdsEndpoint]:
        """Return the other participants' readers on a topic."""
        return self._readers_seen.on(_dds_name(topic))

    def _topic(self, topic: str, kind: str) -> Any:
        return Topic(self._participant, _dds_name(topic), dds_type(kind))


class _Directory:
    """The living readers, or writers, that discovery has found."""

    def __init__(self, participant: Any, built_in_topic: Any) -> None:
        self._own_key = participant.guid
        self._reader = BuiltinDataReader(participant, built_in_topic)
        self._endpoints: dict[int, DdsEndpoint] = {}  # by instance handle

    def on(self, dds_topic: str) -> list[DdsEndpoint]:
        while samples := self._reader.take(_BATCH):
            for sample in samples:
                info = sample.sample_info
                if info.instance_state != InstanceState.Alive:
                    self._endpoints.pop(info.instance_handle, None)
                elif info.valid_data and sample.participant_key != self._own_key:
                    self._endpoints[info.instance_handle] = _endpoint(sample)
        return [endpoint for endpoint in self._endpoints.values() if endpoint.topic == dds_topic]


def _endpoint(sample: Any) -> DdsEndpoint:
    user_data = sample.qos[Policy.Userdata]
    if user_data is not None and user_data.data.startswith(_OUR_MARK):
        node = user_data.data.removeprefix(_OUR_MARK).decode(errors="replace")
    else:
        node = f"DDS participant {sample.participant_key}"
    reliable = Policy.Reliability.BestEffort not in sample.qos
    return DdsEndpoint(sample.topic_name, ros_kind(sample.type_name), node, reliable)


def _dds_name(topic: str) -> str:
    """Return DDS's name for a topic of the robot's, which knows nothing of our namespace."""
    return "rt/" + topic.lstrip("/")


@functools.cache  # a process opens a domain once, and it closes when nothing refers to it
def _open_domain(domain: int, interface: str) -> Any:
    general = f"<Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces>"
    discovery = ""
    if interface == LOOPBACK:
        general += "<AllowMulticast>false</AllowMulticast>"
        discovery = _LOCAL_DISCOVERY
    try:
        return Domain(
            domain, f"<CycloneDDS><Domain><General>{general}</General>{discovery}</Domain></CycloneDDS>"
        )
    except DDSException as error:
        raise InputError(
            f"DDS cannot open domain {domain} on the network interface {interface}. It must be up, with an IPv4 "
            f"address. If ROS uses the same Cyclone DDS library, give ROS another ROS_DOMAIN_ID. ({error})"
        ) from error
