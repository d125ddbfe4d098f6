"""Resolve the `safety` section against the robot and the contract, refusing what cannot be safe.

Arrays have shape (joints,), in the order of `policy.joints`, in SI units and °C.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.deployment.collision_model import resolve_collisions
from sim2real_ros.deployment.estimation import resolve_estimator
from sim2real_ros.deployment.joint_roles import Mask, find_free_targets, find_grips, find_servos
from sim2real_ros.deployment.posture_limits import resolve_postures
from sim2real_ros.deployment.servos import (
    find_followers,
    find_stiff_servos,
    resolve_smoothing,
    with_smoothed_braking,
)
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import NO_RANGE, Robot
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.motors import Motors
from sim2real_ros.robot.quantities import Array, frozen, per_joint
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.limits import SafetyLimits, TemperatureLevels
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.safety.settings import EnvelopeSettings, ZoneSettings
from sim2real_ros.safety.zones import Zone

# The defaults of what the `safety` section leaves out.
STOPPING_TIME = 0.05  # s from full speed to rest
LONGEST_COMMAND_PERIOD = 0.02  # s
TIMEOUT_PERIODS = 5  # of the policy for the command timeout, and of the supervisor for the deadman's
SHORTEST_TIMEOUT = 0.1  # s
POWERED_SCALE = 1.0  # of the robot's limits
TETHERED_SCALE = 0.5  # of the powered envelope
POSITION_TOLERANCE = 0.1  # rad
SLIDE_POSITION_TOLERANCE = 0.005  # m
RUNAWAY_DISTANCE = 2.0  # rad past the range. A slide has its whole travel.
WARN_BELOW_TRIP = 20  # K
DERATE_BELOW_TRIP = 10  # K
RESET_BELOW_TRIP = 10  # K

OVERREACH = 5.0  # see `Envelope.overreach`
SLIDE_LENGTH_SCALE = 0.1  # m that a slide takes for each radian of a tolerance
_MOST_CYCLES_PER_STEP = 0.25  # an oscillation is seen only with four samples of each cycle
_MOST_JOINTS_NAMED = 4  # in an error


class _JointLimits(NamedTuple):
    """What the robot's description says of the policy's joints. A limit that it lacks is infinite."""

    lower: Array
    upper: Array
    velocity: Array
    effort: Array
    acceleration: Array
    continuous: Mask
    slides: Mask


def resolve_limits(
    settings: DeploymentSettings,
    robot: Robot,
    policy_needs: frozenset[str],
    names: tuple[str, ...],
    file: Where,
) -> SafetyLimits:
    """Return every number that the supervisor works with. Raise InputError for a setting that cannot be safe.

    `policy_needs` are the fields of the state that the observation reads, and `names` are its entries.
    `file` is the deployment's place, for errors.
    """
    safety = settings.safety
    policy = settings.policy
    joints = policy.joints
    where = file / "safety"

    described = _described_limits(robot, joints)
    _check_description(settings, robot, described, file)

    # Gains.
    kp = policy.kp.resolve(joints)
    kd = policy.kd.resolve(joints)
    safe_kp, safe_kd = _safe_gains(settings, kp, kd, described.continuous, where / "safe_state")
    stiff = find_stiff_servos(settings)
    safe_kp = np.where(stiff, kp, safe_kp)
    safe_kd = np.where(stiff, kd, safe_kd)

    # Timing.
    command_period = _command_period(settings, where / "command_period")
    command_timeout = safety.timeouts.command or _default_timeout(policy.period)
    deadman_timeout = safety.timeouts.deadman or _default_timeout(command_period)

    # Braking, and which targets may pass the range.
    deceleration = _deceleration(settings, described)
    servos = find_servos(settings)
    free_targets = find_free_targets(settings, servos, where / "targets")
    # The position error at which a free target asks for the whole effort. The effort limit guards up to there.
    full_effort_error = np.divide(described.effort, kp, out=np.zeros_like(kp), where=free_targets & (kp > 0))

    # Envelopes, from the widest to the narrowest.
    slew = described.velocity
    if robot.floating:
        # A leg's target makes its torque, so it may swing from one effort limit to the other in a period.
        slew = slew + 2 * full_effort_error / policy.period
    widest = Envelope(
        lower=described.lower,
        upper=described.upper,
        velocity=described.velocity,
        effort=described.effort,
        slew=slew,
        kp=np.maximum(kp, safe_kp),
        kd=np.maximum(kd, safe_kd),
        deceleration=deceleration,
        brake_kd=safe_kd,
        latency=_braking_latency(settings, kp, command_period, deadman_timeout),
        overreach=np.where(free_targets, OVERREACH, 0.0),
        stiff=stiff,
    )
    powered = _powered_envelope(safety.envelopes.powered, widest, joints, where / "envelopes.powered")
    smoothing = resolve_smoothing(settings, robot, powered, command_period, file)
    powered = with_smoothed_braking(powered, smoothing)
    tethered = _tethered_envelope(
        safety.envelopes.tethered, powered, widest, joints, where / "envelopes.tethered"
    )

    # Interlocks.
    motors = Motors.resolve(settings.robot.motors, joints, file / "robot.motors")
    temperature = _temperature_levels(settings, motors, where / "temperature")
    zones = _zones(settings, robot, powered.deceleration, where / "zones")
    grips = find_grips(settings, robot, where / "safe_state.grip")
    default_tolerance = np.where(described.slides, SLIDE_POSITION_TOLERANCE, POSITION_TOLERANCE)

    # What must be measured.
    needs = policy_needs | _interlock_needs(settings, motors, temperature, zones)
    task_needs = _task_needs(settings)
    estimator = resolve_estimator(settings, robot, needs | task_needs, file)
    estimate_modes: frozenset[Mode] = frozenset()
    if estimator is not None:
        estimate_modes = _modes_that_read_velocity(needs, task_needs, settings.gates.first_task_mode)
        needs = estimator.measured(needs)
        task_needs = estimator.measured(task_needs)

    limits = SafetyLimits(
        settings=safety,
        joints=joints,
        floating=robot.floating,
        default_pose=policy.default_pose.resolve(joints),
        continuous=frozen(described.continuous),
        length_scale=np.where(described.slides, SLIDE_LENGTH_SCALE, 1.0),
        lower=described.lower,
        upper=described.upper,
        position_tolerance=per_joint(safety.position_tolerance, joints, default_tolerance),
        runaway=per_joint(safety.runaway, joints, _default_runaway(described, full_effort_error)),
        tethered=tethered,
        powered=powered,
        safe_kp=safe_kp,
        safe_kd=safe_kd,
        grips=grips,
        servos=servos,
        hold_inside=_hold_inside(settings, kp, servos, free_targets),
        brakes_carry_load=settings.version > 1,
        times_overspeed=settings.version > 1,
        policy_period=policy.period,
        command_period=command_period,
        command_timeout=command_timeout,
        deadman_timeout=deadman_timeout,
        needs=needs,
        task_needs=task_needs,
        first_task_mode=settings.gates.first_task_mode,
        observation_names=names,
        camera_names=tuple(sorted(policy.cameras)),
        motors=motors,
        temperature=temperature,
        tracking=safety.tracking.error.resolve(joints, math.inf) if safety.tracking else None,
        oscillation=safety.oscillation.velocity.resolve(joints, math.inf) if safety.oscillation else None,
        zones=zones,
        postures=resolve_postures(settings, robot, file),
        collisions=resolve_collisions(settings, robot, where),
        estimator=estimator,
        estimate_modes=estimate_modes,
        chunk_lifetime=policy.action.chunk.lifetime * policy.period,
        chunk_cover=policy.action.chunk.cover * policy.period,
        smoothing=smoothing,
        followers=find_followers(settings, grips, where / "following"),
    )
    _check_interlocks(limits, where)
    return limits


def _refuse(broken: Mask, joints: Sequence[str], where: Where, cause: str) -> None:
    """Raise an InputError that names the first `broken` joints, if there are any."""
    if broken.any():
        named = np.array(joints)[broken][:_MOST_JOINTS_NAMED]
        raise where.error(f"{cause} (see {', '.join(named)})")


def _described_limits(robot: Robot, names: Sequence[str]) -> _JointLimits:
    joints = [robot.joints[name] for name in names]
    return _JointLimits(
        lower=frozen([joint.lower for joint in joints]),
        upper=frozen([joint.upper for joint in joints]),
        velocity=frozen([joint.velocity for joint in joints]),
        effort=frozen([joint.effort for joint in joints]),
        acceleration=frozen([joint.acceleration for joint in joints]),
        continuous=np.array([joint.kind == "continuous" for joint in joints]),
        slides=np.array([joint.kind == "prismatic" for joint in joints]),
    )


def _check_description(
    settings: DeploymentSettings, robot: Robot, described: _JointLimits, file: Where
) -> None:
    """Refuse a joint with no velocity or effort limit, and a default pose outside the range."""
    joints = settings.policy.joints
    for name, limit in (("velocity", described.velocity), ("effort", described.effort)):
        cause = f"{robot.path.name} gives no {name} limit. Give one here or in a joint_limits file"
        _refuse(np.isinf(limit), joints, file / "robot.limits" / name, cause)

    default_pose = settings.policy.default_pose.resolve(joints)
    outside = (default_pose < described.lower) | (default_pose > described.upper)
    _refuse(
        outside & (described.lower == described.upper), joints, file / "policy.joints", f"a joint {NO_RANGE}"
    )
    cause = "lies outside the joint's range, which is in rad or m"
    _refuse(outside, joints, file / "policy.default_pose", cause)


def _safe_gains(
    settings: DeploymentSettings, kp: Array, kd: Array, continuous: Mask, where: Where
) -> tuple[Array, Array]:
    """Return the safe state's kp and kd. By default they are the policy's, with no kp if it damps."""
    safe = settings.safety.safe_state
    joints = settings.policy.joints
    holds = safe.kind == "hold"
    if not holds and safe.kp is not None:
        raise (where / "kp").error("has no meaning when the safe state is `damp`")
    if safe.when_hot == "lower" and (not holds or settings.safety.temperature is None):
        raise (where / "when_hot").error("needs the safe state `hold`, and safety.temperature")

    safe_kp = per_joint(safe.kp, joints, kp if holds else 0.0)
    safe_kd = per_joint(safe.kd, joints, kd)
    _refuse(safe_kd == 0, joints, where / "kd", "is required where the policy's kd is 0")
    if holds:  # only a wheel may go without a spring
        _refuse((safe_kp == 0) & ~continuous, joints, where / "kp", "must be above 0 to hold a joint")
    return safe_kp, safe_kd


def _command_period(settings: DeploymentSettings, where: Where) -> float:
    policy_period = settings.policy.period
    period = settings.safety.command_period or min(policy_period, LONGEST_COMMAND_PERIOD)
    if period > policy_period:
        raise where.error(f"must not be longer than the policy's period, {policy_period:g} s")
    return period


def _default_timeout(period: float) -> float:
    return max(TIMEOUT_PERIODS * period, SHORTEST_TIMEOUT)


def _deceleration(settings: DeploymentSettings, described: _JointLimits) -> Array:
    """Return how hard each joint can brake: as given, or else its acceleration limit, or else a default."""
    has_limit = np.isfinite(described.acceleration)
    default = np.where(has_limit, described.acceleration, described.velocity / STOPPING_TIME)
    return per_joint(settings.safety.braking.deceleration, settings.policy.joints, default)


def _braking_latency(
    settings: DeploymentSettings, kp: Array, command_period: float, deadman_timeout: float
) -> Array | float:
    """Return how long a joint may go on at its speed before it begins to brake, in s."""
    if settings.safety.braking.latency is not None:
        return settings.safety.braking.latency
    # With no spring to stop it, a joint runs on under the last command until the deadman acts.
    runs_on = (kp == 0) & (settings.version > 1)
    return np.where(runs_on, command_period + deadman_timeout, command_period)


def _powered_envelope(
    given: EnvelopeSettings, widest: Envelope, joints: Sequence[str], where: Where
) -> Envelope:
    """Return the powered envelope. Its targets may lie or move past the robot's limits, and nothing else may."""
    envelope = _with_rates(widest, given, POWERED_SCALE, joints)
    cause = "is over the robot's limit"
    _refuse(envelope.velocity > widest.velocity, joints, where / "velocity", cause)
    _refuse(envelope.effort > widest.effort, joints, where / "effort", cause)
    return _with_margin(envelope, given, widest, joints, where)


