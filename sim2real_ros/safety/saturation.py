"""The one saturation function: on the robot, in simulation and in training."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntFlag

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import clip
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, pd_effort
from sim2real_ros.robot.quantities import Array

# A share of a bound to aim for, so that rounding cannot leave a bounded effort over its bound.
JUST_INSIDE = 1 - 1e-9
ROUNDING = 1 - JUST_INSIDE
# Of a load's sag, the share that is always allowed for. The load is estimated from our own commands, so making up
# for all of it could oscillate.
SAG_SHARE = 0.5
# In latencies. A joint with no spring may not be driven so fast that it would reach an end sooner.
APPROACH_TIME = 2.0

_Mask = NDArray[np.bool_]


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
    """Bounds on a command, with shape (joints,), in SI units.

    Only `lower`, `upper` and `deceleration` may be infinite.
    """

    lower: Array  # of the joint, and of its position target unless `overreach` lets that pass
    upper: Array
    velocity: Array  # of the velocity target
    effort: Array  # of the whole PD law, and of its feedforward
    slew: Array  # how fast the position target may move
    kp: Array  # the policy's or the hold's, whichever is higher; 0 for a joint that never has a spring
    kd: Array
    deceleration: Array  # what a joint can achieve when it brakes
    brake_kd: Array  # the least damping while it brakes; at most `kd`
    latency: Array | float  # s from a measurement to the motor's answer
    # How far the target may lie past an end of the range, per unit of the room that the joint has left before it.
    overreach: Array = field(default_factory=lambda: np.zeros(1))
    # The position servos whose effort does not follow from kp and kd, so that no bound on it moves their target.
    stiff: _Mask = field(default_factory=lambda: np.zeros((), dtype=bool))

    @property
    def law_effort(self) -> Array:
        """Return the bound on the effort of the PD law, which a stiff servo does not run."""
        return np.where(self.stiff, np.inf, self.effort)


def stopping_distance(velocity: Array, envelope: Envelope) -> Array:
    """Return how far a joint travels before it can be at rest, in rad or m, with the sign of its velocity.

    distance = velocity · (latency + |velocity| / (2 · deceleration))
    """
    return velocity * (envelope.latency + np.abs(velocity) / (2 * envelope.deceleration))


def clip_between_zero_and(value: Array, bound: Array) -> Array:
    """Return `value`, clipped to lie between zero and `bound`, which may have either sign."""
    return clip(value, np.minimum(bound, 0), np.maximum(bound, 0))


def saturate(
    request: Array,
    position: Array,
    velocity: Array,
    previous: Array,
    dt: float,
    envelope: Envelope,
    load: Array | None = None,
) -> tuple[Array, NDArray[np.int64]]:
    """Return the command nearest to `request` inside `envelope`, and the `Limit` flags of each joint.

    The numbered steps below run in order. Where bounds conflict, slew beats position and braking, so a target
    outside the range moves in gradually. If the target cannot move far enough for the effort limit, the gains fall.

    A joint with any non-finite input goes limp, but for its brake, and is flagged: a fault for the caller.

    Args:
        request: The command that is asked for, with shape (5, …, joints). Any middle axes are a batch.
        position: Measured, in rad or m, with shape (…, joints).
        velocity: Measured, in rad/s or m/s, with shape (…, joints).
        previous: The position target of `dt` seconds ago, with shape (…, joints).
        dt: The time in which the target may have moved, in s.
        envelope: The bounds.
        load: The effort that each joint needs in order to stand still, in N·m or N. Given it, a brake goes on
            carrying it, and a joint with no spring is eased toward the ends of its range.
    """
    # 1. Replace what is not finite.
    state_known = np.isfinite(position) & np.isfinite(velocity)
    usable = state_known & np.isfinite(request).all(axis=0) & np.isfinite(previous)
    position = np.where(state_known, position, 0.0)
    velocity = np.where(state_known, velocity, 0.0)
    previous = np.where(np.isfinite(previous), previous, 0.0)
    command = np.where(usable, request, 0.0)
    command[POSITION] = np.where(usable, request[POSITION], previous)
    flags = np.where(usable, 0, int(Limit.NON_FINITE))

    def clamp(row: int, low: Array | float, high: Array | float, limit: Limit) -> None:
        """Clamp one row of `command`, and flag the joints that this changes."""
        clamped = np.minimum(np.maximum(command[row], low), high)
        changed = clamped != command[row]
        if row == POSITION:
            changed &= command[KP] > 0  # without a spring, the position target has no effect
        flags[changed] |= limit
        command[row] = clamped

    with np.errstate(all="ignore"):
        # 2. Clamp each row to its own bounds.
        clamp(KP, 0.0, envelope.kp, Limit.GAIN)
        clamp(KD, 0.0, envelope.kd, Limit.GAIN)
        least_target, most_target = _target_bounds(envelope.lower, envelope.upper, position, envelope)
        clamp(POSITION, least_target, most_target, Limit.POSITION)
        clamp(VELOCITY, -envelope.velocity, envelope.velocity, Limit.VELOCITY)
        clamp(EFFORT, -envelope.effort, envelope.effort, Limit.EFFORT)

        # 3. Brake. The end that a joint moves toward comes closer by its stopping distance.
        travel = np.nan_to_num(stopping_distance(velocity, envelope))
        low = np.minimum(envelope.lower - np.minimum(travel, 0), envelope.upper)
        high = np.maximum(envelope.upper - np.maximum(travel, 0), envelope.lower)
        least_target, most_target = _target_bounds(low, high, position, envelope)
        if load is None:
            brakes_at_lower = (travel < 0) & (position < low)
            brakes_at_upper = (travel > 0) & (position > high)
        else:
            stop_position = position + travel
            # The brake stays on for a joint that stands past the end, or the joint would creep out.
            brakes_at_lower = state_known & (stop_position < envelope.lower)
            brakes_at_upper = state_known & (stop_position > envelope.upper)
            sag = _sag(command[KP], load, stop_position, envelope)
            least_target, most_target = _narrow_for_sag(least_target, most_target, sag)
        clamp(POSITION, least_target, most_target, Limit.BRAKE)
        # Nothing may drive a braking joint on toward its end.
        least_drive = np.where(brakes_at_lower, 0.0, -np.inf)
        most_drive = np.where(brakes_at_upper, 0.0, np.inf)
        clamp(VELOCITY, least_drive, most_drive, Limit.BRAKE)
        clamp(EFFORT, least_drive, most_drive, Limit.BRAKE)

        # 4. Limit how fast the target moves.
        longest_step = envelope.slew * (dt if dt > 0 else 0.0)
        slew_low = previous - longest_step
        slew_high = previous + longest_step
        clamp(POSITION, slew_low, slew_high, Limit.SLEW)

        # 5. Limit the effort of the whole PD law. The target may move for that, within the bounds of steps 3 and 4.
        least_target = clip(least_target, slew_low, slew_high)
        most_target = clip(most_target, slew_low, slew_high)
        was_over = _limit_effort(command, position, velocity, least_target, most_target, envelope.law_effort)
        flags[was_over] |= Limit.EFFORT

        # 6. Damp a braking joint that nothing else slows, as far as the effort limit allows.
        # This comes after step 5, so that saturating the result again changes nothing.
        no_spring = command[KP] == 0
        needs_damping = (brakes_at_lower | brakes_at_upper) & no_spring & (command[EFFORT] == 0)
        if needs_damping.any():
            kd_at_effort_limit = envelope.effort * JUST_INSIDE / np.abs(command[VELOCITY] - velocity)
            brake_kd = np.minimum(envelope.brake_kd, kd_at_effort_limit)
            clamp(KD, np.where(needs_damping, brake_kd, 0.0), np.inf, Limit.BRAKE)
            # Only an overflow can leave the effort over its limit here.
            within_limit = _within_limit(command, position, velocity, envelope.law_effort)
            command[KD] *= np.where(within_limit, 1.0, 0.0)

        # 7. Ease a joint with no spring toward the ends of its range.
        easing = no_spring & state_known
        if load is not None and easing.any():
            eased = _ease(command, position, velocity, brakes_at_lower, brakes_at_upper, load, envelope)
            changed = (eased != command).any(axis=0)
            flags[changed & easing] |= Limit.BRAKE
            command[:, easing] = eased[:, easing]
    return command, flags


def _target_bounds(low: Array, high: Array, position: Array, envelope: Envelope) -> tuple[Array, Array]:
    """Return the least and the greatest target, for a joint that must stay from `low` to `high`.

    A target may pass an end by overreach · room, where room is what the joint has left before that end.
    So the pull toward an end fades to nothing as the joint gets there.
    """
    may_pass = envelope.overreach > 0
    room_below = np.maximum(position - low, 0)
    room_above = np.maximum(high - position, 0)
    least = np.where(may_pass, low - envelope.overreach * room_below, low)
    most = np.where(may_pass, high + envelope.overreach * room_above, high)
    return least, most


def _sag(kp: Array, load: Array, stop_position: Array, envelope: Envelope) -> Array:
    """Return by how much to allow for the load pulling each joint off its target, in rad or m.

    A positive sag is toward the lower end of the range.
    """
    sag = np.where(kp > 0, SAG_SHARE * load / envelope.kp, 0.0)
    # The rest of the sag is made up for as far as the joint would pass the end.
    back_into_range = clip(stop_position, envelope.lower, envelope.upper) - stop_position
    return sag + clip_between_zero_and(np.nan_to_num(back_into_range), sag)


def _narrow_for_sag(least: Array, most: Array, sag: Array) -> tuple[Array, Array]:
    """Return a target's bounds, brought in on the side where a weight would pull the joint out past them."""
    raised_least = least + np.maximum(sag, 0)
    lowered_most = most + np.minimum(sag, 0)
    return np.minimum(raised_least, most), np.maximum(lowered_most, least)


