"""Resolve the `safety` section against the robot and the contract, refusing what cannot be safe."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.joint_roles import find_free_targets, find_grips, find_servos
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.motors import Motors
from sim2real_ros.robot.quantities import Array, frozen, per_joint
from sim2real_ros.safety.limits import SafetyLimits, TemperatureLevels
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.safety.settings import EnvelopeSettings, ZoneSettings
from sim2real_ros.safety.zones import Zone

STOPPING_TIME = 0.05  # s from full speed to rest, where no deceleration is given
OVERREACH = 5.0  # see `Envelope.overreach`


def resolve_limits(
    settings: DeploymentSettings,
    robot: Robot,
    policy_needs: frozenset[str],
    names: tuple[str, ...],
    file: Where,
) -> SafetyLimits:
    """`policy_needs` and `names` are the observation's state fields and its entries."""
    safety = settings.safety
    policy = settings.policy
    joints = settings.policy.joints
    where = file / "safety"
    own = {
        name: frozen([getattr(robot.joints[joint], name) for joint in joints])
        for name in ("lower", "upper", "velocity", "effort", "acceleration")
    }
    kinds = np.array([robot.joints[joint].kind for joint in joints])
    for name in ("velocity", "effort"):
        cause = f"{robot.path.name} gives no {name} limit. Give one here or in a joint_limits file"
        _refuse(np.isinf(own[name]), joints, file / "robot.limits" / name, cause)
    default_pose = policy.default_pose.resolve(joints)
    outside = (default_pose < own["lower"]) | (default_pose > own["upper"])
    _refuse(
        outside, joints, file / "policy.default_pose", "lies outside the joint's range, which is in rad or m"
    )

    kp = policy.kp.resolve(joints)
    kd = policy.kd.resolve(joints)
    safe_kp, safe_kd = _safe_gains(settings, kp, kd, kinds == "continuous", where / "safe_state")
    command_period = safety.command_period or min(policy.period, 0.02)
    if command_period > policy.period:
        raise (where / "command_period").error(
            f"must not be longer than the policy's period, {policy.period:g} s"
        )
    stated = np.where(np.isfinite(own["acceleration"]), own["acceleration"], own["velocity"] / STOPPING_TIME)
    deceleration = per_joint(safety.braking.deceleration, joints, stated)
    slides = kinds == "prismatic"
    servos = find_servos(settings)
    free = find_free_targets(settings, servos, where / "targets")
    # The stretch at which a free target asks for the whole effort. The effort limit guards up to there.
    stretch = np.divide(own["effort"], kp, out=np.zeros_like(kp), where=free & (kp > 0))
    # A leg's target makes its torque, so it may swing from one effort limit to the other in a period.
    slew = own["velocity"] + (2 * stretch / policy.period if robot.floating else 0.0)
    deadman_timeout = safety.timeouts.deadman or max(5 * command_period, 0.1)
    # With no spring to stop it, a joint runs on under the last command until the deadman acts.
    runs_on = (kp == 0) & (settings.version > 1)
    latency = command_period + runs_on * deadman_timeout
    whole = Envelope(
        lower=own["lower"],
        upper=own["upper"],
        velocity=own["velocity"],
        effort=own["effort"],
        slew=slew,
        kp=np.maximum(kp, safe_kp),
        kd=np.maximum(kd, safe_kd),
        deceleration=deceleration,
        brake_kd=safe_kd,
        latency=latency if safety.braking.latency is None else safety.braking.latency,
        overreach=np.where(free, OVERREACH, 0.0),
    )
    powered = _narrowed(whole, whole, safety.envelopes.powered, 1.0, joints, where / "envelopes.powered")
    tethered = _narrowed(powered, whole, safety.envelopes.tethered, 0.5, joints, where / "envelopes.tethered")

    motors = Motors.resolve(settings.robot.motors, joints, file / "robot.motors")
    temperature = _temperature(settings, motors, where / "temperature")
    braking = deceleration if settings.version > 1 else np.full(len(joints), math.inf)
    zones = tuple(
        _zone(zone, robot, joints, braking, where / "zones" / i) for i, zone in enumerate(safety.zones)
    )
    watched = {
        "current": not np.isnan(motors.peak_current).all() or (temperature is not None and temperature.model),
        "temperature": temperature is not None and temperature.sensor,
        "voltage": safety.voltage is not None,
        "orientation": safety.tilt is not None,
        **dict.fromkeys(("base_position", "base_orientation"), any(zone.in_odometry for zone in zones)),
        "linear_velocity": any(zone.in_odometry for zone in zones),
    }
    task = settings.gates.task
    judged = (
        {"linear_velocity", "angular_velocity"} if task is not None and task.type == "velocity" else set()
    )
    gives_efforts = "effort" in (policy.action.type, *policy.action.types.values())
    takes_no_target = (kp == 0) | (gives_efforts & ~servos)
    runaway = np.where(slides, own["upper"] - own["lower"], 2.0) + np.minimum(stretch, math.pi)
    limits = SafetyLimits(
        settings=safety,
        joints=joints,
        continuous=frozen(kinds == "continuous"),
        length_scale=np.where(slides, 0.1, 1.0),
        lower=own["lower"],
        upper=own["upper"],
        position_tolerance=per_joint(safety.position_tolerance, joints, np.where(slides, 0.005, 0.1)),
        runaway=per_joint(safety.runaway, joints, runaway),
        tethered=tethered,
        powered=powered,
        safe_kp=safe_kp,
        safe_kd=safe_kd,
        grips=find_grips(settings, robot, where / "safe_state.grip"),
        servos=servos,
        hold_inside=~(free | takes_no_target),
        brakes_carry_load=settings.version > 1,
        policy_period=policy.period,
        command_period=command_period,
        command_timeout=safety.timeouts.command or max(5 * policy.period, 0.1),
        deadman_timeout=deadman_timeout,
        needs=policy_needs | {"position", "velocity"} | {name for name, on in watched.items() if on},
        task_needs=frozenset(judged),
        observation_names=names,
        motors=motors,
        temperature=temperature,
        tracking=safety.tracking.error.resolve(joints, math.inf) if safety.tracking else None,
        oscillation=safety.oscillation.velocity.resolve(joints, math.inf) if safety.oscillation else None,
        zones=zones,
    )
    _check_plausible(limits, where)
    return limits


