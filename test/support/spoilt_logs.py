"""Ways to spoil a sound log, for the tests of the faults of data."""

import dataclasses

import numpy as np

from sim2real_ros.logs.recording import Series


def changed(log, ending, time=lambda time: time, values=lambda values: values):
    """Return the log with other stamps or values in the columns whose names have this ending."""
    columns = {
        name: Series(time(series.time), values(series.values))
        for name, series in log.columns.items()
        if name.endswith(ending)
    }
    return dataclasses.replace(log, columns={**log.columns, **columns})


def scaled(log, ending, factor):
    return changed(log, ending, values=lambda values: factor * values)


def held(log, ending, fresh):
    """Return the log with each sample that is not `fresh` replaced by the last one that is."""
    latest = np.maximum.accumulate(np.where(fresh, np.arange(len(fresh)), 0))
    return changed(log, ending, values=lambda values: values[latest])


def exchanged(log, *channels):
    """Return the log with these channels of the shoulder and the elbow under each other's names."""
    columns = dict(log.columns)
    for channel in channels:
        columns[f"shoulder.{channel}"] = log.series("elbow", channel)
        columns[f"elbow.{channel}"] = log.series("shoulder", channel)
    return dataclasses.replace(log, columns=columns)


def named(inspection):
    return [(fault.kind, fault.joint) for fault in inspection.faults]
