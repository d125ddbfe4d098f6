"""Threads that wait for sockets and timers, which rclpy's executor cannot do, or does at thrice the cost."""

from __future__ import annotations

import io
import math
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Callback = Callable[[], object]
_LONGEST_WAIT = 1.0  # s


class FairLock:
    """A lock that a waiting thread gets next. A plain one lets a busy thread take it back at once, for ever."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_in_line = threading.Lock()

    def __enter__(self) -> None:
        with self._next_in_line:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


@dataclass
class _Timer:
    period: float  # s
    callback: Callback
    due_at: float  # s, on the steady clock


class ControlThread:
    """Calls back when a socket can be read or a timer is due. Nothing runs until `start`.

    Each callback runs with `lock` held. The process's other callbacks take it too, so only one runs at a time.
    After an error in a callback, none runs again, and the error is in `error`.
    """

    def __init__(self) -> None:
        self.lock = FairLock()
        self.error: BaseException | None = None
        self._readers: dict[socket.socket, Callback] = {}
        self._asleep_until: dict[socket.socket, float] = {}
        self._timers: list[_Timer] = []
        self._next_timer_at = math.inf
        self._closed = False
        # Another thread rings it when it changes what there is to wait for.
        self._bell = io.FileIO(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC))
        self._thread = self._new_thread("control", self._wait, self._call_back)
        self._threads = [self._thread]

    def every(self, period: float, callback: Callback) -> None:
        """Call `callback` once per `period` seconds. Calls that were missed are not made up for."""
        timer = _Timer(period, callback, time.monotonic() + period)
        self._timers.append(timer)
        self._next_timer_at = min(self._next_timer_at, timer.due_at)
        self._ring()

    def add_reader(self, source: socket.socket, callback: Callback) -> None:
        """Call `callback` whenever `source` can be read. Of several that can, the first to be added goes first."""
        self._readers[source] = callback
        self._ring()

    def remove_reader(self, source: socket.socket) -> None:
        """Stop waiting for `source`, if this does."""
        self._readers.pop(source, None)
        self._asleep_until.pop(source, None)
        self._ring()

    def ignore_until(self, source: socket.socket, moment: float) -> None:
        """Do not wake for `source` before `moment`, in s on the steady clock."""
        is_sooner = moment < self._asleep_until.get(source, -math.inf)
        self._asleep_until[source] = moment
        if is_sooner:
            self._ring()

    def watch(self, wait: Callback, callback: Callback) -> None:
        """Call `callback` each time that `wait` returns, on a further thread. `wait` must return now and then."""
        self._threads.append(self._new_thread("watch", wait, lambda _: callback()))

    def start(self) -> None:
        """Start the threads."""
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """End the threads. Call it without `lock`."""
        with self.lock:
            self._ring()
            self._closed = True
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self._bell.close()

    def _new_thread(
        self, name: str, wait: Callable[[], Any], act: Callable[[Any], object]
    ) -> threading.Thread:
        """Return a thread that passes each result of `wait` to `act`, with the lock held."""

        def run() -> None:
            while not self._closed:
                try:
                    news = wait()
                except BaseException as error:
                    self._fail(error)
                    return
                with self.lock:
                    try:
                        if not self._closed:
                            act(news)
                    except BaseException as error:
                        self._fail(error)

        return threading.Thread(target=run, name=name, daemon=True)

    def _fail(self, error: BaseException) -> None:
        self.error = error
        self._closed = True

    def _ring(self) -> None:
        if not self._closed and threading.current_thread() is not self._thread:
            os.eventfd_write(self._bell.fileno(), 1)

    def _wait(self) -> list[Any]:
        """Wait for the bell, a timer or a socket that is not ignored, and return what can be read."""
        with self.lock:
            now = time.monotonic()
            wake_at = min(self._next_timer_at, now + _LONGEST_WAIT)
            sources: list[Any] = [self._bell]
            for source in self._readers:
                asleep_until = self._asleep_until.get(source, now)
                if asleep_until <= now:
                    sources.append(source)
                elif asleep_until < wake_at:
                    wake_at = asleep_until
        ready, _, _ = select.select(sources, (), (), max(wake_at - now, 0.0))
        return ready

    def _call_back(self, ready: list[Any]) -> None:
        for source in ready:
            if source is self._bell:
                os.eventfd_read(self._bell.fileno())
            elif source in self._readers:
                self._readers[source]()
        if time.monotonic() >= self._next_timer_at:
            self._call_timers()

    def _call_timers(self) -> None:
        for timer in self._timers:
            late = time.monotonic() - timer.due_at
            if late >= 0:
                timer.due_at += timer.period * (1 + late // timer.period)
                timer.callback()
        self._next_timer_at = min(timer.due_at for timer in self._timers)
