"""Choose what `sim2real stress` runs: the axes to sweep, or one case to run again."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.randomize.parameters import parameter
from sim2real_ros.lab.stress.axes import StressAxis, stress_axes
from sim2real_ros.lab.stress.boundaries import axis_case
from sim2real_ros.lab.trials.cases import Case, CaseResult, CaseRunner

NO_AXIS = "none"


def choose_axes(
    runner: CaseRunner, names: Sequence[str] | None, latency: float, max_delay: float | None = None
) -> list[StressAxis]:
    """Return the named axes, or with no names all that apply to this robot.

    `latency` is measured, and the delays' axes end at `max_delay`. Both are in s.
    """
    margin = runner.study.deployment.settings.gates.latency_margin or 0.0
    known = stress_axes(runner, latency, margin, max_delay)
    axes = []
    for name in dict.fromkeys(names or known):
        if name == NO_AXIS:
            continue
        if name not in known:
            raise InputError(f"--axis: '{name}' is not an axis of this robot. {suggest(name, known)}")
        axes.append(known[name])
    return axes


def choose_case(seed: int, axes: Sequence[StressAxis], value: float | None) -> Case:
    """Return the case at `value` on the one axis given, or with neither the randomized robot of this seed."""
    if not axes and value is None:
        return Case(seed)
    if len(axes) != 1 or value is None:
        raise InputError("--replay takes one --axis with its --value, or neither for a randomized model.")
    case = axis_case(axes[0], value, seed)
    for key, fixed in case.fixed.items():
        if not parameter(key).least <= fixed <= parameter(key).most:
            raise Where("--value").error(f"would make {key} {fixed:g}, which no robot has")
    return case


def run_one_case(runner: CaseRunner, case: Case, log: Path | None) -> CaseResult:
    """Run a case, with its log written to `log` if that is given, and close the runner's simulator."""
    try:
        return runner.run(case, log)
    finally:
        runner.close()
