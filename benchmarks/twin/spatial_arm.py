"""A spatial arm of three joints, from an integrator that shares no code with the package or with MuJoCo.

The first axis is vertical. The other two pitch thin rods, which are level at zero and are offset from that axis.
The equations of motion are Kane's, in closed form, and are stepped by semi-implicit Euler at 50 µs.
"""

import math

import numba
import numpy as np

from benchmarks.twin.arm import encoder_log, multisine

JOINTS = ("waist", "shoulder", "elbow")
SECONDS = 12
COMMAND_PERIOD = 0.02
STEP = 5e-5
GRAVITY = 9.81
_TURRET_INERTIA = 0.003  # kg·m² about the vertical axis
_AXIAL = 0.02  # a rod's inertia about its own axis, as a share of that across it


def _fields(shape, names):
    return [(name, float, shape) for name in names.split()]


# What the arm is. A field of three holds a value for each joint or link, or a vector in the base's frame.
ARM = np.dtype(
    _fields(3, "mass described_mass length sideways kp kd armature viscous_damping coulomb_friction")
    + _fields(3, "delay lag gain backlash encoder_bias bias_in_loop effort_limit integral_gain")
    + _fields(3, "spring spring_rest cogging cogging_cycles cogging_phase stribeck stribeck_speed")
    + _fields(3, "gravity push obstacle_normal")
    + _fields((), "gravity_compensation payload payload_time push_start push_seconds")
    + _fields((), "obstacle_place obstacle_stiffness")
    + _fields((3, 3), "command_wiring reading_wiring")
)
# One step's signals. An extra fault sees them just before they act, and may change them.
STATE = np.dtype(
    _fields(3, "position velocity target target_velocity reading motor friction outside")
    + _fields(3, "kp kd armature gravity tool tool_velocity tool_force")
    + _fields(3, "lowest highest")  # of the commands
    + _fields(8, "memory")  # the extra fault's own, zero at the start
    + _fields((), "time payload")
)
_ARM_TYPE = numba.from_dtype(ARM)
_STATE_TYPE = numba.from_dtype(STATE)
_EXTRA_TYPE = numba.types.FunctionType(numba.void(_STATE_TYPE, numba.int64, *[numba.float64] * 3))


def draw_arm(random):
    """Return a fault-free arm with random dimensions, friction and gains, as a record of `ARM`."""
    arm = np.zeros(1, ARM)[0]
    arm["mass"] = random.uniform(0.7, 1.5, 3)
    arm["described_mass"] = arm["mass"]
    arm["length"] = [random.uniform(0.03, 0.08), *random.uniform(0.22, 0.35, 2)]
    arm["sideways"] = [0.0, *random.uniform(0.03, 0.08, 2) * random.choice([-1, 1], 2)]
    arm["armature"] = random.uniform(0.005, 0.02, 3)
    arm["viscous_damping"] = random.uniform(0.05, 0.2, 3)
    arm["coulomb_friction"] = random.uniform(0.03, 0.1, 3) * random.integers(2)
    arm["kp"] = random.uniform(20, 50)
    arm["kd"] = random.uniform(0.6, 1.5)
    arm["bias_in_loop"] = random.integers(2)
    arm["gain"] = 1.0
    arm["effort_limit"] = 100.0
    arm["stribeck_speed"] = 1.0
    arm["gravity"] = [0.0, 0.0, -GRAVITY]
    arm["command_wiring"] = np.eye(3)
    arm["reading_wiring"] = np.eye(3)
    return arm


def draw_commands(random, seconds=SECONDS):
    """Return (commands, 3) position targets, each joint with a multisine of its own."""
    pairs = [multisine(random, seconds, COMMAND_PERIOD) for _ in range(2)]
    return np.hstack(pairs)[:, :3].copy()


