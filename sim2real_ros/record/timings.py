"""A run's timings, each kept apart, in s."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.record.reader import RunLog
from sim2real_ros.robot.quantities import Array


@dataclass(frozen=True)
class Timings:
    simulator_step: float | None
    policy_period: Array  # between cycles
    command_period: Array  # between the supervisor's steps
    sensor_interval: Array  # between the stamps of the joint states that consecutive steps used
    transport_delay: Array  # from a joint state's stamp to its arrival; holds any skew between the two clocks
    state_age: Array  # of the oldest state that a cycle used
    inference: Array
    latency: Array  # from a joint state's arrival to the command that answers it


def timings(log: RunLog) -> Timings:
    policy = log.policy
    steps = log.supervisor
    sources = log.header["sources"]
    time = policy.column("time")
    joints = sources.index("joints")
    # A version 1 log does not say which of the sources in use its policy read.
    observed = log.header.get("sources_observed", log.header["sources_used"])
    fast = [joints, *(sources.index(name) for name in ("imu", "odometry") if name in observed)]
    arrival = policy["state.received"][:, joints]
    stamp = policy["state.stamp"][:, joints]
    ours = steps.rows(steps.column("signal.request_run") == log.header["run"])
    _, cycle, step = np.intersect1d(policy.column("cycle"), ours.column("signal.cycle"), return_indices=True)
    return Timings(
        simulator_step=log.header["simulator_step"],
        policy_period=np.diff(time),
        command_period=np.diff(steps.column("time")),
        sensor_interval=np.diff(np.unique(steps["state.stamp"][:, joints])),
        transport_delay=(policy.column("stamp_time") - (time - arrival) - stamp)[stamp > 0],
        state_age=time - policy["state.received"][:, fast].min(axis=1) if len(policy) else time,
        inference=policy.column("duration"),
        latency=ours.column("time")[step] - arrival[cycle],
    )


def percentile(values: Array, share: float) -> float:
    """NaN, which meets no bound, if there are no values."""
    return float(np.quantile(values, share, method="higher")) if len(values) else float("nan")
