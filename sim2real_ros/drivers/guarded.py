"""Keep a driver's process at work after an error in the driver, since only it can reach the motors."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from sim2real_ros.drivers.interface import Driver
from sim2real_ros.robot.quantities import Array


class GuardedDriver(Driver):
    """Hands each error to `fail`, which must stop the run, and goes on writing the commands of that stop.

    Once every write has failed for the deadman's timeout, `poll` raises the error. The process then ends,
    and `close` is the driver's last chance to leave nothing in force.
    """

    def __init__(self, driver: Driver, fail: Callable[[Exception], object]) -> None:
        super().__init__(driver.port)
        self._driver = driver
        self._fail = fail
        self._write_error: Exception | None = None
        self._failing_since = math.inf
        node = driver.port.node
        if node is not None:  # what the driver subscribed to, and its timers
            for entity in (*node.subscriptions, *node.timers):
                if not inspect.iscoroutinefunction(entity.callback):
                    entity.callback = self._guarded(entity.callback)
        self._poll = self._guarded(driver.poll)

    def poll(self) -> None:
        failing_for = self.port.bus.now() - self._failing_since
        if self._write_error is not None and failing_for > self.port.deployment.limits.deadman_timeout:
            raise self._write_error
        self._poll()

    def write(self, command: Array) -> None:
        self._send(self._driver.write, command)

    def keep_safe(self, command: Array) -> None:
        self._send(self._driver.keep_safe, command)

    def _send(self, method: Callable[[Array], None], command: Array) -> None:
        try:
            method(command)
        except Exception as error:
            self._write_error = error
            self._failing_since = min(self._failing_since, self.port.bus.now())
            self._fail(error)
        else:
            self._failing_since = math.inf

    def close(self) -> None:
        self._driver.close()

    def _guarded(self, callback: Callable[..., object]) -> Callable[..., None]:
        @functools.wraps(callback)  # rclpy reads the signature
        def call(*arguments: Any) -> None:
            try:
                callback(*arguments)
            except Exception as error:
                self._fail(error)

        return call
