"""Output that never holds up its caller, however long the terminal or pipe takes."""

from __future__ import annotations

import math
import os
import select
import threading
import time
from collections import deque
from typing import NamedTuple


class _Text(NamedTuple):
    descriptor: int
    data: bytes
    queued_at: float  # s, on the steady clock


def _write_whole(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # another process that shares it has set O_NONBLOCK
            select.select([], [descriptor], [])


class NonBlockingScreen:
    """Writes in order, on a thread of its own. O_NONBLOCK would also reach the shell that shares the terminal."""

    def __init__(self) -> None:
        self.error: OSError | None = None  # of the last write that failed
        self._waiting: deque[_Text] = deque()
        self._changed = threading.Condition()
        threading.Thread(target=self._write_all, name="screen", daemon=True).start()

    def write(self, descriptor: int, text: str) -> None:
        """Queue `text` for a file descriptor, and return at once."""
        with self._changed:
            self._waiting.append(_Text(descriptor, text.encode(errors="replace"), time.monotonic()))
            self._changed.notify_all()

    def delay(self) -> float:
        """Return how long the oldest text has waited, in s, or −∞ if all is written."""
        with self._changed:
            return time.monotonic() - self._waiting[0].queued_at if self._waiting else -math.inf

    def flush(self, patience: float) -> bool:
        """Wait up to `patience` seconds, and return whether all is written."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, patience)

    def _write_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                descriptor, data, _ = self._waiting[0]
            try:
                _write_whole(descriptor, data)
            except OSError as error:
                self.error = error
            with self._changed:
                self._waiting.popleft()
                self._changed.notify_all()
