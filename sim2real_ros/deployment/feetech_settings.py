"""`robot.driver.feetech`: a bus of Feetech servos on a serial port."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class FeetechSettings:
    """Where the bus is."""

    port: str
