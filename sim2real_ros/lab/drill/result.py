"""What a drill comes to, and how long each kind of stop may take."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

from sim2real_ros.safety.faults import Response
from sim2real_ros.safety.limits import SafetyLimits


@dataclass(frozen=True)
class DrillResult:
    name: str
    expected: str
    actual: str
    status: Literal["pass", "FAIL", "n/a"]
    seconds: float | None = None  # from the fault to the safe state, on the simulator's clock
    bound: float | None = None
    # In m from the fault on, by the simulator's truth. None where readings are scripted.
    travel: float | None = None
    warning: str = ""  # what the user should mend, though the drill did not fail


def witnessed(result: DrillResult, travel: float, breaches: list[str]) -> DrillResult:
    """Whatever the supervisor said, a drill fails if the robot did what its stop should have prevented."""
    result = dataclasses.replace(result, travel=round(travel, 6))
    if not breaches:
        return result
    return dataclasses.replace(result, actual="; ".join([result.actual, *breaches]), status="FAIL")


def judged(
    name: str, expected: str, actual: str, seconds: float | None = None, bound: float | None = None
) -> DrillResult:
    """A pass needs the expected response, and within the bound if there is one."""
    timely = bound is None or (seconds is not None and seconds <= bound + 1e-6)
    seconds, bound = (None if value is None else round(value, 6) for value in (seconds, bound))
    return DrillResult(
        name, expected, actual, "pass" if actual == expected and timely else "FAIL", seconds, bound
    )


def held(name: str, expected: str, holds: object, otherwise: str) -> DrillResult:
    return judged(name, expected, expected if holds else otherwise)


def not_applicable(name: str, why: str) -> DrillResult:
    return DrillResult(name, "", why, "n/a")


def stop_bound(limits: SafetyLimits, detection: float, response: Response) -> float:
    """Detection, the step that sees it, and for a controlled stop the ramp and the step that ends it."""
    ramp = limits.settings.ramp_time + limits.command_period if response == Response.CONTROLLED_STOP else 0.0
    return detection + limits.command_period + ramp
