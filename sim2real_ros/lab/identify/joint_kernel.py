"""Simulate one joint for many sets of parameters at once, in compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.lab.identify.rigid_body import GRAVITY, INERTIA, LOAD, SLOPE
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

LEAD, TRAIL = 0.5, 0.11  # s of commands kept before and after a span, for delays of either sign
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
    limits: Array,
    first_reading: float,
    heat: float,
    dt: float,
    node_period: float,
    stamps: Array,
    slots: Any,
    out: Array,
) -> None:
    """Write what each set reads at `stamps` (s into the span) to `out[set, slots]`.

    `commands` is (steps, 4): target, push, kp and kd, from LEAD before the span. `tables` is (nodes, 4),
    and `motion` (nodes, 3) is what they were computed along. With no tables, the joint simply is where its
    shaped command says. The implicit midpoint rule is second-order and stable at any gain.
    """
    count = len(sets)
    lead = round(LEAD / dt)
    driven = len(tables) > 0
    states = np.zeros(count, law.STATE)
    position = np.empty(count)
    velocity = np.full(count, motion[0, 1])
    shown = np.empty(count)
    back = np.empty(count, np.int64)
    part = np.empty(count)
    for i in range(count):
        p = sets[i]
        s = states[i]
        back[i] = int(np.floor(p.delay / dt))
        part[i] = p.delay / dt - back[i]
        shown[i] = first_reading
        position[i] = shown[i] - p.loop_bias - p.reading_bias
        law.tune(p, s, dt)
        law.begin(s, position[i], commands[0, 0], commands[0, 1])
        s.heat = heat * p.gain**2
        for k in range(lead):
            row = max(k - back[i], 0)
            law.shape(p, s, commands[row, 0], commands[row, 1], dt)
    sample = 0
    k = 0
    lower = limits[0]
    upper = limits[1]
    inertia = load = slope = gravity = reference = 0.0
    while sample < len(stamps):
        if driven:
            at = min((k + 0.5) * dt / node_period, len(tables) - 1.000001)
            n = int(at)
            after = at - n
            before = 1 - (at - n)
            inertia = before * tables[n, INERTIA] + after * tables[n + 1, INERTIA]
            load = before * tables[n, LOAD] + after * tables[n + 1, LOAD]
            slope = before * tables[n, SLOPE] + after * tables[n + 1, SLOPE]
            gravity = before * tables[n, GRAVITY] + after * tables[n + 1, GRAVITY]
            reference = before * motion[n, 0] + after * motion[n + 1, 0]
        stop = sample
        while stop < len(stamps) and stamps[stop] <= (k + 1) * dt:
            stop += 1
        for i in range(count):
            p = sets[i]
            s = states[i]
            q = position[i]
            v = velocity[i]
            row = lead + k - back[i]
            old = part[i]
            target = commands[row, 0] + old * (commands[row - 1, 0] - commands[row, 0])
            push = commands[row, 1] + old * (commands[row - 1, 1] - commands[row, 1])
            law.shape(p, s, target, push, dt)
            if driven:
                middle = q + 0.5 * dt * v
                torque = law.motor_torque(p, s, middle, v, commands[row, 2], commands[row, 3], dt)
                d = law.clamp(middle - reference, 2.0)
                dd = d * d
                torque -= load + slope * d * (1 - dd * (1 / 6 - dd / 120)) - gravity * dd * (0.5 - dd / 24)
                mass = (
                    inertia + p.armature + 0.5 * dt * (s.damping + p.viscous_damping + 0.5 * dt * s.stiffness)
                )
                torque += law.stop_torque(p, middle, v, mass / (dt * dt))
                free = v + dt * (torque - p.viscous_damping * v) / mass
                free -= law.clamp(free, dt * law.dry_friction(p, s.torque, v) / mass)
                if not lower <= middle <= upper:
                    depth = middle - (upper if middle > upper else lower)
                    held = v - dt * (_LIMIT_DAMPING * v + _LIMIT_STIFFNESS * depth) / (
                        1 + 0.5 * dt * _LIMIT_DAMPING
                    )
                    if (held - free) * depth < 0:
                        free += _LIMIT_SHARE * (held - free)
                q += 0.5 * dt * (v + free)
                position[i] = q
                velocity[i] = free
            else:
                q = s.target
            now = law.reading(p, s, q)
            for m in range(sample, stop):
                out[i, slots[m]] = shown[i] + (now - shown[i]) * (stamps[m] / dt - k)
            shown[i] = now
        sample = stop
        k = k + 1
