"""Logs of a two-link arm with injected faults, from an integrator that shares no code with the package.

The equations of motion are in closed form, and are stepped by explicit Euler at 20 µs.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np

from sim2real_ros.logs.recording import Recording, Series

JOINTS = ("shoulder", "elbow")
# The range that each fault is drawn from. Friction, damping, armature and mass add to the model's.
FAULTS = {
    "delay": (0.005, 0.04),
    "lag": (0.01, 0.05),
    "gain": (0.6, 0.88),
    "coulomb_friction": (0.15, 0.6),
    "viscous_damping": (0.2, 0.8),
    "armature": (0.01, 0.05),
    "backlash": (0.008, 0.04),
    "encoder_bias": (0.01, 0.05),
    "mass": (0.2, 0.6),
    "effort_limit": (0.55, 0.8),  # of the largest torque that the sound arm uses
}
_STEP = 2e-5
_FIELDS = (*FAULTS, "kp", "kd", "length", "bias_in_loop")
DELAY, LAG, GAIN, COULOMB, VISCOUS, ARMATURE, BACKLASH, BIAS, MASS, LIMIT, KP, KD, LENGTH, IN_LOOP = range(14)


@dataclass
class Arm:
    """A two-link arm whose links are thin rods that hang down at zero. Each value is an array over the joints."""

    values: dict

    @classmethod
    def drawn(cls, random):
        """Return a fault-free arm with random dimensions, friction and gains."""

        def draw(low, high):
            return random.uniform(low, high, 2)

        values = {name: np.zeros(2) for name in _FIELDS}
        values.update(gain=np.ones(2), effort_limit=np.full(2, 100.0), mass=draw(0.7, 1.5))
        values.update(length=draw(0.22, 0.35), armature=draw(0.005, 0.02), viscous_damping=draw(0.05, 0.2))
        values["coulomb_friction"] = draw(0.03, 0.1) * random.integers(2)
        values["kp"] = np.full(2, random.uniform(20, 50))
        values["kd"] = np.full(2, random.uniform(0.6, 1.5))
        values["bias_in_loop"] = np.full(2, float(random.integers(2)))
        return cls(values)

    def changed(self, joint, **values):
        """Return a copy with these values at one joint."""
        arm = Arm({name: each.copy() for name, each in self.values.items()})
        for name, value in values.items():
            arm.values[name][joint] = value
        return arm

    def mjcf(self):
        """Return the arm's MJCF: its masses, lengths, armature, damping and friction."""
        v = self.values
        bodies = ""
        for k in (1, 0):
            mass = v["mass"][k]
            length = v["length"][k]
            rod = mass * length**2 / 12
            tip = f'<site name="tool0" pos="0 0 {-length}"/>' if k else ""
            bodies = (
                f'<body name="link{k + 1}" pos="0 0 {-v["length"][0] * k}">'
                f'<joint name="{JOINTS[k]}" axis="0 1 0" range="-3 3" armature="{v["armature"][k]}" '
                f'damping="{v["viscous_damping"][k]}" frictionloss="{v["coulomb_friction"][k]}"/>'
                f'<inertial pos="0 0 {-length / 2}" mass="{mass}" diaginertia="{rod} {rod} {rod / 50}"/>'
                f"{tip}{bodies}</body>"
            )
        return f'<mujoco model="arm"><compiler angle="radian"/><worldbody>{bodies}</worldbody></mujoco>'

    def run(self, commands, command_period, sample_period):
        """Simulate from rest at the first command, and return noise-free readings and torques, each (samples, 2)."""
        table = np.array([self.values[name] for name in _FIELDS]).T.copy()
        return _integrate(table, commands, round(command_period / _STEP), round(sample_period / _STEP))


def multisine(random, seconds, period):
    """Return (commands, 2) position targets: six tones from 0.15 to 5 Hz, around a bent pose."""
    time = np.arange(round(seconds / period))[:, None, None] * period
    tones = np.geomspace(0.15, 5, 6) * random.uniform(0.85, 1.15, (2, 6))
    amplitudes = 0.35 * (0.15 / tones) ** 0.6
    phases = random.uniform(0, math.tau, (2, 6))
    waves = amplitudes * np.sin(math.tau * tones * time + phases)
    return random.uniform(0.2, 0.7, 2) + waves.sum(axis=2)


def record(arm, commands, random, sample_period=0.005, noise=5e-4, memory=0.0, bits=14, command_period=0.02):
    """Run the arm, and return its `encoder_log`."""
    readings, _ = arm.run(commands, command_period, sample_period)
    return encoder_log(JOINTS, readings, commands, command_period, random, sample_period, noise, memory, bits)


