"""What a LeRobot policy's numbers mean in radians. No file of a checkpoint or a data set says.

LeRobot's `MotorsBus._normalize` turns a servo's ticks into degrees from the middle of its calibrated travel, or into
−100 to 100 over that travel. A gripper is 0 to 100 either way. Our Feetech driver's rule places the ticks on the joint.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.drivers.feetech_calibration import (
    CENTRED,
    GRIPPER,
    TICK,
    TICKS_PER_TURN,
    ServoCalibration,
    place_servo,
    read_calibration,
)
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.importing.evidence import FLAGS, NO_CHOICE, Evidence, Origin
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.trainers.lerobot_joints import Joints
from sim2real_ros.lab.importing.trainers.lerobot_statistics import Scaling
from sim2real_ros.robot.description import Joint
from sim2real_ros.robot.so101_profile import JOINTS as SO_JOINTS

DESCRIBED = Path("robot")  # as `--calibration`: the description's ranges stand in for the file
_DEGREE = (TICKS_PER_TURN - 1) / 360 * TICK  # rad: LeRobot counts 360° over 4095 ticks
_FAR_OUTSIDE = 0.5  # rad past a described range; an SO-101's stops and its wrist's whole turn are nearer
_ROUNDING = 0.01
_UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Unit:
    """A joint's position is `zero` + `step` × LeRobot's value, which LeRobot keeps within `bounds`."""

    zero: float
    step: float
    bounds: tuple[float, float] = _UNBOUNDED

    def position(self, value: float) -> float:
        """Return the position, in rad or m, that one of LeRobot's values stands for."""
        return self.zero + self.step * float(value)


def settle_units(source: TrainerFiles, evidence: Evidence, joints: Joints, state: Scaling) -> dict[str, Unit]:
    """Return each joint's unit. Raise InputError if the flags do not give it, or the statistics contradict them."""
    answers = source.answers
    seen = seen_ranges(joints.observed, state)
    if answers.units is None:
        raise _units_request(source, joints, seen)
    if answers.units == "radians":
        if answers.calibration is not None:
            raise InputError("--calibration: values in radians need none.")
        units = dict.fromkeys(joints.servos, Unit(0.0, 1.0))
    else:
        units = _servo_units(source, joints, evidence.notes)
    evidence.state("units", answers.units, Origin(FLAGS, "--units"))
    objection = next(_objections(source, joints, units, seen), None)
    if objection is not None:
        evidence.state("units", objection, Origin(NO_CHOICE, "The statistics of training"))
    evidence.settle("units")
    evidence.stop_on_disagreement()
    return units


