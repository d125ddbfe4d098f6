"""Replay a log's commands open loop in MuJoCo, through the twin where there is a calibration."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import gains, step_commands
from sim2real_ros.lab.identify.motion import smoothed
from sim2real_ros.lab.identify.spans import stretches
from sim2real_ros.lab.identify.wound_integral import wound_integral
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration, JointTwin
from sim2real_ros.robot.command import KD
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.calibration import least_inertia
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.weight import DescribedWeight
from sim2real_ros.sim.twin.actuators import TwinActuators

CONTACT = "scene_contact"  # the replay's column of how many points touch the scene
STAMP_DOUBT = 0.001  # s by which a logged effort's stamp may be off
# The endings of the replay's columns that hold each effort as it was just before and just after, within that.
EARLIER = "_earlier"
LATER = "_later"
_CHUNK = 8192  # steps whose commands are in memory at once
_FINEST_STEP = 5e-5  # s
_OPENING = 0.5  # s at the start of a stretch, from which its first state is taken


def replay(bench: Bench, calibration: Calibration, log: Recording) -> Recording:
    """Replay a log's commands, and return positions, velocities and torques at the log's own stamps.

    After each hole in the log, the replay starts again from the measured state. If the log has efforts, each
    torque also comes `EARLIER` and `LATER`.
    """
    model = bench.calibrated(calibration)
    twins = [calibration.joints.get(name) for name in bench.joints]
    model.opt.timestep = _stable_step(bench, model, twins, log)
    stamps = log.series(bench.joints[0], "position").distinct().time
    pieces = stretches(log, bench.joints)
    stamps = np.concatenate([stamps[(stamps >= start) & (stamps <= end)] for start, end in pieces])
    # Single precision resolves 0.4 µrad within a turn, and halves what a long log needs.
    wide = any(bench.robot.joints[name].kind == "continuous" for name in bench.joints)
    names = [f"{joint}.{channel}" for channel in ("position", "velocity", "effort") for joint in bench.joints]
    names.append(CONTACT)
    if any(log.get(joint, "effort") for joint in bench.joints):
        names += [f"{joint}.effort{side}" for side in (EARLIER, LATER) for joint in bench.joints]
    out: Any = np.empty((len(names), len(stamps)), np.float64 if wide else np.float32)
    for start, end in pieces:
        cut = slice(np.searchsorted(stamps, start), np.searchsorted(stamps, end, "right"))
        _run(bench, model, twins, log, start, stamps[cut] - start, out[:, cut])
    columns = {name: Series(stamps, row) for name, row in zip(names, out, strict=True)}
    columns.update({f"{joint}.command": log.series(joint, "command") for joint in bench.joints})
    for joint, constant in bench.torque_constants.items():
        if joint in bench.joints and log.get(joint, "current"):
            columns[f"{joint}.current"] = Series(stamps, columns[f"{joint}.effort"].values / constant)
    return Recording(Path(bench.robot.path), "replay", columns, {"timestep": model.opt.timestep})


def _run(
    bench: Bench,
    model: Any,
    twins: list[JointTwin | None],
    log: Recording,
    start: float,
    stamps: Array,
    out: Array,
) -> None:
    """Replay one stretch from the time `start`, and fill `out` with the columns at `stamps`, in s from then."""
    data = mujoco.MjData(model)
    dt = model.opt.timestep
    count = len(twins)
    weight = DescribedWeight(bench.model, bench.joints)
    actuators = TwinActuators(bench.effort_limit, weight)
    passive = model.dof_damping.copy()
    actuators.tune(twins, least_inertia(model, slice(None)), dt)
    opening = np.linspace(0, _OPENING, 101)
    first = np.array([smoothed(log.series(name, "position"), start, opening)[:2] for name in bench.joints])
    first /= actuators.ratio[:, None]
    biases = [twin.encoder_bias if twin else 0.0 for twin in twins]
    data.qpos[:] = first[:, 0] - biases
    data.qvel[:] = (first[:, 1] - first[:, 0]) / opening[1]
    if stamps[-1] > 0 and any(twin.integral_gain > 0 for twin in twins if twin):
        span = (start, start + min(stamps[-1], _OPENING))
        actuators.wind(wound_integral(bench, model, twins, weight, log, span))
    position = data.qpos
    velocity = data.qvel
    applied = data.qfrc_applied
    step = mujoco.mj_step
    trace = np.zeros((_CHUNK + 1, 3 * count + 1))
    reading = trace[:, :count]
    speed = trace[:, count : 2 * count]
    torque = trace[:, 2 * count : 3 * count]
    contacts = trace[:, 3 * count]
    stiffness, drag = actuators.slopes()
    ending = np.zeros_like(torque)  # each step's torque as it would be at the step's end
    reading[0] = actuators.read(position)
    speed[0] = velocity
    beside = [out[row : row + count] for row in range(3 * count + 1, len(out), count)]
    total = math.ceil((stamps[-1] + STAMP_DOUBT) / dt) + 2
    for done in range(0, total, _CHUNK):
        steps = min(_CHUNK, total - done)
        rows = [step_commands(bench, log, joint, start + done * dt, steps, dt) for joint in range(count)]
        commands = np.ascontiguousarray(np.transpose(rows))
        kd_changes = np.append(True, (commands[1:, KD] != commands[:-1, KD]).any(axis=1)).tolist()
        for k, (command, kd_changed) in enumerate(zip(commands, kd_changes, strict=True), 1):
            if kd_changed:  # as in the simulated robot, MuJoCo integrates the motors' damping implicitly
                damping = actuators.implicit_damping(command[KD])
                model.dof_damping[:] = passive + damping
            np.add(actuators.step(command, position, velocity), damping * velocity, out=applied)
            step(model, data)
            reading[k] = actuators.read(position)
            speed[k] = velocity
            torque[k] = actuators.motor_torque
            contacts[k] = data.ncon
            if beside:
                change = velocity - speed[k - 1]
                ending[k] = torque[k] - stiffness * velocity * dt - drag * change
        if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise Where(log.source).error(
                f"its replay on {bench.robot.path.name} blew up before {(done + steps) * dt:.1f} s. "
                "Check that angles are in radians, and the gains in N·m/rad and N·m·s/rad."
            )
        times = (done + np.arange(steps + 1)) * dt
        _sample(trace[: steps + 1], times, stamps, out[: 3 * count + 1])
        if beside:  # `torque` is of each step's start, and so is one step late
            _sample(ending[: steps + 1], times, (stamps - STAMP_DOUBT / 2).clip(0), beside[0])
            _sample(torque[: steps + 1], times, stamps + STAMP_DOUBT + dt, beside[1])
        ending[0] = ending[steps]
        trace[0] = trace[steps]
    model.dof_damping[:] = passive
    out[count : 2 * count] *= actuators.ratio[:, None]
    for efforts in (out[2 * count : 3 * count], *beside):
        efforts /= actuators.ratio[:, None]


def _sample(trace: Array, times: Array, instants: Array, out: Array) -> None:
    """Fill the rows of `out` with the columns of `trace`, at those of the `instants` that `times` cover."""
    cut = slice(np.searchsorted(instants, times[0]), np.searchsorted(instants, times[-1], "right"))
    for row, values in zip(out, trace.T, strict=True):
        row[cut] = np.interp(instants[cut], times, values)


def _largest(gain: Series | float) -> float:
    return gain.values.max() if isinstance(gain, Series) else gain


def _stable_step(bench: Bench, model: Any, twins: list[JointTwin | None], log: Recording) -> float:
    """Return the model's step, halved until the explicit spring of the PD law is stable with room to spare."""
    dt = float(model.opt.timestep)
    inertia = least_inertia(model, slice(None))
    for joint, twin in enumerate(twins):
        kp, kd = map(_largest, gains(bench, log, joint))
        twin = twin or JointTwin()
        gain = twin.gain * twin.gear_ratio**2
        springs = twin.spring + twin.cogging * twin.cogging_cycles
        while (gain * (kp * dt - kd) + springs * dt) * dt > inertia[joint]:
            dt /= 2
            if dt < _FINEST_STEP:
                raise Where(bench.robot.path, bench.joints[joint]).error(
                    f"its inertia of {inertia[joint]:.2g} kg·m² is too small to simulate with kp {kp:g} and "
                    f"kd {kd:g}. Check the gains' units, or give the joint its rotor's armature."
                )
    return dt
