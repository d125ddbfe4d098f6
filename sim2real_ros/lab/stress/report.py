"""A stress test as rows, as JSON, as a page, and as evidence for the gates."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.gates.checks import Check
from sim2real_ros.gates.margin import EVIDENCE, FAILED, SURVIVED, judge_margin
from sim2real_ros.lab.figures.page import BLUE, GREEN, RED, SKY, Page, new_plot
from sim2real_ros.lab.stress.axes import DELAY
from sim2real_ros.lab.stress.banner import reservations, scope
from sim2real_ros.lab.stress.boundaries import Stress, Sweep
from sim2real_ros.lab.trials.cases import CaseResult, Study
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.sim.goals import goal_warnings

# The least that a sweep needs for the gates to take it as evidence.
LEAST_SECONDS = 5.0
LEAST_TRIALS = 3
LEAST_PACE = 0.25  # of the top speed, on some axis of a velocity goal


@dataclass(frozen=True)
class StressReport:
    """The result of a stress test, with its verdict and each form in which it is shown."""

    study: Study
    found: Stress
    command: str  # repeats the study; a failure's own flags follow it
    latency: float | None  # s, measured
    least_success: float | None = None

    @property
    def delays(self) -> dict[str, float | None]:
        """The longest observation delay that passed and the shortest that failed, in s."""
        sweep = self.found.sweeps[DELAY]
        return {SURVIVED: sweep.survived, FAILED: sweep.failed}

    @property
    def margin(self) -> tuple[bool, str] | None:
        """Whether the latency margin is met, and a sentence that says so. None if it cannot be judged."""
        factor = self.study.deployment.settings.gates.latency_margin
        if not self.latency or factor is None or DELAY not in self.found.sweeps:
            return None
        met, text = judge_margin(self.latency, factor, self.delays)
        return met, f"The latency is {text}"

    @property
    def problems(self) -> list[str]:
        """The reasons why the test fails. A boundary alone is only a finding."""
        success = self.found.success
        nominal = list(self.found.nominal)
        nominal += [result for sweep in self.found.sweeps.values() for result in sweep.points[0].values()]
        problems = []
        failed = [result for result in nominal if not result.passed]
        if failed:
            problems.append(f"The nominal robot fails already. {failed[0].failure}")
        if self.margin is not None:
            met, text = self.margin
            if not met:
                problems.append(text)
        if success and self.least_success is not None and success.value < self.least_success:
            problems.append(
                f"{success.value:.0%} of the randomized models pass, under {self.least_success:.0%}."
            )
        return problems

    @property
    def estimate_error(self) -> list[float] | None:
        """The velocity estimate's RMS error along x, y and z, in m/s. None if nothing was estimated.

        It covers the nominal and the randomized models, and not the runs that were pushed along an axis.
        """
        results = [*self.found.nominal, *self.found.draws.values()]
        results += [result for sweep in self.found.sweeps.values() for result in sweep.points[0].values()]
        known = [result for result in results if result.estimate_error is not None]
        if not known:
            return None
        squares = np.square([result.estimate_error or () for result in known])
        return np.sqrt(np.average(squares, axis=0, weights=[result.seconds for result in known])).tolist()

    @property
    def summary(self) -> list[str]:
        """The sentences that sum up the test: warnings, the success rate, the margin and the problems."""
        lines = goal_warnings(self.study.deployment, self.study.goal)
        success = self.found.success
        if success:
            lines.append(
                f"{success.value:.0%} of {len(self.found.draws)} randomized models pass "
                f"(95% interval: {success.low:.0%} to {success.high:.0%})."
            )
        if self.estimate_error is not None:
            forward, left, up = self.estimate_error
            lines.append(
                f"The velocity estimate is off by {forward:.3f} m/s RMS forward, {left:.3f} left and {up:.3f} up. "
                "Tasks are judged by the simulator's truth."
            )
        if self.margin is not None:
            met, text = self.margin
            if met:
                lines.append(text)
        return [*lines, *self.problems]

    @property
    def doubts(self) -> list[str]:
        """The sentences that qualify a pass."""
        doubts = reservations(self.study, self.found)
        if self.study.seconds < LEAST_SECONDS:
            doubts.append(f"Runs of under {LEAST_SECONDS:g} s are too short to count as evidence.")
        if is_too_slow(self.study.deployment.settings.policy.goal, self.study.goal):
            doubts.append("The goal is too slow to count as evidence.")
        return doubts

    def failures(self, every: bool = True) -> list[dict[str, Any]]:
        """Return the failed cases, each with the command that replays it.

        Unless `every` is set, only the first on each axis is listed.
        """
        failures = []
        for name, sweep in self.found.sweeps.items():
            on_axis = [
                self._failure(name, sweep.axis.at(quanta), seed, result)
                for quanta, results in sweep.points.items()
                for seed, result in results.items()
                if not result.passed
            ]
            failures += on_axis if every else on_axis[:1]
        for seed, result in self.found.draws.items():
            if not result.passed:
                failures.append(self._failure(None, None, seed, result))
        return failures

    def _failure(
        self, axis: str | None, value: float | None, seed: int, result: CaseResult
    ) -> dict[str, Any]:
        replay = f"{self.command} --replay {seed}"
        if axis:
            replay += f" --axis {axis} --value {value!r}"
        return {"axis": axis, "value": value, "seed": seed, **dataclasses.asdict(result), "replay": replay}

    def rows(self) -> list[tuple[str, ...]]:
        """Return a table with a header row, and one row for each axis."""
        head = ("axis", "unit", "survives", "fails at", "ranges reach", "sensitivity", "first failure")
        rows: list[tuple[str, ...]] = [head]
        for name, sweep in self.found.sweeps.items():
            numbers = (sweep.survived, sweep.failed, sweep.axis.edge, sweep.sensitivity)
            cause = "none"
            if sweep.first_failure:
                _, result = sweep.first_failure
                cause = result.failure
            rows.append((name, sweep.axis.unit, *map(_cell, numbers), cause))
        return rows

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        sweeps = self.found.sweeps
        success = self.found.success
        success_json = None
        if success:
            success_json = {**dataclasses.asdict(success), "draws": len(self.found.draws)}
        margin_met = None
        if self.margin is not None:
            margin_met, _ = self.margin
        return {
            "passed": not self.problems,
            "problems": self.problems,
            "boundaries": {name: sweep.boundary for name, sweep in sweeps.items()},
            "ranking": list(sweeps),
            "axes": {name: _sweep_json(sweep) for name, sweep in sweeps.items()},
            "success": success_json,
            "latency": self.latency,
            "margin_met": margin_met,
            "estimate_error": self.estimate_error,
            "failures": self.failures(),
        }

    def evidence(self) -> Check | None:
        """Return the check for the gates, or None.

        Only a powered sweep of the delay counts, with enough time, trials and speed.
        """
        study = self.study
        sweep = self.found.sweeps.get(DELAY)
        if sweep is None or study.seconds < LEAST_SECONDS or study.mode.label != "powered":
            return None
        seeds = list(sweep.points[0])
        if len(seeds) < LEAST_TRIALS or is_too_slow(study.deployment.settings.policy.goal, study.goal):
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
        survived_ms = 1e3 * (sweep.survived or 0)
        summary = " ".join(self.problems) or f"survives {survived_ms:g} ms of observation delay"
        return Check(EVIDENCE, fingerprint(study.deployment).portable, not self.problems, summary, details)

    def page(self) -> Page:
        """Return the HTML report."""
        page = Page(f"Stress test of {self.study.deployment.settings.name}")
        self._add_banner(page)
        if self.found.sweeps:
            page.heading("Boundaries, the most sensitive axis first")
            page.text(
                "Sensitivity is how much of the way to the first failure the randomization's ranges reach."
            )
            head, *rows = self.rows()
            page.table(head, rows, [sweep.sensitivity >= 1 for sweep in self.found.sweeps.values()])
            page.plot(
                self._sweep_figure(), "Each run along each axis, with the ranges and the measured robot"
            )
        if failures := self.failures(every=False):
            page.heading("Replay a failure")
            page.text(f"Add a row's flags, and --log FILE for a report, to: {self.command}")
            page.table(
                ("flags", "after, s", "cause"),
                [(f["replay"].removeprefix(self.command), f["seconds"], f["failure"]) for f in failures],
            )
        return page

    def _add_banner(self, page: Page) -> None:
        """Add the verdict. It is green only if nothing failed within the ranges, in a test that could show it."""
        doubts = self.doubts
        good: bool | None = True
        verdict = "In simulation, no run failed within the randomized ranges."
        if self.problems:
            good = False
            verdict = "The stress test fails."
        elif doubts or goal_warnings(self.study.deployment, self.study.goal):
            good = None
            verdict = "In simulation, the nominal robot passes, with reservations."
        findings = " ".join([*self.summary, *doubts])
        page.banner(verdict, good, [findings, *scope(self.study, self.found)])

    def _sweep_figure(self) -> Any:
        sweeps = self.found.sweeps.values()
        label, tolerance = self._plotted_quantity()
        figure, panels = new_plot(len(sweeps), min(len(sweeps), 3), 2.4)
        legend: dict[str, Any] = {}
        for panel, sweep in zip(panels, sweeps, strict=True):
            _draw(panel, sweep, label, tolerance)
            handles, names = panel.get_legend_handles_labels()
            legend.update(zip(names, handles, strict=True))
        figure.legend(legend.values(), legend, loc="outside upper center", ncols=len(legend), frameon=False)
        return figure

    def _plotted_quantity(self) -> tuple[str, float | None]:
        """Return the label of the plots' vertical axis, and the task's tolerance if there is a task."""
        task = self.study.deployment.settings.gates.measured_task
        if task is None:
            return "time survived, s", None
        return f"task error, {'m' if task.type == 'reach' else 'm/s'}", task.tolerance


def _cell(number: float | None) -> str:
    if number is None:
        return "–"
    return f"{number + 0.0:.3g}"  # adding zero turns −0 into 0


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

    def height(result: CaseResult) -> float:
        if not tolerance:
            return result.seconds
        return top if result.error is None else min(result.error, top)

    for passed, style in ((True, {"color": BLUE, "marker": "o"}), (False, {"color": RED, "marker": "x"})):
        shown = np.array([(x, height(result)) for x, result in runs if result.passed == passed]).reshape(
            -1, 2
        )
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


def is_too_slow(settings: GoalSettings | None, given: Sequence[float] | None) -> bool:
    """Return whether a velocity goal is too slow to count as evidence.

    A walker that stands still survives delays that would make it fall on the move.
    """
    if settings is None or settings.type != "velocity":
        return False
    if settings.min and settings.max:
        if not given:  # each case draws its own from these bounds
            return False
        top_speed = np.abs(np.array([settings.min, settings.max])).max(axis=0)
    else:
        top_speed = np.ones(3)
    goal = given or settings.initial
    if goal is None:
        return False
    fast_enough = (np.abs(goal) >= LEAST_PACE * top_speed) & (top_speed > 0)
    return not fast_enough.any()