def seen_ranges(names: list[str], scaling: Scaling) -> dict[str, tuple[float, float]]:
    """Return a range that each value covered in training, as far as the statistics show."""
    statistics = scaling.statistics
    if {"min", "max"} <= statistics.keys():
        low, high = statistics["min"], statistics["max"]
    elif "mean" in statistics:
        low = high = statistics["mean"]
    else:
        return {}
    return dict(zip(names, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def describe_units(source: TrainerFiles) -> str:
    """Return how the values were read, for a comment."""
    answers = source.answers
    if answers.calibration is None:
        return "--units radians"
    travel = source.robot.path.name if answers.calibration == DESCRIBED else answers.calibration.name
    return f"--units {answers.units}, over the travel in {travel}"


def _is_gripper(servo: str) -> bool:
    return servo.endswith(GRIPPER)


def _largest_arm_value(joints: Joints, seen: dict[str, tuple[float, float]]) -> float | None:
    arm = [ends for name, ends in seen.items() if not _is_gripper(joints.servos[name])]
    return float(np.abs(arm).max()) if arm else None


def _units_request(source: TrainerFiles, joints: Joints, seen: dict[str, tuple[float, float]]) -> InputError:
    lines = [
        "LeRobot's files do not say the joints' units, so I cannot tell them. Pass one of:",
        "  --units degrees: recorded with use_degrees=true, an SO-101's default from LeRobot 0.4.4 on",
        "  --units percent: −100 to 100 over each joint's travel, its default before that",
        f"  --units radians: the positions of {source.robot.path.name} itself, as from a simulator",
        "With degrees or percent a gripper is 0 to 100, and --calibration is needed too.",
    ]
    largest = _largest_arm_value(joints, seen)
    if largest is not None:
        fits = "which fits both degrees and percent"
        if largest > 100 + _ROUNDING:
            fits = "which rules out percent"
        elif largest <= math.tau:
            fits = "which looks like radians"
        lines.append(f"The largest value of the arm in the statistics is {largest:.4g}, {fits}.")
    return InputError("\n".join(lines))


def _servo_units(source: TrainerFiles, joints: Joints, notes: list[str]) -> dict[str, Unit]:
    calibration = source.answers.calibration
    in_degrees = source.answers.units == "degrees"
    robot = source.robot
    if "main_shoulder_lift" in joints.servos.values():
        raise InputError(
            "The data set has the name main_shoulder_lift, so it is from before LeRobot changed its calibration. "
            "Its zeros and directions are not today's, and I cannot tell them for your arm. Convert the data set as "
            "LeRobot's page on backward compatibility describes, and train again."
        )
    if calibration is None:
        raise InputError(
            f"--units {source.answers.units} counts from the arm's own calibration, so I cannot tell the angles "
            "without it. Pass --calibration with the follower's file from lerobot-calibrate, as it was when the data "
            f"was recorded. For simulation, `--calibration robot` takes the ranges of {robot.path.name} instead."
        )
    if not any(map(_is_gripper, joints.servos.values())):
        notes.append(f"No joint is named {GRIPPER}, so none is read as 0 to 100.")
    if calibration == DESCRIBED:
        notes.append(
            f"The ranges of {robot.path.name} stand in for the arm's calibration, and its zeros and directions for "
            "LeRobot's. A real arm's differ, so import again with its calibration file before you use hardware."
        )
        return {
            name: _described_unit(robot.joints[name], servo, in_degrees, Where(robot.path, name))
            for name, servo in joints.servos.items()
        }
    entries = read_calibration(calibration)
    units = {}
    for name, servo in joints.servos.items():
        if servo not in entries:
            raise Where(calibration).error(f"has no servo '{servo}'. {suggest(servo, entries)}")
        joint = robot.joints[name]
        if joint.kind == "prismatic":
            raise Where(robot.path, name).error("slides, so I cannot tell how far a servo's tick moves it")
        remedy = "Or is it another arm's file?"
        placed = place_servo(
            servo, entries[servo], (joint.lower, joint.upper), Where(calibration, servo), remedy
        )
        if placed.doubt:
            notes.append(placed.doubt)
        units[name] = _calibrated_unit(servo, entries[servo], placed.zero, in_degrees)
    return units


def _calibrated_unit(servo: str, entry: ServoCalibration, zero: float, in_degrees: bool) -> Unit:
    lower = (entry.range_min - zero) * TICK
    upper = (entry.range_max - zero) * TICK
    if in_degrees and not _is_gripper(servo):
        return Unit((lower + upper) / 2, _DEGREE)
    return _percent(servo, lower, upper)


def _described_unit(joint: Joint, servo: str, in_degrees: bool, where: Where) -> Unit:
    is_gripper = _is_gripper(servo)
    if not is_gripper and servo.endswith(SO_JOINTS) and abs(joint.lower + joint.upper) / 2 > CENTRED:
        raise where.error(
            "its range is not centred on 0, as LeRobot's is, so I cannot tell where LeRobot's zero lies. "
            "For an SO-101, use so101_new_calib."
        )
    if in_degrees and not is_gripper:
        if joint.kind == "prismatic":
            raise where.error("slides, so it cannot be in degrees")
        return Unit(0.0, math.radians(1))
    if servo.endswith("wrist_roll"):  # LeRobot gives it the whole turn
        return _percent(servo, -math.pi, math.pi)
    if not 0 < joint.upper - joint.lower < math.inf:
        raise where.error("has no range, so I cannot tell what a percentage of it is")
    return _percent(servo, joint.lower, joint.upper)


def _percent(servo: str, lower: float, upper: float) -> Unit:
    least = 0.0 if _is_gripper(servo) else -100.0
    step = (upper - lower) / (100 - least)
    return Unit(lower - least * step, step, (least, 100.0))


def _objections(
    source: TrainerFiles, joints: Joints, units: dict[str, Unit], seen: dict[str, tuple[float, float]]
) -> Iterator[str]:
    """Say why the state of training cannot have been in these units."""
    largest = _largest_arm_value(joints, seen)
    if source.answers.units != "radians" and largest is not None and largest <= math.tau:
        yield f"no joint of the arm is past {largest:.3g}, which looks like radians"
    for name, ends in seen.items():
        unit = units[name]
        joint = source.robot.joints[name]
        for value in ends:
            position = unit.position(value)
            if not unit.bounds[0] - _ROUNDING <= value <= unit.bounds[1] + _ROUNDING:
                yield f"{name} reaches {value:.4g}, outside {unit.bounds[0]:g} to {unit.bounds[1]:g}"
            if not joint.lower - _FAR_OUTSIDE <= position <= joint.upper + _FAR_OUTSIDE:
                yield (
                    f"{name} reaches {value:.4g}, which would be {position:.3g} rad, and {source.robot.path.name} "
                    f"gives it {joint.lower:.3g} to {joint.upper:.3g}"
                )
