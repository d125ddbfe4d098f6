"""Start and stop a deployment's processes without `launch`."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO, Any

from sim2real_ros.nodes.bringup.processes import ENVIRONMENT, SHUTDOWN_GRACE, Bringup, processes


class Stack:
    def __init__(
        self, bringup: Bringup, environment: Mapping[str, str] | None = None, output: IO[Any] | None = None
    ) -> None:
        self.bringup = bringup
        self.deployment = bringup.load()
        self.commands = processes(bringup, self.deployment)
        self.stop_timeout = SHUTDOWN_GRACE + self.deployment.settings.safety.ramp_time + 10  # s
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self._environment = {**os.environ, **ENVIRONMENT, **(environment or {})}
        self._output = output

    def start(self, role: str | None = None, environment: Mapping[str, str] | None = None) -> None:
        """One role, or all that are not running."""
        for name in [role] if role else [name for name in self.commands if name not in self.running()]:
            self.children[name] = subprocess.Popen(
                self.commands[name],
                env={**self._environment, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # the terminal's Ctrl-C is ours to pass on
            )

    def running(self) -> list[str]:
        return [name for name, child in self.children.items() if child.poll() is None]

    def ended(self) -> dict[str, int]:
        return {name: child.returncode for name, child in self.children.items() if child.poll() is not None}

    def stop(self, roles: Sequence[str] | None = None) -> None:
        """Each sees any run to its end first. One that outstays its grace is killed."""
        children = [child for name, child in self.children.items() if roles is None or name in roles]
        for child in children:
            child.send_signal(signal.SIGCONT)
            child.send_signal(signal.SIGINT)
        for child in children:
            try:
                child.wait(self.stop_timeout)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
