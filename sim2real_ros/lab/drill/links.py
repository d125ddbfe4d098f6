"""Faulty links. Each takes one tick's messages, and returns what gets through."""

from __future__ import annotations

import itertools
from collections import deque

from sim2real_ros.lab.drill.relay import Link


def dropping(one_in: int) -> Link:
    """Return a link that drops the first of every `one_in` messages."""
    count = itertools.count()
    return lambda messages, _: [data for data in messages if next(count) % one_in]


def delaying(seconds: float) -> Link:
    """Return a link that delays every message by `seconds`."""
    waiting: deque[tuple[float, bytes]] = deque()

    def link(messages: list[bytes], now: float) -> list[bytes]:
        waiting.extend((now + seconds, data) for data in messages)
        arrived = []
        while waiting and waiting[0][0] <= now + 1e-9:
            _, data = waiting.popleft()
            arrived.append(data)
        return arrived

    return link


def duplicating() -> Link:
    """Return a link that delivers every message twice."""
    return lambda messages, _: [copy for data in messages for copy in (data, data)]


def stuck() -> Link:
    """Return a link that repeats its next message for ever."""
    first: list[bytes] = []

    def link(messages: list[bytes], _: float) -> list[bytes]:
        if not first:
            first.extend(messages[:1])
        return first

    return link


def reordering(one_in: int) -> Link:
    """Return a link on which the first of every `one_in` messages is overtaken by the next."""
    count = itertools.count()
    overtaken = list[bytes]()

    def link(messages: list[bytes], _: float) -> list[bytes]:
        through = []
        for data in messages:
            if next(count) % one_in == 0:
                overtaken.append(data)
            else:
                through += [data, *overtaken]
                overtaken.clear()
        return through

    return link
