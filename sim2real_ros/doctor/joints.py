"""Do the joint states name the right joints, in the right units, with velocities that match their positions?"""

from __future__ import annotations

import difflib
import math
from collections import defaultdict

import numpy as np

from sim2real_ros.deployment.driver_settings import SINGLE_INTERFACE
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.doctor.survey import SENSORS, Diagnosis, Survey, listed, needed_sources
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.sensors import JointStateDecoder

DEGREES = math.degrees(1)
LEAST_TRAVEL = 0.05  # rad, or a tenth of it in m, before a joint's velocity is judged
WINDOW = 0.1  # s over which a change is compared with its rate
_TRACK_ROWS = ("time", "position", "velocity", "effort")
_POSITION = _TRACK_ROWS.index("position")
_EFFORT = _TRACK_ROWS.index("effort")


def tracks(survey: Survey, topic: str) -> dict[str, Array]:
    """Return each joint's rows of time, position, velocity and effort on a topic. What is not sent is NaN."""
    found = defaultdict(list)
    decode = JointStateDecoder().decode
    for arrival, data in survey.messages[survey.resolve(topic)]:
        names, *rows, stamp = decode(data)
        columns = [row.tolist() if len(row) == len(names) else [math.nan] * len(names) for row in rows]
        for name, *values in zip(names, *columns, strict=True):
            found[name].append((stamp or arrival, *values))
    return {name: np.array(rows).T for name, rows in found.items()}


def agreement(time: Array, changes: Array, rates: Array) -> float | None:
    """Return the factor by which `rates` exceed the `changes` between samples, or None if they are unrelated."""
    windows = np.floor((time[1:] - time[0]) / WINDOW)
    starts = np.flatnonzero(np.diff(windows, prepend=-math.inf))
    integrated = (rates[1:] + rates[:-1]).T / 2 * np.diff(time)  # by the trapezoid rule
    moved = np.add.reduceat(changes, starts).ravel()
    implied = np.add.reduceat(integrated.T, starts).ravel()
    product = moved @ implied
    moved_squared = moved @ moved
    implied_squared = implied @ implied
    if not implied_squared:
        return 0.0
    correlated = product**2 > 0.6 * moved_squared * implied_squared
    return float(product / moved_squared) if correlated else None


def is_near_one(factor: float) -> bool:
    """Return whether a factor from `agreement` is close enough to 1 to show the same scale."""
    return 0.7 < factor < 1.4


def check_joints(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    """Add findings about the joints' names, missing values, ranges and velocities."""
    topics = deployment.settings.topics
    driver = deployment.settings.robot.driver
    seen = tracks(survey, topics.joint_states)
    if deployment.backend == HARDWARE and driver is not None and driver.type in SINGLE_INTERFACE:
        wanted = [driver.names.get(joint, joint) for joint in deployment.joints]
        reported = {
            name: track for topic in driver.state_topics for name, track in tracks(survey, topic).items()
        }
        _check_names(diagnosis, " or ".join(map(survey.resolve, driver.state_topics)), wanted, reported)
    else:
        _check_names(diagnosis, survey.resolve(topics.joint_states), list(deployment.joints), seen)
    for source in needed_sources(deployment):
        if source in ("current", "temperature"):
            _check_health(deployment, survey, diagnosis, source)
    seen = {name: seen[name] for name in deployment.joints if name in seen}
    fields = ["position", "velocity"]
    if "effort" in deployment.limits.needs or deployment.settings.robot.motors.current_from == "effort":
        fields.append("effort")
    for field in fields:
        row = _TRACK_ROWS.index(field)
        lacking = [name for name, track in seen.items() if not np.isfinite(track[row]).all()]
        if lacking:
            fix = f"Have the driver report {field}: in ros2_control, add that state interface."
            diagnosis.add("missing values", f"The {field} of {listed(lacking)} is absent or not finite.", fix)
    _check_ranges(deployment, diagnosis, seen)
    finite = {name: track for name, track in seen.items() if np.isfinite(track[:_EFFORT]).all()}
    _check_velocities(deployment, diagnosis, finite)


def _check_health(deployment: Deployment, survey: Survey, diagnosis: Diagnosis, source: str) -> None:
    """Add a finding if the topic of the motors' current or temperature leaves some joints out."""
    key, _ = SENSORS[source]
    topic = getattr(deployment.settings.topics, key)
    given = tracks(survey, topic)
    complete = {name for name, track in given.items() if np.isfinite(track[_EFFORT]).all()}
    lacking = [name for name in deployment.joints if name not in complete]
    if given and lacking:
        fix = f"Check robot.driver.{source}, or put each joint's value in the message's `effort`."
        diagnosis.add(
            "missing values", f"{survey.resolve(topic)} has no {source} for {listed(lacking)}.", fix
        )


def _check_names(diagnosis: Diagnosis, topic: str, wanted: list[str], seen: dict[str, Array]) -> None:
    missing = [name for name in wanted if name not in seen]
    spare = [name for name in seen if name not in wanted]
    if seen and missing:
        pairs = [
            f"{name}: {near}" for name in missing for near in difflib.get_close_matches(name, spare, n=1)
        ]
        fix = "Map the description's names to the hardware's in robot.driver.names"
        if pairs:
            fix += f", perhaps {{{listed(pairs)}}}."
        else:
            fix += f". It also has: {listed(spare) or 'no others'}."
        diagnosis.add("joint names", f"{topic} lacks {listed(missing)}.", fix)


def _check_ranges(deployment: Deployment, diagnosis: Diagnosis, seen: dict[str, Array]) -> None:
    limits = deployment.limits
    outside = []
    degrees = True
    for name, track in seen.items():
        index = deployment.joints.index(name)
        values = track[_POSITION]
        tolerance = limits.position_tolerance[index]
        low = limits.lower[index] - tolerance
        high = limits.upper[index] + tolerance
        if (values < low).any() or (values > high).any():
            worst = values[np.nanargmax(np.abs(values))]
            outside.append((name, worst))
            is_hinge = deployment.robot.joints[name].kind != "prismatic"
            if not (is_hinge and low <= worst / DEGREES <= high):
                degrees = False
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
        changes = changes * ~jumps
        travel = np.ptp(np.cumsum([0.0, *changes]))
        least = LEAST_TRAVEL * 0.1 if kind == "prismatic" else LEAST_TRAVEL
        factor = None
        if travel >= least and np.ptp(time):
            factor = agreement(time, changes, velocity)
        if factor is None:
            still.append(name)
        elif not is_near_one(factor):
            wrong[_velocity_fault(factor)].append(f"{name} ({factor:.3g}×)")
    for (check, fix), names in wrong.items():
        diagnosis.add(check, f"Velocity disagrees with the change of position: {listed(names)}.", fix)
    if still:
        diagnosis.unchecked.append(
            f"The velocity of {listed(still)}: move each by hand while the doctor listens."
        )


def _velocity_fault(factor: float) -> tuple[str, str]:
    """Return the name of the check and the fix, for velocities that are `factor` times what they should be."""
    if is_near_one(abs(factor) / DEGREES):
        return "degrees", "The velocities are in °/s. Have the driver publish rad/s."
    if is_near_one(abs(factor) * DEGREES):
        return "degrees", "The positions are in degrees. Have the driver publish radians."
    if factor < 0:
        return (
            "velocity sign",
            "Negate the velocity in the driver. The PD law's damping would pump energy in.",
        )
    return "velocity scale", "Report the velocity on the same side of the gearbox as the position, in rad/s."
