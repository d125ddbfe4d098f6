"""What a driver is, and how one is found. See docs/how-to/write-a-driver.md."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from sim2real_ros.deployment.driver_settings import BUILT_IN
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.robot.quantities import Array

if TYPE_CHECKING:
    from sim2real_ros.drivers.port import Port

ENTRY_POINTS = "sim2real_ros.drivers"


class Driver:
    """Speaks one protocol, in the hardware's own units. Calibration and the deadman are done for it."""

    def __init__(self, port: Port) -> None:
        """Connect, and command nothing."""
        self.port = port

    def poll(self) -> None:
        """Called once per period. Report what is new to the port, unless callbacks do."""

    def write(self, command: Array) -> None:
        """Rows of position, velocity, effort, kp and kd, in the order of `port.joints`. Always finite."""
        raise NotImplementedError

    def keep_safe(self, command: Array) -> None:
        """Called in place of `write` between runs, once the safe state has been delivered."""
        self.write(command)

    def close(self) -> None:
        """Leave nothing in force that would go on moving the robot."""


class Bus(Protocol):
    """Topics that carry bytes, and the clocks. A node's `Host` is one."""

    node: Any
    now: Callable[[], float]
    stamp_now: Callable[[], float]

    def subscribe_sensor(
        self, topic: str, kind: str, receiver: Callable[[bytes], object], depth: int = 10
    ) -> Any: ...

    def publisher(self, topic: str, kind: str, qos: Any = None) -> tuple[Callable[[bytes], None], Any]: ...


Kind = TypeVar("Kind", bound=type[Driver])
_OWN: dict[str, type[Driver]] = {}


def driver(name: str) -> Callable[[Kind], Kind]:
    """Register a `Driver` under the name that `robot.driver.type` gives."""

    def register(kind: Kind) -> Kind:
        if name in BUILT_IN or _OWN.get(name, kind).__module__ != kind.__module__:
            raise InputError(f"The driver '{name}' is already defined.")
        _OWN[name] = kind
        return kind

    return register


def own_driver(name: str, where: Where) -> type[Driver]:
    """A deployment names a driver, never code: only installed packages and --plugin bring any."""
    if name not in _OWN:
        for entry in entry_points(group=ENTRY_POINTS):
            entry.load()
    if name not in _OWN:
        raise where.error(
            f"'{name}' is not a driver. {suggest(name, [*BUILT_IN, *_OWN])} Load yours with --plugin."
        )
    return _OWN[name]
