"""How long to wait before a graph that shows nothing more is believed. DDS never says that discovery is over."""

from __future__ import annotations

import time
from collections.abc import Callable

# Fast DDS repeats a participant's announcement, and a reliable writer's heartbeat, every 3 s. A busy computer
# often misses the first of them.
RETRY_TIME = 4.0  # s by which the second has come
QUIET = 1.5  # s for which the graph must not have changed
LONGEST_DISCOVERY = 10.0  # s
_LOOK_PERIOD = 0.05  # s

Spin = Callable[[float], object]  # serves the graph for that many seconds
Clock = Callable[[], float]


def await_discovery(spin: Spin, look: Callable[[], object], now: Clock = time.monotonic) -> None:
    """Spin until every node has announced itself again, and what `look` returns has stopped changing."""
    start = now()
    changed_at = start
    last_seen = look()
    while now() < min(max(start + RETRY_TIME, changed_at + QUIET), start + LONGEST_DISCOVERY):
        spin(_LOOK_PERIOD)
        seen = look()
        if seen != last_seen:
            last_seen = seen
            changed_at = now()


def await_delivery(
    spin: Spin, has_come: Callable[[], bool], now: Clock = time.monotonic, patience: float = RETRY_TIME
) -> None:
    """Spin until the awaited messages have come, for at most `patience` s. By default that outlasts one retry."""
    deadline = now() + patience
    while not has_come() and now() < deadline:
        spin(_LOOK_PERIOD)
