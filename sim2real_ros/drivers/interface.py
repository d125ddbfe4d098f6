"""What a driver is, and how one is found. See docs/how-to/write-a-driver.md."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TypeVar

from sim2real_ros.deployment.driver_settings import BUILT_IN, FEETECH
from sim2real_ros.drivers.port import Port
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.robot.quantities import Array

ENTRY_POINTS = "sim2real_ros.drivers"


class Driver:
    """Speaks one protocol, in the hardware's own units. The bridge converts the units and runs the deadman."""

    def __init__(self, port: Port) -> None:
        """Connect to the hardware, and command nothing."""
        self.port = port

    def poll(self) -> None:
        """Report any new readings to the port, unless callbacks do. It is called once in each period."""

    def write(self, command: Array) -> None:
        """Send a command: finite rows of position, velocity, effort, kp and kd, in the order of `port.joints`."""
        raise NotImplementedError

    def keep_safe(self, command: Array) -> None:
        """Keep the safe state in force between runs. It replaces `write` once that state has been delivered."""
        self.write(command)

    def close(self) -> None:
        """Release the hardware, and leave nothing in force that would go on moving the robot."""


Kind = TypeVar("Kind", bound=type[Driver])
_OWN: dict[str, type[Driver]] = {}


def driver(name: str) -> Callable[[Kind], Kind]:
    """Return a decorator that registers a `Driver` under the name that `robot.driver.type` gives."""

    def register(kind: Kind) -> Kind:
        taken_by_another_module = name in _OWN and _OWN[name].__module__ != kind.__module__
        if name in (*BUILT_IN, FEETECH) or taken_by_another_module:
            raise InputError(f"The driver '{name}' is already defined.")
        _OWN[name] = kind
        return kind

    return register


def own_driver(name: str, where: Where) -> type[Driver]:
    """Return the user's driver that is registered as `name`.

    A deployment only names a driver. The code comes from an installed package or from --plugin.
    """
    if name not in _OWN:
        for entry in entry_points(group=ENTRY_POINTS):
            entry.load()
    if name not in _OWN:
        raise where.error(
            f"'{name}' is not a driver. {suggest(name, [*BUILT_IN, FEETECH, *_OWN])} Load yours with --plugin."
        )
    return _OWN[name]
