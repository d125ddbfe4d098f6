"""`robot.driver.feetech`: a bus of Feetech servos on a serial port."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range

Tick = Annotated[int, Range(0, 4095)]  # a servo's position, of which 4096 make a turn


@dataclass(frozen=True)
class FeetechSettings:
    """Where the bus is, and how its servos were calibrated. Servos go by their names in the calibration file."""

    port: str  # not a Path, which would be read for the fingerprint
    calibration: Path  # as `lerobot-calibrate` wrote it
    baud_rate: Literal[1_000_000, 500_000, 250_000, 128_000, 115_200] = 1_000_000
    reply_timeout: Annotated[float, Range(0.002, 1)] = 0.02  # s for which one request may block the driver
    zero: dict[str, Tick] = field(default_factory=dict)  # a servo's reading where its joint is at 0
    unused: tuple[str, ...] = ()  # servos outside policy.joints, which are neither read nor commanded

    def validate(self, where: Where) -> None:
        """Refuse a port that would depend on the folder in which the driver starts."""
        if not self.port.startswith("/") or not self.port.isprintable():
            raise (where / "port").error("must be a device's full path, such as /dev/ttyACM0")