def _tethered_envelope(
    given: EnvelopeSettings, powered: Envelope, widest: Envelope, joints: Sequence[str], where: Where
) -> Envelope:
    """Return the tethered envelope, which lies wholly inside the powered one."""
    envelope = _with_rates(powered, given, TETHERED_SCALE, joints)
    cause = "is over the powered envelope's"
    _refuse(envelope.velocity > powered.velocity, joints, where / "velocity", cause)
    _refuse(envelope.effort > powered.effort, joints, where / "effort", cause)
    _refuse(envelope.slew > powered.slew, joints, where / "slew", cause)

    envelope = _with_margin(envelope, given, widest, joints, where)
    cause = "is under the powered envelope's"
    _refuse(envelope.lower < powered.lower, joints, where / "position_margin", cause)
    return envelope


def _with_rates(
    outer: Envelope, given: EnvelopeSettings, default_scale: float, joints: Sequence[str]
) -> Envelope:
    """Return `outer` with the given velocity, effort and slew. One that is not given is a share of `outer`'s."""
    scale = given.scale or default_scale
    return dataclasses.replace(
        outer,
        velocity=per_joint(given.velocity, joints, outer.velocity * scale),
        effort=per_joint(given.effort, joints, outer.effort * scale),
        slew=per_joint(given.slew, joints, outer.slew * scale),
    )


