"""Read LeRobot's calibration file, and place each servo's ticks on its joint in the robot's description.

The file has no angles. It holds the two readings between which the owner moved each joint. As in LeRobot's
`MotorsBus._normalize`, their middle is the middle of the joint's range, and the gripper is closed at the lower.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from sim2real_ros.deployment.feetech_settings import FeetechSettings, Tick
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import per_joint

TICKS_PER_TURN = 4096
TICK = 2 * math.pi / TICKS_PER_TURN  # rad
GRIPPER = "gripper"  # LeRobot's name for the servo that it counts from 0, closed, to 100
_HOMED = 2047  # what LeRobot makes a servo read in the pose in which its calibration begins
# By how much a calibrated travel may differ from the description's, in rad. These are ours. An SO-101's
# hard stops lie outside its description's ranges, so more travel is usual, and less is a sweep cut short.
_MOST_MISSING = 0.35
_MOST_EXTRA = 0.7
_USUAL_MISSING = 0.05
_USUAL_EXTRA = 0.5
CENTRED = 0.1  # rad from 0 within which the middle of a range lies, in a description made for LeRobot


@dataclass(frozen=True)
class ServoCalibration:
    """One entry of the file: LeRobot's `MotorCalibration`. LeRobot also stores the last three in the servo."""

    id: Annotated[int, Range(0, 252)]
    drive_mode: int
    homing_offset: Annotated[int, Range(-2047, 2047)]
    range_min: Tick
    range_max: Tick

    def validate(self, where: Where) -> None:
        """Refuse an empty range, and a direction that LeRobot itself reads in two ways."""
        if self.range_min >= self.range_max:
            raise (where / "range_max").error(f"must be above range_min, {self.range_min}. Calibrate again.")
        if self.drive_mode != 0:
            raise (where / "drive_mode").error(
                "must be 0: LeRobot obeys it in percent and ignores it in degrees, so I cannot tell which way "
                "the joint turns. Reverse a joint with robot.joint_calibration.sign."
            )

    @property
    def turns_fully(self) -> bool:
        """Return whether LeRobot recorded no ends for it, as for the SO-101's wrist_roll."""
        return self.range_min == 0 and self.range_max == TICKS_PER_TURN - 1


@dataclass(frozen=True)
class Servo:
    """The servo of one of the policy's joints. Its angle is (reading − zero) × TICK."""

    name: str  # in the calibration file
    calibration: ServoCalibration
    zero: float  # ticks
    doubt: str  # why `zero` or the range may be wrong, or ''

    @property
    def id(self) -> int:
        """Return its address on the bus."""
        return self.calibration.id

    def __str__(self) -> str:
        return f"{self.name} (servo {self.id})"


def read_calibration(path: Path) -> dict[str, ServoCalibration]:
    """Return each servo's calibration, by its name."""
    where = Where(path)
    data = read_yaml(path)  # JSON is YAML, and this reader refuses a repeated key
    if isinstance(data, dict) and "motor_names" in data:
        raise where.error("is in LeRobot's old format, which has no ranges. Run lerobot-calibrate again.")
    entries = parse(dict[str, ServoCalibration], data, where)
    names: dict[int, str] = {}
    for name, entry in entries.items():
        if entry.id in names:
            raise (where / name / "id").error(f"{entry.id} is also the id of {names[entry.id]}")
        names[entry.id] = name
    return entries


def feetech_settings(deployment: Deployment) -> FeetechSettings | None:
    """Return `robot.driver.feetech`, or None if the deployment has another driver or none."""
    driver = deployment.settings.robot.driver
    return None if driver is None else driver.feetech


def plan_servos(deployment: Deployment) -> list[Servo]:
    """Return the servo of each of the policy's joints. Raise InputError if the file does not fit the robot."""
    robot = deployment.settings.robot
    settings = feetech_settings(deployment)
    assert robot.driver is not None and settings is not None
    joints = deployment.joints
    names = [robot.driver.names.get(joint, joint) for joint in joints]
    entries = read_calibration(settings.calibration)
    _check_names(names, entries, settings, deployment.where / "robot.driver.feetech")

    # The description alone: a range that the deployment narrows must not move the zero.
    described = load_robot(robot.description, (), robot.xacro_arguments).joints
    wiring = robot.joint_calibration
    ratios = per_joint(wiring.sign, joints, 1.0) * per_joint(wiring.gear, joints, 1.0)
    servos = []
    for joint, name, ratio in zip(joints, names, ratios.tolist(), strict=True):
        entry = entries[name]
        if name in settings.zero:
            servos.append(Servo(name, entry, settings.zero[name], ""))
        else:
            ends = (ratio * described[joint].lower, ratio * described[joint].upper)
            remedy = "Or give robot.driver.feetech.zero."
            servos.append(place_servo(name, entry, ends, Where(settings.calibration, name), remedy))
    return servos


def _check_names(
    names: list[str], entries: dict[str, ServoCalibration], settings: FeetechSettings, where: Where
) -> None:
    for name in names:
        if name not in entries:
            raise Where(settings.calibration).error(
                f"has no servo '{name}'. {suggest(name, entries)} "
                "If the description names a joint otherwise, give robot.driver.names."
            )
    others = [name for name in entries if name not in names]
    for key, given, known in (("zero", settings.zero, names), ("unused", settings.unused, others)):
        for name in given:
            if name not in known:
                raise (where / key).error(f"cannot name '{name}'. {suggest(name, known)}")
    for name in others:
        if name not in settings.unused:
            raise (where / "unused").error(
                f"must list {name}, which is not among policy.joints. It gets no command, and so may hang limp."
            )


def place_servo(
    name: str, entry: ServoCalibration, ends: tuple[float, float], where: Where, remedy: str
) -> Servo:
    """Find a servo's zero. `ends` are its angles at the joint's lower and upper limit, in rad.

    `remedy` ends the error for a travel that does not fit them.
    """
    at_lower, at_upper = ends
    if entry.turns_fully:
        doubt = (
            f"{name} has no calibrated ends, so its zero is the pose in which it was held as calibration began. "
            "I cannot tell whether that is the description's zero."
        )
        return Servo(name, entry, _HOMED, doubt)

    travel = (entry.range_max - entry.range_min) * TICK
    described = abs(at_upper - at_lower)
    extra = travel - described
    comparison = f"was calibrated over {travel:.2f} rad, and the description gives it {described:.2f} rad"
    if not -_MOST_MISSING <= extra <= _MOST_EXTRA:
        raise where.error(
            f"{comparison}, so I cannot tell where its zero is. Calibrate again from the middle of its range, "
            f"and move it to both ends. {remedy}"
        )
    if name == GRIPPER:
        closed = entry.range_min if at_lower < at_upper else entry.range_max
        zero = closed - at_lower / TICK
        error = abs(extra)
    else:
        zero = (entry.range_min + entry.range_max) / 2 - (at_lower + at_upper) / 2 / TICK
        error = abs(extra) / 2
    doubt = ""
    if not -_USUAL_MISSING <= extra <= _USUAL_EXTRA:
        doubt = f"{name} {comparison}. Its zero may be off by {error:.2f} rad."
    elif name != GRIPPER and abs(at_lower + at_upper) / 2 > CENTRED:
        doubt = (
            f"The description's range of {name} is not centred on 0, as LeRobot's is. I cannot tell whether "
            "its middle is halfway between the joint's stops. For an SO-101, use so101_new_calib."
        )
    return Servo(name, entry, zero, doubt)
