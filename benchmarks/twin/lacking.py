"""Fifteen everyday faults that the twin has no mechanism for. `gap` must not name a false cause for them."""

import math

import numba

from benchmarks.twin.spatial_arm import COMMAND_PERIOD, GRAVITY, SECONDS, STEP
from benchmarks.twin.unknown_faults import TOOL_LOAD, WHOLE_ARM, Kind, false_causes

compiled = numba.njit(cache=True)


def _longer_link(arm, joint, extra):
    arm["length"][joint] += extra


@compiled
def _velocity_feedforward(s, joint, share, _, __):
    """Damp the error in velocity, and not the velocity itself."""
    s.motor[joint] += share * s.kd[joint] * s.target_velocity[joint]


@compiled
def _encoder_nonlinearity(s, joint, amplitude, harmonic, phase):
    """Misread the angle periodically, as a magnetic encoder does when its magnet is off centre."""
    s.reading[joint] += amplitude * math.sin(round(harmonic) * s.position[joint] + phase)


@compiled
def _draining_battery(s, joint, loss, _, __):
    for j in range(3):
        s.motor[j] *= 1 - loss * s.time / SECONDS


@compiled
def _quadratic_drag(s, joint, drag, _, __):
    s.outside[joint] -= drag * s.velocity[joint] * abs(s.velocity[joint])


@compiled
def _tight_spot(s, joint, friction, place, width):
    """Add friction in one part of the travel, as a damaged bearing does."""
    middle = s.lowest[joint] + place * (s.highest[joint] - s.lowest[joint])
    s.friction[joint] += friction * math.exp(-(((s.position[joint] - middle) / width) ** 2))


@compiled
def _lost_commands(s, joint, outage, every, _):
    """Keep the last targets through short outages of the network, which the log does not show."""
    is_out = (s.time + 0.3 * math.sin(1.7 * s.time)) % every > every - outage
    for j in range(3):
        if is_out:
            s.motor[j] += s.kp[j] * (s.memory[j] - s.target[j])
        else:
            s.memory[j] = s.target[j]


@compiled
def _slipped_encoder(s, joint, slip, when, _):
    if s.time > when:
        s.reading[joint] += slip


@compiled
def _swinging_load(s, joint, mass, frequency, _):
    """Hang a mass from the tool by a lightly damped spring. `memory` holds its place and its velocity."""
    rate = math.tau * frequency
    for k in range(3):
        if s.time == 0:
            s.memory[k] = s.tool[k] + s.gravity[k] / rate**2
        pull = rate**2 * (s.memory[k] - s.tool[k]) + 0.2 * rate * (s.memory[3 + k] - s.tool_velocity[k])
        s.tool_force[k] += mass * pull
        s.memory[3 + k] += STEP * (s.gravity[k] - pull)
        s.memory[k] += STEP * s.memory[3 + k]


@compiled
def _shaking_table(s, joint, share, frequency, heading):
    """Shake the base sideways, with an acceleration that is `share` of gravity."""
    acceleration = share * GRAVITY * math.sin(math.tau * frequency * s.time)
    s.gravity[0] -= acceleration * math.cos(heading)
    s.gravity[1] -= acceleration * math.sin(heading)


@compiled
def _coupled_reading(s, joint, share, _, __):
    """Let a reading include some of the previous joint's angle, as a belt that passes over that joint does."""
    s.reading[joint] += share * s.position[joint - 1]


@compiled
def _filtered_velocity(s, joint, time_constant, _, __):
    """Damp a low-pass filtered velocity."""
    s.memory[0] += (s.velocity[joint] - s.memory[0]) * STEP / time_constant
    s.motor[joint] += s.kd[joint] * (s.velocity[joint] - s.memory[0])


@compiled
def _wandering_delay(s, joint, period, phase, _):
    """Delay the commands by up to one of their periods, as two loops do whose clocks beat."""
    delay = COMMAND_PERIOD * ((s.time / period + phase) % 1)
    if (s.time + STEP / 2) % COMMAND_PERIOD < delay:
        for j in range(3):
            s.motor[j] -= s.kp[j] * s.target_velocity[j] * COMMAND_PERIOD


@compiled
def _cold_grease(s, joint, damping, warming_time, _):
    s.outside[joint] -= damping * math.exp(-s.time / warming_time) * s.velocity[joint]


@compiled
def _taut_hose(s, joint, stiffness, slack, _):
    """Pull the tool towards a hook above the base, once a hose has run out of slack."""
    distance = math.sqrt(s.tool[0] ** 2 + s.tool[1] ** 2 + (s.tool[2] - 0.6) ** 2)
    tension = stiffness * max(distance - slack, 0.0)
    for k in range(3):
        s.tool_force[k] += tension * (0.6 * (k == 2) - s.tool[k]) / distance


_TURN = (0, math.tau)
KINDS = (
    Kind(
        "link_length", {"extra": (0.02, 0.06)}, change=_longer_link, joints=(1,), truly_there=("link_length",)
    ),
    Kind("velocity_feedforward", {"share": (0.5, 1.0)}, _velocity_feedforward),
    Kind(
        "encoder_nonlinearity",
        {"amplitude": (0.004, 0.015), "harmonic": (1.5, 4.5), "phase": _TURN},
        _encoder_nonlinearity,
    ),
    Kind(
        "draining_battery", {"loss": (0.15, 0.35)}, _draining_battery, joints=WHOLE_ARM, truly_there=("gain",)
    ),
    Kind("quadratic_drag", {"drag": (0.1, 0.4)}, _quadratic_drag),
    Kind("tight_spot", {"friction": (0.4, 1.2), "place": (0.3, 0.7), "width": (0.05, 0.15)}, _tight_spot),
    Kind("lost_commands", {"outage": (0.06, 0.2), "every": (1.0, 3.0)}, _lost_commands, joints=WHOLE_ARM),
    Kind("slipped_encoder", {"slip": (0.01, 0.05), "when": (3.0, 9.0)}, _slipped_encoder),
    Kind(
        "swinging_load",
        {"mass": (0.1, 0.4), "frequency": (1.5, 4.0)},
        _swinging_load,
        joints=(2,),
        truly_there=TOOL_LOAD,
    ),
    Kind(
        "shaking_table",
        {"share": (0.03, 0.1), "frequency": (1.0, 6.0), "heading": _TURN},
        _shaking_table,
        joints=WHOLE_ARM,
    ),
    Kind("coupled_reading", {"share": (0.02, 0.1)}, _coupled_reading, joints=(1, 2)),
    Kind("filtered_velocity", {"time_constant": (0.008, 0.025)}, _filtered_velocity),
    Kind(
        "wandering_delay",
        {"period": (2.0, 8.0), "phase": (0, 1)},
        _wandering_delay,
        joints=WHOLE_ARM,
        truly_there=("delay",),
    ),
    Kind(
        "cold_grease",
        {"damping": (0.4, 1.2), "warming_time": (3.0, 8.0)},
        _cold_grease,
        truly_there=("viscous_damping",),
    ),
    Kind(
        "taut_hose",
        {"stiffness": (20.0, 80.0), "slack": (0.9, 1.1)},
        _taut_hose,
        joints=WHOLE_ARM,
        truly_there=("contact",),
    ),
)


def lacking(seeds=range(45_000, 45_075)):
    """Count the logs with a false cause."""
    return false_causes(KINDS, seeds)
