"""Whether a run passes. It is computed from the run's log alone, never from live counters."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.gates.entries import Shown
from sim2real_ros.gates.figure import Figure
from sim2real_ros.gates.predictor import delay_figures, latency_to_cover
from sim2real_ros.gates.shown import frozen_sensors, shown_by
from sim2real_ros.gates.task import JUDGEMENT, is_judged, misses_task, task_figures, time_span
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.interventions import read_interventions
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.record.timings import Timings, percentile, timings
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.faults import Response

_STOPS = (Response.CONTROLLED_STOP.label, Response.EMERGENCY_STOP.label)
_PERCENTILE = 0.95  # at which latency and the state's age are judged
_LATE = 1.5  # policy periods between two cycles, above which the second is late
_TRIPS_SHOWN = 3


@dataclass(frozen=True)
class Verdict:
    """A run's figures, against the criteria of its mode."""

    figures: list[Figure]
    trips: list[str]  # the faults that stopped it
    # s from an observation's joint state, by its stamp, to its first command; 95th percentile. With a predictor,
    # it is at least the delay that this inferred.
    latency: float
    shown: Shown = field(default_factory=lambda: Shown())
    missed_task: bool = False  # the run was long enough to count, and did not do what its policy was told

    @property
    def unjudged(self) -> bool:
        """Whether all that the run lacks is an operator's word that it succeeded."""
        return [figure.name for figure in self.figures if not figure.passed] == [JUDGEMENT]

    @property
    def passed(self) -> bool:
        """Whether every figure is within its bound."""
        return all(figure.passed for figure in self.figures)

    @property
    def failures(self) -> list[str]:
        """A sentence for each figure that is not within its bound."""
        return [str(figure) for figure in self.figures if not figure.passed]


def judge(log: RunLog) -> Verdict:
    """Judge a run by the criteria that its log's header holds."""
    header = log.header
    steps = log.supervisor
    armed = steps.rows(steps.column("activity") == Activity.ARMED)
    cycle_times = log.policy.column("time")
    inference_times = cycle_times[(log.policy.column("inferred") == 1) & (cycle_times < log.halt_time)]
    trips = [event["text"] for event in log.events_of("fault") if event["response"] in _STOPS]

    figures = [*_log_figures(log), _trip_figure(log, trips)]
    if log.posture:
        return Verdict([*figures, _posture_figure(log)], trips, latency=math.nan)
    duration = _duration_figure(header, armed, inference_times)
    figures.append(duration)
    figures += _operator_figures(log)
    if not len(armed) or not len(inference_times):
        return Verdict(figures, trips, latency=math.nan)

    times = timings(log)
    figures += _timing_figures(log, times)
    latency = _latency_from_stamp(times)
    figures += delay_figures(log, latency)
    figures += _range_figures(log)
    if header["mode"] == "shadow":
        figures.append(Figure("commands sent", steps.column("sent").sum(), 0))
        figures += _sensor_figures(log)
    else:
        figures += _motion_figures(header, armed)
    armed_times = armed.column("time")
    missed = False
    if is_judged(header):
        figures += task_figures(log, armed_times)
        missed = duration.passed and misses_task(log, armed_times)
    return Verdict(figures, trips, latency_to_cover(log, latency), shown_by(log, armed_times), missed)


def saturation_shares(armed: Table) -> Array:
    """Return, for each joint, the share of these steps on which a limit acted."""
    return (armed["limits"] != 0).mean(axis=0)


def tracking_errors(armed: Table) -> Array:
    """Return, for each joint, the RMS distance from its target over these steps.

    A step with no stiffness has no target to meet, and counts as no error.
    """
    distance = armed["applied.position"] - armed["state.position"]
    error = np.where(armed["applied.kp"] > 0, distance, 0.0)
    return np.sqrt((error**2).mean(axis=0))


def _log_figures(log: RunLog) -> Iterator[Figure]:
    yield Figure("damage to the log", float(not log.complete), 0, detail=log.damage or "")
    lost = sum(abs(count) for count in log.losses.values())
    detail = ", ".join(f"{count} {name}" for name, count in log.losses.items())
    yield Figure("lost records", lost, 0, detail=detail)
    if replayed := log.header.get("replayed_cameras"):
        detail = f"the recorded frames of {', '.join(replayed)} did not follow the robot"
        yield Figure("cameras that replayed a recording", len(replayed), 0, detail=detail)


def _trip_figure(log: RunLog, trips: list[str]) -> Figure:
    refusals = [event["text"] for event in log.events_of("refused")]
    stops = refusals + trips
    return Figure("trips", len(stops), 0, detail=" ".join(stops[:_TRIPS_SHOWN]))


def _posture_figure(log: RunLog) -> Figure:
    """Return whether a run that had no policy ended in the posture that it was for."""
    wanted = Activity.STANDING if log.posture == "standing" else Activity.OFF
    missed = log.supervisor.column("activity")[-1:].tolist() != [wanted]
    return Figure("postures not reached", int(missed), 0, detail=log.posture)


