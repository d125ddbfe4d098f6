"""Whether a run passes. Computed from its log alone, never from live counters."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.record.goals import asked_goals
from sim2real_ros.record.interventions import read_interventions
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.record.timings import percentile, timings
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.faults import Response

_STOPS = (Response.CONTROLLED_STOP.label, Response.EMERGENCY_STOP.label)
VELOCITY_WINDOW = 0.5  # s over which a gait's sway is averaged out


@dataclass(frozen=True)
class Figure:
    """One criterion. A value of NaN, which means that it could not be measured, fails."""

    name: str
    value: float
    bound: float
    unit: str = ""
    at_least: bool = False
    detail: str = ""

    @property
    def passed(self) -> bool:
        return self.value >= self.bound if self.at_least else self.value <= self.bound

    def shown(self, number: float) -> str:
        if math.isnan(number):
            return "not measured"
        return f"{round(100 * number, 6):.3g}%" if self.unit == "%" else f"{number:.4g} {self.unit}".strip()

    def __str__(self) -> str:
        needs = f"needs {'at least' if self.at_least else 'at most'} {self.shown(self.bound)}"
        return f"{self.name}: {self.shown(self.value)}, {needs}" + (
            f" ({self.detail})" if self.detail else ""
        )


@dataclass(frozen=True)
class Verdict:
    figures: list[Figure]
    trips: list[str]
    latency: float  # s from a joint state's stamp to its command, 95th percentile

    @property
    def passed(self) -> bool:
        return all(figure.passed for figure in self.figures)

    @property
    def failures(self) -> list[str]:
        return [str(figure) for figure in self.figures if not figure.passed]


def judge(log: RunLog) -> Verdict:
    criteria = log.header["criteria"]
    steps = log.supervisor
    trips = [event["text"] for event in log.events_of("fault") if event["response"] in _STOPS]
    refusals = [event["text"] for event in log.events_of("refused")]
    lost = ", ".join(f"{count} {name}" for name, count in log.losses.items())
    armed = steps.rows(steps.column("activity") == Activity.ARMED)
    inferred = _before_halt(log, log.policy.column("time")[log.policy.column("inferred") == 1])
    driven = _span(inferred) + log.header["policy_period"] if len(inferred) else 0.0
    duration = min(_span(armed.column("time")), driven)
    figures = [
        Figure("damage to the log", float(not log.complete), 0, detail=log.damage or ""),
        Figure("lost records", sum(map(abs, log.losses.values())), 0, detail=lost),
        Figure("trips", len(trips + refusals), 0, detail=" ".join((refusals + trips)[:3])),
        Figure("duration", round(duration, 6), criteria["min_duration"], "s", at_least=True),
    ]
    if (operator := read_interventions(log)).possible:
        figures += [
            Figure("cycles driven by an operator", int(operator.driven.sum()), 0),
            Figure("failures marked by an operator", int(operator.outcome == "failure"), 0),
        ]
    latency = math.nan
    if len(armed) and len(inferred):
        times = timings(log)
        delay = percentile(times.transport_delay, 0.95) if len(times.transport_delay) else 0.0
        latency = percentile(times.latency, 0.95) + max(delay, 0.0)
        figures += _timing(log, criteria)
        if log.header["mode"] == "shadow":
            figures.append(Figure("commands sent", steps.column("sent").sum(), 0))
        else:
            figures += _motion(log.header, armed, criteria)
        if log.header["mode"] == "powered" and log.header["task"]:
            figures += task_figures(log, armed.column("time"))
    return Verdict(figures, trips, latency)


def _span(time: Array) -> float:
    return float(time[-1] - time[0]) if len(time) else 0.0


def _before_halt(log: RunLog, time: Array) -> Array:
    return time[time < log.halt_time]


def _bounded(name: str, value: float, bound: float | None, unit: str, **more: Any) -> list[Figure]:
    return [] if bound is None else [Figure(name, float(value), bound, unit, **more)]


def _timing(log: RunLog, criteria: dict[str, Any]) -> Iterator[Figure]:
    times = timings(log)
    period = log.header["policy_period"]
    policy = log.policy
    rate_error = abs(period / times.policy_period.mean() - 1) if len(times.policy_period) else math.nan
    yield from _bounded("policy rate error", rate_error, criteria["max_rate_error"], "%")
    # The last cycle may have crossed the stop on its way.
    late = np.count_nonzero(times.policy_period > 1.5 * period) + max(len(policy) - len(times.latency) - 1, 0)
    yield from _bounded("late cycles", late / len(policy), criteria["max_late_cycles"], "%")
    yield Figure("latency", percentile(times.latency, 0.95), criteria["max_latency"] or period, "s")
    yield Figure("state age", percentile(times.state_age, 0.95), criteria["max_state_age"] or 2 * period, "s")
    if log.header["has_observation_range"]:
        outside = policy.column("outside").astype(int)
        worst = log.header["observation_names"][np.bincount(outside[outside >= 0], minlength=1).argmax()]
        share = (outside >= 0).mean()
        detail = f"mostly {worst}" if share else ""
        yield from _bounded(
            "cycles outside the reference range", share, criteria["max_outside_range"], "%", detail=detail
        )


def saturation_shares(armed: Table) -> Array:
    """For each joint, the share of these steps on which a limit acted."""
    return (armed["limits"] != 0).mean(axis=0)


def tracking_errors(armed: Table) -> Array:
    """For each joint, the RMS distance from its target over these steps. A target with no spring counts as met."""
    error = np.where(armed["applied.kp"] > 0, armed["applied.position"] - armed["state.position"], 0.0)
    return np.sqrt((error**2).mean(axis=0))


def _motion(header: dict[str, Any], armed: Table, criteria: dict[str, Any]) -> Iterator[Figure]:
    def worst(
        name: str, values: Array, key: str, unit: str, among: Any = True, at_least: bool = False
    ) -> list[Figure]:
        chosen = np.flatnonzero(np.broadcast_to(among, values.shape))
        if not chosen.size or criteria[key] is None:
            return []
        bounds = np.broadcast_to(criteria[key], values.shape)
        excess = bounds - values if at_least else values - bounds
        joint = chosen[excess[chosen].argmax()]  # NaN wins, and fails
        return _bounded(
            name, values[joint], float(bounds[joint]), unit, at_least=at_least, detail=header["joints"][joint]
        )

    yield from worst("saturation", saturation_shares(armed), "max_saturation", "%")
    sprung = (armed["applied.kp"] > 0).any(axis=0)
    yield from worst("tracking error", tracking_errors(armed), "max_tracking_error", "RMS", sprung)
    peak, rated = (np.array(header[name], dtype=float) for name in ("peak_current", "rated_current"))
    current = np.abs(armed["state.current"]).max(axis=0) / peak
    yield from worst("share of peak current", current, "max_current", "%", np.isfinite(peak))
    yield from worst(
        "share of the I²t budget", armed["load"].max(axis=0), "max_load", "%", np.isfinite(rated)
    )
    if header["temperature"]:
        margin = np.array(header["temperature"]["trip"]) - np.fmax(
            armed["state.temperature"], armed["winding"]
        ).max(axis=0)
        yield from worst("heat margin", margin, "min_heat_margin", "K", at_least=True)


def task_figures(log: RunLog, armed: Array) -> Iterator[Figure]:
    task = log.header["task"]
    time = log.policy.column("time")
    last = _before_halt(log, armed).max(initial=-math.inf)
    cycles = log.policy.rows((time >= armed[0] + log.header["blend_time"]) & (time <= last))
    goals = asked_goals(log, cycles)  # meeting a goal that was cut to its bounds is not meeting the task
    if task["type"] == "reach":
        error = math.nan
        if len(cycles) and cycles.column("has_goal")[-1]:
            reached = Chain.restored(log.header["task_chain"]).point(cycles["state.position"][-1])
            error = float(np.linalg.norm(reached - goals[-1, :3]))
        yield Figure("distance from the goal at the end", error, task["tolerance"], "m")
        return
    errors = np.full((1, 3), math.nan)
    if len(cycles) and cycles.column("has_goal").any():
        actual = np.column_stack(
            [cycles["state.linear_velocity"][:, :2], cycles["state.angular_velocity"][:, 2]]
        )
        windows = max(int(_span(cycles.column("time")) / VELOCITY_WINDOW), 1)
        errors = np.array([part.mean(axis=0) for part in np.array_split(actual - goals, windows)])
    yield Figure(
        "velocity error", float(np.hypot(errors[:, 0], errors[:, 1]).mean()), task["tolerance"], "m/s"
    )
    yield Figure("yaw rate error", float(np.abs(errors[:, 2]).mean()), task["yaw_tolerance"], "rad/s")
