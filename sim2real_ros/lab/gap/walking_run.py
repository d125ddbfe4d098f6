"""Let a deployment's policy walk in MuJoCo under the goals of a log, for figures to compare that log with."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import SIMULATORS, Deployment, resolve
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.identify.walking.walk import Walk
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

NEEDS_GOALS = "needs a velocity goal in the log, as goal[0], goal[1] and goal[2]"


def logged_goals(walk: Walk) -> Array | None:
    """Return the forward speed, sideways speed and yaw rate that were asked for in each window, or None."""
    log = walk.balance.logs[0].log
    columns = [log.columns.get(f"goal[{axis}]") for axis in range(3)]
    if not all(columns) or log.metadata.get("goal", "velocity") != "velocity":
        return None
    time = log.start + walk.balance.windows.start
    return np.column_stack([column.held(time) for column in columns if column])


def simulate_walk(deployment: Deployment, calibration: Calibration, walk: Walk) -> Recording | str:
    """Return the log of the policy on the twin, under the walk's goals in their order, or why there is none."""
    goals = logged_goals(walk)
    wanted = deployment.settings.policy.goal
    if goals is None or wanted is None or wanted.type != "velocity":
        return NEEDS_GOALS
    settings = deployment.settings
    simulation = dataclasses.replace(
        settings.simulation, calibration=calibration, payloads={}, start="standing"
    )
    settings = dataclasses.replace(settings, simulation=simulation)
    try:
        loop = Lockstep(resolve(settings, deployment.path, deployment.text, SIMULATORS[0]), logged=True)
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(loop.robot):
            path = Path(folder, "simulated.mcap")
            loop.goal = goals[0]
            loop.start(Mode.POWERED, path)
            ends = loop.now() + np.cumsum(walk.balance.windows.duration)
            for goal, end in zip(goals, ends, strict=True):
                loop.goal = goal
                while loop.armed and loop.now() < end:
                    loop.tick()
            stops = loop.stops
            loop.finish()
            return f"the run in simulation stops: {stops[0]}" if stops else read_recording(path)
    except InputError as error:
        return f"the policy cannot be simulated: {error}"
