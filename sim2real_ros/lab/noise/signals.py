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
    """The noise of one signal, in the signal's own unit."""

    samples: int
    mean: float
    deviation: float
    quantization: float | None
    counts_per_turn: int | None  # for a position, if its step divides a turn
    allan: Allan | None

    def as_json(self) -> dict[str, Any]:
        """Return the figures as `noise --json` prints them."""
        curve = None if self.allan is None else {"tau": self.allan.tau, "deviation": self.allan.deviation}
        return {
            **{name: getattr(self.allan, name, None) for name in _TERMS},
            **{name: value for name, value in vars(self).items() if name != "allan"},
            "allan": curve,
        }


def measured_columns(recording: Recording) -> list[str]:
    """Return the names of the columns that are measurements, and not commands or gains."""
    return [name for name in recording.columns if not name.endswith(_SETTINGS)]


def at_rest(recording: Recording) -> tuple[Recording, str | None]:
    """Return the longest stretch in which no command changes, and a note for the user or None."""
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
    """Measure one signal's noise from its `resting` part.

    Quantization shows best in motion, and so is taken from the `whole` log.
    """
    step = quantization_step(whole.values)
    counts = None
    if step and name.endswith(".position"):
        steps_per_turn = math.tau / step
        if abs(steps_per_turn - round(steps_per_turn)) < 0.05:
            counts = round(steps_per_turn)
    values = resting.values
    return ChannelNoise(len(values), float(values.mean()), float(values.std()), step, counts, allan(resting))
