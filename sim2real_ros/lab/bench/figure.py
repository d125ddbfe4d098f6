"""One measured time beside its baseline."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    """One of our times and its baseline's, with a description of each."""

    name: str
    what: str
    seconds: float
    baseline: str
    baseline_seconds: float
    target: float  # the highest ratio that meets it
    samples: int

    @property
    def ratio(self) -> float:
        """Our time over the baseline's."""
        return self.seconds / self.baseline_seconds

    @property
    def met(self) -> bool:
        """Whether the ratio is within its target."""
        return self.ratio <= self.target


class Spoiled(Exception):
    """The run tripped or lost records, so its times say nothing about a healthy one."""


class Unmeasurable(Exception):
    """This deployment or this computer lacks what one part of the benchmark needs. The other parts can go on."""