def encoder_log(joints, readings, commands, command_period, random, sample_period, noise, memory, bits):
    """Return the log of these commands and readings, through a noisy encoder of `bits` bits.

    `noise` is the deviation in rad, and `memory` the correlation between neighbouring samples of the noise.
    """
    errors = random.normal(0, noise, readings.shape)
    if memory:
        for k in range(1, len(errors)):
            errors[k] = memory * errors[k - 1] + math.sqrt(1 - memory**2) * errors[k]
    step = math.tau / 2**bits
    readings = np.round((readings + errors) / step) * step
    time = np.arange(len(readings)) * sample_period
    sent = np.arange(len(commands)) * command_period
    columns = {}
    for k, joint in enumerate(joints):
        columns[f"{joint}.command"] = Series(sent, commands[:, k].copy())
        columns[f"{joint}.position"] = Series(time, readings[:, k].copy())
    return Recording(Path("planted"), "planted", columns)


def plant(arm, fault, joint, commands, random):
    """Inject a fault of random size at one joint. Return the faulty arm, and the fault's true value."""
    value = random.uniform(*FAULTS[fault])
    if fault in ("coulomb_friction", "viscous_damping", "armature", "mass"):
        value += arm.values[fault][joint]
    elif fault == "encoder_bias":
        value *= random.choice([-1, 1])
    elif fault == "effort_limit":
        _, torques = arm.run(commands, 0.02, 0.005)
        value *= np.abs(torques[200:, joint]).max()  # after the first second
    elif fault == "delay":
        value = round(value / _STEP) * _STEP
    return arm.changed(joint, **{fault: value}), value


@numba.njit(cache=True)
def _integrate(table, commands, steps_per_command, steps_per_sample):
    steps = len(commands) * steps_per_command
    samples = math.ceil(steps / steps_per_sample)
    readings = np.zeros((samples, 2))
    torques = np.zeros((samples, 2))
    q = commands[0].copy()
    v = np.zeros(2)
    filtered = commands[0].copy()
    link = commands[0].copy()
    motor = np.zeros(2)
    net = np.zeros(2)
    friction = np.zeros(2)
    (m1, m2) = table[:, MASS]
    (l1, l2) = table[:, LENGTH]
    coupling = m2 * l1 * l2 / 2
    outer = m2 * l2**2 / 3
    for step in range(steps):
        for j in range(2):
            sent = commands[max(step - round(table[j, DELAY] / _STEP), 0) // steps_per_command, j]
            filtered[j] += (sent - filtered[j]) * _STEP / max(table[j, LAG], _STEP)
            seen = q[j] + table[j, BIAS] * table[j, IN_LOOP]
            asked = table[j, GAIN] * (table[j, KP] * (filtered[j] - seen) - table[j, KD] * v[j])
            motor[j] = min(max(asked, -table[j, LIMIT]), table[j, LIMIT])
            # Friction is a very steep ramp through zero speed.
            friction[j] = table[j, COULOMB] * min(max(v[j] / 2e-3, -1.0), 1.0)
            net[j] = motor[j] - table[j, VISCOUS] * v[j] - friction[j]
            link[j] = min(max(link[j], q[j] - table[j, BACKLASH] / 2), q[j] + table[j, BACKLASH] / 2)
            if step % steps_per_sample == 0:
                readings[step // steps_per_sample, j] = link[j] + table[j, BIAS]
                torques[step // steps_per_sample, j] = motor[j]
        # M(q)·q̈ = (first, second), where M = [[a, b], [b, c]].
        bend = coupling * math.sin(q[1])
        cosine = coupling * math.cos(q[1])
        weight = 9.81 * m2 * l2 / 2 * math.sin(q[0] + q[1])
        first = net[0] + bend * (2 * v[0] + v[1]) * v[1] - 9.81 * (m1 / 2 + m2) * l1 * math.sin(q[0]) - weight
        second = net[1] - bend * v[0] ** 2 - weight
        a = (m1 / 3 + m2) * l1**2 + outer + 2 * cosine + table[0, ARMATURE]
        b = outer + cosine
        c = outer + table[1, ARMATURE]
        for j in range(2):
            q[j] += _STEP * v[j]
        v[0] += _STEP * (c * first - b * second) / (a * c - b * b)
        v[1] += _STEP * (a * second - b * first) / (a * c - b * b)
    return readings, torques
