"""The figures by which a user tells whether a log's column was read correctly."""

from __future__ import annotations

import numpy as np

from sim2real_ros.logs.recording import Series


def column_summary(series: Series) -> dict[str, float]:
    """Return a column's length, rate in Hz, longest gap in s, repeated stamps, and range."""
    steps = np.diff(series.time)
    return {
        "samples": len(series),
        "rate": 1 / series.period,
        "longest_gap": float(steps.max(initial=0.0)),
        "repeated_stamps": int(np.count_nonzero(steps == 0)),
        "lowest": float(series.values.min()),
        "highest": float(series.values.max()),
    }
