"""A key as the e-stop: its press, and the heartbeat that says that a press would work."""

from __future__ import annotations

import math
import queue
import threading
import time

from sim2real_ros.cli.terminal.keyboard import STALL, Console
from sim2real_ros.deployment.loading import SIMULATORS
from sim2real_ros.nodes.clients.operator import Operator, Unreachable
from sim2real_ros.nodes.process import names

PASS_PERIOD = 0.05  # s that the loop may wait for a key between two calls of `renew`
LEASE = 0.2  # s for which one pass of that loop keeps the heartbeat going
LOCKSTEP_LEASE = 10.0  # s. A simulator's clock may race while a busy machine holds the loop up.
BEATING = "Sending the heartbeat."


class Button:
    """Calls services without holding up the loop that reads the keys. Their answers wait in `answers`."""

    def __init__(self, operator: Operator, console: Console) -> None:
        self.answers: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()  # the service, and its text
        self.pressed_at = -math.inf
        self.unanswered: Unreachable | None = None  # why the last press has not arrived
        self._operator = operator
        self._console = console
        self._estop = operator.client(names.ESTOP)  # now, so that a key never waits for discovery
        self._calls: dict[str, threading.Thread] = {}
        self._closing = False

    def __enter__(self) -> Button:
        return self

    def __exit__(self, *_: object) -> None:
        self._operator.heartbeat_until = -math.inf
        self._closing = True
        for call in self._calls.values():
            call.join()

    @property
    def was_pressed(self) -> bool:
        """Return whether the e-stop has ever been pressed here."""
        return self.pressed_at > -math.inf

    def ask(self, service: str) -> None:
        """Call a service, unless a call of it is under way. Each has a thread, so none holds up the e-stop."""
        if not self._is_asking(service):
            if service == names.ESTOP:
                self.pressed_at = time.monotonic()
            self._calls[service] = threading.Thread(target=self._call, args=(service,))
            self._calls[service].start()

    def needs_no_key(self) -> bool:
        """Return whether this is a script beside a simulator, where nothing can be hurt.

        It goes by a fresh status each time, since the stack may be replaced by one on hardware.
        """
        status, age = self._operator.latest()
        simulated = status["backend"] in SIMULATORS and age < self._operator.timeout
        return simulated and not self._console.is_terminal

    def renew(self) -> str:
        """Keep the heartbeat going for a moment, if a press would work. Return a sentence on its state."""
        now = time.monotonic()
        key_obstacle = self._console.obstacle()
        obstacle = "" if self.needs_no_key() else key_obstacle
        pressing = self._is_asking(names.ESTOP)
        press_is_stuck = pressing and now - self.pressed_at > STALL
        if not self._estop.service_is_ready() or press_is_stuck:
            obstacle = obstacle or "a press cannot reach the supervisor"
        if obstacle:
            self._operator.heartbeat_until = -math.inf
            return f"NO HEARTBEAT: {obstacle}."
        if not pressing:  # a press that is not answered ends the heartbeat, and so stops the robot anyway
            lockstep = self._operator.host is not None and self._operator.host.lockstep
            self._operator.heartbeat_until = now + (LOCKSTEP_LEASE if lockstep else LEASE)
        return f"{BEATING} Only a simulator gets it like this: {key_obstacle}." if key_obstacle else BEATING

    def _is_asking(self, service: str) -> bool:
        return service in self._calls and self._calls[service].is_alive()

    def _call(self, service: str) -> None:
        """Call a service and queue its answer. A press is repeated until it is answered."""
        while True:
            try:
                text = self._operator.call(service).text
            except Unreachable as error:
                self.answers.put((service, f"FAILED: {error}"))
                if service != names.ESTOP:
                    return
                self.unanswered = error
                if self._closing:
                    return
            else:
                self.answers.put((service, text))
                if service == names.ESTOP:
                    self.unanswered = None
                return
