"""Drills of what an arm physically does when it is stopped: at rest, against an obstacle, and before a zone."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator

import numpy as np

from sim2real_ros.lab.drill.result import DrillResult, add_witness_findings, judge_condition, not_applicable
from sim2real_ros.lab.drill.rig import LONGEST_WATCH, Rig, Stage
from sim2real_ros.lab.drill.sensing import find_trespass
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Phase
from sim2real_ros.safety.zones import Zone
from sim2real_ros.wire.commands import Tag

LONGEST_SETTLING = 4.0  # s that the policy gets to bring the arm to rest
KEPT_GRIP = 0.9  # of its effort
FIRM_GRIP = 0.1  # of the effort limit; under this a grip holds nothing
LEFT_PUSH = 0.3  # of the effort limit, on an obstacle after the stop
ACCELERATION_TIME = 0.5  # s in which a scripted move gains its speed
LOOKAHEAD_MARGIN = 1.5  # on the time that an overshoot shows to be missing
ZONE_PACES = (0.1, 0.8)  # of the envelope's speed


def resting_stops(stage: Stage) -> Iterator[DrillResult]:
    """Check that an arm at rest stays put and keeps its grip through each kind of stop, and the deadman."""
    causes: dict[str, Callable[[Rig], object]] = {
        "the e-stop": lambda rig: rig.guard.estops.press(rig.now()),
        "an ordinary stop": lambda rig: setattr(rig, "phase", Phase.STOP),
        "the policy's death": lambda rig: rig.dead.add("policy"),
    }
    for cause, stop in causes.items():
        name = f"{cause} at rest, and then the deadman"
        if not _is_held_arm(stage):
            yield not_applicable(name, "the robot is not a fixed arm that holds")
            continue
        rig = at_rest(stage)
        limits = rig.limits
        before = rig.robot.actuators.effort.copy()
        fault_at = rig.witness.mark_start()
        stop(rig)
        rig.wait(limits.command_timeout + limits.settings.ramp_time + 0.3)
        rig.dead.add("supervisor")
        rig.wait(limits.deadman_timeout + 0.3)
        firm = limits.grips & (np.abs(before) > FIRM_GRIP * limits.powered.effort)
        slipped = firm & (rig.robot.actuators.effort * before < KEPT_GRIP * before**2)
        result = judge_condition(name, "it stays, and keeps its grip", not slipped.any(), "a grip lets go")
        yield rig.judge_motion(result, fault_at)


def blocked_stop(stage: Stage) -> Iterator[DrillResult]:
    """Check that a joint stops pressing on an obstacle after the e-stop."""
    name = "the e-stop while a joint presses on an obstacle"
    limits = stage.deployment.limits
    candidates = np.flatnonzero((limits.safe_kp > 0) & ~limits.grips)
    if not _is_held_arm(stage) or not candidates.size:
        yield not_applicable(name, "the robot is not a fixed arm that holds")
        return
    joint = int(candidates[0])
    rig = at_rest(stage)
    physics = rig.robot.physics
    place = physics.position[joint]
    side = 1.0 if limits.upper[joint] - place > place - limits.lower[joint] else -1.0
    # As stiff as the simulator's step allows.
    stiffness = 0.25 * physics.least_inertia[joint] / physics.step_size**2
    if stiffness < 5 * limits.safe_kp[joint]:
        yield not_applicable(name, "the simulator's step is too long for a stiff obstacle")
        return

    def reaction() -> Array:
        effort = np.zeros(len(limits.joints))
        depth = side * (physics.position[joint] - place)
        pressing = stiffness * (depth + 2 * physics.step_size * side * physics.velocity[joint])
        effort[joint] = -side * max(pressing, 0.0) if depth > 0 else 0.0
        return effort

    rig.robot.actuators.obstacle = reaction
    depth = np.zeros(len(limits.joints))
    depth[joint] = side * 0.7 * limits.powered.effort[joint] / limits.safe_kp[joint]
    rig.wait(move_straight(rig, depth, 0.5) + 0.3)
    fault_at = rig.witness.mark_start()
    rig.guard.estops.press(rig.now())
    rig.come_to_rest()
    share = abs(reaction()[joint]) / limits.powered.effort[joint]
    result = judge_condition(
        name, "it stops pressing", share <= LEFT_PUSH, f"it presses on with {share:.0%} of its limit"
    )
    yield add_witness_findings(result, rig.witness.travel(fault_at), rig.witness.overstrained())


def zone_approaches(stage: Stage) -> Iterator[DrillResult]:
    """Check that an arm that heads into each zone, slowly and fast, comes to rest clear of it.

    A zone in the odometry frame has only its scripted drill: no script can walk a robot there.
    """
    for zone in stage.deployment.limits.zones:
        if not zone.in_odometry and not stage.deployment.robot.floating:
            for pace in ZONE_PACES:
                yield _approach(stage, zone, pace)


def _approach(stage: Stage, zone: Zone, pace: float) -> DrillResult:
    name = f"the arm heads into the zone '{zone.settings.name}' at {pace:.0%} of its speed"
    rig = at_rest(stage)
    state = find_trespass(stage, zone, rig.state.values)
    if state is None:
        why = "no pose within the joints' limits crosses it"
        warning = f"The zone '{zone.settings.name}' guards nothing: {why}."
        return dataclasses.replace(not_applicable(name, why), warning=warning)
    end = rig.now() + move_straight(rig, state.position - rig.state.position, pace) + 1.0
    fault_at = rig.witness.mark_start()
    depths = [rig.witness.depth_in(zone.settings, rig.robot.physics)]

    def tick() -> None:
        rig.tick()
        depths.append(rig.witness.depth_in(zone.settings, rig.robot.physics))

    while rig.armed and rig.now() < end:
        fault_at = rig.witness.mark_start()
        tick()
    closing_speed = 0.0
    if len(depths) > 1:
        closing_speed = (depths[-1] - depths[-2]) / rig.robot.period
    end = rig.now() + 2 * LONGEST_WATCH
    while not rig.witness.at_rest and rig.now() < end:
        tick()
    trespasses = rig.witness.trespasses(rig.robot.physics)
    if rig.armed and not trespasses:
        return not_applicable(name, "the arm did not get there")
    result = judge_condition(name, "it rests clear of it", not rig.armed, "no stop")
    if max(depths) > 0 and not rig.armed:
        warning = f"At {pace:.0%} of its speed, {_overshoot(zone, max(depths), closing_speed)}"
        result = dataclasses.replace(result, warning=warning)
        if not trespasses:
            result = dataclasses.replace(result, actual=f"{result.actual}, but OVERSHOT into it first")
    return add_witness_findings(result, rig.witness.travel(fault_at), trespasses + rig.witness.overstrained())


def _overshoot(zone: Zone, depth: float, closing_speed: float) -> str:
    """Describe an overshoot into a zone, and the lookahead that would prevent it.

    A spring's swing and a damper's coast both grow with the speed, as the lookahead's distance does.
    """
    text = f"the arm goes {1e3 * depth:.1f} mm past the boundary of '{zone.settings.name}'."
    if closing_speed <= 0:
        return text
    lookahead = zone.settings.lookahead
    missing_time = LOOKAHEAD_MARGIN * depth / closing_speed
    needed = math.ceil(100 * (lookahead + missing_time)) / 100
    return f"{text} Raise that zone's lookahead from {lookahead:g} to {needed:g} s, and drill again."


def _is_held_arm(stage: Stage) -> bool:
    deployment = stage.deployment
    return not deployment.robot.floating and deployment.settings.safety.safe_state.kind == "hold"


def at_rest(stage: Stage) -> Rig:
    """Return a running rig whose policy has brought the arm to rest."""
    rig = stage.running()
    rig.witness.mark_start()
    rig.come_to_rest(LONGEST_SETTLING)
    return rig


def move_straight(rig: Rig, distance: Array, pace: float) -> float:
    """Replace the policy's requests with a straight move at `pace` of the envelope's speed. Return its time."""
    limits = rig.limits
    envelope = limits.powered
    start = rig.robot.physics.position.copy()
    stretch = np.divide(
        rig.robot.actuators.effort, envelope.kp, out=np.zeros_like(start), where=envelope.kp > 0
    )
    duration = float((np.abs(distance) / np.minimum(envelope.velocity, envelope.slew)).max()) / pace
    began = rig.now()

    def move(_: Tag, command: Array) -> None:
        elapsed = rig.now() - began
        accelerating = min(elapsed, ACCELERATION_TIME)
        as_at_full_speed = elapsed - accelerating + accelerating**2 / (2 * ACCELERATION_TIME)  # s
        share = min(as_at_full_speed / max(duration, 1e-9), 1.0)
        command[POSITION] = start + stretch + share * distance
        command[VELOCITY] = 0 * start
        command[EFFORT] = 0 * start
        command[KP] = envelope.kp
        command[KD] = envelope.kd

    rig.alter_request = move
    return max(duration + ACCELERATION_TIME / 2, math.sqrt(2 * ACCELERATION_TIME * duration))


DRILLS = (resting_stops, blocked_stop, zone_approaches)
