"""Many runs together: success by where they started, and what they cost."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.deployment.loading import HARDWARE
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.lab.figures.proportions import Proportion, success_drop, success_rate
from sim2real_ros.lab.reports.campaign_trial import FIGURES, Trial

DEFAULT_BINS = 3
_DEFAULT_VARIABLES = ("start_offset", "goal_distance", "goal_speed", "tilt")
_ALIKE = 1e-3  # starts that differ by less are the same start


@dataclass(frozen=True)
class Rate:
    """How many of a group's runs succeeded."""

    runs: int
    successes: int
    rate: Proportion


@dataclass(frozen=True)
class Bin:
    """The runs whose start lies from `low` up to, and not including, `high`. The last bin includes `high`."""

    low: float | None  # both are None for the runs whose log lacks the variable
    high: float | None
    success: dict[str, Rate]  # by group
    drops: dict[str, Proportion]  # by comparison, where both of its groups have runs here

    @property
    def label(self) -> str:
        """Return the bin's range as text."""
        if self.low is None or self.high is None:
            return "unknown"
        return f"{self.low:.3g}" if self.high - self.low < 1e-9 else f"{self.low:.3g} to {self.high:.3g}"


@dataclass(frozen=True)
class Campaign:
    """Many runs, grouped, with their success rates overall and by where they started."""

    groups: dict[str, list[Trial]]  # runs that may be pooled: one back end, mode and policy
    comparisons: dict[str, tuple[str, str]]  # from a simulator's group to the hardware's
    pooled: Bin
    bins: dict[str, list[Bin]]  # by variable of the start
    notes: list[str]

    def values(self, group: str, figure: str) -> list[float]:
        """Return one figure of every run in a group, leaving out the runs that lack it."""
        values = [trial.figures[figure] for trial in self.groups[group]]
        return [value for value in values if math.isfinite(value)]

    def as_json(self) -> dict[str, Any]:
        """Return the campaign as `report --json` prints it."""
        return {
            "groups": {
                group: {
                    **dataclasses.asdict(self.pooled.success[group]),
                    "figures": {name: _summary(self.values(group, name)) for name in FIGURES},
                }
                for group in self.groups
            },
            "drops": dataclasses.asdict(self.pooled)["drops"],
            "bins": {name: [dataclasses.asdict(one) for one in bins] for name, bins in self.bins.items()},
            "runs": [
                {**dataclasses.asdict(trial), "group": group, "success": trial.success}
                for group, trials in self.groups.items()
                for trial in trials
            ],
            "notes": self.notes,
        }


def campaign(
    trials: Sequence[Trial], bin_by: dict[str, Sequence[float]], bins: int = DEFAULT_BINS
) -> Campaign:
    """Group the trials, and find each group's success rate overall and in bins of the start.

    `bin_by` maps variables of the start to their bins' inner edges. A variable with no edges gets `bins`
    equally filled bins. If `bin_by` is empty, the default variables that differ between the runs are used.
    """
    groups = _groups(trials)
    with_hardware = any(trial.backend == HARDWARE for trial in trials)
    comparisons = {
        f"{first} → {second}": (first, second)
        for first, second in itertools.permutations(groups, 2)
        if _comparable(groups[first][0], groups[second][0], with_hardware)
    }
    known = list(dict.fromkeys(name for trial in trials for name in trial.start))
    for name in bin_by:
        if name not in known:
            raise InputError(f"The runs cannot be binned by '{name}'. {suggest(name, known)}")
    varied = [name for name in _DEFAULT_VARIABLES if name in known and np.ptp(_starts(trials, name)) > _ALIKE]
    notes = []
    if not bin_by:
        bin_by = dict.fromkeys(varied or _DEFAULT_VARIABLES[:1], ())
        if not varied:
            notes.append("All runs started alike, so they say nothing about other starts.")
    binned = {}
    for name, inner in bin_by.items():
        edges = _edges(_starts(trials, name), inner, bins)
        binned[name] = [
            _bin(low, high, members, comparisons) for low, high, members in _split(groups, name, edges)
        ]
    if not all(trial.has_task for trial in trials):
        notes.append(
            "Where the deployment sets no gates.task, success means only that nothing stopped the run."
        )
    for group, members in groups.items():
        count = len({trial.fingerprint for trial in members})
        if count > 1:
            notes.append(f"The runs of {group} have {count} fingerprints: their settings differ.")
    if not any(groups[second][0].backend == HARDWARE for _, second in comparisons.values()):
        notes.append(
            "No hardware runs share a mode and a policy with simulated ones, so no drop to hardware is given."
        )
    pooled = _bin(-math.inf, math.inf, groups, comparisons)
    notes += [_against_target(name, drop) for name, drop in pooled.drops.items()]
    return Campaign(groups, comparisons, pooled, binned, notes)


