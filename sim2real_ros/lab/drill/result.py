"""The result of a drill, and how long each kind of stop may take."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

from sim2real_ros.safety.faults import Response
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.posture_moves import longest_way_down


@dataclass(frozen=True)
class DrillResult:
    """What one drill expected, what happened, and the verdict."""

    name: str
    expected: str
    actual: str
    status: Literal["pass", "FAIL", "n/a"]
    seconds: float | None = None  # from the fault to the safe state, on the simulator's clock
    bound: float | None = None
    # In m from the fault on, by the simulator's truth. None where readings are scripted.
    travel: float | None = None
    warning: str = ""  # what the user should mend, though the drill did not fail


def add_witness_findings(result: DrillResult, travel: float, breaches: list[str]) -> DrillResult:
    """Return the result with the robot's `travel` in m, and failed if there are any `breaches`.

    Whatever the supervisor said, a drill fails if the robot did what its stop should have prevented.
    """
    result = dataclasses.replace(result, travel=round(travel, 6))
    if not breaches:
        return result
    return dataclasses.replace(result, actual="; ".join([result.actual, *breaches]), status="FAIL")


def judge_response(
    name: str, expected: str, actual: str, seconds: float | None = None, bound: float | None = None
) -> DrillResult:
    """Return a result that passes if the response is the expected one, and within the bound if there is one."""
    timely = bound is None or (seconds is not None and seconds <= bound + 1e-6)
    passed = actual == expected and timely
    return DrillResult(
        name, expected, actual, "pass" if passed else "FAIL", _rounded(seconds), _rounded(bound)
    )


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)


def judge_condition(name: str, expected: str, holds: object, otherwise: str) -> DrillResult:
    """Return a result that passes if `holds` is true, and that reports `otherwise` if it is not."""
    return judge_response(name, expected, expected if holds else otherwise)


def judge_breaches(
    name: str,
    expected: str,
    breaches: list[str],
    travel: float | None,
    seconds: float | None = None,
    bound: float | None = None,
) -> DrillResult:
    """Return a result that passes if the witness found no `breaches`, within the bound if there is one."""
    result = judge_response(name, expected, "; ".join(breaches) or expected, seconds, bound)
    return dataclasses.replace(result, travel=_rounded(travel))


def not_applicable(name: str, why: str) -> DrillResult:
    """Return the result of a drill that this deployment gives no way to run."""
    return DrillResult(name, "", why, "n/a")


def broken_graph(why: str) -> DrillResult:
    """Return the failed result that stands for the drills on the graph that could not be played."""
    return judge_response("the drills on the graph run to their end", "they do", why)


def stop_bound(limits: SafetyLimits, detection: float, response: Response) -> float:
    """Return the longest that a stop may take, in s.

    That is the `detection` time and the step that sees the fault. A controlled stop adds the ramp, and before
    it any settling and lying down, each with the step that ends it.
    """
    bound = detection + limits.command_period
    if response == Response.CONTROLLED_STOP:
        bound += limits.settings.ramp_time + limits.command_period
        if lies_down(limits):
            bound += longest_way_down(limits) + 2 * limits.command_period
    return bound


def lies_down(limits: SafetyLimits) -> bool:
    """Return whether the robot stands without its policy, and lies down by itself."""
    return limits.postures is not None and limits.postures.lying is not None