def _refuse(broken: NDArray[np.bool_], joints: Sequence[str], where: Where, cause: str) -> None:
    if broken.any():
        raise where.error(f"{cause} (see {', '.join(np.array(joints)[broken][:4])})")


def _safe_gains(
    settings: DeploymentSettings, kp: Array, kd: Array, continuous: NDArray[np.bool_], where: Where
) -> tuple[Array, Array]:
    safe = settings.safety.safe_state
    joints = settings.policy.joints
    if safe.kind == "damp" and safe.kp is not None:
        raise (where / "kp").error("has no meaning when the safe state is `damp`")
    if safe.when_hot == "lower" and (safe.kind == "damp" or settings.safety.temperature is None):
        raise (where / "when_hot").error("needs the safe state `hold`, and safety.temperature")
    safe_kp = per_joint(safe.kp, joints, kp if safe.kind == "hold" else 0.0)
    safe_kd = per_joint(safe.kd, joints, kd)
    _refuse(safe_kd == 0, joints, where / "kd", "is required where the policy's kd is 0")
    limp = (safe_kp == 0) & ~continuous & (safe.kind == "hold")
    _refuse(limp, joints, where / "kp", "must be above 0 to hold a joint")
    return safe_kp, safe_kd


def _narrowed(
    outer: Envelope,
    whole: Envelope,
    given: EnvelopeSettings,
    scale: float,
    joints: Sequence[str],
    where: Where,
) -> Envelope:
    """An envelope inside `outer`. Only the powered one may let targets lie or move past the robot's limits."""
    values = {
        name: per_joint(getattr(given, name), joints, getattr(outer, name) * (given.scale or scale))
        for name in ("velocity", "effort", "slew")
    }
    than = "the robot's limit" if outer is whole else "the powered envelope's"
    for name in ("velocity", "effort") if outer is whole else values:
        _refuse(values[name] > getattr(outer, name), joints, where / name, f"is over {than}")
    margin = per_joint(given.position_margin, joints, math.nan)
    lower = np.where(np.isnan(margin), outer.lower, whole.lower + margin)
    upper = np.where(np.isnan(margin), outer.upper, whole.upper - margin)
    _refuse(lower > upper, joints, where / "position_margin", "leaves no range")
    if outer is not whole:
        _refuse(lower < outer.lower, joints, where / "position_margin", f"is under {than}")
    return dataclasses.replace(
        outer,
        lower=lower,
        upper=upper,
        velocity=values["velocity"],
        effort=values["effort"],
        slew=values["slew"],
    )