def _summary(values: list[float]) -> dict[str, float] | None:
    if not values:
        return None
    median, lowest, highest = np.quantile(values, [0.5, 0, 1])
    return {"median": median, "lowest": lowest, "highest": highest}


def _against_target(name: str, drop: Proportion) -> str:
    targets = GapTargets()
    met = targets.met("success_gap", abs(drop.value))
    # The result is sure if the interval's least favourable end gives the same answer.
    largest_gap = max(-drop.low, drop.high)
    smallest_gap = max(drop.low, -drop.high)
    sure = met == targets.met("success_gap", largest_gap if met else smallest_gap)
    return (
        f"The success gap {name} is {100 * abs(drop.value):.3g} points, which {'meets' if met else 'misses'} "
        f"the default target of under {100 * (targets.success_gap or 0):g}"
        + ("." if sure else ", though more runs could change that.")
    )


def _groups(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Group the trials. A group is named by its back end, and by whatever else differs between trials."""
    differing = [
        key for key in ("mode", "name", "policy") if len({getattr(trial, key) for trial in trials}) > 1
    ]
    groups: dict[str, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: (trial.backend == HARDWARE, trial.backend != "mujoco")):
        name = " ".join(getattr(trial, key) for key in ("backend", *differing))
        groups.setdefault(name, []).append(trial)
    return groups


def _comparable(first: Trial, second: Trial, with_hardware: bool) -> bool:
    """Return whether the drop from the first trial's group to the second's is reported.

    Each simulator is compared with hardware. With no hardware, MuJoCo is compared with the other simulator.
    """
    towards = second.backend == HARDWARE if with_hardware else first.backend == "mujoco"
    return (
        towards
        and first.backend != second.backend
        and (first.mode, first.policy) == (second.mode, second.policy)
    )


def _starts(trials: Sequence[Trial], name: str) -> list[float]:
    return [trial.start[name] for trial in trials if name in trial.start]


def _edges(values: list[float], inner: Sequence[float], bins: int) -> list[float]:
    """Return all the bins' edges. One lies between two different values, so that equal starts share a bin."""
    ordered = np.sort(values)
    if not inner:
        least_difference = _ALIKE * max(np.ptp(ordered), 1.0) / len(ordered)
        steps = np.flatnonzero(np.diff(ordered) > least_difference) + 1
        ideal_cuts = [len(ordered) * k / bins for k in range(1, bins)]
        cuts = {steps[np.abs(steps - ideal).argmin()] for ideal in ideal_cuts} if len(steps) else set()
        inner = [(ordered[cut - 1] + ordered[cut]) / 2 for cut in cuts]
    inside = sorted({float(edge) for edge in inner if ordered[0] < edge <= ordered[-1]})
    return [float(ordered[0]), *inside, float(ordered[-1])]


def _split(
    groups: dict[str, list[Trial]], name: str, edges: list[float]
) -> list[tuple[float | None, float | None, dict[str, list[Trial]]]]:
    """Return each bin's edges and its trials by group. Trials that lack the variable get a last bin."""
    spans: list[tuple[float | None, float | None]] = [*itertools.pairwise(edges), (None, None)]
    members: list[dict[str, list[Trial]]] = [{group: [] for group in groups} for _ in spans]
    for group, trials in groups.items():
        for trial in trials:
            place = np.searchsorted(edges[1:-1], trial.start[name], "right") if name in trial.start else -1
            members[place][group].append(trial)
    found = [(*span, inside) for span, inside in zip(spans, members, strict=True)]
    return found if any(members[-1].values()) else found[:-1]


def _bin(
    low: float | None,
    high: float | None,
    members: dict[str, list[Trial]],
    comparisons: dict[str, tuple[str, str]],
) -> Bin:
    outcomes = {group: [trial.success for trial in trials] for group, trials in members.items()}
    return Bin(
        low,
        high,
        {group: Rate(len(each), sum(each), success_rate(each)) for group, each in outcomes.items()},
        {
            name: success_drop(outcomes[first], outcomes[second])
            for name, (first, second) in comparisons.items()
            if outcomes[first] and outcomes[second]
        },
    )
