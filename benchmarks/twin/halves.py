"""Fit each real log in two halves, and check that the values which both fits call determined agree."""

import dataclasses
import tempfile

import numpy as np

from benchmarks.twin import real, xl330
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.logs.recording import Series


def halves(data):
    """Count the values that both halves determine, and those of them whose 95% intervals overlap."""
    counts = {}
    misses = []
    with tempfile.TemporaryDirectory() as folder:
        for name, logs, *model in (
            ("Go2", [real.go2_log(data)], real.go2_robot(data)),
            ("SO-101", real.so101_logs(data), real.so101_robot(data)),
            ("XL330", *xl330.logs_and_model(data, folder)),
            ("TX40", [real.tx40_log(data)], real.tx40_robot(data)),
        ):
            first, second = (determined(identify(half, *model)) for half in in_two(logs))
            both = [key for key in first if key in second]
            apart = [key for key in both if not overlap(first[key], second[key])]
            counts[name] = (len(both) - len(apart), len(both))
            for key in apart:
                intervals = [(each[key].value, each[key].low, each[key].high) for each in (first, second)]
                misses.append({"robot": name, "parameter": key, "halves": intervals})
    agreed = sum(count[0] for count in counts.values())
    total = sum(count[1] for count in counts.values())
    by_robot = ", ".join(f"{name} {count[0]} of {count[1]}" for name, count in counts.items())
    return {
        "measured": f"{agreed} of {total} agree: {by_robot}",
        "met": total > 0 and agreed >= 0.9 * total,
        "misses": misses,
    }


def in_two(logs):
    """Return the first half of each log, and the second half of each."""
    first = []
    second = []
    for log in logs:
        middle = (log.start + log.end) / 2
        first.append(_part(log, log.start, middle))
        second.append(_part(log, middle, log.end))
    return first, second


def _part(log, start, end):
    """Return a part of the log. A setting that was logged only once, such as kp, holds in every part."""
    part = log.between(start, end)
    settings = {name: series for name, series in log.columns.items() if len(series) == 1}
    moved = {name: Series(np.array([part.start]), series.values) for name, series in settings.items()}
    return dataclasses.replace(part, columns={**part.columns, **moved})


def determined(result):
    """Return the estimates that a fit calls determined, by joint or link and name."""
    return {
        (owner, name): estimate
        for owners in (result.joints, result.bodies)
        for owner, estimates in owners.items()
        for name, estimate in estimates.items()
        if estimate.identifiable
    }


def overlap(one, other):
    """Return whether two estimates' intervals share a value."""
    return one.low <= other.high and other.low <= one.high
