"""A run's timings, each kept apart, in s."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.record.reader import RunLog
from sim2real_ros.robot.quantities import Array


@dataclass(frozen=True)
class Timings:
    """The intervals and delays of one run. Each array has a value for each cycle or step that shows one."""

    simulator_step: float | None
    policy_period: Array  # between cycles
    command_period: Array  # between the supervisor's steps
    sensor_interval: Array  # between the stamps of the joint states that consecutive steps used
    transport_delay: Array  # from a joint state's stamp to its arrival; holds any skew between the two clocks
    state_age: Array  # of the oldest state that a cycle used
    inference: Array
    latency: Array  # from a joint state's arrival to the command that answers it


def timings(log: RunLog) -> Timings:
    """Return the timings of a run, from its records."""
    policy = log.policy
    steps = log.supervisor
    joints = log.header["sources"].index("joints")
    time = policy.column("time")
    arrival = policy["state.received"][:, joints]
    stamp = policy["state.stamp"][:, joints]
    arrival_on_stamp_clock = policy.column("stamp_time") - (time - arrival)
    # Pair each cycle with the first step that used its request.
    answers = steps.rows(steps.column("signal.request_run") == log.header["run"])
    _, cycle, step = np.intersect1d(
        policy.column("cycle"), answers.column("signal.cycle"), return_indices=True
    )
    return Timings(
        simulator_step=log.header["simulator_step"],
        policy_period=np.diff(time),
        command_period=np.diff(steps.column("time")),
        sensor_interval=np.diff(np.unique(steps["state.stamp"][:, joints])),
        transport_delay=(arrival_on_stamp_clock - stamp)[stamp > 0],
        state_age=_state_age(log),
        inference=policy.column("duration"),
        latency=answers.column("time")[step] - arrival[cycle],
    )


def _state_age(log: RunLog) -> Array:
    """Return, for each cycle, the age of the oldest joint state, IMU reading or odometry that it used."""
    time = log.policy.column("time")
    if not len(time):
        return time
    # A version 1 log does not say which of the sources in use its policy read.
    observed = log.header.get("sources_observed", log.header["sources_used"])
    names = ["joints"] + [name for name in ("imu", "odometry") if name in observed]
    columns = [log.header["sources"].index(name) for name in names]
    return time - log.policy["state.received"][:, columns].min(axis=1)


def percentile(values: Array, share: float) -> float:
    """Return the value under which `share` of `values` lie. With no values it is NaN, which meets no bound."""
    return float(np.quantile(values, share, method="higher")) if len(values) else float("nan")
