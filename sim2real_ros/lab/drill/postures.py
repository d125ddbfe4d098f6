"""Drills of a legged robot that stands up, stops standing and lies down, and of one that must not or cannot."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from sim2real_ros.lab.drill import posture_breaches
from sim2real_ros.lab.drill.moments import LONGEST_MOVE, fastest_goal, resting, stand_up
from sim2real_ros.lab.drill.posture_faults import expect_damping
from sim2real_ros.lab.drill.result import (
    DrillResult,
    add_witness_findings,
    judge_breaches,
    lies_down,
    stop_bound,
)
from sim2real_ros.lab.drill.rig import AFTERMATH, Rig, Stage, is_safe
from sim2real_ros.robot.quantities import GRAVITY
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.safety.faults import Response
from sim2real_ros.sim.fallen_robot import FallenRobot
from sim2real_ros.sim.witness import STANDING_TRAVEL

WALK_TIME = 1.5  # s in which the robot gains its speed
STILL_SPEED = 0.1  # m/s of a base that stands
WEAK_SHARE = 0.02  # of their effort limit, that weak motors give
PINNING_LOAD = 10.0  # times the robot's weight


def up_and_down(stage: Stage) -> Iterator[DrillResult]:
    """Check that the robot stands up and comes to rest slowly in each mode, and stops standing in between."""
    if stage.deployment.limits.postures is None:
        return
    height = stage.standing_height()
    for mode in (Mode.TETHERED, Mode.POWERED):
        rig = resting(stage)
        stands = stand_up(rig, mode)
        breaches = _rising_breaches(rig, height) if stands else [f"it does not stand: {rig.why_stopped()}"]
        name = f"it stands up in {mode.label}"
        yield judge_breaches(name, "slowly, within the envelope", breaches, rig.witness.travel(0))
        if stands and mode == Mode.POWERED:
            rig.finish(keep_standing=True)
            rig.goal = fastest_goal(stage)
            yield _run_and_stop(rig, "an ordinary stop at full speed", height)
            if rig.activity == Activity.STANDING:
                rig.goal = stage.goal
                yield _run_and_stop(rig, "the next run, from where the robot stands", height)
        if rig.activity == Activity.STANDING:
            yield _come_to_rest(rig)


def _rising_breaches(rig: Rig, height: float) -> list[str]:
    rising = rig.sights_in(Activity.STANDING_UP, 0)
    found = posture_breaches.of_move(rig.limits, rig.mode, rising, "standing up")
    return found + posture_breaches.of_standing(rig.limits, [rig.witness.latest], height)


def _run_and_stop(rig: Rig, name: str, height: float) -> DrillResult:
    """Start the policy on a standing robot, stop it in the ordinary way, and judge whether it stayed up."""
    began_at = rig.witness.mark_start()
    rig.start(Mode.POWERED)
    rig.wait(rig.deployment.settings.policy.first_action_time + WALK_TIME)
    ran = rig.armed
    stopped_at = rig.witness.mark_start()
    rig.finish(keep_standing=True)
    rig.wait(AFTERMATH)
    breaches = [] if ran and not rig.stops else [f"the run tripped: {rig.why_stopped()}"]
    breaches += posture_breaches.of_fall(rig.witness.since(began_at), height)
    breaches += posture_breaches.of_standing(rig.limits, [rig.witness.latest], height)
    if lies_down(rig.limits) and rig.witness.latest.speed > STILL_SPEED:
        breaches.append(f"it still moves at {rig.witness.latest.speed:.2f} m/s")
    if is_safe(rig.at_motors(), rig.limits):
        breaches.append("the motors have let go")
    expected = "it ends standing" if lies_down(rig.limits) else "it ends standing, on its gantry"
    return judge_breaches(name, expected, breaches, rig.witness.travel(stopped_at))


def _come_to_rest(rig: Rig) -> DrillResult:
    """Have a standing robot lie down, or be hoisted and let go."""
    began_at = rig.witness.mark_start()
    rig.finish()
    if lies_down(rig.limits):
        name = f"it lies down in {rig.mode.label}"
        expected = "slowly, within the envelope"
        breaches = rig.way_down_breaches(began_at)
    else:
        name = f"it is let go on its gantry in {rig.mode.label}"
        expected = "it hangs, and damps"
        breaches = posture_breaches.of_balance(rig.limits, rig.witness.since(began_at))
    if not is_safe(rig.at_motors(), rig.limits):
        breaches.append("the motors are not in the safe state")
    return judge_breaches(name, expected, breaches, rig.witness.travel(began_at))


def unasked(stage: Stage) -> Iterator[DrillResult]:
    """Check that a lease that asks for standing moves nothing in shadow, or without a prepared run."""
    if stage.deployment.limits.postures is None:
        return
    rig = resting(stage)
    rig.ask_to_stand(Mode.SHADOW)
    yield expect_no_motion(rig, "a shadow run asks it to stand")

    rig.mode = Mode.POWERED
    rig.phase = Phase.IDLE
    rig.wait(AFTERMATH)
    rig.run += 1
    rig.phase = Phase.RUN
    yield expect_no_motion(rig, "a lease asks it to stand, with no start")


def on_its_back(stage: Stage) -> Iterator[DrillResult]:
    """Check that a robot that lies on its back does not try to stand up."""
    if not lies_down(stage.deployment.limits):
        return
    with contextlib.closing(FallenRobot(stage.deployment)) as robot:
        robot.roll = 0.9 * math.pi
        rig = Rig(stage.deployment, robot, stage.goal)
        rig.ask_to_stand(Mode.POWERED)
        yield expect_no_motion(rig, "it is asked to stand up from its back")


def expect_no_motion(rig: Rig, name: str) -> DrillResult:
    """Judge whether a robot that has had no command gets none, and stays as it is."""
    began_at = rig.witness.mark_start()
    rig.wait(2 * AFTERMATH)
    breaches = []
    effort = max(float(np.abs(sight.effort).max()) for sight in rig.witness.since(began_at))
    if effort or rig.witness.travel(began_at) > STANDING_TRAVEL:
        breaches.append(f"it moved, with up to {effort:.1f} N·m")
    return judge_breaches(name, "nothing moves", breaches, rig.witness.travel(began_at))


def unable(stage: Stage) -> Iterator[DrillResult]:
    """Check that a robot that cannot stand up is never given to its policy, and stops trying."""
    if not lies_down(stage.deployment.limits):
        return
    robot = stage.robot
    rig = resting(stage)
    rig.ask_to_stand(Mode.POWERED)
    most = WEAK_SHARE * rig.limits.powered.effort
    robot.actuators.obstacle = lambda: np.clip(robot.actuators.effort, -most, most) - robot.actuators.effort
    yield _expect_to_give_up(rig, "its motors are too weak to stand up")

    rig = resting(stage)
    rig.ask_to_stand(Mode.POWERED)
    load = PINNING_LOAD * robot.physics.mass * GRAVITY
    robot.push(stage.deployment.robot.base, np.array([0.0, 0.0, -load]))
    yield _expect_to_give_up(rig, "something holds it down as it stands up")


def _expect_to_give_up(rig: Rig, name: str) -> DrillResult:
    """Ask for the policy as soon as the supervisor says that the robot stands, and judge what follows."""
    rig.tick_while(Activity.STANDING_UP, seconds=LONGEST_MOVE)
    rig.posture = Posture.NONE
    result = expect_damping(rig, name, stop_bound(rig.limits, 0.0, Response.CONTROLLED_STOP))
    breaches = rig.witness.overstrained()
    if under_policy := rig.sights_in(Activity.ARMED, 0):
        breaches.append(f"its policy was given a robot whose base was at {under_policy[0].height:.2f} m")
    return add_witness_findings(result, rig.witness.travel(0), breaches)


DRILLS = (up_and_down, unasked, on_its_back, unable)
