"""Start a stack's processes from idle copies of this one, which has imported their code already.

A drill starts a dozen processes, and importing is most of what each start costs.
"""

from __future__ import annotations

import gc
import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import IO, Any

from sim2real_ros.lab.drill.rehearsal import MAIN_MODULE
from sim2real_ros.nodes.bringup.lifetime import signal_when_parent_dies
from sim2real_ros.nodes.bringup.stack import Child, launch

_ROLE_MODULES = ("gates", "logger", "policy", "simulated_robot", "supervisor")  # in `nodes`


class Spares:
    """Idle child processes, each of which can become one process of a rehearsal.

    Make them before this process has a thread, a ROS node or a network, since a fork would copy their locks.
    Those that are not needed end with this process.
    """

    def __init__(self, count: int) -> None:
        importlib.import_module(MAIN_MODULE)
        for name in _ROLE_MODULES:
            importlib.import_module(f"sim2real_ros.nodes.{name}")
        gc.freeze()  # or each child's first collection would copy every page
        self._idle = [_Spare() for _ in range(count)]

    def launch(self, command: Sequence[str], environment: Mapping[str, str], output: IO[Any] | None) -> Child:
        """Run a command as `stack.launch` does, in a spare if it is a rehearsal's and one is left."""
        _, _, module, *arguments = command  # after `python -m`
        if module != MAIN_MODULE or output is None or not self._idle:
            return launch(command, environment, output)
        spare = self._idle.pop()
        spare.begin(arguments, environment, output)
        return spare


class _Spare:
    """One child process, with the methods of `subprocess.Popen` that a stack uses."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("fork")
        self._orders, theirs = context.Pipe()
        self._process = context.Process(target=_await_orders, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        assert self._process.pid is not None
        self.pid = self._process.pid

    def begin(self, arguments: Sequence[str], environment: Mapping[str, str], output: IO[Any]) -> None:
        self._orders.send((arguments, dict(environment)))
        reduction.send_handle(self._orders, output.fileno(), self.pid)

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int:
        self._process.join(timeout)
        code = self.poll()
        if code is None:
            raise subprocess.TimeoutExpired(MAIN_MODULE, timeout or 0.0)
        return code

    def send_signal(self, number: int, /) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def _await_orders(orders: Connection) -> None:
    """Wait, and then run as `python -m` would with the arguments, environment and output that `orders` gives."""
    multiprocessing.current_process().daemon = False  # so that a plugin may have processes of its own
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal_when_parent_dies(signal.SIGTERM)
    arguments, environment = orders.recv()
    output = reduction.recv_handle(orders)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [MAIN_MODULE, *arguments]
    sys.exit(importlib.import_module(MAIN_MODULE).main())
