"""Measure the noise of a log's channels, and their error against references."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.lab.noise.allan import MIN_SAMPLES
from sim2real_ros.lab.noise.reference import SensorError, paired, sensor_error
from sim2real_ros.lab.noise.signals import ChannelNoise, at_rest, channel_noise, measured_columns
from sim2real_ros.logs.recording import Recording, Series

_LONG_CHANNEL = 1_000_000  # samples, above which progress is shown


@dataclass(frozen=True)
class NoiseFigures:
    """The results for one log. Each mapping is by column name."""

    channels: dict[str, ChannelNoise]
    errors: dict[str, SensorError]  # of the columns that have a reference
    residuals: dict[str, Series]  # each such column's reading less its reference
    notes: list[str]


def matching_channels(recording: Recording, patterns: Sequence[str] | None) -> list[str]:
    """Return the columns that match `patterns`, or with no pattern all that hold measurements."""
    names = [] if patterns else measured_columns(recording)
    for pattern in patterns or ():
        glob = pattern.replace("[", "[[]")  # a bracket in a column's name is no set of characters
        found = [name for name in recording.columns if fnmatchcase(name, glob)]
        if not found:
            raise Where(recording.source).error(
                f"has no column '{pattern}'. {suggest(pattern, recording.columns)}"
            )
        names += found
    if not names:
        raise Where(recording.source).error("holds no measurements")
    return list(dict.fromkeys(names))


def named_reference(source: Recording, text: str) -> Series | float:
    """Return the column of `source` that `text` names, or else the finite number that it spells."""
    if text not in source.columns:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if math.isfinite(number):
            return number
    return source.column(text)


def partner_references(recording: Recording, source: Recording) -> dict[str, Series | float]:
    """Return the reference of each column for which `source` has a column named `<column>.reference`."""
    return {
        name: source.columns[f"{name}.reference"]
        for name in recording.columns
        if f"{name}.reference" in source.columns
    }


def measure_noise(
    recording: Recording,
    path: Path,
    names: Sequence[str],
    references: Mapping[str, Series | float],
    invalid: float | None,
    progress: Callable[[str], None],
) -> NoiseFigures:
    """Measure the columns `names` at rest, and compare each column in `references` with its truth.

    `invalid` is what a sensor reports for no reading. `path` names the log in errors.
    """
    errors = {}
    residuals = {}
    for name, reference in references.items():
        readings, truth, dropouts = paired(recording.column(name), reference, invalid)
        errors[name] = sensor_error(readings.values, truth, dropouts, Where(path, name))
        residuals[name] = Series(readings.time, readings.values - truth)

    resting, rest_note = at_rest(recording)
    channels = {}
    for count, name in enumerate(names, 1):
        whole = recording.columns[name]
        if len(whole) > _LONG_CHANNEL:
            progress(f"{name} ({count} of {len(names)})")
        steady = residuals.get(name) or resting.columns.get(name, whole)
        channels[name] = channel_noise(name, whole, steady)
    if not errors and not any(noise.allan for noise in channels.values()):
        raise Where(path).error(f"is too short: noise needs at least {MIN_SAMPLES} samples of a signal")

    notes = [rest_note] if rest_note else []
    if errors:
        notes.append(f"the Allan figures of {', '.join(errors)} are those of the reading less its reference")
    unfitted = [name for name, noise in channels.items() if noise.allan and not noise.allan.fits]
    if unfitted:
        notes.append(f"noise terms do not describe {', '.join(unfitted)}; look for motion or vibration")
    return NoiseFigures(channels, errors, residuals, notes)
