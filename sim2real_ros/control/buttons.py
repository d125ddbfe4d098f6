"""The publishers on one e-stop topic: which of them hold it pressed, and which of those have left."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sim2real_ros.safety.authority import EstopSources

UNKNOWN_PUBLISHER = b""  # in place of an id that is not known. No message can release its press.
ABSENCE = 1.0  # s without a sign of a publisher before it counts as gone: the graph lags behind messages
DISCOVERY_TIME = 5.0  # s for a new supervisor to find the publishers that the last one knew
FORGET_AFTER = 60.0  # s for which a publisher that holds nothing is remembered


class Message(NamedTuple):
    """One message on an e-stop topic, with the id of its publisher."""

    publisher: bytes
    sent: int  # ns, on the publisher's clock
    pressed: bool


class Delivery(NamedTuple):
    """The quality of service of one subscription.

    One message may arrive through several subscriptions, and there is no order between them.
    """

    reliable: bool
    stored: bool  # transient local: it also delivers what was sent before the subscription existed


@dataclass
class _Publisher:
    name: str = ""  # of its node; empty until the graph lists it
    newest_sent: float = -math.inf  # ns, on its own clock: when it sent its newest message
    newest_delivery: Delivery | None = None  # how that message arrived
    received_at: float = -math.inf  # s: when any message of it last arrived
    seen_at: float = -math.inf  # s: when it was last on the graph, or a message of it arrived


class Buttons:
    """Passes the presses, releases and heartbeats on one e-stop topic to the supervisor's `EstopSources`.

    Every `now` is in s on the steady clock.
    """

    def __init__(self, estops: EstopSources, source: int, topic: str, ids_are_listed: bool) -> None:
        """`source` is the index of `topic` in `estops`.

        `ids_are_listed` says whether the graph knows each publisher by the id that its messages carry.
        """
        self.topic = topic
        self._estops = estops
        self._source = source
        self._ids_are_listed = ids_are_listed
        self._publishers: dict[bytes, _Publisher] = {}
        self._listed: Mapping[bytes, str] = {}  # the graph's list: each node's name, by its publisher's id
        self._list_changed_at = math.inf
        self._first_listed_at = math.inf

    def receive(self, delivery: Delivery, messages: Sequence[Message], now: float) -> bool:
        """Apply the messages of one subscription, oldest first. Return whether any was a press."""
        if delivery.stored:  # of a publisher's history, only the last message still applies
            last_by_publisher = {message.publisher: message for message in messages}
            messages = list(last_by_publisher.values())
        for message in messages:
            if not delivery.stored:  # a stored message is no sign of life
                self._estops.beat(self._source, now)
            if message.pressed:
                self._estops.press(now)
            self._update_hold(delivery, message, now)
        return any(message.pressed for message in messages)

    def update_listing(self, listed: Mapping[bytes, str], now: float) -> None:
        """Store the graph's list of the topic's publishers: each node's name, by its publisher's id."""
        if listed.keys() != self._listed.keys():
            self._list_changed_at = now
        self._listed = listed
        self._first_listed_at = min(self._first_listed_at, now)
        holders = self._estops.holders(self._source)
        for identity, publisher in list(self._publishers.items()):
            if identity in listed:
                publisher.name = listed[identity]
                publisher.seen_at = now
            elif identity not in holders and now - publisher.seen_at > FORGET_AFTER:
                del self._publishers[identity]

    def holders(self) -> dict[bytes, str]:
        """Return the name of each publisher that holds the e-stop, by its id. An unknown name is empty."""
        return {identity: self._publishers[identity].name for identity in self._estops.holders(self._source)}

    def restore(self, holders: Mapping[bytes, str]) -> None:
        """Take over the presses that were held when the last supervisor ended."""
        for identity, name in holders.items():
            # An id that the graph does not list was local to the last supervisor's process.
            known_as = identity if self._ids_are_listed else UNKNOWN_PUBLISHER
            self._publishers[known_as] = _Publisher(name)
            self._estops.hold(self._source, known_as, True)

    def release_departed(self, now: float) -> None:
        """Release the press of each publisher that has left. Only an operator may ask for this."""
        for identity in self.holders():
            if self._has_left(identity, now):
                self._estops.hold(self._source, identity, False)
                del self._publishers[identity]  # should it come back with its press stored, that counts anew

    def describe_holders(self, now: float) -> list[str]:
        """Return a sentence for each held press, which says who holds it and how it can be released."""
        return [self._describe(identity, name, now) for identity, name in self.holders().items()]

    def _update_hold(self, delivery: Delivery, message: Message, now: float) -> None:
        """Set whether the message's publisher holds the e-stop, unless a newer message has already done so."""
        publisher = self._publishers.setdefault(message.publisher, _Publisher())
        publisher.received_at = now
        publisher.seen_at = now
        # One subscription keeps the publisher's order, even if the publisher's clock is set back.
        is_newest = message.sent > publisher.newest_sent or delivery == publisher.newest_delivery
        if not is_newest:
            return
        publisher.newest_sent = message.sent
        publisher.newest_delivery = delivery
        if message.pressed or message.publisher != UNKNOWN_PUBLISHER:
            self._estops.hold(self._source, message.publisher, message.pressed)

    def _has_left(self, identity: bytes, now: float) -> bool:
        """Return whether a publisher is certainly gone. In doubt, it is still there."""
        publisher = self._publishers[identity]
        restored = publisher.received_at == -math.inf
        if restored and now - self._first_listed_at < DISCOVERY_TIME:
            return False
        if now - publisher.seen_at < ABSENCE:
            return False
        if self._ids_are_listed:
            return identity not in self._listed
        # It may be any of those listed, unless as many others have sent `false` since the list last changed.
        holders = self._estops.holders(self._source)
        settled_at = self._list_changed_at + ABSENCE
        released = [
            other
            for other, known in self._publishers.items()
            if other != UNKNOWN_PUBLISHER and other not in holders and known.received_at > settled_at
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
