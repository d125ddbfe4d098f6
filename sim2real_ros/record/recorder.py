"""Keeps one run's log on a thread of its own, so that a slow disk loses records and never blocks."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from sim2real_ros.record.writer import RunWriter

CAPACITY = 20_000  # messages waiting for the disk
BYTE_CAPACITY = 200_000_000  # of those messages, since images are large
FLUSH_PERIOD = 0.25  # s: the most that the death of the process can lose
SYNC_PERIOD = 2.0  # s: the most that a power cut can


class Recorder:
    """Queues what a run logs, and writes it on a thread. `error` says why, if the log cannot be written."""

    def __init__(self, open_writer: Callable[[], RunWriter], capacity: int = CAPACITY) -> None:
        self.error = ""
        self.opened = threading.Event()
        self.losses: dict[str, int] = {}
        self._capacity = capacity
        self._bytes_put = 0
        self._bytes_taken = 0  # only the thread changes it
        self._queue: queue.SimpleQueue[tuple[str, tuple[Any, ...]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, args=(open_writer,), name="log writer")
        self._wake = threading.Event()
        self._caught_up = threading.Event()
        self._thread.start()

    @property
    def writing(self) -> bool:
        """Whether the log is still open."""
        return self._thread.is_alive()

    def put(self, method: str, *arguments: Any) -> None:
        """Queue a call of one of `RunWriter`'s methods."""
        waiting_bytes = self._bytes_put - self._bytes_taken
        if self._queue.qsize() < self._capacity and waiting_bytes < BYTE_CAPACITY:
            self._bytes_put += _size(arguments)
            self._queue.put((method, arguments))
        else:
            self.lose("messages that the disk could not keep up with", 1)

    def lose(self, what: str, count: int) -> None:
        """Count `count` of `what` as lost. The log's footer lists them."""
        self.losses[what] = self.losses.get(what, 0) + count

    def finish(self) -> None:
        """Have the log closed, after what is queued. It does not wait."""
        self._queue.put(None)
        self._wake.set()

    def catch_up(self) -> None:
        """Wait until what is queued has been written, or the writer has failed."""
        self._caught_up.clear()
        self._wake.set()
        while self.writing and not self._caught_up.wait(0.05):
            self._wake.set()

    def wait(self) -> None:
        """Wait until the log is closed."""
        self._thread.join()

    def _write(self, open_writer: Callable[[], RunWriter]) -> None:
        writer = None
        try:
            writer = open_writer()
            self.opened.set()
            self._drain(writer)
            writer.close(dict(self.losses))
        except Exception as error:  # whatever it was, the run has no log, and must stop
            self.error = f"The log cannot be written: {error}."
            if writer is not None:
                writer.abandon()

    def _drain(self, writer: RunWriter) -> None:
        """Write in batches until `finish`. Waking for each message would compete with the control loop."""
        synced = time.monotonic()
        while True:
            self._wake.wait(FLUSH_PERIOD)
            self._wake.clear()
            for _ in range(self._queue.qsize()):
                call = self._queue.get()
                if call is None:
                    return
                method, arguments = call
                getattr(writer, method)(*arguments)
                self._bytes_taken += _size(arguments)
            writer.flush()
            self._caught_up.set()
            if time.monotonic() - synced > SYNC_PERIOD:
                writer.sync()
                synced = time.monotonic()


def _size(arguments: tuple[Any, ...]) -> int:
    return sum(len(argument) for argument in arguments if isinstance(argument, bytes))
