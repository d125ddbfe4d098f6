"""The thread on which chunks are computed in real time."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

NICENESS = 5  # added to the process's
CLOSING_TIME = 2.0  # s that a process waits for its models before it ends without them

Result = TypeVar("Result")


class Worker:
    """Runs one job at a time, at a lower priority than the thread that made it.

    Unlike a ThreadPoolExecutor's, its thread cannot keep the process from ending when a model hangs.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="inference", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        """Queue `job`, and return a future of its result or its exception."""
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def close(self) -> None:
        """End the thread after the jobs that are queued, and wait up to CLOSING_TIME for that."""
        self._jobs.put(None)
        self._thread.join(CLOSING_TIME)

    def _work(self) -> None:
        # On Linux these act on the calling thread alone, and on the threads that it starts.
        # The first also gives up a real-time priority, under which a model would shut the control loop out.
        if os.sched_getscheduler(0) != os.SCHED_IDLE:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.nice(NICENESS)
        while (queued := self._jobs.get()) is not None:
            job, future = queued
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
