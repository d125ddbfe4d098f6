"""Inject into the spatial arm the faults that `gap` has a name for, at everyday sizes.

Each function changes `arm` in place, and returns the joints that it changed and the sizes that it drew.
"""

import functools
import math

import numpy as np

from benchmarks.twin.arm import FAULTS
from benchmarks.twin.spatial_arm import GRAVITY, JOINTS, SECONDS
from benchmarks.twin.spatial_cases import Fault

_WIRING_FORMS = ("reading only", "command and reading alike")
FORMS = {
    "sign": _WIRING_FORMS,
    "swap": _WIRING_FORMS,
    "gear_ratio": _WIRING_FORMS,
    "contact": ("push", "obstacle"),
}


def inject(name, form, arm, setup, random):
    """Give `arm` one fault of random size and place, and return it. `form` counts through the fault's `FORMS`."""
    options = {"form": FORMS[name][form % 2]} if name in FORMS else {}
    joints, sizes = {**ACTUATOR_FAULTS, **MECHANISMS}[name](arm, setup, random, **options)
    # Friction that fades with speed is static friction too, though that name does not count as finding it.
    truly_there = (name, "static_friction") if name == "stribeck" else (name,)
    return Fault(name, tuple(JOINTS[k] for k in joints), {**options, **sizes}, truly_there)


def _rewire(arm, wiring, form):
    """Report `wiring` × the true positions. In the second form, the commands pass through it the other way."""
    arm["reading_wiring"] = wiring @ arm["reading_wiring"]
    if form != "reading only":
        arm["command_wiring"] = arm["command_wiring"] @ np.linalg.inv(wiring)


def _sign(arm, setup, random, form):
    joint = random.integers(3)
    _rewire(arm, np.diag(np.where(np.arange(3) == joint, -1.0, 1.0)), form)
    return [joint], {}


def _swap(arm, setup, random, form):
    pair = np.sort(random.choice(3, 2, replace=False))
    wiring = np.eye(3)
    wiring[pair] = wiring[pair[::-1]]
    _rewire(arm, wiring, form)
    return pair, {}


def _gear_ratio(arm, setup, random, form):
    joint = random.integers(3)
    ratio = random.uniform(1.1, 2.0) ** random.choice([-1, 1])
    _rewire(arm, np.diag(np.where(np.arange(3) == joint, ratio, 1.0)), form)
    return [joint], {"ratio": ratio}


def _set(arm, joint, **values):
    for name, value in values.items():
        arm[name][joint] = value
    return [joint], values


def _set_whole(arm, **values):
    for name, value in values.items():
        arm[name] = value
    return [], values


def _payload_change(arm, setup, random):
    return _set_whole(arm, payload=random.uniform(0.2, 0.6), payload_time=SECONDS * random.uniform(0.3, 0.7))


def _integral_gain(arm, setup, random):
    return _set(arm, random.integers(3), integral_gain=arm["kp"][0] * random.uniform(0.3, 2.0))


def _gravity_compensation(arm, setup, random):
    return _set_whole(arm, gravity_compensation=random.choice([1.0, random.uniform(0.5, 1.0)]))


def _spring(arm, setup, random):
    return _set(arm, random.integers(3), spring=random.uniform(0.5, 3.0), spring_rest=random.uniform(-1, 1))


def _cogging(arm, setup, random):
    return _set(
        arm,
        random.integers(3),
        cogging=random.uniform(0.1, 0.4),
        cogging_cycles=float(random.integers(6, 41)),  # in a turn, so the angle is multiplied by this
        cogging_phase=random.uniform(0, math.tau),
    )


def _stribeck(arm, setup, random):
    joint = random.integers(3)
    return _set(arm, joint, stribeck=random.uniform(0.2, 0.6), stribeck_speed=random.uniform(0.2, 1.0))


def _base_tilt(arm, setup, random):
    tilt = math.radians(random.uniform(2, 6))
    heading = random.uniform(0, math.tau)
    level = GRAVITY * math.sin(tilt)
    arm["gravity"] = [level * math.cos(heading), level * math.sin(heading), -GRAVITY * math.cos(tilt)]
    return [], {"tilt": tilt, "heading": heading}


def _contact(arm, setup, random, form):
    if form == "push":
        direction = random.normal(size=3)
        force = random.uniform(3, 10) * direction / np.linalg.norm(direction)
        start = random.uniform(2, SECONDS - 3)
        return _set_whole(arm, push=force.tolist(), push_start=start, push_seconds=random.uniform(0.5, 2))
    # A table or a wall, which the free tool would be beyond for 5% to 20% of the time, but not at the start.
    while True:
        heading = random.uniform(0, math.tau)
        normal = [0.0, 0.0, 1.0] if random.integers(2) else [math.cos(heading), math.sin(heading), 0.0]
        heights = setup.tool @ normal
        place = np.quantile(heights, random.uniform(0.05, 0.2))
        if heights[0] > place:
            stiffness = random.uniform(2e3, 1e4)
            return _set_whole(arm, obstacle_normal=normal, obstacle_place=place, obstacle_stiffness=stiffness)


def _actuator_fault(name, arm, setup, random):
    """Inject one of the two-link arm's faults, at the sizes that it has there."""
    joint = random.integers(
        1 if name == "mass" else 0, 3
    )  # the turret's mass is on its axis, and does nothing
    value = random.uniform(*FAULTS[name])
    if name in ("coulomb_friction", "viscous_damping", "armature", "mass"):
        value += arm[name][joint]
    elif name == "encoder_bias":
        value *= random.choice([-1, 1])
    elif name == "effort_limit":
        value *= np.abs(setup.torques[round(1 / setup.sample_period) :, joint]).max()
    return _set(arm, joint, **{name: value})


ACTUATOR_FAULTS = {name: functools.partial(_actuator_fault, name) for name in FAULTS}
MECHANISMS = {
    "sign": _sign,
    "swap": _swap,
    "gear_ratio": _gear_ratio,
    "payload_change": _payload_change,
    "integral_gain": _integral_gain,
    "gravity_compensation": _gravity_compensation,
    "spring": _spring,
    "cogging": _cogging,
    "stribeck": _stribeck,
    "base_tilt": _base_tilt,
    "contact": _contact,
}
