"""Logs of the bundled arm with one everyday fault, from plain MuJoCo and none of the package's code."""

import math

import mujoco
import numpy as np

from support.paths import ROOT

URDF = ROOT / "sim2real_ros/examples/arm/arm.urdf"
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_pitch", "wrist_yaw", "wrist_roll")
FAULTS = ("payload", "reversed", "integrator", "compensated", "longer", "spring", "swapped", "contact")
KP = np.array([200.0, 300, 200, 60, 40, 20])
KD = np.array([18.0, 26, 15, 3, 2, 1])
POSE = np.array([0, 0.4, 1.3, 0.8, 0, 0])
ELBOW = 2
PAYLOAD = 0.5  # kg at the tool, from halfway
INTEGRAL_GAIN = 2 * KP  # N·m/(rad·s), at every joint
SPRING = 4.0  # N·m/rad at the elbow, slack at zero
PUSH = np.array([0.0, 12.0, 16.0])  # N on the last link, for 1.5 s from halfway
_STEP = 5e-4
_STEPS_PER_SAMPLE = 10
_STEPS_PER_COMMAND = 40
_NOISE = 1e-4


def write_log(path, fault=None, seconds=6, seed=0):
    """Write a CSV of commands at 50 Hz and of positions at 200 Hz with 0.1 mrad of noise. Return its path."""
    assert fault is None or fault in FAULTS
    random = np.random.default_rng(seed)
    commands = _multisine(random, seconds)
    positions = _simulate(commands, fault)
    positions += random.normal(0, _NOISE, positions.shape)
    if fault == "swapped":  # two columns of the readings, as from crossed encoder cables
        positions[:, [4, 5]] = positions[:, [5, 4]]
    time = np.arange(len(positions)) * _STEPS_PER_SAMPLE * _STEP
    held = np.repeat(commands, _STEPS_PER_COMMAND // _STEPS_PER_SAMPLE, axis=0)
    names = [f"{joint}.{channel}" for channel in ("command", "position") for joint in JOINTS]
    np.savetxt(
        path, np.c_[time, held, positions], "%.7f", ",", header=",".join(["time", *names]), comments=""
    )
    return str(path)


def _multisine(random, seconds):
    time = np.arange(0, seconds, _STEPS_PER_COMMAND * _STEP)[:, None, None]
    tones = np.geomspace(0.12, 3, 5) * random.uniform(0.85, 1.15, (6, 5))
    waves = (
        0.3 * (0.12 / tones) ** 0.9 * np.sin(math.tau * tones * time + random.uniform(0, math.tau, (6, 5)))
    )
    return POSE + waves.sum(axis=2)


def _model(fault=None, payload=0.0):
    spec = mujoco.MjSpec.from_file(str(URDF))
    spec.option.timestep = _STEP
    if fault == "reversed":
        spec.joint("elbow").axis = [0, -1, 0]
    if fault == "longer":  # the upper arm, by 5 cm
        spec.body("forearm_link").pos = [0, 0, 0.37]
    if payload:
        spec.body("tool").add_geom(size=[0.02, 0, 0], mass=payload, contype=0, conaffinity=0)
    return spec.compile()


def _simulate(commands, fault):
    model = _model(fault)
    data = mujoco.MjData(model)
    data.qpos[:] = commands[0]
    at_rest = mujoco.MjData(model)
    steps = len(commands) * _STEPS_PER_COMMAND
    integral = np.zeros(6)
    positions = []
    for step in range(steps):
        if fault == "payload" and step == steps // 2:
            state = data.qpos.copy(), data.qvel.copy()
            model = _model(payload=PAYLOAD)
            data = mujoco.MjData(model)
            data.qpos[:], data.qvel[:] = state
        if step % _STEPS_PER_SAMPLE == 0:
            positions.append(data.qpos.copy())
        error = commands[step // _STEPS_PER_COMMAND] - data.qpos
        torque = KP * error - KD * data.qvel
        if fault == "integrator":
            integral += error * _STEP
            torque += INTEGRAL_GAIN * integral
        elif fault == "compensated":
            at_rest.qpos[:] = data.qpos
            mujoco.mj_forward(model, at_rest)
            torque += at_rest.qfrc_bias
        data.qfrc_applied[:] = np.clip(torque, *model.jnt_actfrcrange.T)
        if fault == "spring":
            data.qfrc_applied[ELBOW] -= SPRING * data.qpos[ELBOW]
        elif fault == "contact":
            data.body("wrist_3_link").xfrc_applied[:3] = PUSH * (0 <= (step - steps // 2) * _STEP < 1.5)
        mujoco.mj_step(model, data)
    return np.array(positions)
