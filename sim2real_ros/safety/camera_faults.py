"""A camera's fault as one number. The policy's process has the frames, and sends it with its sign of life."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.safety.faults import Fault, Finding

NO_CAMERA_FAULT = -1
CAMERA_FAULTS = (
    Fault.STALE_CAMERA,
    Fault.FROZEN_CAMERA,
    Fault.BLACK_CAMERA,
    Fault.COVERED_CAMERA,
    Fault.BAD_FRAME,
    Fault.CAMERA_CLOCK,
)
_CODES_PER_CAMERA = 10


def camera_fault_code(fault: Fault, camera: int) -> int:
    """Return the number for a fault of the camera that has this index."""
    return camera * _CODES_PER_CAMERA + CAMERA_FAULTS.index(fault)


def camera_finding(code: int, names: Sequence[str]) -> Finding:
    """Return the finding that a number stands for. One that is unknown is still a fault."""
    camera, kind = divmod(code, _CODES_PER_CAMERA)
    fault = CAMERA_FAULTS[kind] if kind < len(CAMERA_FAULTS) else Fault.BAD_FRAME
    return Finding(fault, names[camera] if camera < len(names) else str(camera))