def _with_margin(
    envelope: Envelope, given: EnvelopeSettings, widest: Envelope, joints: Sequence[str], where: Where
) -> Envelope:
    """Return `envelope` with the given position margin, which counts from the ends of the joint's own range."""
    margin = per_joint(given.position_margin, joints, math.nan)
    not_given = np.isnan(margin)
    lower = np.where(not_given, envelope.lower, widest.lower + margin)
    upper = np.where(not_given, envelope.upper, widest.upper - margin)
    _refuse(lower > upper, joints, where / "position_margin", "leaves no range")
    return dataclasses.replace(envelope, lower=lower, upper=upper)


def _default_runaway(described: _JointLimits, full_effort_error: Array) -> Array:
    """Return how far past the range a target may be requested. A free one gets up to half a turn more."""
    travel = described.upper - described.lower
    distance = np.where(described.slides, travel, RUNAWAY_DISTANCE)
    return distance + np.minimum(full_effort_error, math.pi)


def _hold_inside(settings: DeploymentSettings, kp: Array, servos: Mask, free_targets: Mask) -> Mask:
    """Return the joints whose hold must keep its target in the range, as the policy's targets must."""
    action = settings.policy.action
    policy_gives_efforts = action.type == "effort" or "effort" in action.types.values()
    takes_no_target = (kp == 0) | (policy_gives_efforts & ~servos)
    return ~(free_targets | takes_no_target)


