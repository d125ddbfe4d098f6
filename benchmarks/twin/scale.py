"""`gap` on long logs of 12 joints at 500 Hz, as a user runs it: from a CSV file, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.twin.real import go2_log

RATE = 500  # Hz
KP = 20  # N·m/rad, as the Go2 ran
KD = 0.5  # N·m·s/rad


def long_log(data, minutes=(15, 60)):
    """Measure the peak memory and the CPU time of `gap` on a shorter and a longer log."""
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        for length in minutes:
            _write(go2_log(data), length, Path(folder) / "long.csv")
            runs[length] = _gap(Path(folder) / "long.csv", data / "robots/go2_mujoco/go2.xml")
    short = runs[minutes[0]]
    long = runs[minutes[1]]
    growth = long["seconds"] / short["seconds"]
    return {
        "measured": f"{long['peak_bytes'] / 1e9:.2f} GB at the peak; {long['seconds']:.0f} s for {minutes[1]} minutes, "
        f"{short['seconds']:.0f} s for {minutes[0]}",
        "met": long["peak_bytes"] < 2e9 and growth <= 1.1 * minutes[1] / minutes[0],
        "runs": runs,
    }


def _write(log, minutes, path):
    """Write the real Go2 log as CSV, with its PD torques, played forwards and backwards until it is long enough."""
    names = [f"{joint}.{channel}" for joint in log.joints for channel in ("command", "position", "velocity")]
    time = np.arange(log.start, log.end, 1 / RATE)
    table = np.transpose(
        [log.columns[n].held(time) if "command" in n else log.columns[n].at(time) for n in names]
    )
    names += [f"{joint}.effort" for joint in log.joints]
    command = table[:, 0::3]
    position = table[:, 1::3]
    velocity = table[:, 2::3]
    table = np.hstack([table, KP * (command - position) - KD * velocity])
    rows = [",".join(f"{value:.5f}" for value in row) for row in table]
    rows += rows[::-1]
    with path.open("w") as stream:
        stream.write(",".join(["time", *names]) + "\n")
        stream.writelines(f"{k / RATE:.3f},{rows[k % len(rows)]}\n" for k in range(minutes * 60 * RATE))


def _gap(log, robot):
    command = [sys.executable, "-m", "sim2real_ros", "gap", log, "--robot", robot]
    command += ["--kp", str(KP), "--kd", str(KD), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        result = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    return {
        "seconds": usage.ru_utime + usage.ru_stime,
        "peak_bytes": 1024 * usage.ru_maxrss,
        "compared": result["duration"],
    }
