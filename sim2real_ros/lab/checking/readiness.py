"""What the simulator can tell before any run: whether each mode would arm, and whether a hold would last."""

from __future__ import annotations

import contextlib
import dataclasses
import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.goal import plain_goal
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault, Response
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot

POSES = 500  # drawn from the joints' ranges, to find the heaviest


def simulated_problems(deployment: Deployment) -> tuple[list[str], list[str]]:
    """Return the failures and the warnings that the simulated robot gives at its start."""
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        flaws = robot.flaws()
        failures = [flaw.text for flaw in flaws if flaw.disqualifies] + _refusals(deployment, robot)
    return failures, [flaw.text for flaw in flaws if not flaw.disqualifies]


def _refusals(deployment: Deployment, robot: SimulatedRobot) -> list[str]:
    """Return why the supervisor would not arm the simulated robot at its start, in each mode."""
    goal = deployment.settings.policy.goal
    modes: dict[str, list[str]] = {}
    for mode in Mode:
        loop = Lockstep(deployment, robot)
        loop.goal = plain_goal(goal) if goal else None
        if loop.start(mode):
            continue
        for finding in loop.supervisor.findings:
            # A policy that waits for a topic's array is silent, and that topic is listed among the needs.
            waits = finding.fault is Fault.STALE_COMMAND and loop.policy.obstacle
            if finding.fault.response >= Response.REFUSE_TO_ARM and not waits:
                modes.setdefault(str(finding), []).append(mode.label)
    return [f"A start in {', '.join(names)} would be refused. {text}" for text, names in modes.items()]


def hold_warnings(deployment: Deployment) -> list[str]:
    """Return a warning for each joint that cannot hold the arm for ever in its heaviest pose.

    The arm carries `simulation.payloads`.
    """
    limits = deployment.limits
    motors = limits.motors
    if deployment.robot.floating or limits.settings.safe_state.kind != "hold":
        return []
    try:
        load = _heaviest_loads(deployment)
    except InputError as error:
        return [f"It is not known whether a hold can last, since the robot cannot be simulated. {error}"]
    current = load / motors.torque_constant
    settling = motors.settling_temperature(current**2)
    trip = limits.temperature.trip if limits.temperature else np.full_like(load, math.inf)
    found = []
    for i, joint in enumerate(deployment.joints):
        if load[i] > limits.powered.effort[i]:
            outcome = f"needs an effort of {load[i]:.3g}, over its limit of {limits.powered.effort[i]:.3g}"
        elif settling[i] > trip[i]:
            rise = (settling[i] - motors.ambient) / (settling[i] - trip[i])
            seconds = motors.thermal_time_constant[i] * math.log(max(rise, 1.0))
            outcome = f"would reach its {trip[i]:g} °C limit in {seconds:.0f} s from cold, then {settling[i]:.0f} °C"
        elif current[i] > motors.rated_current[i]:
            outcome = f"draws {current[i]:.1f} A, over its rated {motors.rated_current[i]:g} A"
        else:
            continue
        found.append(f"A hold cannot last in the heaviest pose: {joint} {outcome}.")
    if found and limits.settings.safe_state.when_hot == "hold":
        found[-1] += " Support the arm after a stop there, or see safety.safe_state.when_hot."
    return found


def _heaviest_loads(deployment: Deployment) -> Array:
    """Return the largest effort that each joint needs in order to stand still, anywhere in the range."""
    from sim2real_ros.sim.mujoco.physics import MujocoPhysics  # a robot's computer may lack MuJoCo

    physics = MujocoPhysics(dataclasses.replace(deployment, backend="mujoco"))
    low = np.maximum(deployment.limits.lower, -math.pi)
    high = np.maximum(np.minimum(deployment.limits.upper, math.pi), low)
    loads = []
    for pose in np.random.default_rng(0).uniform(low, high, (POSES, len(low))):
        physics.reset(pose)
        loads.append(np.abs(physics.data.qfrc_bias - physics.data.qfrc_gravcomp)[physics.dofs])
    return np.max(loads, axis=0)
