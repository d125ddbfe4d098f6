"""Split the gap from the training simulator to hardware at the validation simulator."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.gap.alignment import align
from sim2real_ros.logs.recording import Recording


@dataclass(frozen=True)
class Layers:
    """The joint position RMSE between each pair of training simulator, validation simulator and hardware.

    total² = training_to_validation² + validation_to_hardware² + overlap × total²
    """

    training_to_validation: float
    validation_to_hardware: float
    total: float
    overlap: float  # above zero where the layers push the same way, below where they cancel
    correlation: float  # of the two layers' errors

    @property
    def summary(self) -> str:
        """Return a sentence that says where the gap lies."""
        if self.training_to_validation <= 0.1 * self.total:
            return "The two simulators agree: the gap lies between them and hardware."
        if self.validation_to_hardware <= 0.1 * self.total:
            return "The validation simulator matches hardware: the gap lies in the training simulator."
        if abs(self.correlation) < 0.3:
            return "The two layers are unrelated: the validation simulator says little about hardware's gap."
        if self.correlation > 0:
            return "The layers add up: the validation simulator errs toward hardware, but not far enough."
        return "The layers partly cancel: some of the validation simulator's error is its own."


def split_gap(
    hardware: Recording, validation: Recording, training: Recording
) -> tuple[Layers, dict[str, Layers]]:
    """Return the layers over all joints, and for each joint, at the hardware's stamps that all three runs cover."""
    runs = [hardware, align(hardware, validation), align(hardware, training)]
    moments = {}
    for joint in hardware.joints:
        found = [series for run in runs if (series := run.get(joint, "position"))]
        if len(found) < len(runs):
            continue
        on_hardware, in_validation, in_training = found
        start = max(series.time[0] for series in found)
        end = min(series.time[-1] for series in found)
        time = on_hardware.time[(on_hardware.time >= start) & (on_hardware.time <= end)]
        if len(time):
            first = in_validation.at(time) - in_training.at(time)
            second = on_hardware.at(time) - in_validation.at(time)
            moments[joint] = np.array([first @ first, second @ second, first @ second]) / len(time)
    if not moments:
        raise Where(training.source).error("shares no joint position, at any time, with both other runs")
    overall = np.mean(list(moments.values()), axis=0)
    return _layers(*overall), {joint: _layers(*each) for joint, each in moments.items()}


def _layers(first: float, second: float, shared: float) -> Layers:
    """Return the layers, from the mean squares of the two layers' errors and the mean of their product."""
    total = max(first + second + 2 * shared, 0.0)
    return Layers(
        math.sqrt(first),
        math.sqrt(second),
        math.sqrt(total),
        2 * shared / total if total else math.nan,
        shared / math.sqrt(first * second) if first * second else math.nan,
    )
