"""Keep a connection to the right servos: open the port, check each servo, read them, and begin again after a loss."""

from __future__ import annotations

import math
from collections.abc import Mapping

from sim2real_ros.deployment.feetech_settings import FeetechSettings
from sim2real_ros.drivers.feetech_bus import LINK_ERRORS, FeetechBus, why_not_opened
from sim2real_ros.drivers.feetech_calibration import Servo
from sim2real_ros.drivers.feetech_registers import SETUP, STATE, Setup, State

RETRY_PERIOD = 0.5  # s between attempts to connect


class FeetechLink:
    """Reads and writes only while `problem` is '', which is once every servo has been checked.

    Servos go by their place in `servos`. A servo that is silent for `patience` s ends the connection.
    """

    def __init__(self, settings: FeetechSettings, servos: list[Servo], patience: float) -> None:
        self._settings = settings
        self._servos = servos
        self._patience = patience
        self._bus: FeetechBus | None = None
        self._retry_at = -math.inf
        self._unchecked: list[int] = []
        self._silent: list[Servo] = []  # of those that this attempt has checked
        self._heard_at: list[float] = []
        self.setups: dict[int, Setup] = {}
        self.problem = f"The servos on {settings.port} have not been checked yet."

    def read(self, now: float) -> dict[int, State]:
        """Return the state of each servo that answers. It waits out at most one silence."""
        try:
            if self.problem and now >= self._retry_at:
                self._connect(now)
            return {} if self.problem else self._read(now)
        except LINK_ERRORS as error:
            self._lose(now, error)
            return {}

    def write(self, now: float, address: int, data: Mapping[int, bytes]) -> None:
        """Write to some of the servos, unless there is a problem."""
        if self.problem or self._bus is None:
            return
        try:
            self._bus.write(address, {self._servos[index].id: own for index, own in data.items()})
        except LINK_ERRORS as error:
            self._lose(now, error)

    def close(self) -> None:
        """Close the port."""
        if self._bus is not None:
            self._bus.close()
            self._bus = None

    def _connect(self, now: float) -> None:
        """Check the servos, each time anew: another arm may be on the port now."""
        if self._bus is None:
            try:
                self._bus = FeetechBus(self._settings)
            except (*LINK_ERRORS, ValueError) as error:  # the last for a baud rate that the adapter lacks
                self._give_up(now, why_not_opened(self._settings.port, error))
                return
            self._unchecked = list(range(len(self._servos)))
            self._silent = []
        while self._unchecked:
            index = self._unchecked.pop(0)
            servo = self._servos[index]
            replies = self._bus.read([servo.id], *SETUP) if self._bus.ping(servo.id) else {}
            if not replies:
                self._silent.append(servo)
                return  # the others wait for the next call
            _, data = replies[servo.id]
            self.setups[index] = Setup.decode(data)
            refusal = self.setups[index].refusal(servo)
            if refusal:
                self._give_up(now, refusal)
                return
        if self._silent:
            self._give_up(now, self._silence(self._silent))
        else:
            self._heard_at = [now] * len(self._servos)
            self.problem = ""

    def _read(self, now: float) -> dict[int, State]:
        assert self._bus is not None
        replies = self._bus.read([servo.id for servo in self._servos], *STATE)
        states = {}
        silent = []
        for index, servo in enumerate(self._servos):
            if servo.id in replies:
                states[index] = State.decode(*replies[servo.id])
                self._heard_at[index] = now
            elif now - self._heard_at[index] > self._patience:
                silent.append(servo)
        if silent:
            self._give_up(now, self._silence(silent))
        return states

    def _silence(self, silent: list[Servo]) -> str:
        if len(silent) == len(self._servos):
            return (
                f"No servo answers on {self._settings.port} at {self._settings.baud_rate} baud. "
                "Check the arm's power supply, and that no other program uses the port."
            )
        names = ", ".join(map(str, silent))
        return f"No sound reply comes from {names}. Check the cable to it, and that it alone has its id."

    def _lose(self, now: float, error: Exception) -> None:
        self._give_up(
            now, f"The serial port {self._settings.port} has failed ({error}). Check the USB cable."
        )

    def _give_up(self, now: float, problem: str) -> None:
        self.close()
        self.problem = problem
        self._retry_at = now + RETRY_PERIOD
