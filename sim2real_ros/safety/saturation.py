"""The one saturation function: on the robot, in simulation and in training."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntFlag

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, pd_effort
from sim2real_ros.robot.quantities import Array

_JUST_INSIDE = 1 - 1e-9  # so that rounding cannot leave a bounded effort over its bound
SAG_SHARE = 0.5  # The load is estimated from our own commands, so making up for all of it could oscillate.
APPROACH_TIME = (
    2.0  # latencies. A joint with no spring may not be driven so fast that it reaches an end sooner.
)


class Limit(IntFlag):
    """Which limits acted on a joint."""

    POSITION = 1
    VELOCITY = 2
    EFFORT = 4
    SLEW = 8
    GAIN = 16
    BRAKE = 32
    NON_FINITE = 64


@dataclass(frozen=True)
class Envelope:
    """Per-joint bounds on a command, in SI units. Only `lower`, `upper` and `deceleration` may be infinite."""

    lower: Array  # of the joint, and of its position target unless `overreach` lets that pass
    upper: Array
    velocity: Array  # of the velocity target
    effort: Array  # of the whole PD law, and of its feedforward
    slew: Array  # how fast the position target may move
    kp: Array
    kd: Array
    deceleration: Array  # what a joint can achieve when it brakes
    brake_kd: Array  # the least damping while it brakes; at most `kd`
    latency: Array | float  # s from a measurement to the motor's answer
    # How far the target may lie past an end of the range, per unit of the room that the joint has left before it.
    overreach: Array = field(default_factory=lambda: np.zeros(1))


def stopping_distance(velocity: Array, envelope: Envelope) -> Array:
    """How far a joint travels before it can be at rest, with the sign of its velocity."""
    return velocity * (envelope.latency + np.abs(velocity) / (2 * envelope.deceleration))


def saturate(
    request: Array,
    position: Array,
    velocity: Array,
    previous: Array,
    dt: float,
    envelope: Envelope,
    load: Array | None = None,
) -> tuple[Array, NDArray[np.int64]]:
    """The command nearest to `request` inside `envelope`, and the `Limit` flags of each joint.

    `request` is (5, …, joints). `previous` is the position target of `dt` seconds ago. Where bounds
    conflict, slew beats position and braking, so a target outside the range is walked in. Effort is met by
    lowering the gains.
    A joint with any non-finite input goes limp, but for its brake, and is flagged: a fault for the caller.
    `load` is the effort that each joint needs in order to stand still. Given it, a brake goes on carrying it,
    and a joint with no spring is eased toward the ends of its range.
    """
    known = np.isfinite(position) & np.isfinite(velocity)
    bad = ~(known & np.isfinite(request).all(axis=0) & np.isfinite(previous))
    previous = np.where(np.isfinite(previous), previous, 0.0)
    command = np.where(bad, 0.0, request)
    command[POSITION] = np.where(bad, previous, request[POSITION])
    position = np.where(known, position, 0.0)
    velocity = np.where(known, velocity, 0.0)
    flags = bad * int(Limit.NON_FINITE)

    def bound(row: int, low: Array | float, high: Array | float, limit: Limit) -> None:
        bounded = np.minimum(np.maximum(command[row], low), high)
        felt = row != POSITION or command[KP] > 0  # without a spring, the position target is idle
        flags[(bounded != command[row]) & felt] |= limit
        command[row] = bounded

    with np.errstate(all="ignore"):
        bound(KP, 0.0, envelope.kp, Limit.GAIN)
        bound(KD, 0.0, envelope.kd, Limit.GAIN)
        bound(POSITION, *_target_bounds(envelope.lower, envelope.upper, position, envelope), Limit.POSITION)
        bound(VELOCITY, -envelope.velocity, envelope.velocity, Limit.VELOCITY)
        bound(EFFORT, -envelope.effort, envelope.effort, Limit.EFFORT)

        # A moving joint's far limit comes closer by its stopping distance.
        travel = np.nan_to_num(stopping_distance(velocity, envelope))
        low = np.minimum(envelope.lower - np.minimum(travel, 0), envelope.upper)
        high = np.maximum(envelope.upper - np.maximum(travel, 0), envelope.lower)
        least, most = _target_bounds(low, high, position, envelope)
        if load is not None:
            sag = np.where(command[KP] > 0, SAG_SHARE * load / envelope.kp, 0.0)
            inward = np.clip(position + travel, envelope.lower, envelope.upper) - (position + travel)
            # The rest of the sag is made up for as far as the joint would pass the end.
            sag += np.clip(np.nan_to_num(inward), np.minimum(sag, 0), np.maximum(sag, 0))
            least, most = _less_sag(least, most, sag)
        bound(POSITION, least, most, Limit.BRAKE)
        rising = (travel > 0) & (position > high)
        falling = (travel < 0) & (position < low)
        if load is not None:  # it stays on for a joint that stands past the end, or the joint would creep out
            rising = known & (position + travel > envelope.upper)
            falling = known & (position + travel < envelope.lower)
        for row in (VELOCITY, EFFORT):
            bound(row, np.where(falling, 0.0, -np.inf), np.where(rising, 0.0, np.inf), Limit.BRAKE)

        reach = envelope.slew * (dt if dt > 0 else 0.0)
        first = previous - reach
        last = previous + reach
        bound(POSITION, first, last, Limit.SLEW)

        window = np.clip(least, first, last), np.clip(most, first, last)
        flags[_bound_effort(command, position, velocity, window, envelope.effort)] |= Limit.EFFORT

        # The brake's damping, as far as the effort limit lets it act. After it, so a second pass finds it done.
        unsprung = (rising | falling) & (command[KP] == 0) & (command[EFFORT] == 0)
        if unsprung.any():
            spare = envelope.effort * _JUST_INSIDE / np.abs(command[VELOCITY] - velocity)
            bound(KD, np.where(unsprung, np.minimum(envelope.brake_kd, spare), 0.0), np.inf, Limit.BRAKE)
            command[KD] *= np.abs(pd_effort(command, position, velocity)) <= envelope.effort  # overflow

        chosen = (command[KP] == 0) & known
        if load is not None and chosen.any():
            eased = _eased(command, position, velocity, (falling, rising), load, envelope)
            flags[(eased != command).any(axis=0) & chosen] |= Limit.BRAKE
            command[:, chosen] = eased[:, chosen]
    return command, flags


def _target_bounds(low: Array, high: Array, position: Array, envelope: Envelope) -> tuple[Array, Array]:
    """Where the target may lie, for a joint that must stay from `low` to `high`.

    The allowance shrinks with the joint's room, so the pull toward an end fades to nothing as it gets there.
    """
    free = envelope.overreach > 0
    least = np.where(free, low - envelope.overreach * np.maximum(position - low, 0), low)
    most = np.where(free, high + envelope.overreach * np.maximum(high - position, 0), high)
    return least, most


def _less_sag(least: Array, most: Array, sag: Array) -> tuple[Array, Array]:
    """Bring a target's bound in where a weight would pull the joint out past it."""
    return np.minimum(least + np.maximum(sag, 0), most), np.maximum(most + np.minimum(sag, 0), least)