def mjcf(arm):
    """Return the arm's MJCF: its masses, dimensions, armature, damping and friction."""
    inside = f'<site name="tool0" pos="{arm["length"][2]} 0 0"/>'
    for k in (2, 1, 0):
        mass = arm["mass"][k]
        if k:
            rod = mass * arm["length"][k] ** 2 / 12
            place = f"{arm['length'][k - 1]} {arm['sideways'][k]} 0"
            axis = "0 1 0"
            inertia = f'pos="{arm["length"][k] / 2} 0 0" diaginertia="{_AXIAL * rod} {rod} {rod}"'
        else:
            place = "0 0 0"
            axis = "0 0 1"
            inertia = f'pos="0 0 0" diaginertia="{_TURRET_INERTIA} {_TURRET_INERTIA} {_TURRET_INERTIA}"'
        inside = (
            f'<body name="link{k + 1}" pos="{place}">'
            f'<joint name="{JOINTS[k]}" axis="{axis}" range="-3 3" armature="{arm["armature"][k]}" '
            f'damping="{arm["viscous_damping"][k]}" frictionloss="{arm["coulomb_friction"][k]}"/>'
            f'<inertial mass="{mass}" {inertia}/>{inside}</body>'
        )
    return f'<mujoco model="spatial_arm"><compiler angle="radian"/><worldbody>{inside}</worldbody></mujoco>'


@numba.njit(cache=True)
def _no_extra(state, joint, first, second, third):
    pass


def run(arm, commands, sample_period, extra=_no_extra, joint=0, sizes=(0.0, 0.0, 0.0)):
    """Simulate from rest at the first command. Return noise-free readings, torques and tool positions.

    Each is (samples, 3). `extra` is a compiled function of the state, `joint` and three `sizes`, called at each step.
    """
    targets = np.ascontiguousarray(commands @ arm["command_wiring"].T)
    state = np.zeros(1, STATE)[0]
    state["lowest"] = targets.min(axis=0)
    state["highest"] = targets.max(axis=0)
    readings, torques, tool = _integrate(
        arm, state, targets, round(sample_period / STEP), extra, joint, *sizes
    )
    return readings @ arm["reading_wiring"].T, torques, tool


def record(readings, commands, random, sample_period, noise, memory, bits):
    """Return the `encoder_log` of these readings."""
    return encoder_log(JOINTS, readings, commands, COMMAND_PERIOD, random, sample_period, noise, memory, bits)


@numba.njit(cache=True, inline="always")
def _turned(x, y, cosine, sine):
    return cosine * x - sine * y, sine * x + cosine * y


@numba.njit(cache=True, inline="always")
def _dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(cache=True, inline="always")
def _point(arm, v, trig, upper, fore, sideways):
    """Return a point's place, its velocity per unit of each joint's, and its acceleration at constant joint speeds.

    The point is `upper` along the upper arm and `fore` along the forearm. Vectors are in the turret's frame.
    """
    _, _, c1, s1, c2, s2 = trig
    x = arm.length[0] + upper * c1 + fore * c2
    z = -upper * s1 - fore * s2
    by_waist = (-sideways, x, 0.0)
    by_shoulder = (z, 0.0, arm.length[0] - x)
    by_elbow = (-fore * s2, 0.0, -fore * c2)
    outward = by_shoulder[0] * v[1] + by_elbow[0] * v[2]
    upper_pull = upper * v[1] ** 2
    fore_pull = fore * (v[1] + v[2]) ** 2
    acceleration = (
        -upper_pull * c1 - fore_pull * c2 - v[0] ** 2 * x,
        2 * v[0] * outward - v[0] ** 2 * sideways,
        upper_pull * s1 + fore_pull * s2,
    )
    return (x, sideways, z), (by_waist, by_shoulder, by_elbow), acceleration


