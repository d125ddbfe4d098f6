"""Drills of what the robot reports: missing, stale, frozen, not a number, or out of bounds."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from sim2real_ros.lab.drill.result import DrillResult, not_applicable
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY
from sim2real_ros.robot.state import SOURCE_OF, SOURCES, RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.following import IGNORED, LAG
from sim2real_ros.safety.settings import TrackingSettings
from sim2real_ros.safety.zones import Zone
from sim2real_ros.sim.sensors import SLOW_PERIOD, Readings

_POSES_TRIED = 3000  # in the search for one that crosses a zone


def set_joint(row: int, joint: Any, value: Any, readings: Readings) -> None:
    """Overwrite the reading of one joint, or of a slice of them. `row` is POSITION, VELOCITY or EFFORT."""
    assert readings.joints is not None
    readings.joints[row, joint] = value


def _silence(source: str, readings: Readings) -> None:
    setattr(readings, source, None)


def silent_sources(stage: Stage) -> Iterator[DrillResult]:
    """Check that each needed sensor bars arming if it never reports, and stops the run if it falls silent."""
    limits = stage.deployment.limits
    timeouts = stage.deployment.limits.settings.timeouts
    needed = sorted({SOURCE_OF[field] for field in limits.needs})
    for source in (SOURCES[index] for index in needed):
        if source == "current" and stage.deployment.settings.robot.motors.current_from == "effort":
            continue  # it comes and goes with the joint states
        rig = stage.fresh()
        rig.alter_readings = functools.partial(_silence, source)
        yield rig.expect_refusal(f"no {source} data has ever come", Fault.NO_DATA)
        slow = source in ("temperature", "voltage")
        rig = stage.still() if slow else stage.running()
        rig.alter_readings = functools.partial(_silence, source)
        timeout = timeouts.slow_state if slow else timeouts.state
        yield rig.expect_stop(f"the {source} data stops", Fault.STALE_STATE, timeout)


def bad_contents(stage: Stage) -> Iterator[DrillResult]:
    """Check that frozen or NaN joint states stop the run, and that NaN in an unused field does not."""
    limits = stage.deployment.limits
    rig = stage.still()
    last = stage.robot.read()
    assert last.joints is not None
    last.joints[VELOCITY] = 0.01  # frozen in mid-motion
    last.joints[EFFORT] = 0.0
    rig.alter_readings = lambda readings: setattr(readings, "joints", copy.copy(last.joints))
    detection = limits.settings.timeouts.state + limits.command_period
    yield rig.expect_stop("joint states keep coming, frozen", Fault.FROZEN_STATE, detection)

    rig = stage.running()
    rig.alter_readings = functools.partial(set_joint, POSITION, 0, math.nan)
    yield rig.expect_stop("NaN in a joint's position", Fault.NON_FINITE_STATE)

    def spoil_unused(readings: Readings) -> None:
        needs = limits.needs_in(Mode.POWERED)
        current_from_effort = "current" in needs and readings.current is None
        if "effort" not in needs and not current_from_effort:
            set_joint(EFFORT, slice(None), math.nan, readings)
        if readings.imu is not None and "linear_acceleration" not in needs:
            orientation, angular_velocity, _ = readings.imu
            readings.imu = (orientation, angular_velocity, (math.nan,) * 3)

    rig = stage.running()
    rig.alter_readings = spoil_unused
    yield rig.expect_to_go_on("NaN in the fields that nothing uses", 0.3)


def joint_bounds(stage: Stage) -> Iterator[DrillResult]:
    """Check that a joint past its position or speed limit stops the run."""
    limits = stage.deployment.limits
    name = "a joint passes its position limit"
    bounded = np.flatnonzero(np.isfinite(limits.upper))
    if bounded.size:
        rig = stage.still()
        joint = bounded[0]
        beyond = (limits.upper + limits.position_tolerance)[joint] + 0.001
        rig.alter_readings = functools.partial(set_joint, POSITION, joint, beyond)
        yield rig.expect_stop(name, Fault.POSITION)
    else:
        yield not_applicable(name, "no joint has one")
    rig = stage.still()
    too_fast = -1.01 * limits.settings.overspeed * limits.powered.velocity[0]
    rig.alter_readings = functools.partial(set_joint, VELOCITY, 0, too_fast)
    yield rig.expect_stop("a joint overspeeds", Fault.OVERSPEED, limits.settings.overspeed_patience)


def joint_behaviour(stage: Stage) -> Iterator[DrillResult]:
    """Check that a blocked or oscillating joint stops the run."""
    limits = stage.deployment.limits
    settings = stage.deployment.limits.settings
    if limits.followers.any():
        yield _servo_that_does_not_follow(stage)
    if limits.tracking is None or settings.tracking is None:
        yield not_applicable("a joint is blocked", "safety.tracking is not set")
    else:
        rig = stage.still()
        joint = int(np.where(rig.supervisor.applied[KP] > 0, limits.tracking, math.inf).argmin())
        here = rig.state.position[joint]
        error = 1.2 * limits.tracking[joint]
        more_room_above = limits.upper[joint] - here > here - limits.lower[joint]
        target = here + error if more_room_above else here - error
        rig.alter_request = lambda _, command: command[POSITION].put(joint, target)
        detection = limits.policy_period + error / limits.powered.slew[joint] + settings.tracking.duration
        yield rig.expect_stop("a joint is blocked", Fault.TRACKING, detection + limits.command_period)
    if limits.oscillation is None or settings.oscillation is None:
        yield not_applicable("a joint oscillates", "safety.oscillation is not set")
    else:
        rig = stage.still()
        joint = int(limits.oscillation.argmin())
        swing = 1.05 * limits.oscillation[joint]
        rate = 2 * math.pi * 1.3 * settings.oscillation.frequency
        rig.alter_readings = lambda readings: set_joint(
            VELOCITY, joint, math.copysign(swing, math.sin(rate * rig.now())), readings
        )
        yield rig.expect_stop("a joint oscillates", Fault.OSCILLATION, settings.oscillation.window + 0.1)


def _servo_that_does_not_follow(stage: Stage) -> DrillResult:
    limits = stage.deployment.limits
    rig = stage.still()
    joint = int(limits.followers.argmax())
    here = rig.state.position[joint]
    # Only a target that moves on from where it stood shows that a joint ignores it.
    was = rig.supervisor.applied[POSITION, joint]
    error = 2 * IGNORED * limits.length_scale[joint] + abs(was - here)
    more_room_above = limits.upper[joint] - here > here - limits.lower[joint]
    target = here + error if more_room_above else here - error
    rig.alter_request = lambda _, command: command[POSITION].put(joint, target)
    on_its_way = 2 * error / limits.powered.slew[joint] + np.max(limits.powered.latency)
    on_its_way += 2 * math.sqrt(error / limits.powered.deceleration[joint])
    duration = (limits.settings.tracking or TrackingSettings).duration
    detection = limits.policy_period + on_its_way + LAG + duration
    return rig.expect_stop("a servo does not follow", Fault.TRACKING, float(detection))


def base(stage: Stage) -> Iterator[DrillResult]:
    """Check that a tipped base, and a battery voltage outside its limits, stop the run."""
    settings = stage.deployment.limits.settings
    if settings.tilt is None:
        yield not_applicable("the base tips over", "safety.tilt is not set")
    else:
        rig = stage.still()
        tipped = euler2quat(min(settings.tilt + 0.4, math.pi), 0, 0)
        rig.alter_readings = functools.partial(_turn_imu, tipped)
        yield rig.expect_stop("the base tips over", Fault.TILT)
    for fault, word in ((Fault.UNDERVOLTAGE, "sags"), (Fault.OVERVOLTAGE, "surges")):
        if settings.voltage is None:
            yield not_applicable(f"the battery {word}", "safety.voltage is not set")
        else:
            rig = stage.still()
            volts = settings.voltage.min - 0.1 if fault is Fault.UNDERVOLTAGE else settings.voltage.max + 0.1
            rig.alter_readings = lambda readings, volts=volts: setattr(readings, "voltage", volts)
            yield rig.expect_stop(f"the battery {word}", fault, SLOW_PERIOD)


def _turn_imu(turn: Any, readings: Readings) -> None:
    if readings.imu is not None:
        orientation, angular_velocity, acceleration = readings.imu
        readings.imu = (qmult(turn, orientation), angular_velocity, acceleration)


def zones(stage: Stage) -> Iterator[DrillResult]:
    """Check that a state on the wrong side of each zone stops the run."""
    if not stage.deployment.settings.safety.zones:
        yield not_applicable("a zone is crossed", "safety.zones is empty")
    for zone in stage.deployment.limits.zones:
        name = f"the zone '{zone.settings.name}' is crossed"
        rig = stage.still()
        state = find_trespass(stage, zone, copy.deepcopy(rig.state.values))
        if state is None:
            yield not_applicable(name, "no pose within the joints' limits crosses it")
            continue
        rig.alter_readings = functools.partial(_move_to, state)
        yield rig.expect_stop(name, Fault.ZONE)


def _move_to(state: RobotState, readings: Readings) -> None:
    set_joint(POSITION, slice(None), state.position, readings)
    if readings.odometry is not None:
        _, orientation, velocity, angular_velocity = readings.odometry
        readings.odometry = (state.base_position, orientation, velocity, angular_velocity)


def find_trespass(stage: Stage, zone: Zone, values: Any) -> RobotState | None:
    """Return the state `values`, moved to the wrong side of `zone`. Return None if no such place is found."""
    limits = stage.deployment.limits
    rng = np.random.default_rng(0)
    box = zone.settings
    state = stage.deployment.new_state()
    state.values[:] = values
    for _ in range(_POSES_TRIED):
        if zone.in_odometry:
            state.base_position[:] = rng.uniform(np.subtract(box.min, 1), np.add(box.max, 1))
        else:
            state.position[:] = rng.uniform(
                np.maximum(limits.lower, -math.pi), np.minimum(limits.upper, math.pi)
            )
        if zone.check(state):
            return state
    return None


DRILLS = (silent_sources, bad_contents, joint_bounds, joint_behaviour, base, zones)
