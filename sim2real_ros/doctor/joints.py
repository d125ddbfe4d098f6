"""Do the joint states name the right joints, in the right units, with velocities that match their positions?"""

from __future__ import annotations

import difflib
import math
from collections import defaultdict

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.survey import SENSORS, Diagnosis, Survey, listed, needed_sources
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.sensors import JointStateDecoder

DEGREES = math.degrees(1)
LEAST_TRAVEL = 0.05  # rad, or a tenth of it in m, before a joint's velocity is judged
WINDOW = 0.1  # s over which a change is compared with its rate


def tracks(survey: Survey, topic: str) -> dict[str, Array]:
    """For each name, rows of time, position, velocity and effort. What is not sent is NaN."""
    found = defaultdict(list)
    decode = JointStateDecoder().decode
    for came, data in survey.messages[survey.resolve(topic)]:
        names, *rows, stamp = decode(data)
        columns = [row.tolist() if len(row) == len(names) else [math.nan] * len(names) for row in rows]
        for name, *values in zip(names, *columns, strict=True):
            found[name].append((stamp or came, *values))
    return {name: np.array(rows).T for name, rows in found.items()}


def agreement(time: Array, changes: Array, rates: Array) -> float | None:
    """The factor by which `rates` exceed what `changes` from sample to sample show. None if they are unrelated."""
    windows = np.floor((time[1:] - time[0]) / WINDOW)
    starts = np.flatnonzero(np.diff(windows, prepend=-math.inf))
    summed = (rates[1:] + rates[:-1]).T / 2 * np.diff(time)
    moved = np.add.reduceat(changes, starts).ravel()
    implied = np.add.reduceat(summed.T, starts).ravel()
    product = moved @ implied
    sizes = (moved @ moved, implied @ implied)
    if not sizes[1]:
        return 0.0
    return float(product / sizes[0]) if product**2 > 0.6 * sizes[0] * sizes[1] else None


def check_joints(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    topics = deployment.settings.topics
    driver = deployment.settings.robot.driver
    seen = tracks(survey, topics.joint_states)
    if (
        deployment.backend == "hardware"
        and driver is not None
        and driver.type in ("forward_controller", "joint_state")
    ):
        wanted = [driver.names.get(joint, joint) for joint in deployment.joints]
        _check_names(diagnosis, survey.resolve(driver.states), wanted, tracks(survey, driver.states))
    else:
        _check_names(diagnosis, survey.resolve(topics.joint_states), list(deployment.joints), seen)
    for source in (source for source in needed_sources(deployment) if source in ("current", "temperature")):
        topic = getattr(topics, SENSORS[source][0])
        given = tracks(survey, topic)
        lacking = [
            name for name in deployment.joints if name not in given or not np.isfinite(given[name][3]).all()
        ]
        if given and lacking:
            fix = f"Check robot.driver.{source}, or put each joint's value in the message's `effort`."
            diagnosis.add(
                "missing values", f"{survey.resolve(topic)} has no {source} for {listed(lacking)}.", fix
            )
    seen = {name: seen[name] for name in deployment.joints if name in seen}
    fields = ["position", "velocity"]
    if "effort" in deployment.limits.needs or deployment.settings.robot.motors.current_from == "effort":
        fields.append("effort")
    for row, field in enumerate(fields, 1):
        if lacking := [name for name, track in seen.items() if not np.isfinite(track[row]).all()]:
            fix = f"Have the driver report {field}: in ros2_control, add that state interface."
            diagnosis.add("missing values", f"The {field} of {listed(lacking)} is absent or not finite.", fix)
    _check_ranges(deployment, diagnosis, seen)
    _check_velocities(
        deployment, diagnosis, {name: t for name, t in seen.items() if np.isfinite(t[:3]).all()}
    )


def _check_names(diagnosis: Diagnosis, topic: str, wanted: list[str], seen: dict[str, Array]) -> None:
    missing = [name for name in wanted if name not in seen]
    spare = [name for name in seen if name not in wanted]
    if seen and missing:
        pairs = [
            f"{name}: {near}" for name in missing for near in difflib.get_close_matches(name, spare, n=1)
        ]
        fix = "Map the description's names to the hardware's in robot.driver.names"
        fix += (
            f", perhaps {{{listed(pairs)}}}." if pairs else f". It also has: {listed(spare) or 'no others'}."
        )
        diagnosis.add("joint names", f"{topic} lacks {listed(missing)}.", fix)


def _check_ranges(deployment: Deployment, diagnosis: Diagnosis, seen: dict[str, Array]) -> None:
    limits = deployment.limits
    outside = []
    degrees = True
    for name, track in seen.items():
        index = deployment.joints.index(name)
        values = track[1]
        tolerance = limits.position_tolerance[index]
        low = limits.lower[index] - tolerance
        high = limits.upper[index] + tolerance
        if (values < low).any() or (values > high).any():
            worst = values[np.nanargmax(np.abs(values))]
            outside.append((name, worst))
            degrees &= low <= worst / DEGREES <= high and deployment.robot.joints[name].kind != "prismatic"
    shown = listed([f"{name} ({value:.3g})" for name, value in outside])
    if outside and degrees and max(abs(value) for _, value in outside) > 2 * math.pi:
        fix = "Have the driver publish radians, as every ROS message does."
        diagnosis.add("degrees", f"Positions are out of range, and would fit as degrees: {shown}.", fix)
    elif outside:
        fix = "Check the sign, offset and gear in robot.joint_calibration, and the units."
        diagnosis.add("out of range", f"Positions are outside the joints' limits: {shown}.", fix)


def _check_velocities(deployment: Deployment, diagnosis: Diagnosis, seen: dict[str, Array]) -> None:
    still = []
    wrong = defaultdict(list)
    for name, (time, position, velocity, _) in seen.items():
        kind = deployment.robot.joints[name].kind
        changes = np.diff(position)
        if kind == "continuous":
            changes = (changes + math.pi) % (2 * math.pi) - math.pi
        # A jump that no speed explains is a simulator's reset, or the hardware's homing.
        jumps = np.abs(changes) > 0.5 * np.ptp(position)
        moved = np.ptp(np.cumsum([0.0, *changes * ~jumps])) >= LEAST_TRAVEL * (
            0.1 if kind == "prismatic" else 1
        )
        factor = agreement(time, changes * ~jumps, velocity) if moved and np.ptp(time) else None
        if factor is None:
            still.append(name)
        elif not 0.7 < factor < 1.4:
            units = {"degrees": abs(factor) / DEGREES, "positions": abs(factor) * DEGREES}
            cause = next(
                (key for key, ratio in units.items() if 0.7 < ratio < 1.4), "sign" if factor < 0 else "scale"
            )
            wrong[cause].append(f"{name} ({factor:.3g}×)")
    texts = {
        "sign": (
            "velocity sign",
            "Negate the velocity in the driver. The PD law's damping would pump energy in.",
        ),
        "degrees": ("degrees", "The velocities are in °/s. Have the driver publish rad/s."),
        "positions": ("degrees", "The positions are in degrees. Have the driver publish radians."),
        "scale": (
            "velocity scale",
            "Report the velocity on the same side of the gearbox as the position, in rad/s.",
        ),
    }
    for cause, names in wrong.items():
        diagnosis.add(
            texts[cause][0],
            f"Velocity disagrees with the change of position: {listed(names)}.",
            texts[cause][1],
        )
    if still:
        diagnosis.unchecked.append(
            f"The velocity of {listed(still)}: move each by hand while the doctor listens."
        )
