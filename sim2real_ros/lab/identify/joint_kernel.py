"""Simulate one joint for many sets of parameters at once, in compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.lab.identify.rigid_body import GRAVITY, INERTIA, LOAD, SLOPE
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

# Commands are kept from before and after a span, for delays of either sign.
LEAD = 0.5  # s
TRAIL = 0.11  # s
# The columns of the kernel's commands. The push is kd × the velocity target, plus the feedforward effort.
_TARGET = 0
_PUSH = 1
_KP = 2
_KD = 3
# The columns of the kernel's aids.
WEIGHT, WEIGHT_SLOPE, READING, GUIDED = range(4)
GUIDE_RATE = 15.0  # rad/s: how fast a guided joint is drawn to its measured position
# A joint limit as MuJoCo has it by default: critically damped, with a time constant of 20 ms.
_LIMIT_SHARE = 0.95
_LIMIT_DAMPING = 2 / (0.95 * 0.02)
_LIMIT_STIFFNESS = 1 / (0.95 * 0.02**2)


@law.compiled
def simulate(
    sets: Any,
    commands: Array,
    tables: Array,
    motion: Array,
    aids: Array,
    limits: Array,
    first_reading: float,
    heat: float,
    integrals: Array,
    dt: float,
    node_period: float,
    stamps: Array,
    slots: Any,
    out: Array,
) -> None:
    """Simulate one joint for each record in `sets`, and write its encoder's readings to `out[set, slots]`.

    The readings are at `stamps`, in seconds into the span. `commands` is (steps, 4): target, push, kp and kd,
    every `dt` from LEAD before the span. `tables` is the (nodes, 4) terms of `rigid_body`, every
    `node_period`, and `motion` is the (nodes, 3) position, velocity and acceleration that they were computed
    along. `limits` is the joint's range. `heat` is the motor's mean square torque at the start, and
    `integrals` is what each set's integrator holds then.

    `aids` is (nodes, 4): the torque that holds the described model against gravity, its slope, the measured
    position, and whether the joint is guided. A guided joint is drawn to its measured position by a critically
    damped observer, so that it leaves a time that is not scored in the state that the robot did.

    With no tables, the joint simply is where its shaped command says. Otherwise it is stepped by the implicit
    midpoint rule, which is second-order and stable at any gain.
    """
    count = len(sets)
    lead = round(LEAD / dt)
    driven = len(tables) > 0
    states = np.zeros(count, law.STATE)
    position = np.empty(count)
    velocity = np.full(count, motion[0, 1])
    last_reading = np.empty(count)
    delay_steps = np.empty(count, np.int64)
    delay_fraction = np.empty(count)
    for i in range(count):
        p = sets[i]
        s = states[i]
        delay_steps[i] = int(np.floor(p.delay / dt))
        delay_fraction[i] = p.delay / dt - delay_steps[i]
        last_reading[i] = first_reading
        position[i] = last_reading[i] / (1 + p.reading_ratio_error) - p.loop_bias - p.reading_bias
        law.tune(p, s, dt)
        law.begin(s, position[i], commands[0, _TARGET], commands[0, _PUSH])
        s.heat = heat * p.gain**2
        s.integral = integrals[i]
        # Run the command filters up to the start of the span.
        for k in range(lead):
            row = max(k - delay_steps[i], 0)
            law.shape(p, s, commands[row, _TARGET] * (1 + p.command_ratio_error), commands[row, _PUSH], dt)
    sample = 0
    k = 0
    lower = limits[0]
    upper = limits[1]
    inertia = 0.0
    load = 0.0
    slope = 0.0
    gravity = 0.0
    reference = 0.0
    weight = 0.0
    weight_slope = 0.0
    measured = 0.0
    guided = False
    while sample < len(stamps):
        if driven:
            # Interpolate the tables at the middle of the step.
            at = min((k + 0.5) * dt / node_period, len(tables) - 1.000001)
            node = int(at)
            after = at - node
            before = 1 - (at - node)
            inertia = before * tables[node, INERTIA] + after * tables[node + 1, INERTIA]
            load = before * tables[node, LOAD] + after * tables[node + 1, LOAD]
            slope = before * tables[node, SLOPE] + after * tables[node + 1, SLOPE]
            gravity = before * tables[node, GRAVITY] + after * tables[node + 1, GRAVITY]
            reference = before * motion[node, 0] + after * motion[node + 1, 0]
            weight = before * aids[node, WEIGHT] + after * aids[node + 1, WEIGHT]
            weight_slope = before * aids[node, WEIGHT_SLOPE] + after * aids[node + 1, WEIGHT_SLOPE]
            measured = before * aids[node, READING] + after * aids[node + 1, READING]
            guided = aids[node, GUIDED] > 0
        next_sample = sample
        while next_sample < len(stamps) and stamps[next_sample] <= (k + 1) * dt:
            next_sample += 1
        for i in range(count):
            p = sets[i]
            s = states[i]
            q = position[i]
            v = velocity[i]
            row = lead + k - delay_steps[i]
            fraction = delay_fraction[i]
            target = commands[row, _TARGET] + fraction * (commands[row - 1, _TARGET] - commands[row, _TARGET])
            push = commands[row, _PUSH] + fraction * (commands[row - 1, _PUSH] - commands[row, _PUSH])
            law.shape(p, s, target * (1 + p.command_ratio_error), push, dt)
            if driven:
                middle = q + 0.5 * dt * v
                offset = law.clamp(middle - reference, 2.0)
                offset2 = offset * offset
                # Taylor series of sin(offset) / offset and (1 − cos(offset)) / offset².
                sine_ratio = 1 - offset2 * (1 / 6 - offset2 / 120)
                cosine_ratio = 0.5 - offset2 / 24
                s.weight = weight + weight_slope * offset
                torque = law.motor_torque(p, s, middle, v, commands[row, _KP], commands[row, _KD], dt)
                torque += law.passive_torque(p, middle)
                torque -= load + slope * offset * sine_ratio - gravity * offset2 * cosine_ratio
                # The implicit step adds damping and stiffness to the inertia.
                implicit_damping = s.damping + p.viscous_damping + 0.5 * dt * s.stiffness
                # At least a backward step's worth, or a joint with hardly any inertia would ring at every step.
                mass = max(inertia + p.armature + 0.5 * dt * implicit_damping, dt * implicit_damping)
                torque += law.stop_torque(p, middle, v, mass / (dt * dt)) - p.viscous_damping * v
                loop_damping = p.gain * (commands[row, _KD] + 0.5 * dt * commands[row, _KP])
                if s.stiffness == 0 and dt * loop_damping > 2 * mass:
                    # Such a joint leaves saturation within the step, and must not be thrown past that speed.
                    unsaturated = (torque + s.wanted - s.torque) / (dt * loop_damping)
                    if abs(unsaturated) * mass < abs(torque):
                        torque += s.wanted - s.torque
                        mass = dt * loop_damping
                new_velocity = v + dt * torque / mass
                new_velocity -= law.clamp(new_velocity, dt * law.dry_friction(p, s.torque, v) / mass)
                if not lower <= middle <= upper:
                    depth = middle - (upper if middle > upper else lower)
                    restoring = _LIMIT_DAMPING * v + _LIMIT_STIFFNESS * depth
                    limit_velocity = v - dt * restoring / (1 + 0.5 * dt * _LIMIT_DAMPING)
                    if (limit_velocity - new_velocity) * depth < 0:
                        new_velocity += _LIMIT_SHARE * (limit_velocity - new_velocity)
                q += 0.5 * dt * (v + new_velocity)
                if guided:
                    miss = measured - (last_reading[i] + 0.5 * dt * v)
                    q += 2 * GUIDE_RATE * dt * miss
                    new_velocity += GUIDE_RATE**2 * dt * miss
                    s.integral -= p.integral_gain * dt * miss  # the robot's integrator saw the measured error
                position[i] = q
                velocity[i] = new_velocity
            else:
                q = s.target
            reading = law.reading(p, s, q) * (1 + p.reading_ratio_error)
            for m in range(sample, next_sample):
                into_step = stamps[m] / dt - k
                out[i, slots[m]] = last_reading[i] + (reading - last_reading[i]) * into_step
            last_reading[i] = reading
        sample = next_sample
        k += 1
