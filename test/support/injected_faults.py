"""Planted logs for the tests of `gap` and `identify`, from the benchmarks' own integrator."""

import dataclasses
from pathlib import Path

import numpy as np

from benchmarks.twin import (
    halves,
    lacking,
    mechanisms,
    planted,
    real,
    spatial_arm,
    sysid,
    three,
    unknown_faults,
    xl330,
)
from benchmarks.twin.__main__ import main as table
from benchmarks.twin.arm import JOINTS, Arm, multisine, record
from benchmarks.twin.results import Results
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint

__all__ = [
    "JOINTS",
    "Results",
    "Rig",
    "halves",
    "lacking",
    "mechanisms",
    "multisine",
    "planted",
    "real",
    "record",
    "spatial_arm",
    "sysid",
    "table",
    "three",
    "unknown_faults",
    "with_columns",
    "write_csv",
    "xl330",
]


class Rig:
    """One sound arm, its model file, and a motion."""

    def __init__(self, folder, seconds=10):
        self.random = np.random.default_rng(1)
        self.arm, self.commands = Arm.drawn(self.random), multisine(self.random, seconds, 0.02)
        self.kp, self.kd = float(self.arm.values["kp"][0]), float(self.arm.values["kd"][0])
        self.drive = Drive(PerJoint(self.kp), PerJoint(self.kd))
        self.path = Path(folder) / "arm.xml"
        self.path.write_text(self.arm.mjcf())
        self.robot = load_robot(self.path)
        self.flags = ["--robot", str(self.path), "--kp", str(self.kp), "--kd", str(self.kd)]

    def log(self, joint=0, commands=None, noise=3e-4, **faults):
        commands = self.commands if commands is None else commands
        return record(self.arm.changed(joint, **faults), commands, self.random, noise=noise)


def with_columns(log, columns):
    """Each new column is a `Series`, or values at the stamps of the log's positions."""
    time = log.series("elbow", "position").time
    added = {name: each if isinstance(each, Series) else Series(time, each) for name, each in columns.items()}
    return dataclasses.replace(log, columns={**log.columns, **added})


def write_csv(log, path):
    time = log.series("elbow", "position").time
    table = np.transpose([time, *(series.held(time + 1e-9) for series in log.columns.values())])
    np.savetxt(path, table, "%.6f", ",", header=",".join(["time", *log.columns]), comments="")
    return str(path)
