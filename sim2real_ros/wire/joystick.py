"""sensor_msgs/Joy."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from sim2real_ros.wire.cdr import Cursor, Template, decoder

JOY = "sensor_msgs/msg/Joy"


def encode_joy(stamp: float, axes: Sequence[float], buttons: Sequence[int]) -> bytes:
    template = Template()
    template.header("")
    template.stamp(stamp)
    for code, values in (("f", axes), ("i", buttons)):
        template.count(len(values))
        template.data += struct.pack(f"<{len(values)}{code}", *values)
    return bytes(template.data)


@decoder
def decode_joy(data: bytes) -> tuple[tuple[float, ...], tuple[int, ...], float]:
    """Axes, buttons and stamp."""
    cursor = Cursor(data)
    rows = []
    stamp = cursor.time()
    _ = cursor.string()
    for code in "fi":
        size = cursor.count()
        rows.append(struct.unpack_from(f"<{size}{code}", data, cursor.at))
        cursor.at += 4 * size
    return rows[0], rows[1], stamp
