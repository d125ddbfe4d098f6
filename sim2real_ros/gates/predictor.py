"""Hold a predictor and the robot's delay together: a run passes only with a delay that it was trained for."""

from __future__ import annotations

import numpy as np

from sim2real_ros.gates.figure import Figure
from sim2real_ros.policy.predictor import INFERRED_DELAY
from sim2real_ros.record.reader import RunLog

_ADVICE = "the predictor was trained for no more. Shorten the delay, or train one with a longer --delay"


def delay_figures(log: RunLog, latency: float) -> list[Figure]:
    """Return the delays of a run with a predictor, against the longest that it covers. `latency` is by the stamps."""
    longest = log.header["criteria"].get("max_delay")
    if longest is None:
        return []
    delays = {"delay by the stamps": latency, "delay that the predictor inferred": inferred_delay(log)}
    return [
        Figure(name, round(delay, 6), longest, "s", detail=_ADVICE if delay > longest else "")
        for name, delay in delays.items()
        if delay is not None
    ]


def latency_to_cover(log: RunLog, latency: float) -> float:
    """Return the latency that the margin must cover: `latency`, or the inferred delay if that is longer.

    The twin's own delay is taken off the inferred one, since `stress` adds its delays to that.
    """
    inferred = inferred_delay(log)
    if inferred is None:
        return latency
    return float(np.maximum(latency, inferred - log.header["criteria"]["twin_delay"]))


def inferred_delay(log: RunLog) -> float | None:
    """Return the median of the delay that a predictor inferred, in s, or None if the run shows none.

    A robot that stands still shows none. Neither does one in shadow, whose joints answer no request.
    """
    if "max_delay" not in log.header["criteria"] or log.header["mode"] == "shadow":
        return None
    delays = log.policy.column(f"part.{INFERRED_DELAY}")
    known = delays[np.isfinite(delays)]
    return float(np.median(known)) if len(known) else None
