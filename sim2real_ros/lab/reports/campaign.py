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
_USUAL = ("start_offset", "goal_distance", "goal_speed", "tilt")
_ALIKE = 1e-3  # starts that differ by less are the same start


@dataclass(frozen=True)
class Rate:
    runs: int
    successes: int
    rate: Proportion


@dataclass(frozen=True)
class Bin:
    """From `low` up to, and not including, `high`. The last bin includes it."""

    low: float | None  # both are None for the runs whose log lacks the variable
    high: float | None
    success: dict[str, Rate]  # by group
    drops: dict[str, Proportion]  # by comparison, where both of its groups have runs here

    @property
    def label(self) -> str:
        if self.low is None or self.high is None:
            return "unknown"
        return f"{self.low:.3g}" if self.high - self.low < 1e-9 else f"{self.low:.3g} to {self.high:.3g}"


@dataclass(frozen=True)
class Campaign:
    groups: dict[str, list[Trial]]  # runs that may be pooled: one back end, mode and policy
    comparisons: dict[str, tuple[str, str]]  # from a simulator's group to the hardware's
    pooled: Bin
    bins: dict[str, list[Bin]]  # by variable of the start
    notes: list[str]

    def values(self, group: str, figure: str) -> list[float]:
        return [value for trial in self.groups[group] if math.isfinite(value := trial.figures[figure])]

    def as_json(self) -> dict[str, Any]:
        def summary(values: list[float]) -> dict[str, float] | None:
            spread = np.quantile(values, [0.5, 0, 1]) if values else None
            return None if spread is None else dict(zip(("median", "lowest", "highest"), spread, strict=True))

        return {
            "groups": {
                group: {
                    **dataclasses.asdict(self.pooled.success[group]),
                    "figures": {name: summary(self.values(group, name)) for name in FIGURES},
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
    """`bin_by` gives variables of the start, each with its inner edges or with none, for equally filled bins."""
    groups = _groups(trials)
    comparisons = {
        f"{first} → {second}": (first, second)
        for first, second in itertools.permutations(groups, 2)
        if _comparable(groups[first][0], groups[second][0], any(t.backend == HARDWARE for t in trials))
    }
    known = list(dict.fromkeys(name for trial in trials for name in trial.start))
    for name in bin_by.keys() - set(known):
        raise InputError(f"The runs cannot be binned by '{name}'. {suggest(name, known)}")
    varied = [name for name in _USUAL if name in known and np.ptp(_starts(trials, name)) > _ALIKE]
    binned = {}
    for name, inner in (bin_by or dict.fromkeys(varied or _USUAL[:1], ())).items():
        edges = _edges(_starts(trials, name), inner, bins)
        binned[name] = [
            _bin(low, high, members, comparisons) for low, high, members in _split(groups, name, edges)
        ]
    notes = [] if varied or bin_by else ["All runs started alike, so they say nothing about other starts."]
    if not all(trial.has_task for trial in trials):
        notes.append(
            "Where the deployment sets no gates.task, success means only that nothing stopped the run."
        )
    for group, members in groups.items():
        if (count := len({trial.fingerprint for trial in members})) > 1:
            notes.append(f"The runs of {group} have {count} fingerprints: their settings differ.")
    if not any(groups[second][0].backend == HARDWARE for _, second in comparisons.values()):
        notes.append(
            "No hardware runs share a mode and a policy with simulated ones, so no drop to hardware is given."
        )
    pooled = _bin(-math.inf, math.inf, groups, comparisons)
    notes += [_against_target(name, drop) for name, drop in pooled.drops.items()]
    return Campaign(groups, comparisons, pooled, binned, notes)


def _against_target(name: str, drop: Proportion) -> str:
    targets = GapTargets()
    met = targets.met("success_gap", abs(drop.value))
    sure = met == targets.met("success_gap", max(-drop.low, drop.high) if met else max(drop.low, -drop.high))
    return (
        f"The success gap {name} is {100 * abs(drop.value):.3g} points, which {'meets' if met else 'misses'} "
        f"the default target of under {100 * (targets.success_gap or 0):g}"
        + ("." if sure else ", though more runs could change that.")
    )


def _groups(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Named by back end, and by whatever else differs."""
    telling = [
        key for key in ("mode", "name", "policy") if len({getattr(trial, key) for trial in trials}) > 1
    ]
    groups: dict[str, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: (trial.backend == HARDWARE, trial.backend != "mujoco")):
        groups.setdefault(" ".join(getattr(trial, key) for key in ("backend", *telling)), []).append(trial)
    return groups


def _comparable(first: Trial, second: Trial, with_hardware: bool) -> bool:
    """Each simulator against hardware; with no hardware, the training simulator against the other."""
    towards = second.backend == HARDWARE if with_hardware else first.backend == "mujoco"
    return (
        towards
        and first.backend != second.backend
        and (first.mode, first.policy) == (second.mode, second.policy)
    )


def _starts(trials: Sequence[Trial], name: str) -> list[float]:
    return [trial.start[name] for trial in trials if name in trial.start]


def _edges(values: list[float], inner: Sequence[float], bins: int) -> list[float]:
    """An edge lies between two different values, so that equal starts share a bin."""
    ordered = np.sort(values)
    if not inner:
        steps = np.flatnonzero(np.diff(ordered) > _ALIKE * max(np.ptp(ordered), 1.0) / len(ordered)) + 1
        cuts = {steps[np.abs(steps - len(ordered) * k / bins).argmin()] for k in range(1, bins) if len(steps)}
        inner = [(ordered[cut - 1] + ordered[cut]) / 2 for cut in cuts]
    inside = sorted({float(edge) for edge in inner if ordered[0] < edge <= ordered[-1]})
    return [float(ordered[0]), *inside, float(ordered[-1])]


def _split(
    groups: dict[str, list[Trial]], name: str, edges: list[float]
) -> list[tuple[float | None, float | None, dict[str, list[Trial]]]]:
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