@numba.njit(cache=True, inline="always")
def _locate_tool(arm, s, trig):
    v = s.velocity
    place, by, _ = _point(arm, v, trig, arm.length[1], arm.length[2], arm.sideways[1] + arm.sideways[2])
    outward = by[0][0] * v[0] + by[1][0] * v[1] + by[2][0] * v[2]
    s.tool[0], s.tool[1] = _turned(place[0], place[1], trig[0], trig[1])
    s.tool[2] = place[2]
    s.tool_velocity[0], s.tool_velocity[1] = _turned(outward, by[0][1] * v[0], trig[0], trig[1])
    s.tool_velocity[2] = by[1][2] * v[1] + by[2][2] * v[2]


@numba.njit(cache=True, inline="always")
def _touch(arm, s):
    """Set the force on the tool from a push, which swells and fades in 0.1 s, and from a frictionless plane."""
    since = s.time - arm.push_start
    pushing = min(max(min(since, arm.push_seconds - since) / 0.1, 0.0), 1.0)
    depth = arm.obstacle_place - _dot(s.tool, arm.obstacle_normal)
    pressing = 0.0
    if depth > 0:  # Hunt and Crossley's contact, whose damping grows with depth
        pressing = arm.obstacle_stiffness * depth * max(1 - _dot(s.tool_velocity, arm.obstacle_normal), 0.0)
    for k in range(3):
        s.tool_force[k] = pushing * arm.push[k] + pressing * arm.obstacle_normal[k]


@numba.njit(cache=True, inline="always")
def _advance(arm, s, trig, inertia, net):
    """Move the arm by one step. `inertia` and `net` are work space for M and τ of M·q̈ = τ."""
    v = s.velocity
    for j in range(3):
        # Dry friction is a very steep ramp through zero speed.
        dry = s.friction[j] * min(max(v[j] / 2e-3, -1.0), 1.0)
        net[j] = s.motor[j] + s.outside[j] - arm.viscous_damping[j] * v[j] - dry
        for k in range(3):
            inertia[j, k] = 0.0
        inertia[j, j] = s.armature[j]
    inertia[0, 0] += _TURRET_INERTIA * arm.mass[0] / arm.described_mass[0]
    gravity = (*_turned(s.gravity[0], s.gravity[1], trig[0], -trig[1]), s.gravity[2])
    force = (*_turned(s.tool_force[0], s.tool_force[1], trig[0], -trig[1]), s.tool_force[2])
    beside = arm.sideways[1] + arm.sideways[2]
    for mass, upper, fore, sideways, touched in (
        (arm.mass[1], arm.length[1] / 2, 0.0, arm.sideways[1], 0.0),
        (arm.mass[2], arm.length[1], arm.length[2] / 2, beside, 0.0),
        (s.payload, arm.length[1], arm.length[2], beside, 1.0),
    ):
        _, by, acceleration = _point(arm, v, trig, upper, fore, sideways)
        for j in range(3):
            net[j] += mass * (_dot(by[j], gravity) - _dot(by[j], acceleration)) + touched * _dot(by[j], force)
            for k in range(j + 1):
                inertia[j, k] += mass * _dot(by[j], by[k])
    for link, cosine, sine, pitching in ((1, trig[2], trig[3], v[1]), (2, trig[4], trig[5], v[1] + v[2])):
        rod = arm.mass[link] * arm.length[link] ** 2 / 12
        inertia[0, 0] += rod * (cosine**2 + _AXIAL * sine**2)
        slope = -2 * rod * (1 - _AXIAL) * sine * cosine  # of that inertia against pitch
        net[0] -= slope * pitching * v[0]
        for j in range(1, link + 1):
            net[j] += slope * v[0] ** 2 / 2
            for k in range(1, j + 1):
                inertia[j, k] += rod
    # Gaussian elimination on the lower triangle, which leaves the accelerations in `net`.
    for j in (2, 1):
        for k in range(j):
            factor = inertia[j, k] / inertia[j, j]
            net[k] -= factor * net[j]
            for i in range(k + 1):
                inertia[k, i] -= factor * inertia[j, i]
    for j in range(3):
        for k in range(j):
            net[j] -= inertia[j, k] * net[k]
        net[j] /= inertia[j, j]
        v[j] += STEP * net[j]
        s.position[j] += STEP * v[j]


