"""From logs to the problem that a fit solves."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.identify.bench import Bench, is_commanded
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.spans import SHORTEST_STRETCH, Part, choose_spans
from sim2real_ros.lab.identify.torque_problem import TorqueProblem
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.description import Robot

_TABLE_SECONDS = 4000.0  # summed over each pair of a link and a joint that carries it: about 130 MB


def make_problem(bench: Bench, parts: Sequence[Part], seconds: float, held_out: bool) -> ModelProblem:
    """Return the problem of predicting positions from commands, or torques if the logs have no commands.

    Of longer logs, pieces of about `seconds` in all are used, and less for a robot of many links. A held-out
    tail is included only if `held_out`.
    """
    depth = np.zeros(bench.model.nv + 1)  # the last entry stands for the world
    for joint, parent in enumerate(bench.model.dof_parentid):
        depth[joint] = depth[parent] + 1
    spans = choose_spans(parts, bench.joints, min(seconds, _TABLE_SECONDS / depth.sum()), held_out)
    if not spans:
        raise Where(parts[0].log.source).error(f"leaves less than {SHORTEST_STRETCH:g} s to work on")
    if is_commanded(parts[0].log):
        return PositionProblem(bench, spans)
    return TorqueProblem(bench, spans)


def checked(log: Recording, robot: Robot) -> Recording:
    """Return the log with wrapping encoders unwound. Refuse positions that a joint cannot reach."""
    columns = dict(log.columns)
    for name, joint in robot.joints.items():
        position = log.get(name, "position")
        if position is None:
            continue
        low = float(position.values.min())
        high = float(position.values.max())
        margin = max(joint.upper - joint.lower, 1.0 if joint.kind == "revolute" else 0.0)
        if low < joint.lower - margin or high > joint.upper + margin:
            raise Where(log.source, f"{name}.position").error(
                f"runs from {low:.4g} to {high:.4g}, far outside the joint's range of {joint.lower:.4g} to "
                f"{joint.upper:.4g}. Positions must be in radians or metres; a column map can scale them."
            )
        if joint.kind == "continuous" and high - low > math.pi and np.abs(np.diff(position.values)).max() > 5:
            unwound = Series(position.time, np.unwrap(position.values))
            columns[f"{name}.position"] = unwound
            if command := log.get(name, "command"):
                turns = np.round((unwound.at(command.time) - command.values) / math.tau)
                columns[f"{name}.command"] = Series(command.time, command.values + math.tau * turns)
    return dataclasses.replace(log, columns=columns)
