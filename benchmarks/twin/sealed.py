"""Fifteen more faults that the twin has no mechanism for, which the diagnosis was not tuned on.

The row means something only while that stays true. Tune on `lacking`, and do not read on if you work on the search.
"""

import math

import numba

from benchmarks.twin.spatial_arm import SECONDS, STEP
from benchmarks.twin.unknown_faults import TOOL_LOAD, WHOLE_ARM, Kind, false_causes

compiled = numba.njit(cache=True)


@compiled
def _drifting_encoder(s, joint, drift, _, __):
    """Lose counts steadily, as an incremental encoder does with a noisy cable."""
    s.reading[joint] -= drift * s.time / SECONDS


@compiled
def _torque_slew_limit(s, joint, rate, _, __):
    s.memory[0] += min(max(s.motor[joint] - s.memory[0], -rate * STEP), rate * STEP)
    s.motor[joint] = s.memory[0]


@compiled
def _coarse_commands(s, joint, step, _, __):
    """Round the target, as a driver does that sends whole degrees."""
    s.motor[joint] += s.kp[joint] * (round(s.target[joint] / step) * step - s.target[joint])


@compiled
def _pouring(s, joint, mass, _, __):
    s.payload = mass * (1 - s.time / SECONDS)


@compiled
def _brownouts(s, joint, outage, every, _):
    if s.time % every > every - outage:
        s.motor[joint] = 0.0


@compiled
def _retuned_servo(s, joint, factor, when, _):
    """Change kp during the log, as someone tuning the robot does."""
    if s.time > when:
        s.motor[joint] += (factor - 1) * s.kp[joint] * (s.target[joint] - s.position[joint])


@compiled
def _weak_one_way(s, joint, factor, _, __):
    """Deliver less torque in one direction, as a damaged bridge does."""
    if s.motor[joint] > 0:
        s.motor[joint] *= factor


@compiled
def _swaying_stand(s, joint, frequency, give, _):
    """Let the base sway on a soft stand, which the shoulder's torque rocks. `give` is in m/(N·m)."""
    rate = math.tau * frequency
    if s.time < 0.5:
        s.memory[0] = give * s.motor[1]
        return
    acceleration = rate**2 * (give * s.motor[1] - s.memory[0]) - 0.1 * rate * s.memory[1]
    s.memory[1] += STEP * acceleration
    s.memory[0] += STEP * s.memory[1]
    s.gravity[0] -= acceleration


@compiled
def _winding_cable(s, joint, torque, place, _):
    """Resist with the square of the travel past one angle, as a cable does once it is wound tight."""
    start = s.lowest[joint] + place * (s.highest[joint] - s.lowest[joint])
    s.outside[joint] -= torque * (max(s.position[joint] - start, 0.0) / (s.highest[joint] - start)) ** 2


@compiled
def _slow_servo_loop(s, joint, period, _, __):
    """Update the torque only once a period, as a loop that is closed on the host does."""
    if s.time >= s.memory[3]:
        s.memory[3] += period
        for j in range(3):
            s.memory[j] = s.motor[j]
    for j in range(3):
        s.motor[j] = s.memory[j]


@compiled
def _unbalanced_tool(s, joint, force, frequency, _):
    s.tool_force[1] += force * math.cos(math.tau * frequency * s.time)
    s.tool_force[2] += force * math.sin(math.tau * frequency * s.time)


@compiled
def _stirring(s, joint, drag, _, __):
    for k in range(3):
        s.tool_force[k] -= drag * s.tool_velocity[k]


@compiled
def _shared_supply(s, joint, softness, _, __):
    """Weaken every motor as their total torque pulls down a weak supply."""
    total = abs(s.motor[0]) + abs(s.motor[1]) + abs(s.motor[2])
    for j in range(3):
        s.motor[j] /= 1 + softness * total


@compiled
def _ringing_command_filter(s, joint, frequency, damping_ratio, _):
    """Smooth the target by an underdamped filter of second order."""
    rate = math.tau * frequency
    if s.time == 0:
        s.memory[0] = s.target[joint]
    s.memory[1] += STEP * (rate**2 * (s.target[joint] - s.memory[0]) - 2 * damping_ratio * rate * s.memory[1])
    s.memory[0] += STEP * s.memory[1]
    s.motor[joint] += s.kp[joint] * (s.memory[0] - s.target[joint])


@compiled
def _clipped_targets(s, joint, share, _, __):
    """Clip the target to a software limit that the log does not show."""
    limit = s.highest[joint] - share * (s.highest[joint] - s.lowest[joint])
    s.motor[joint] -= s.kp[joint] * max(s.target[joint] - limit, 0.0)


KINDS = (
    Kind("drifting_encoder", {"drift": (0.01, 0.05)}, _drifting_encoder),
    Kind("torque_slew_limit", {"rate": (20.0, 80.0)}, _torque_slew_limit),
    Kind("coarse_commands", {"step": (0.017, 0.05)}, _coarse_commands),
    Kind("pouring", {"mass": (0.2, 0.6)}, _pouring, joints=(2,), truly_there=(*TOOL_LOAD, "payload_change")),
    Kind("brownouts", {"outage": (0.04, 0.12), "every": (2.0, 5.0)}, _brownouts),
    Kind("retuned_servo", {"factor": (1.2, 1.8), "when": (3.0, 9.0)}, _retuned_servo),
    Kind("weak_one_way", {"factor": (0.5, 0.8)}, _weak_one_way, joints=(0,)),
    Kind("swaying_stand", {"frequency": (3.0, 7.0), "give": (2e-4, 8e-4)}, _swaying_stand, joints=WHOLE_ARM),
    Kind(
        "winding_cable", {"torque": (1.0, 3.0), "place": (0.3, 0.6)}, _winding_cable, truly_there=("spring",)
    ),
    Kind(
        "slow_servo_loop",
        {"period": (0.008, 0.018)},
        _slow_servo_loop,
        joints=WHOLE_ARM,
        truly_there=("delay",),
    ),
    Kind(
        "unbalanced_tool",
        {"force": (1.0, 4.0), "frequency": (4.0, 12.0)},
        _unbalanced_tool,
        joints=WHOLE_ARM,
        truly_there=("contact",),
    ),
    Kind("stirring", {"drag": (1.0, 4.0)}, _stirring, joints=WHOLE_ARM, truly_there=("contact",)),
    Kind(
        "shared_supply", {"softness": (0.015, 0.05)}, _shared_supply, joints=WHOLE_ARM, truly_there=("gain",)
    ),
    Kind(
        "ringing_command_filter",
        {"frequency": (4.0, 8.0), "damping_ratio": (0.3, 0.6)},
        _ringing_command_filter,
        truly_there=("lag",),
    ),
    Kind("clipped_targets", {"share": (0.1, 0.25)}, _clipped_targets),
)


def sealed(seeds=range(75_000, 75_075)):
    """Count the logs with a false cause."""
    return false_causes(KINDS, seeds)