def _eased(
    command: Array,
    position: Array,
    velocity: Array,
    braking: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    load: Array,
    envelope: Envelope,
) -> Array:
    """`command` for joints with no spring: their drive toward an end fades to `load` as their room runs out.

    A brake that only switched on and off would let each command between two brakings kick the joint onward.
    `braking` says which joints brake for their lower end, and which for their upper one.
    """
    falling, rising = braking
    _, target, feedforward, _, kd = command
    most = load + _drive_within(envelope.upper - position, command, envelope)
    least = load - _drive_within(position - envelope.lower, command, envelope)
    most = np.where(rising, np.minimum(load, 0.0), np.where(falling, np.inf, most))
    least = np.where(falling, np.maximum(load, 0.0), np.where(rising, -np.inf, least))
    # The effort limit comes first.
    limit = envelope.effort * _JUST_INSIDE
    most = np.maximum(most, kd * velocity - limit)
    least = np.minimum(least, kd * velocity + limit)

    # The velocity target gives way first, and the feedforward makes up what that cannot.
    eased = command.copy()
    wanted = np.clip(target, (least - feedforward) / kd, (most - feedforward) / kd)
    eased[VELOCITY] = np.where(kd > 0, np.clip(wanted, -envelope.velocity, envelope.velocity), target)
    drag = kd * eased[VELOCITY]
    rest = np.clip(np.clip(feedforward, least - drag, most - drag), -envelope.effort, envelope.effort)
    eased[EFFORT] = np.where((kd > 0) & (eased[VELOCITY] == wanted), feedforward, rest)

    # Rounding alone must not change a command, or put it over the effort limit.
    noise = (1 - _JUST_INSIDE) * (envelope.effort + np.abs(drag))
    felt = np.abs(eased[EFFORT] - feedforward + kd * (eased[VELOCITY] - target)) > noise
    bounded = np.abs(pd_effort(eased, position, velocity)) <= envelope.effort
    braking_fully = (falling | rising) & (
        np.abs(pd_effort(command, position, velocity)) > limit * _JUST_INSIDE
    )
    return np.where(felt & bounded & ~braking_fully, eased, command)


def _drive_within(room: Array, command: Array, envelope: Envelope) -> Array:
    """The effort, over the load, that would cover `room` in the approach time against the joint's damping."""
    damping = np.where(command[KD] > 0, command[KD], envelope.brake_kd)
    drive = damping * np.maximum(room, 0.0) / (APPROACH_TIME * envelope.latency)
    # A leg's feedforward carries the robot, and nothing estimates that load. So only a held joint's is eased.
    is_leg = (envelope.kp == 0) & (command[EFFORT] != 0)
    return np.where(is_leg | np.isnan(drive), np.inf, drive)


def _bound_effort(
    command: Array, position: Array, velocity: Array, window: tuple[Array, Array], limit: Array
) -> NDArray[np.bool_]:
    """Move the target first, since some drivers take nothing else. Lower the gains for what remains."""
    effort = pd_effort(command, position, velocity)
    over = ~(np.abs(effort) <= limit)
    if over.any():
        shifted = command[POSITION] - (effort - np.sign(effort) * limit * _JUST_INSIDE) / command[KP]
        command[POSITION] = np.where(
            over & np.isfinite(shifted), np.clip(shifted, *window), command[POSITION]
        )
        effort = np.abs(pd_effort(command, position, velocity))
        command[EFFORT:] *= np.where(effort <= limit, 1.0, np.nan_to_num(limit * _JUST_INSIDE / effort))
        command[EFFORT:] *= np.abs(pd_effort(command, position, velocity)) <= limit
    return over