def _temperature_levels(
    settings: DeploymentSettings, motors: Motors, where: Where
) -> TemperatureLevels | None:
    given = settings.safety.temperature
    joints = settings.policy.joints
    if given is None:
        return None
    trip = given.trip.resolve(joints)
    derate = per_joint(given.derate, joints, trip - DERATE_BELOW_TRIP)
    reset = per_joint(given.reset, joints, trip - RESET_BELOW_TRIP)
    warn = per_joint(given.warn, joints, np.minimum(trip - WARN_BELOW_TRIP, derate))
    _refuse((warn > derate) | (derate >= trip), joints, where, "needs warn ≤ derate < trip")
    _refuse(reset >= trip, joints, where / "reset", "must be under trip")

    uses_sensor = given.source in ("sensor", "both")
    uses_model = given.source in ("model", "both")
    if uses_model:
        cause = "needs the thermal figures of robot.motors"
        _refuse(np.isnan(motors.resistance), joints, where / "source", cause)
    return TemperatureLevels(warn, derate, trip, reset, uses_sensor, uses_model, given.horizon)


def _zones(settings: DeploymentSettings, robot: Robot, deceleration: Array, where: Where) -> tuple[Zone, ...]:
    joints = settings.policy.joints
    if settings.version == 1:  # only the lookahead counts, and no braking distance
        deceleration = np.full(len(joints), math.inf)
    zones = []
    for index, zone in enumerate(settings.safety.zones):
        if np.greater_equal(zone.min, zone.max).any():
            raise (where / index).error("min must be under max on every axis")
        if zone.has_ball:
            zones.append(_zone(zone, robot, joints, deceleration, where / index))
    return tuple(zones)


