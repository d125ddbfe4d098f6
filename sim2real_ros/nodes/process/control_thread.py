"""Threads that wait for sockets and timers, which rclpy's executor cannot do, or does at thrice the cost."""

from __future__ import annotations

import math
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

Callback = Callable[[], object]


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
        self.lock = threading.RLock()
        self.error: BaseException | None = None
        self._readers: dict[socket.socket, Callback] = {}
        self._asleep_until: dict[socket.socket, float] = {}
        self._timers: list[_Timer] = []
        self._next_timer_at = math.inf
        self._closed = False
        self._bell = os.eventfd(
            0, os.EFD_NONBLOCK
        )  # another thread rings it when it changes what to wait for
        self._thread = threading.Thread(
            target=self._run, args=(self._wait_and_call,), name="control", daemon=True
        )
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

        def wait_and_call() -> None:
            wait()
            with self.lock:
                if not self._closed:
                    callback()

        self._threads.append(
            threading.Thread(target=self._run, args=(wait_and_call,), name="watch", daemon=True)
        )

    def start(self) -> None:
        """Start the threads."""
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """End the threads. Call it without `lock`."""
        with self.lock:
            self._closed = True
            self._ring()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        os.close(self._bell)

    def _ring(self) -> None:
        if threading.current_thread() is not self._thread:
            os.eventfd_write(self._bell, 1)

    def _run(self, wait_and_call: Callback) -> None:
        try:
            while not self._closed:
                wait_and_call()
        except BaseException as error:
            self.error = error
            self._closed = True

    def _wait_and_call(self) -> None:
        with self.lock:
            now = time.monotonic()
            wake_at = min(self._next_timer_at, now + 1.0)
            sources: list[socket.socket | int] = [self._bell]
            for source in self._readers:
                asleep_until = self._asleep_until.get(source, now)
                if asleep_until <= now:
                    sources.append(source)
                elif asleep_until < wake_at:
                    wake_at = asleep_until
        ready, _, _ = select.select(sources, (), (), max(wake_at - now, 0.0))
        with self.lock:
            if self._closed:
                return
            for each in ready:
                if isinstance(each, int):
                    os.eventfd_read(self._bell)
                elif each in self._readers:
                    self._readers[each]()
            if time.monotonic() >= self._next_timer_at:
                self._call_timers()

    def _call_timers(self) -> None:
        for timer in self._timers:
            late = time.monotonic() - timer.due_at
            if late >= 0:
                timer.due_at += timer.period * (1 + late // timer.period)
                timer.callback()
        self._next_timer_at = min(timer.due_at for timer in self._timers)
