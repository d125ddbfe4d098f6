"""Unitree's two topics as bytes over Cyclone DDS, on loopback alone, for the player and the floor.

It is no `DdsBus`, so that a change to the driver's transport changes neither the ruler nor the baseline.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cyclonedds.core import InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from sim2real_ros.drivers.dds_types import dds_type

_CONFIG = """
<CycloneDDS><Domain>
  <General>
    <Interfaces><NetworkInterface name="lo"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery>
    <ParticipantIndex>auto</ParticipantIndex>
    <Peers><Peer address="127.0.0.1"/></Peers>
  </Discovery>
</Domain></CycloneDDS>
"""
_PLAIN_CDR = Policy.DataRepresentation(use_cdrv0_representation=True)
_LONGEST_WRITE = 1_000_000  # ns for which a write may block


class Link:
    """One participant in a private domain. A process can have only one for each domain."""

    def __init__(self, domain: int) -> None:
        self._domain = Domain(domain, _CONFIG)
        self._participant = DomainParticipant(domain)

    def writer(self, topic: str, kind: str) -> Callable[[bytes], None]:
        """Return a function that publishes bytes. It is reliable, and so matches any reader."""
        qos = Qos(Policy.Reliability.Reliable(_LONGEST_WRITE), Policy.History.KeepLast(1), _PLAIN_CDR)
        writer = DataWriter(self._participant, self._topic(topic, kind), qos)
        wrap = dds_type(kind).deserialize
        return lambda data: writer.write(wrap(data))

    def inbox(self, topic: str, kind: str, depth: int) -> Inbox:
        """Return an inbox that keeps the last `depth` messages of a topic."""
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), _PLAIN_CDR)
        return Inbox(self._participant, DataReader(self._participant, self._topic(topic, kind), qos), depth)

    def _topic(self, topic: str, kind: str) -> Any:
        return Topic(self._participant, f"rt/{topic}", dds_type(kind))


class Inbox:
    """A reader on which a thread can sleep until a message arrives."""

    def __init__(self, participant: Any, reader: Any, depth: int) -> None:
        self._reader = reader
        self._depth = depth
        self._arrival = WaitSet(participant)
        self._arrival.attach(ReadCondition(reader, SampleState.Any | ViewState.Any | InstanceState.Any))

    def take(self, patience: float) -> list[bytes]:
        """Return the messages that have arrived, as soon as there is one, or [] after `patience` seconds."""
        if not self._arrival.wait(max(round(patience * 1e9), 0)):
            return []
        return [sample.cdr for sample in self._reader.take(self._depth) if sample.sample_info.valid_data]