def _temperature(settings: DeploymentSettings, motors: Motors, where: Where) -> TemperatureLevels | None:
    given = settings.safety.temperature
    joints = settings.policy.joints
    if given is None:
        return None
    trip = given.trip.resolve(joints)
    derate = per_joint(given.derate, joints, trip - 10)
    reset = per_joint(given.reset, joints, trip - 10)
    warn = per_joint(given.warn, joints, np.minimum(trip - 20, derate))
    _refuse((warn > derate) | (derate >= trip), joints, where, "needs warn ≤ derate < trip")
    _refuse(reset >= trip, joints, where / "reset", "must be under trip")
    model = given.source != "sensor"
    _refuse(
        model & np.isnan(motors.resistance),
        joints,
        where / "source",
        "needs the thermal figures of robot.motors",
    )
    return TemperatureLevels(warn, derate, trip, reset, given.source != "model", model, given.horizon)


def _zone(zone: ZoneSettings, robot: Robot, joints: Sequence[str], deceleration: Array, where: Where) -> Zone:
    if np.greater_equal(zone.min, zone.max).any():
        raise where.error("min must be under max on every axis")
    if zone.frame is None and zone.space == "base":
        raise (where / "space").error(
            "the base never moves in its own frame: name a `frame`, or use odometry"
        )
    chain = Chain(robot, zone.frame or robot.base, joints, where / "frame")
    return Zone(zone, chain, zone.space == "odometry" or zone.frame is None, deceleration)


def _check_plausible(limits: SafetyLimits, where: Where) -> None:
    """Settings that would leave an interlock unable to trip, or always tripping."""
    safety = limits.settings
    beyond = (limits.powered.lower < limits.lower - limits.runaway) | (
        limits.powered.upper > limits.upper + limits.runaway
    )
    cause = "lets targets lie further past the range than safety.runaway does"
    _refuse(beyond, limits.joints, where / "envelopes.powered.position_margin", cause)
    if safety.safe_state.when_hot == "lower":
        cause = "cannot lower a joint on a position or velocity interface, whose own controller holds it"
        _refuse(limits.servos, limits.joints, where / "safe_state.when_hot", cause)
    if safety.tilt is not None and safety.tilt >= math.pi:
        raise (where / "tilt").error(f"is in radians, so {safety.tilt:g} can never trip")
    if safety.voltage is not None and safety.voltage.min >= safety.voltage.max:
        raise (where / "voltage").error("min must be under max")
    if limits.command_timeout <= limits.policy_period:
        raise (where / "timeouts.command").error("must be longer than the policy's period")
    if limits.deadman_timeout <= 2 * limits.command_period:
        raise (where / "timeouts.deadman").error("must be longer than two command periods")
    if safety.oscillation is not None and safety.oscillation.frequency * limits.command_period > 0.25:
        raise (where / "oscillation.frequency").error(
            f"cannot be seen at a command period of {limits.command_period:g} s: "
            f"the most is {0.25 / limits.command_period:g} Hz"
        )