@numba.njit(
    (
        _ARM_TYPE,
        _STATE_TYPE,
        numba.float64[:, ::1],
        numba.int64,
        _EXTRA_TYPE,
        numba.int64,
        *[numba.float64] * 3,
    ),
    cache=True,
    error_model="numpy",
)
def _integrate(arm, s, commands, steps_per_sample, extra, extra_joint, first, second, third):
    steps_per_command = round(COMMAND_PERIOD / STEP)
    steps = len(commands) * steps_per_command
    readings, torques, tool = np.zeros((3, math.ceil(steps / steps_per_sample), 3))
    filtered = commands[0].copy()
    link = commands[0].copy()
    integral = np.zeros(3)
    inertia = np.zeros((3, 3))
    net = np.zeros(3)
    q = s.position
    v = s.velocity
    for j in range(3):
        q[j] = commands[0, j]
        s.kp[j] = arm.kp[j]
        s.kd[j] = arm.kd[j]
    upper_moment = GRAVITY * (arm.described_mass[1] / 2 + arm.described_mass[2]) * arm.length[1]
    fore_moment = GRAVITY * arm.described_mass[2] * arm.length[2] / 2
    for step in range(steps):
        s.time = step * STEP
        pitch = q[1] + q[2]
        trig = (
            math.cos(q[0]),
            math.sin(q[0]),
            math.cos(q[1]),
            math.sin(q[1]),
            math.cos(pitch),
            math.sin(pitch),
        )
        holding = (0.0, -upper_moment * trig[2] - fore_moment * trig[4], -fore_moment * trig[4])
        _locate_tool(arm, s, trig)
        _touch(arm, s)
        s.payload = arm.payload if s.time >= arm.payload_time else 0.0
        for j in range(3):
            latest = max(step - int(arm.delay[j] / STEP + 0.5), 0) // steps_per_command
            filtered[j] += (commands[latest, j] - filtered[j]) * STEP / max(arm.lag[j], STEP)
            s.target[j] = filtered[j]
            s.target_velocity[j] = (commands[latest, j] - commands[max(latest - 1, 0), j]) / COMMAND_PERIOD
            error = filtered[j] - q[j] - arm.encoder_bias[j] * arm.bias_in_loop[j]
            integral[j] += error * STEP
            asked = arm.kp[j] * error - arm.kd[j] * v[j] + arm.integral_gain[j] * integral[j]
            asked += arm.gravity_compensation * holding[j]
            s.motor[j] = min(max(arm.gain[j] * asked, -arm.effort_limit[j]), arm.effort_limit[j])
            s.friction[j] = arm.coulomb_friction[j]
            if arm.stribeck[j]:
                s.friction[j] += arm.stribeck[j] * math.exp(-((v[j] / arm.stribeck_speed[j]) ** 2))
            s.outside[j] = arm.spring[j] * (arm.spring_rest[j] - q[j])
            if arm.cogging[j]:
                s.outside[j] += arm.cogging[j] * math.sin(arm.cogging_cycles[j] * q[j] + arm.cogging_phase[j])
            link[j] = min(max(link[j], q[j] - arm.backlash[j] / 2), q[j] + arm.backlash[j] / 2)
            s.reading[j] = link[j] + arm.encoder_bias[j]
            s.armature[j] = arm.armature[j]
            s.gravity[j] = arm.gravity[j]
        extra(s, extra_joint, first, second, third)
        if step % steps_per_sample == 0:
            for j in range(3):
                readings[step // steps_per_sample, j] = s.reading[j]
                torques[step // steps_per_sample, j] = s.motor[j]
                tool[step // steps_per_sample, j] = s.tool[j]
        _advance(arm, s, trig, inertia, net)
    return readings, torques, tool