def _zone(zone: ZoneSettings, robot: Robot, joints: Sequence[str], deceleration: Array, where: Where) -> Zone:
    bounds_the_base = zone.frame is None
    if bounds_the_base and zone.space == "base":
        raise (where / "space").error(
            "the base never moves in its own frame: name a `frame`, or use odometry"
        )
    chain = Chain(robot, zone.frame or robot.base, joints, where / "frame")
    return Zone(zone, chain, zone.in_odometry, deceleration)


def _interlock_needs(
    settings: DeploymentSettings, motors: Motors, temperature: TemperatureLevels | None, zones: Sequence[Zone]
) -> set[str]:
    """Return the fields of the state that the interlocks read."""
    safety = settings.safety
    needs = {"position", "velocity"}
    has_current_limit = not np.isnan(motors.peak_current).all()
    has_winding_model = temperature is not None and temperature.model
    if has_current_limit or has_winding_model:
        needs.add("current")
    if temperature is not None and temperature.sensor:
        needs.add("temperature")
    if safety.voltage is not None:
        needs.add("voltage")
    if safety.tilt is not None or settings.postures is not None:
        needs.add("orientation")
    if any(zone.in_odometry for zone in zones):
        needs.update(("base_position", "base_orientation", "linear_velocity"))
    return needs


def _task_needs(settings: DeploymentSettings) -> frozenset[str]:
    """Return the fields of the state that judge the task."""
    task = settings.gates.task
    if task is not None and task.type == "velocity":
        return frozenset({"linear_velocity", "angular_velocity"})
    return frozenset()


def _modes_that_read_velocity(
    needs: frozenset[str], task_needs: frozenset[str], first_task_mode: Mode
) -> frozenset[Mode]:
    if "linear_velocity" in needs:
        return frozenset(Mode)
    if "linear_velocity" in task_needs:
        return frozenset(mode for mode in Mode if mode >= first_task_mode)
    return frozenset()


def _check_interlocks(limits: SafetyLimits, where: Where) -> None:
    """Refuse settings that would leave an interlock unable to trip, or always tripping."""
    safety = limits.settings
    past_lower = limits.powered.lower < limits.lower - limits.runaway
    past_upper = limits.powered.upper > limits.upper + limits.runaway
    cause = "lets targets lie further past the range than safety.runaway does"
    _refuse(past_lower | past_upper, limits.joints, where / "envelopes.powered.position_margin", cause)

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
    if safety.oscillation is not None:
        cycles_per_step = safety.oscillation.frequency * limits.command_period
        if cycles_per_step > _MOST_CYCLES_PER_STEP:
            raise (where / "oscillation.frequency").error(
                f"cannot be seen at a command period of {limits.command_period:g} s: "
                f"the most is {_MOST_CYCLES_PER_STEP / limits.command_period:g} Hz"
            )