def _within_limit(command: Array, position: Array, velocity: Array, limit: Array) -> _Mask:
    """Return for which joints the effort of the PD law is within `limit`. NaN is not."""
    return np.abs(pd_effort(command, position, velocity)) <= limit


def _limit_effort(
    command: Array, position: Array, velocity: Array, least_target: Array, most_target: Array, limit: Array
) -> _Mask:
    """Change `command` in place to ask for no more effort than `limit`. Return which joints were over it."""
    effort = pd_effort(command, position, velocity)
    over = ~(np.abs(effort) <= limit)
    if not over.any():
        return over

    # Move the target first, since some drivers take nothing else.
    excess = effort - np.sign(effort) * limit * JUST_INSIDE
    target_at_limit = command[POSITION] - excess / command[KP]
    can_move = over & np.isfinite(target_at_limit)
    moved_target = clip(target_at_limit, least_target, most_target)
    command[POSITION] = np.where(can_move, moved_target, command[POSITION])

    # For what remains, scale down the feedforward, kp and kd together.
    remaining = np.abs(pd_effort(command, position, velocity))
    scale = np.nan_to_num(limit * JUST_INSIDE / remaining)
    command[EFFORT:] *= np.where(remaining <= limit, 1.0, scale)

    # If rounding or an overflow has left a joint over the limit even so, it goes limp.
    within_limit = _within_limit(command, position, velocity, limit)
    command[EFFORT:] *= np.where(within_limit, 1.0, 0.0)
    return over


