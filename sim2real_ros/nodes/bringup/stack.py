"""Start and stop a deployment's processes without `launch`."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, Protocol

from sim2real_ros.drivers.network import check_link
from sim2real_ros.nodes.bringup.processes import ENVIRONMENT, SHUTDOWN_GRACE, Bringup, processes

_EXIT_TIME = 10  # s for a process to close its files and exit, once its grace is over


class Child(Protocol):
    """A child process, as `subprocess.Popen` presents it."""

    pid: int

    def poll(self) -> int | None:
        """Return its exit code, or None while it runs."""

    def wait(self, timeout: float | None = None) -> int:
        """Wait for its exit code. Raise `subprocess.TimeoutExpired` after `timeout` seconds."""

    def send_signal(self, number: int, /) -> None:
        """Send it a signal, unless it has ended."""

    def kill(self) -> None:
        """Send it SIGKILL."""


Launch = Callable[[Sequence[str], Mapping[str, str], IO[Any] | None], Child]


def launch(command: Sequence[str], environment: Mapping[str, str], output: IO[Any] | None) -> Child:
    """Start a command in a session of its own, since the terminal's Ctrl-C is ours to pass on."""
    return subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )


class Stack:
    """A deployment's processes, as children of this one."""

    def __init__(
        self, bringup: Bringup, environment: Mapping[str, str] | None = None, output: IO[Any] | None = None
    ) -> None:
        """`environment` adds to this process's own. With `output`, the children print to that file."""
        self.bringup = bringup
        self.deployment = bringup.load()
        check_link(self.deployment)
        self.commands = processes(bringup, self.deployment)
        self.stop_timeout = SHUTDOWN_GRACE + self.deployment.stop_time + _EXIT_TIME  # s
        self.children: dict[str, Child] = {}
        self.launch: Launch = launch  # a drill has a quicker way
        self._environment = {**os.environ, **ENVIRONMENT, **(environment or {})}
        self._output = output

    def start(self, role: str | None = None, environment: Mapping[str, str] | None = None) -> None:
        """Start one role, or all that are not running. `environment` adds to theirs."""
        not_running = [name for name in self.commands if name not in self.running()]
        to_start = [role] if role else not_running
        for name in to_start:
            whole_environment = {**self._environment, **(environment or {})}
            self.children[name] = self.launch(self.commands[name], whole_environment, self._output)

    def running(self) -> list[str]:
        """Return the roles whose process is running."""
        return [name for name, child in self.children.items() if child.poll() is None]

    def ended(self) -> dict[str, int]:
        """Return the exit code of each role whose process has ended. A signal gives its negative number."""
        codes = {name: child.poll() for name, child in self.children.items()}
        return {name: code for name, code in codes.items() if code is not None}

    def stop(self, roles: Sequence[str] | None = None) -> None:
        """Stop `roles`, or all, and wait for them.

        Each first sees any run to its end. One that takes longer than `stop_timeout` is killed.
        """
        children = [child for name, child in self.children.items() if roles is None or name in roles]
        for child in children:
            child.send_signal(signal.SIGCONT)  # a suspended process would not act on the next one
            child.send_signal(signal.SIGINT)
        for child in children:
            try:
                child.wait(self.stop_timeout)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
