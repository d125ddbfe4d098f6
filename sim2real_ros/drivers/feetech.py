"""Drive a bus of Feetech servos on a serial port."""

from __future__ import annotations

from sim2real_ros.drivers.interface import Driver


class FeetechDriver(Driver):
    """Speaks to the servos through their maker's library."""
