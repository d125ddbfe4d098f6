"""What `identify` does about the faults of its logs: mend them, or refuse to make a twin."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.data_faults.fault import WIRING, DataFault
from sim2real_ros.lab.identify.data_faults.inspection import Inspection, inspect_log
from sim2real_ros.lab.identify.true_units import log_in_true_units
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.description import Robot


def inspected(log: Recording, robot: Robot, drive: Drive | None, start: Calibration | None) -> Inspection:
    """Return the log's faults and the mended log, in true units. Refuse a log that cannot be mended."""
    inspection = inspect_log(log_in_true_units(log, start), robot, drive, start)
    if not inspection.mendable:
        said = " ".join(f"{fault.seen} {fault.remedy}" for fault in inspection.faults)
        raise Where(log.source).error(f"has too little left to fit once its faults are left out. {said}")
    return inspection


def distinct_faults(faults: Sequence[DataFault]) -> tuple[DataFault, ...]:
    """Return the first of each kind of fault at each joint."""
    first: dict[tuple[str, str | None], DataFault] = {}
    for fault in faults:
        first.setdefault((fault.kind, fault.joint), fault)
    return tuple(first.values())


def refusal_for(faults: Sequence[DataFault]) -> str:
    """Return why no twin may be written, or ''. A twin that hid a fault of wiring would let it reach the robot."""
    wiring = [fault for fault in faults if fault.kind in WIRING]
    if not wiring:
        return ""
    return "The robot's joints do not map onto the model's, which no twin should hide. Mend that, and record again."