def _duration_figure(header: RunHeader, armed: Table, inference_times: Array) -> Figure:
    """Return how long the supervisor was armed or the policy ran, whichever is shorter."""
    policy_time = 0.0
    if len(inference_times):
        policy_time = time_span(inference_times) + header["policy_period"]
    duration = min(time_span(armed.column("time")), policy_time)
    return Figure("duration", round(duration, 6), header["criteria"]["min_duration"], "s", at_least=True)


def _operator_figures(log: RunLog) -> Iterator[Figure]:
    operator = read_interventions(log)
    if operator.possible:
        yield Figure("cycles driven by an operator", int(operator.driven.sum()), 0)
    if operator.possible or operator.outcome is not None:
        yield Figure("failures marked by an operator", int(operator.outcome == "failure"), 0)


def _sensor_figures(log: RunLog) -> Iterator[Figure]:
    if log.header["criteria"].get("live_joints") is None:
        return
    frozen = frozen_sensors(log)
    detail = (
        f"{', '.join(frozen)}. Move the robot during the run, by hand or its own controller" if frozen else ""
    )
    yield Figure("sensors that never changed", len(frozen), 0, detail=detail)


def _timing_figures(log: RunLog, times: Timings) -> Iterator[Figure]:
    criteria = log.header["criteria"]
    period = log.header["policy_period"]
    if criteria["max_rate_error"] is not None:
        rate_error = math.nan
        if len(times.policy_period):
            rate_error = float(abs(period / times.policy_period.mean() - 1))
        yield Figure("policy rate error", rate_error, criteria["max_rate_error"], "%")

    if criteria["max_late_cycles"] is not None:
        cycles = len(log.policy)
        late = int(np.count_nonzero(times.policy_period > _LATE * period))
        answered = int(np.count_nonzero(times.answers >= 0))
        dropped = max(cycles - answered - 1, 0)  # the last may have crossed the stop on its way
        yield Figure("late cycles", (late + dropped) / cycles, criteria["max_late_cycles"], "%")

    max_latency = criteria["max_latency"] or period
    yield Figure("latency", percentile(times.latency, _PERCENTILE), max_latency, "s")
    max_age = criteria["max_state_age"] or 2 * period
    yield Figure("state age", percentile(times.state_age, _PERCENTILE), max_age, "s")
    oldest = criteria.get("max_observation_age")
    if oldest is not None:
        yield Figure("observation age", percentile(times.observation_age, _PERCENTILE), oldest, "s")


def _range_figures(log: RunLog) -> Iterator[Figure]:
    bound = log.header["criteria"]["max_outside_range"]
    if not log.header["has_observation_range"] or bound is None:
        return
    entries = log.policy.column("outside").astype(int)  # which entry was outside, or -1
    outside = entries[entries >= 0]
    detail = ""
    if len(outside):
        commonest = np.bincount(outside).argmax()
        detail = f"mostly {log.header['observation_names'][commonest]}"
    yield Figure("cycles outside the reference range", len(outside) / len(entries), bound, "%", detail=detail)


def _motion_figures(header: RunHeader, armed: Table) -> Iterator[Figure]:
    criteria = header["criteria"]
    joints = header["joints"]
    yield from _worst_joint("saturation", saturation_shares(armed), criteria["max_saturation"], "%", joints)

    errors = tracking_errors(armed)
    stiff = np.any(armed["applied.kp"] > 0, axis=0)
    yield from _worst_joint("tracking error", errors, criteria["max_tracking_error"], "RMS", joints, stiff)

    peak = np.array(header["peak_current"], dtype=float)
    share = np.abs(armed["state.current"]).max(axis=0) / peak
    has_peak = np.isfinite(peak)
    yield from _worst_joint("share of peak current", share, criteria["max_current"], "%", joints, has_peak)

    load = armed["load"].max(axis=0)
    is_rated = np.isfinite(np.array(header["rated_current"], dtype=float))
    yield from _worst_joint("share of the I²t budget", load, criteria["max_load"], "%", joints, is_rated)

    if header["temperature"]:
        hottest = np.fmax(armed["state.temperature"], armed["winding"]).max(axis=0)
        margin = np.array(header["temperature"]["trip"]) - hottest
        yield from _worst_joint(
            "heat margin", margin, criteria["min_heat_margin"], "K", joints, at_least=True
        )


def _worst_joint(
    name: str,
    values: Array,
    bound: float | list[float] | None,
    unit: str,
    joints: list[str],
    judged: ArrayLike = True,
    at_least: bool = False,
) -> Iterator[Figure]:
    """Yield the figure of the `judged` joint that is nearest its bound, or furthest past it.

    `bound` is one for all joints, one for each, or None if the criterion is off.
    """
    candidates = np.flatnonzero(np.broadcast_to(judged, values.shape))
    if bound is None or not candidates.size:
        return
    bounds = np.broadcast_to(bound, values.shape)
    excess = bounds - values if at_least else values - bounds
    worst = candidates[excess[candidates].argmax()]  # NaN wins, and fails
    yield Figure(name, float(values[worst]), float(bounds[worst]), unit, at_least, joints[worst])


def _latency_from_stamp(times: Timings) -> float:
    """Return the latency from a joint state's arrival, plus the time that the state took to arrive."""
    latency = percentile(times.latency, _PERCENTILE)
    if len(times.transport_delay):
        latency += max(percentile(times.transport_delay, _PERCENTILE), 0.0)
    return latency
