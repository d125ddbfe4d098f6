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
        self._failing_since = math.inf  # the time of the first of an unbroken row of failed writes
        if driver.port.node is not None:
            self._guard_callbacks(driver.port.node)
        self._poll = handing_errors_to(fail, driver.poll)

    def poll(self) -> None:
        """Poll the driver, or raise the last write's error if no write has worked for the deadman's timeout."""
        failing_for = self.port.bus.now() - self._failing_since
        if self._write_error is not None and failing_for > self.port.deployment.limits.deadman_timeout:
            raise self._write_error
        self._poll()

    def write(self, command: Array) -> None:
        """Call the driver's `write`, and hand any error to `fail`."""
        self._send(self._driver.write, command)

    def keep_safe(self, command: Array) -> None:
        """Call the driver's `keep_safe`, and hand any error to `fail`."""
        self._send(self._driver.keep_safe, command)

    def close(self) -> None:
        """Close the driver. An error here is raised."""
        self._driver.close()

    def _send(self, method: Callable[[Array], None], command: Array) -> None:
        try:
            method(command)
        except Exception as error:
            self._write_error = error
            self._failing_since = min(self._failing_since, self.port.bus.now())
            self._fail(error)
        else:
            self._failing_since = math.inf

    def _guard_callbacks(self, node: Any) -> None:
        """Wrap the callbacks of the subscriptions and timers that the driver made on the node."""
        for entity in (*node.subscriptions, *node.timers):
            if not inspect.iscoroutinefunction(entity.callback):
                entity.callback = handing_errors_to(self._fail, entity.callback)


def handing_errors_to(
    fail: Callable[[Exception], object], callback: Callable[..., object]
) -> Callable[..., None]:
    """Return `callback`, wrapped so that it raises nothing."""

    @functools.wraps(callback)  # rclpy reads the signature
    def call(*arguments: Any) -> None:
        try:
            callback(*arguments)
        except Exception as error:
            fail(error)

    return call
