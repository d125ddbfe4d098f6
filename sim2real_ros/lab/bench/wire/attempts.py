"""Measure again, with new processes, when a stall of the machine has spoiled a measurement."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Generic, TypeVar

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.nodes.clients.operator import Unreachable

TRIES = 3
Contender = TypeVar("Contender")
Found = TypeVar("Found")


class Attempts(Generic[Contender]):
    """Starts a contender when it is first needed, and again after each measurement that it spoils."""

    def __init__(
        self, start: Callable[[], contextlib.AbstractContextManager[Contender]], say: Callable[[str], None]
    ) -> None:
        self._start = start
        self._say = say
        self._undo = contextlib.ExitStack()
        self._contender: Contender | None = None

    def __enter__(self) -> Attempts[Contender]:
        return self

    def __exit__(self, *_: object) -> None:
        self._end()

    def measure(self, work: Callable[..., Found], *arguments: object) -> Found:
        """Return `work(contender, *arguments)`. The last of TRIES raises what spoils it."""
        for _ in range(TRIES - 1):
            try:
                return work(self._running(), *arguments)
            except (Spoiled, Unreachable) as cause:
                self._say(f"  trying again: {' '.join(str(cause).split())}")
                self._end()
        return work(self._running(), *arguments)

    def _running(self) -> Contender:
        if self._contender is None:
            self._contender = self._undo.enter_context(self._start())
        return self._contender

    def _end(self) -> None:
        self._contender = None
        self._undo.close()
