"""Work that a process does beside its control loop."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from sim2real_ros.nodes.process.host import Host

_Result = TypeVar("_Result")


class SideThread:
    """Makes calls in order, on a thread of its own. In lockstep it makes each at once, so that a run repeats."""

    def __init__(self, host: Host, name: str) -> None:
        self._pool = None if host.lockstep else ThreadPoolExecutor(1, name, _give_way)

    def submit(self, work: Callable[..., _Result], *arguments: Any) -> Future[_Result]:
        """Return a future of the call's result."""
        if self._pool is not None:
            return self._pool.submit(work, *arguments)
        outcome: Future[_Result] = Future()
        try:
            outcome.set_result(work(*arguments))
        except Exception as error:
            outcome.set_exception(error)
        return outcome

    def close(self) -> None:
        """Wait for the calls that are left."""
        if self._pool is not None:
            self._pool.shutdown()


def _give_way() -> None:
    """Lower the real-time priority that this thread inherited, so that the control loop can interrupt it."""
    if os.sched_getscheduler(0) == os.SCHED_FIFO:
        priority = os.sched_getparam(0).sched_priority - 1
        os.sched_setscheduler(0, os.SCHED_FIFO if priority else os.SCHED_OTHER, os.sched_param(priority))
