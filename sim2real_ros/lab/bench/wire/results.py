"""What was found from wire to wire."""

from __future__ import annotations

from dataclasses import dataclass, field

from sim2real_ros.lab.bench.figure import Measurement
from sim2real_ros.lab.bench.wire.tally import WireFigures


@dataclass
class WireResults:
    """The figures that have a baseline, each contender's own at each rate, and what could not be measured."""

    figures: list[Measurement] = field(default_factory=list)
    contenders: list[WireFigures] = field(default_factory=list)
    trips: dict[str, list[float]] = field(default_factory=dict)  # s of each, by the label of its fault
    unmeasured: dict[str, str] = field(default_factory=dict)  # why, for the wire, the trip or a baseline
