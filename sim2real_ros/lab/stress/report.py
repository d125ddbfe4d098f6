"""A stress test as rows, as JSON, as a page, and as evidence for the gates."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.gates.checks import Check
from sim2real_ros.gates.margin import EVIDENCE, FAILED, SURVIVED, judge_margin
from sim2real_ros.lab.figures.page import BLUE, GREEN, RED, SKY, Page, new_plot
from sim2real_ros.lab.stress.axes import DELAY
from sim2real_ros.lab.stress.boundaries import Stress, Sweep
from sim2real_ros.lab.trials.cases import Study
from sim2real_ros.sim.goals import goal_warnings

LEAST_SECONDS, LEAST_TRIALS = 5.0, 3  # of a sweep that the gates take as evidence
LEAST_PACE = 0.25  # of the top speed, on some axis of a velocity goal


@dataclass(frozen=True)
class StressReport:
    study: Study
    found: Stress
    command: str  # repeats the study; a failure's own flags follow it
    latency: float | None  # s, measured
    least_success: float | None = None

    @property
    def delays(self) -> dict[str, float | None]:
        sweep = self.found.sweeps[DELAY]
        return {SURVIVED: sweep.survived, FAILED: sweep.failed}

    @property
    def margin(self) -> tuple[bool, str] | None:
        factor = self.study.deployment.settings.gates.latency_margin
        if not self.latency or factor is None or DELAY not in self.found.sweeps:
            return None
        met, text = judge_margin(self.latency, factor, self.delays)
        return met, f"The latency is {text}"

    @property
    def problems(self) -> list[str]:
        """A boundary is a finding. These are what fails the test."""
        success = self.found.success
        nominal = list(self.found.nominal)
        nominal += [result for sweep in self.found.sweeps.values() for result in sweep.points[0].values()]
        problems = [f"The nominal robot fails already. {r.failure}" for r in nominal if not r.passed][:1]
        if self.margin and not self.margin[0]:
            problems.append(self.margin[1])
        if success and self.least_success is not None and success.value < self.least_success:
            problems.append(f"{success.value:.0%} of the drawn robots pass, under {self.least_success:.0%}.")
        return problems

    @property
    def summary(self) -> list[str]:
        lines = goal_warnings(self.study.deployment, self.study.goal)
        success = self.found.success
        if success:
            lines.append(
                f"{success.value:.0%} of {len(self.found.draws)} drawn robots pass "
                f"(95% interval: {success.low:.0%} to {success.high:.0%})."
            )
        return [*lines, *([self.margin[1]] if self.margin and self.margin[0] else []), *self.problems]

    def failures(self, every: bool = True) -> list[dict[str, Any]]:
        """With the command that replays each. Unless `every`, only the first on each axis."""
        found: list[tuple[str | None, float | None, int, Any]] = []
        for name, sweep in self.found.sweeps.items():
            own = [
                (name, sweep.axis.at(quanta), seed, result)
                for quanta, results in sweep.points.items()
                for seed, result in results.items()
                if not result.passed
            ]
            found += own if every else own[:1]
        found += [
            (None, None, seed, result) for seed, result in self.found.draws.items() if not result.passed
        ]
        return [
            {
                "axis": axis,
                "value": value,
                "seed": seed,
                **dataclasses.asdict(result),
                "replay": f"{self.command} --replay {seed}"
                + (f" --axis {axis} --value {value!r}" if axis else ""),
            }
            for axis, value, seed, result in found
        ]

    def rows(self) -> list[tuple[str, ...]]:
        head = ("axis", "unit", "survives", "fails at", "ranges reach", "sensitivity", "first failure")
        rows: list[tuple[str, ...]] = [head]
        for name, sweep in self.found.sweeps.items():
            numbers = (sweep.survived, sweep.failed, sweep.axis.edge, sweep.sensitivity)
            cause = sweep.first_failure[1].failure if sweep.first_failure else "none"
            rows.append(
                (name, sweep.axis.unit, *("–" if x is None else f"{x + 0.0:.3g}" for x in numbers), cause)
            )
        return rows

    def as_json(self) -> dict[str, Any]:
        sweeps = self.found.sweeps
        success = self.found.success
        return {
            "passed": not self.problems,
            "problems": self.problems,
            "boundaries": {name: sweep.boundary for name, sweep in sweeps.items()},
            "ranking": list(sweeps),
            "axes": {name: _sweep_json(sweep) for name, sweep in sweeps.items()},
            "success": success and {**dataclasses.asdict(success), "draws": len(self.found.draws)},
            "latency": self.latency,
            "margin_met": self.margin and self.margin[0],
            "failures": self.failures(),
        }

    def evidence(self) -> Check | None:
        """Only a sweep of the delay that is long enough, and untethered, speaks to the gates."""
        study = self.study
        sweep = self.found.sweeps.get(DELAY)
        if sweep is None or study.seconds < LEAST_SECONDS or study.mode.label != "powered":
            return None
        seeds = list(sweep.points[0])
        if len(seeds) < LEAST_TRIALS or _dawdles(study):
            return None
        details = {
            **self.delays,
            "boundaries": self.as_json()["boundaries"],
            "backend": study.deployment.backend,
            "seconds": study.seconds,
            "goal": study.goal,
            "seed": seeds[0],
            "trials": len(seeds),
            "priors": study.randomization.plain(),
        }
        summary = (
            " ".join(self.problems) or f"survives {1e3 * (sweep.survived or 0):g} ms of observation delay"
        )
        return Check(EVIDENCE, fingerprint(study.deployment).portable, not self.problems, summary, details)

    def page(self) -> Page:
        page = Page(f"Stress test of {self.study.deployment.settings.name}")
        task = self._task()
        page.banner(" ".join(self.summary) or "The nominal robot passes.", not self.problems)
        if self.found.sweeps:
            page.heading("Boundaries, the most sensitive axis first")
            page.text(
                "Sensitivity is how much of the way to the first failure the randomization's ranges reach."
            )
            head, *rows = self.rows()
            page.table(head, rows, [sweep.sensitivity >= 1 for sweep in self.found.sweeps.values()])
            figure, panels = new_plot(len(self.found.sweeps), min(len(self.found.sweeps), 3), 2.4)
            for panel, sweep in zip(panels, self.found.sweeps.values(), strict=True):
                _draw(panel, sweep, *task)
            named = {
                name: mark for p in panels for mark, name in zip(*p.get_legend_handles_labels(), strict=True)
            }
            figure.legend(named.values(), named, loc="outside upper center", ncols=len(named), frameon=False)
            page.plot(figure, "Each run along each axis, with the ranges and the measured robot")
        if failures := self.failures(every=False):
            page.heading("Replay a failure")
            page.text(f"Add a row's flags, and --log FILE for a report, to: {self.command}")
            page.table(
                ("flags", "after, s", "cause"),
                [(f["replay"].removeprefix(self.command), f["seconds"], f["failure"]) for f in failures],
            )
        return page

    def _task(self) -> tuple[str, float | None]:
        task = self.study.deployment.settings.gates.task
        if task is None:
            return "time survived, s", None
        return f"task error, {'m' if task.type == 'reach' else 'm/s'}", task.tolerance


def _sweep_json(sweep: Sweep) -> dict[str, Any]:
    axis = sweep.axis
    return {
        **{name: getattr(axis, name) for name in ("unit", "meaning", "start", "measured", "edge")},
        **{name: getattr(sweep, name) for name in ("survived", "failed", "sensitivity", "error_growth")},
        "runs": [
            {"value": axis.at(quanta), "seed": seed, **dataclasses.asdict(result)}
            for quanta, results in sweep.points.items()
            for seed, result in results.items()
        ],
    }


def _draw(panel: Any, sweep: Sweep, label: str, tolerance: float | None) -> None:
    axis = sweep.axis
    runs = [
        (axis.at(quanta), result) for quanta, results in sweep.points.items() for result in results.values()
    ]
    top = 3 * tolerance if tolerance else max(result.seconds for _, result in runs)  # worse runs sit on it
    for passed, style in ((True, {"color": BLUE, "marker": "o"}), (False, {"color": RED, "marker": "x"})):
        shown = np.array(
            [
                (x, min(math.inf if r.error is None else r.error, top) if tolerance else r.seconds)
                for x, r in runs
                if r.passed == passed
            ]
        ).reshape(-1, 2)
        panel.scatter(*shown.T, s=16, zorder=3, label="passed" if passed else "failed", **style)
    panel.axvspan(axis.start, axis.edge, color=SKY, alpha=0.25, linewidth=0, label="randomized range")
    if sweep.failed is not None:
        panel.axvspan(
            sweep.failed, axis.at(axis.count), color=RED, alpha=0.12, linewidth=0, label="past the boundary"
        )
    if axis.measured is not None:
        panel.axvline(axis.measured, color=GREEN, linewidth=2.5, label="measured robot")
    if tolerance:
        panel.axhline(tolerance, color="grey", linestyle="--", linewidth=1, label="tolerance")
    panel.set(title=axis.name, ylabel=label, ylim=(0, 1.08 * top or 1))
    panel.set_xlabel(f"{axis.unit} {axis.meaning}".strip())


def _dawdles(study: Study) -> bool:
    """A walker that stands still survives delays that would fell it on the move."""
    settings = study.deployment.settings.policy.goal
    if settings is None or settings.type != "velocity":
        return False
    boxed = settings.min and settings.max
    goal = study.goal or (None if boxed else settings.initial)
    top = np.abs(np.array([settings.min, settings.max])).max(axis=0) if boxed else np.ones(3)
    return goal is not None and not ((np.abs(goal) >= LEAST_PACE * top) & (top > 0)).any()
