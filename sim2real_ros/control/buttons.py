"""The publishers on one e-stop topic: which of them hold it pressed, and which of those have left."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sim2real_ros.safety.authority import EstopSources

NOBODY = b""  # in place of an id that is not known. No message can release its press.
ABSENCE = 1.0  # s without a sign of a publisher before it counts as gone: the graph lags behind messages
DISCOVERY = 5.0  # s for a new supervisor to find the publishers that the last one knew
MEMORY = 60.0  # s for which a publisher that holds nothing is remembered


class Message(NamedTuple):
    publisher: bytes
    sent: int  # ns, on the publisher's clock
    pressed: bool


class Way(NamedTuple):
    """The quality of service of one subscription. A message may come by several, each in its own order."""

    reliable: bool
    stored: bool  # transient local: it also brings what was sent before it existed


@dataclass
class _Publisher:
    name: str = ""
    sent: float = -math.inf  # of its newest message
    way: Way | None = None  # by which that came
    heard_at: float = -math.inf
    seen_at: float = -math.inf  # on the graph, or by a message


class Buttons:
    """Feeds `estops` with what is said on `topic`, which is its source number `source`.

    `ids_are_listed`: the graph knows each publisher by the id that its messages carry.
    """

    def __init__(self, estops: EstopSources, source: int, topic: str, ids_are_listed: bool) -> None:
        self.topic = topic
        self._estops = estops
        self._source = source
        self._ids_are_listed = ids_are_listed
        self._publishers: dict[bytes, _Publisher] = {}
        self._listed: Mapping[bytes, str] = {}
        self._listed_since = math.inf  # when the list last changed
        self._first_listed_at = math.inf

    def hear(self, way: Way, messages: Sequence[Message], now: float) -> bool:
        """Take what one subscription has brought. True if that was a press."""
        if way.stored:  # of a publisher's history only the end still stands
            messages = list({message.publisher: message for message in messages}.values())
        for message in messages:
            if not way.stored:  # a stored message is no sign of life
                self._estops.beat(self._source, now)
            if message.pressed:
                self._estops.press(now)
            self._note(way, message, now)
        return any(message.pressed for message in messages)

    def see(self, listed: Mapping[bytes, str], now: float) -> None:
        """Take the graph's list of the topic's publishers: the node's name, by the publisher's id."""
        if listed.keys() != self._listed.keys():
            self._listed_since = now
        self._listed = listed
        self._first_listed_at = min(self._first_listed_at, now)
        holders = self._estops.holders(self._source)
        for identity, publisher in list(self._publishers.items()):
            if identity in listed:
                publisher.name = listed[identity]
                publisher.seen_at = now
            elif identity not in holders and now - publisher.seen_at > MEMORY:
                del self._publishers[identity]

    def holders(self) -> dict[bytes, str]:
        """The name of each publisher whose press stands, by its id. A name that is not known is empty."""
        return {identity: self._publishers[identity].name for identity in self._estops.holders(self._source)}

    def restore(self, holders: Mapping[bytes, str]) -> None:
        """Take over the presses that stood when the last supervisor ended."""
        for identity, name in holders.items():
            known_as = identity if self._ids_are_listed else NOBODY  # a local id died with that process
            self._publishers[known_as] = _Publisher(name)
            self._estops.hold(self._source, known_as, True)

    def release_departed(self, now: float) -> None:
        """Take back the press of each publisher that has left. Only an operator may ask for this."""
        for identity in self.holders():
            if self._has_left(identity, now):
                self._estops.hold(self._source, identity, False)
                del self._publishers[identity]  # should it come back with its press stored, that counts anew

    def describe_holders(self, now: float) -> list[str]:
        """For each press that stands: who holds it, and the way out."""
        return [self._describe(identity, name, now) for identity, name in self.holders().items()]

    def _note(self, way: Way, message: Message, now: float) -> None:
        publisher = self._publishers.setdefault(message.publisher, _Publisher())
        publisher.heard_at = now
        publisher.seen_at = now
        # One subscription keeps the publisher's order, even if the publisher's clock is set back.
        if message.sent > publisher.sent or way == publisher.way:
            publisher.sent = message.sent
            publisher.way = way
            if message.pressed or message.publisher != NOBODY:
                self._estops.hold(self._source, message.publisher, message.pressed)

    def _has_left(self, identity: bytes, now: float) -> bool:
        publisher = self._publishers[identity]
        restored = publisher.heard_at == -math.inf
        if restored and now - self._first_listed_at < DISCOVERY:
            return False
        if now - publisher.seen_at < ABSENCE:
            return False
        if self._ids_are_listed:
            return identity not in self._listed
        # It may be any of those listed, unless as many others have said `false` since the list last changed.
        holders = self._estops.holders(self._source)
        released = [
            other
            for other, known in self._publishers.items()
            if other != NOBODY and other not in holders and known.heard_at > self._listed_since + ABSENCE
        ]
        return len(released) >= len(self._listed)

    def _describe(self, identity: bytes, name: str, now: float) -> str:
        who = f"The node {name}" if name else "A publisher"
        if self._has_left(identity, now):
            return f"{who} pressed the e-stop on {self.topic}, and has left. Use `sim2real estop --release`."
        if identity in self._listed:
            return f"{who} holds the e-stop on {self.topic}. Only it can release it."
        if self._ids_are_listed or not self._listed:
            return f"{who} pressed the e-stop on {self.topic}, and may still be there."
        nodes = ", ".join(sorted(set(self._listed.values())))
        return (
            f"{who} holds the e-stop on {self.topic}. This middleware does not say which it is, of: {nodes}."
        )
