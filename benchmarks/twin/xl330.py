"""An XL330 servo on a pendulum, each gain held out in turn, beside BAM's published Coulomb-viscous fits."""

import dataclasses
import json
import math
import tempfile
from pathlib import Path

import numpy as np

from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint

DUTY_PER_RADIAN = 4096 / math.tau / (256 * 885)  # for a firmware gain of 1, as BAM has it
TORQUE_PER_VOLT = 0.1  # a round guess, which the fitted gain corrects
GAINS = (100, 200, 400, 800)
_PENDULUM = """<mujoco model="pendulum"><option gravity="0 0 -9.80665"/><worldbody><body name="weight">
<joint name="servo" axis="0 1 0"/><inertial pos="0 0 -{length}" mass="{mass}" diaginertia="1e-8 1e-8 1e-8"/>
</body></worldbody></mujoco>"""


def logs_and_model(data, folder):
    """Return the servo's logs, the pendulum's model, which is written to `folder`, and its drive."""
    logs = [_with_kp(read_recording(path)) for path in sorted((data / "logs/bam_xl330/raw").glob("*.json"))]
    path = Path(folder) / "pendulum.xml"
    path.write_text(_PENDULUM.format(**logs[0].metadata))
    return logs, load_robot(path), Drive(kd=PerJoint(0.0))


def xl330(data, gains=GAINS):
    """Hold out each firmware gain in turn, and compare the twin's error on it with that of BAM's fits.

    The score is BAM's own: the mean absolute error of an open-loop replay.
    """
    files = (data / "logs/bam_xl330/xl330/m1.json", data / "logs/bam_params/xl330/m1.json")
    published = [json.loads(file.read_text()) for file in files]
    folds = {}
    with tempfile.TemporaryDirectory() as folder:
        logs, robot, drive = logs_and_model(data, folder)
        for gain in gains:
            held = [log for log in logs if log.metadata["kp"] == gain]
            fitted = [log for log in logs if log.metadata["kp"] != gain]
            result = identify(fitted, robot, drive, validation_logs=held)
            ours = [
                _error(log, replay(result.bench, result.calibration, log).series("servo", "position"))
                for log in held
            ]
            theirs = [np.mean([_error(log, _bam_model(log, fit)) for log in held]) for fit in published]
            changed = {name: found.value for name, found in result.joints["servo"].items() if found.changed}
            folds[gain] = {"twin": np.mean(ours), "bam": theirs, "fitted": changed}
    pairs = {gain: (1e3 * fold["twin"], 1e3 * min(fold["bam"])) for gain, fold in folds.items()}
    return {
        "measured": "twin against BAM, mrad: "
        + ", ".join(f"{a:.1f} against {b:.1f} at gain {g}" for g, (a, b) in pairs.items()),
        "met": all(ours <= theirs for ours, theirs in pairs.values()),
        "folds": folds,
    }


def _with_kp(log):
    kp = log.metadata["kp"] * DUTY_PER_RADIAN * log.metadata["vin"] * TORQUE_PER_VOLT
    return dataclasses.replace(
        log, columns={**log.columns, "servo.kp": Series(np.array([log.start]), np.array([kp]))}
    )


def _error(log, simulated):
    measured = log.series("servo", "position")
    return np.abs(simulated.at(measured.time) - measured.values).mean()


def _bam_model(log, fit, dt=0.005):
    """Simulate BAM's model m1 at BAM's step: a voltage-driven DC motor with Coulomb and viscous friction."""
    bench = log.metadata
    time = np.arange(log.start, log.end, dt)
    inertia = bench["mass"] * bench["length"] ** 2 + fit["armature"]
    weight = bench["mass"] * 9.80665 * bench["length"]
    q = float(log.series("servo", "position").values[0])
    v = float(log.series("servo", "velocity").values[0])
    positions = []
    for goal, on in zip(
        log.series("servo", "command").at(time), log.series("servo", "enabled").at(time) > 0.5, strict=True
    ):
        positions.append(q)
        volts = bench["vin"] * min(max((goal - q) * bench["kp"] * DUTY_PER_RADIAN, -1), 1)
        motor = fit["kt"] * (volts - fit["kt"] * v) / fit["R"] if on else 0.0
        torque = motor - weight * math.sin(q + fit["q_offset"])
        most = fit["friction_base"] + fit["friction_viscous"] * abs(v)
        acceleration = (torque - min(max(inertia * v / dt + torque, -most), most)) / inertia
        v += acceleration * dt
        q += v * dt + acceleration * dt**2 / 2
    return Series(time, np.array(positions))
