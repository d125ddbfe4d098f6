"""A past run, from its log: a pose for each moment, and series to plot."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.console.figure import Figure, Pose, position_targets
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, check_file, sha256
from sim2real_ros.record.reader import RunLog, read_run
from sim2real_ros.record.timings import timings
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity

MAX_BYTES = 256 * MEGABYTE
MAX_POINTS = 1000  # of a plotted series
_MAX_EVENTS = 200
_STALE_CYCLES = 3  # policy periods after its last cycle, from which the policy asks for nothing


class Playback:
    """One run's log, in s from its first step."""

    def __init__(self, path: Path, present: Figure | None, present_part: str) -> None:
        """`present` is the stack's robot, and `present_part` is the `robot` part of its fingerprint."""
        check_file(path)
        if path.stat().st_size > MAX_BYTES:
            raise Where(path).error(f"is over {MAX_BYTES / MEGABYTE:g} MB. Use `sim2real report`.")
        log = read_run(path)
        if not len(log.supervisor):
            raise Where(path).error(f"has nothing to play: {log.why_empty()}")
        self._log = log
        self._start = float(log.supervisor.column("time")[0])
        self._step_times = log.supervisor.column("time") - self._start
        self._cycle_times = log.policy.column("time") - self._start
        self.problems = [log.why_empty()] if log.damage or log.losses else []
        self.figure = present
        if present is None or log.header["fingerprint_parts"].get("robot") != present_part:
            self.figure = self._own_figure()

    def pose(self, time: float) -> Pose:
        """Return the measured and the requested robot at the last step up to `time`."""
        log = self._log
        step = log.supervisor.rows([max(int(np.searchsorted(self._step_times, time, "right")) - 1, 0)])
        index = int(np.searchsorted(self._cycle_times, time, "right")) - 1
        requested = None
        goal = None
        if index >= 0 and time - self._cycle_times[index] <= _STALE_CYCLES * log.header["policy_period"]:
            cycle = log.policy.rows([index])
            requested = position_targets(cycle["requested.position"][0], cycle["requested.kp"][0])
            goal = cycle["goal"][0] if cycle.column("has_goal")[0] else None
        joints = tuple(log.header["joints"])
        return Pose(
            joints,
            step["state.position"][0],
            requested,
            step["state.orientation"][0],
            log.header["goal"],
            goal,
        )

    def as_json(self) -> dict[str, Any]:
        """Return the run for the page. A point of margin, heat or latency is the worst of its steps."""
        log = self._log
        header = log.header
        steps = log.supervisor
        firsts = np.arange(0, len(steps), math.ceil(len(steps) / MAX_POINTS))
        position = steps["state.position"]
        lower = np.array(header["lower"], dtype=float)
        upper = np.array(header["upper"], dtype=float)
        margin = np.fmin.reduce(np.fmin(position - lower, upper - position), axis=1)
        heat = np.fmax.reduce(np.fmax(steps["state.temperature"], steps["winding"]), axis=1)
        poses = [self.pose(time) for time in self._step_times[firsts]]
        unasked = np.full(position.shape[1], math.nan)
        return {
            "run": header["run"],
            "mode": header["mode"],
            "joints": header["joints"],
            "duration": self._step_times[-1],
            "time": self._step_times[firsts],
            "measured": position[firsts].T,
            "requested": np.array(
                [unasked if pose.requested is None else pose.requested for pose in poses]
            ).T,
            "goal": [pose.goal for pose in poses],
            "margin": np.fmin.reduceat(margin, firsts),
            "heat": np.fmax.reduceat(heat, firsts),
            "latency": np.fmax.reduceat(_latencies(log), firsts),
            "activity": [Activity(int(value)).name.lower() for value in steps.column("activity")[firsts]],
            "events": [
                {"time": max(event["time"] - self._start, 0.0), "kind": event["kind"], "text": event["text"]}
                for event in log.events
                if event.get("text")
            ][:_MAX_EVENTS],
            "problems": self.problems,
        }

    def _own_figure(self) -> Figure | None:
        """Return the robot of the file that the log names, if that file has not changed since."""
        header = self._log.header
        path = Path(header["files"]["robot"])
        try:
            if sha256(path) != header["sha256"]["robot"]:
                raise Where(path).error("has changed since this run")
            return Figure(load_robot(path), header["floating"])
        except InputError as error:
            self.problems.append(f"The robot cannot be drawn. {error}")
            return None


def _latencies(log: RunLog) -> Array:
    """Return, for each step that first used a request, that request's latency. Else NaN."""
    found = np.full(len(log.supervisor), math.nan)
    if len(log.policy):
        times = timings(log)
        answered = times.answers >= 0
        found[times.answers[answered]] = times.latency[answered]
    return found
