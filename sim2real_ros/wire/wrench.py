"""geometry_msgs/WrenchStamped."""

from __future__ import annotations

from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Template

WRENCH = "geometry_msgs/msg/WrenchStamped"


class WrenchEncoder:
    """Encodes a force, with no torque, as a WrenchStamped message."""

    def __init__(self, frame_id: str) -> None:
        self._template = Template()
        self._template.header(frame_id)
        self._values = self._template.view(self._template.doubles(6, counted=False))

    def encode(self, stamp: float, force: Array) -> bytes:
        """Return the message. `force` is in N."""
        self._template.stamp(stamp)
        self._values[:3] = force
        return bytes(self._template.data)
