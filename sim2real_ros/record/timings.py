"""A run's timings, each kept apart, in s."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.robot.quantities import Array

_DIGITS = 9  # of a time in s. Beyond them lies the rounding of a simulator's clock.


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
    # From the arrival of an observation's joint state to the first command that was made from it. Each action of
    # a chunk has its chunk's, and a slow step whose request was dropped counts until that was ready.
    latency: Array
    observation_age: Array  # at each request, of the oldest state or camera exposure that it was made from
    frame_age: (
        Array  # from the exposure of the oldest camera's newest frame to each cycle; empty with no camera
    )
    chunk_inference: Array  # of each chunk that was computed in the background
    answers: NDArray[
        np.intp
    ]  # for each latency, the row of the supervisor's step that first used the request, or −1


def timings(log: RunLog) -> Timings:
    """Return the timings of a run, from its records."""
    policy = log.policy
    steps = log.supervisor
    joints = log.header["sources"].index("joints")
    time = policy.column("time")
    arrival = policy["state.received"][:, joints]
    stamp = policy["state.stamp"][:, joints]
    arrival_on_stamp_clock = policy.column("stamp_time") - (time - arrival)
    state_age = _state_age(log)
    frame_age = _optional(policy, "frame_age")
    oldest = np.maximum(state_age, frame_age) if len(frame_age) else state_age

    answers = _answering_rows(log)
    duration = policy.column("duration")
    delivered = np.where(duration > log.header["policy_period"], time + duration, np.nan)
    delivered[answers >= 0] = steps.column("time")[answers[answers >= 0]]
    known = np.isfinite(delivered)  # the others were lost on their way, or crossed the stop
    source = _source_rows(log)
    latency = np.fmax(_first_delivery(policy, source, delivered) - arrival[source], delivered - arrival)
    observation_age = delivered - time[source] + oldest[source]
    return Timings(
        simulator_step=log.header["simulator_step"],
        policy_period=np.diff(time),
        command_period=np.diff(steps.column("time")),
        sensor_interval=np.diff(np.unique(steps["state.stamp"][:, joints])),
        transport_delay=(arrival_on_stamp_clock - stamp)[stamp > 0],
        state_age=state_age,
        inference=duration,
        latency=latency[known].round(_DIGITS),
        observation_age=observation_age[known].round(_DIGITS),
        frame_age=frame_age,
        chunk_inference=_optional(policy, "chunk.seconds")[_optional(policy, "chunk.taken") == 1],
        answers=answers[known],
    )


def _optional(table: Table, name: str) -> Array:
    """Return a column that only some policies log, or no values."""
    return table.column(name) if name in table.layout.sizes else np.zeros(0)


def _answering_rows(log: RunLog) -> NDArray[np.intp]:
    """Return, for each cycle, the row of the first step that used its request, or −1."""
    steps = log.supervisor
    used = np.where(steps.column("signal.request_run") == log.header["run"], steps.column("signal.cycle"), -1)
    _, cycle, step = np.intersect1d(log.policy.column("cycle"), used, return_indices=True)
    rows = np.full(len(log.policy), -1)
    rows[cycle] = step
    return rows


def _source_rows(log: RunLog) -> NDArray[np.intp]:
    """Return, for each cycle, the row of the one whose observation made its request.

    Where that record was lost, it is the row before, so that no age comes out too low.
    """
    policy = log.policy
    if "chunk.source" in policy.layout.sizes:
        after = np.searchsorted(policy.column("cycle"), policy.column("chunk.source"), side="right")
        return np.maximum(after - 1, 0)
    # An earlier release logged no source. In a row of actions, its network ran at each `execute`-th.
    rows = np.arange(len(policy))
    inferred = policy.column("inferred") == 1
    last_pause = np.maximum.accumulate(np.where(inferred, -1, rows))
    return np.where(inferred, rows - (rows - last_pause - 1) % _actions_played(log), rows)


def _actions_played(log: RunLog) -> int:
    """Return how many actions of each chunk the logged deployment plays in the foreground. It is 1 with no chunks."""
    if "chunk" not in log.deployment_text:  # which saves most logs the parsing
        return 1
    settings = parse_settings(log.deployment_text, Path(log.header["files"]["deployment"]))
    return settings.policy.action.chunk.interval


def _first_delivery(policy: Table, source: NDArray[np.intp], delivered: Array) -> Array:
    """Return, for each cycle, when the first action from the same observation was delivered.

    If no action came of it, that is the cycle's own time: the robot had waited at least so long.
    """
    acted = (policy.column("inferred") == 1) & np.isfinite(delivered)
    first = np.full(len(policy), np.inf)
    np.minimum.at(first, source[acted], delivered[acted])
    return np.where(np.isfinite(first[source]), first[source], delivered)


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
