"""The noise of each signal in a log."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.lab.noise.allan import MIN_SAMPLES, Allan, allan
from sim2real_ros.lab.noise.quantization import quantization_step
from sim2real_ros.logs.recording import Recording, Series

SETTLING = 0.25  # the share of a rest that is left for the last motion to die away
_SETTINGS = (".command", ".command_velocity", ".command_effort", ".kp", ".kd", ".enabled")
_TERMS = (
    "rate",
    "white_noise_density",
    "bias_instability",
    "bias_instability_tau",
    "bias_instability_resolved",
    "random_walk",
    "drift",
    "markov_deviation",
    "markov_time",
    "fits",
)


@dataclass(frozen=True)
class ChannelNoise:
    samples: int
    mean: float
    deviation: float
    quantization: float | None
    counts_per_turn: int | None  # for a position, if its step divides a turn
    allan: Allan | None

    def as_json(self) -> dict[str, Any]:
        curve = self.allan and {"tau": self.allan.tau, "deviation": self.allan.deviation}
        return {
            **{name: getattr(self.allan, name, None) for name in _TERMS},
            **{name: value for name, value in vars(self).items() if name != "allan"},
            "allan": curve,
        }


def measured_columns(recording: Recording) -> list[str]:
    """Commands and gains are not measurements."""
    return [name for name in recording.columns if not name.endswith(_SETTINGS)]


def at_rest(recording: Recording) -> tuple[Recording, str | None]:
    """The longest stretch in which no command changes, and a sentence if that is not the whole log."""
    commands = [series for name, series in recording.columns.items() if name.endswith(".command")]
    changes = np.array([recording.start, recording.end])
    for series in commands:
        changes = np.union1d(changes, series.time[1:][np.diff(series.values) != 0])
    if len(changes) <= 2:
        return recording, None
    longest = int(np.diff(changes).argmax())
    start, end = changes[longest : longest + 2]
    start += SETTLING * (end - start)
    if not end - start > 2 * MIN_SAMPLES * commands[0].period:
        return recording, "the commands never rest, so the Allan figures describe motion as well as noise"
    used = f"{start - recording.start:.4g} s to {end - recording.start:.4g} s"
    return recording.between(start, np.nextafter(end, start)), f"noise is from the longest rest, {used}"


def channel_noise(name: str, whole: Series, resting: Series) -> ChannelNoise:
    """Quantization shows best in motion, and so is taken from the whole log."""
    step = quantization_step(whole.values)
    counts = None
    if step and name.endswith(".position") and abs(math.tau / step - round(math.tau / step)) < 0.05:
        counts = round(math.tau / step)
    values = resting.values
    return ChannelNoise(len(values), float(values.mean()), float(values.std()), step, counts, allan(resting))
