"""Ways for a link to mistreat messages. Each takes one tick's messages, and returns what gets through."""

from __future__ import annotations

import itertools
from collections import deque

from sim2real_ros.lab.drill.relay import Link


def dropping(one_in: int) -> Link:
    count = itertools.count()
    return lambda messages, _: [data for data in messages if next(count) % one_in]


def delaying(seconds: float) -> Link:
    waiting: deque[tuple[float, bytes]] = deque()

    def link(messages: list[bytes], now: float) -> list[bytes]:
        waiting.extend((now + seconds, data) for data in messages)
        return [waiting.popleft()[1] for _ in range(sum(due <= now + 1e-9 for due, _ in waiting))]

    return link


def duplicating() -> Link:
    return lambda messages, _: [copy for data in messages for copy in (data, data)]


def stuck() -> Link:
    """Repeats its next message for ever."""
    first: list[bytes] = []

    def link(messages: list[bytes], _: float) -> list[bytes]:
        first[:] = first or messages[:1]
        return first

    return link


def reordering(one_in: int) -> Link:
    """Now and then a message is overtaken by the next."""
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