def _ease(
    command: Array,
    position: Array,
    velocity: Array,
    brakes_at_lower: _Mask,
    brakes_at_upper: _Mask,
    load: Array,
    envelope: Envelope,
) -> Array:
    """Return `command` for joints with no spring, with their drive toward an end fading to `load` as they near it.

    The drive is the effort that a command gives a joint at rest: kd · velocity target + feedforward.
    A brake that only switched on and off would let each command between two brakings kick the joint onward.
    """
    velocity_target = command[VELOCITY]
    feedforward = command[EFFORT]
    kd = command[KD]

    # Bound the drive by the room that is left.
    least_drive = load - _approach_drive(position - envelope.lower, command, envelope)
    most_drive = load + _approach_drive(envelope.upper - position, command, envelope)
    # A braking joint may be driven away from its end freely...
    least_drive = np.where(brakes_at_upper, -np.inf, least_drive)
    most_drive = np.where(brakes_at_lower, np.inf, most_drive)
    # ...and never toward it. It goes on carrying a load that pulls it that way.
    least_drive = np.where(brakes_at_lower, np.maximum(load, 0.0), least_drive)
    most_drive = np.where(brakes_at_upper, np.minimum(load, 0.0), most_drive)
    # The effort limit comes first. The motor gives drive − kd · velocity.
    limit = envelope.effort * JUST_INSIDE
    least_drive = np.minimum(least_drive, kd * velocity + limit)
    most_drive = np.maximum(most_drive, kd * velocity - limit)

    # The velocity target gives way first.
    eased = command.copy()
    needed_target = clip(velocity_target, (least_drive - feedforward) / kd, (most_drive - feedforward) / kd)
    allowed_target = clip(needed_target, -envelope.velocity, envelope.velocity)
    has_damping = kd > 0
    eased[VELOCITY] = np.where(has_damping, allowed_target, velocity_target)

    # The feedforward makes up what that cannot.
    target_drive = kd * eased[VELOCITY]
    needed_feedforward = clip(feedforward, least_drive - target_drive, most_drive - target_drive)
    allowed_feedforward = clip(needed_feedforward, -envelope.effort, envelope.effort)
    target_suffices = has_damping & (eased[VELOCITY] == needed_target)
    eased[EFFORT] = np.where(target_suffices, feedforward, allowed_feedforward)

    # Rounding alone must not change a command, or put it over the effort limit.
    drive_change = eased[EFFORT] - feedforward + kd * (eased[VELOCITY] - velocity_target)
    rounding_error = ROUNDING * (envelope.effort + np.abs(target_drive))
    matters = np.abs(drive_change) > rounding_error
    within_limit = _within_limit(eased, position, velocity, envelope.effort)
    # A joint that already brakes with its whole effort has no more to give.
    at_full_effort = np.abs(pd_effort(command, position, velocity)) > limit * JUST_INSIDE
    brakes_fully = (brakes_at_lower | brakes_at_upper) & at_full_effort
    return np.where(matters & within_limit & ~brakes_fully, eased, command)


def _approach_drive(room: Array, command: Array, envelope: Envelope) -> Array:
    """Return the drive, beyond the load, that would cover `room` in the approach time against the joint's damping.

    drive = damping · room / (APPROACH_TIME · latency)
    """
    damping = np.where(command[KD] > 0, command[KD], envelope.brake_kd)
    drive = damping * np.maximum(room, 0.0) / (APPROACH_TIME * envelope.latency)
    # A joint that never has a spring, not even to hold, has no load estimate. Its feedforward may be carrying
    # the robot, as a torque-driven leg's does, so it is not bounded here.
    has_unknown_load = (envelope.kp == 0) & (command[EFFORT] != 0)
    return np.where(has_unknown_load | np.isnan(drive), np.inf, drive)
