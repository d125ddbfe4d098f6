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
from sim2real_ros.robot.command import KP, POSITION
from sim2real_ros.robot.state import SOURCE_OF, SOURCES, RobotState
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.zones import Zone
from sim2real_ros.sim.sensors import SLOW_PERIOD, Readings


def set_joint(row: int, joint: Any, value: Any, readings: Readings) -> None:
    """`row` is 0 for position, 1 for velocity and 2 for effort."""
    assert readings.joints is not None
    readings.joints[row, joint] = value


def _silence(source: str, readings: Readings) -> None:
    setattr(readings, source, None)


def silent_sources(stage: Stage) -> Iterator[DrillResult]:
    limits = stage.deployment.limits
    timeouts = stage.deployment.limits.settings.timeouts
    for source in (SOURCES[index] for index in sorted({SOURCE_OF[field] for field in limits.needs})):
        if source == "current" and stage.deployment.settings.robot.motors.current_from == "effort":
            continue  # it comes and goes with the joint states
        rig = stage.fresh()
        rig.tamper = functools.partial(_silence, source)
        yield rig.expect_refusal(f"no {source} data has ever come", Fault.NO_DATA)
        slow = source in ("temperature", "voltage")
        rig = stage.still() if slow else stage.running()
        rig.tamper = functools.partial(_silence, source)
        yield rig.expect_stop(
            f"the {source} data stops", Fault.STALE_STATE, timeouts.slow_state if slow else timeouts.state
        )


def bad_contents(stage: Stage) -> Iterator[DrillResult]:
    limits = stage.deployment.limits
    rig = stage.still()
    last = stage.robot.read()
    assert last.joints is not None
    last.joints[1:] = [[0.01], [0.0]]  # frozen in mid-motion
    rig.tamper = lambda readings: setattr(readings, "joints", copy.copy(last.joints))
    detection = limits.settings.timeouts.state + limits.command_period
    yield rig.expect_stop("joint states keep coming, frozen", Fault.FROZEN_STATE, detection)

    rig = stage.running()
    rig.tamper = functools.partial(set_joint, 0, 0, math.nan)
    yield rig.expect_stop("NaN in a joint's position", Fault.NON_FINITE_STATE)

    def spoil_unused(readings: Readings) -> None:
        if not {"effort", "current"} & limits.needs or readings.current is not None:
            set_joint(2, slice(None), readings.joints[2] if "effort" in limits.needs else math.nan, readings)  # type: ignore[index]
        if readings.imu is not None and "linear_acceleration" not in limits.needs:
            readings.imu = (*readings.imu[:2], (math.nan,) * 3)

    rig = stage.running()
    rig.tamper = spoil_unused
    yield rig.expect_to_go_on("NaN in the fields that nothing uses", 0.3)


def joint_bounds(stage: Stage) -> Iterator[DrillResult]:
    limits = stage.deployment.limits
    name = "a joint passes its position limit"
    bounded = np.flatnonzero(np.isfinite(limits.upper))
    if bounded.size:
        rig = stage.still()
        rig.tamper = functools.partial(
            set_joint, 0, bounded[0], (limits.upper + limits.position_tolerance)[bounded[0]] + 0.001
        )
        yield rig.expect_stop(name, Fault.POSITION)
    else:
        yield not_applicable(name, "no joint has one")
    rig = stage.still()
    rig.tamper = functools.partial(
        set_joint, 1, 0, -1.01 * limits.settings.overspeed * limits.powered.velocity[0]
    )
    yield rig.expect_stop("a joint overspeeds", Fault.OVERSPEED, limits.settings.overspeed_patience)


def joint_behaviour(stage: Stage) -> Iterator[DrillResult]:
    limits = stage.deployment.limits
    settings = stage.deployment.limits.settings
    if limits.tracking is None or settings.tracking is None:
        yield not_applicable("a joint is blocked", "safety.tracking is not set")
    else:
        rig = stage.still()
        joint = int(np.where(rig.supervisor.applied[KP] > 0, limits.tracking, math.inf).argmin())
        here = rig.state.position[joint]
        error = 1.2 * limits.tracking[joint]
        target = here + (error if limits.upper[joint] - here > here - limits.lower[joint] else -error)
        rig.twist = lambda _, command: command[POSITION].put(joint, target)
        detection = limits.policy_period + error / limits.powered.slew[joint] + settings.tracking.duration
        yield rig.expect_stop("a joint is blocked", Fault.TRACKING, detection + limits.command_period)
    if limits.oscillation is None or settings.oscillation is None:
        yield not_applicable("a joint oscillates", "safety.oscillation is not set")
    else:
        rig = stage.still()
        joint = int(limits.oscillation.argmin())
        swing = 1.05 * limits.oscillation[joint]
        rate = 2 * math.pi * 1.3 * settings.oscillation.frequency
        rig.tamper = lambda readings: set_joint(
            1, joint, math.copysign(swing, math.sin(rate * rig.now())), readings
        )
        yield rig.expect_stop("a joint oscillates", Fault.OSCILLATION, settings.oscillation.window + 0.1)


def base(stage: Stage) -> Iterator[DrillResult]:
    settings = stage.deployment.limits.settings
    if settings.tilt is None:
        yield not_applicable("the base tips over", "safety.tilt is not set")
    else:
        rig = stage.still()
        tipped = euler2quat(min(settings.tilt + 0.4, math.pi), 0, 0)
        rig.tamper = lambda r: setattr(r, "imu", r.imu and (qmult(tipped, r.imu[0]), *r.imu[1:]))
        yield rig.expect_stop("the base tips over", Fault.TILT)
    for fault, word, side in ((Fault.UNDERVOLTAGE, "sags", 0), (Fault.OVERVOLTAGE, "surges", 1)):
        if settings.voltage is None:
            yield not_applicable(f"the battery {word}", "safety.voltage is not set")
        else:
            rig = stage.still()
            volts = (settings.voltage.min - 0.1, settings.voltage.max + 0.1)[side]
            rig.tamper = lambda readings, volts=volts: setattr(readings, "voltage", volts)
            yield rig.expect_stop(f"the battery {word}", fault, SLOW_PERIOD)


def zones(stage: Stage) -> Iterator[DrillResult]:
    if not stage.deployment.limits.zones:
        yield not_applicable("a zone is crossed", "safety.zones is empty")
    for zone in stage.deployment.limits.zones:
        name = f"the zone '{zone.settings.name}' is crossed"
        rig = stage.still()
        state = find_trespass(stage, zone, copy.deepcopy(rig.state.values))
        if state is None:
            yield not_applicable(name, "no pose within the joints' limits crosses it")
            continue
        rig.tamper = functools.partial(_move_to, state)
        yield rig.expect_stop(name, Fault.ZONE)


def _move_to(state: RobotState, readings: Readings) -> None:
    set_joint(0, slice(None), state.position, readings)
    readings.odometry = readings.odometry and (state.base_position, *readings.odometry[1:])


def find_trespass(stage: Stage, zone: Zone, values: Any) -> RobotState | None:
    """The state `values`, moved to a place on the wrong side of `zone`."""
    limits = stage.deployment.limits
    rng = np.random.default_rng(0)
    box = zone.settings
    state = RobotState(len(limits.joints))
    state.values[:] = values
    for _ in range(3000):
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
