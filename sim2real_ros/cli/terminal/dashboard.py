"""One frame of `sim2real watch`, as lines of text."""

from __future__ import annotations

from typing import Any

from sim2real_ros.cli.terminal.output import printable, table_lines
from sim2real_ros.cli.terminal.status import summary
from sim2real_ros.gates.peers import SILENCE
from sim2real_ros.safety.saturation import Limit

_BAR = 10  # characters


def frame(status: dict[str, Any], age: float) -> list[str]:
    """`age` is how old `status` is. An old one is never shown as if it were live."""
    if age > SILENCE:
        return [f"SILENT: nothing from the gate manager for {age:.0f} s. The robot's state is unknown."]
    supervisor = status["supervisor"]
    needed = status["needed_runs"]
    rows = [row for row in summary(status) if row[0] != "folder"]
    rows[2] = "passes", f"{_bar(status['passes'] / needed, min(needed, _BAR))} {rows[2][1]}"
    if supervisor.get("latency") is not None and supervisor["activity"] == "armed":
        rows.insert(5, ("latency", f"{supervisor['latency'] * 1e3:.1f} ms from state to command"))
    rows += [("e-stop", text) for text in supervisor.get("estop_holders", [])]
    lines = table_lines(rows)
    if supervisor:
        head = ("joint", "margin", "current", "I²t used", "heat", "limited by")
        columns = [
            supervisor["joints"][key] for key in ("margin", "current", "load", "temperature", "limits")
        ]
        lines += ["", *table_lines([head, *map(_joint, status["joints"], *columns)])]
    return [printable(line).replace("\n", " ") for line in lines]


def _joint(
    name: str, margin: float | None, current: float | None, load: float, heat: float | None, flags: int
) -> tuple[str, ...]:
    acting = ", ".join(str(limit.name).lower() for limit in Limit if flags & limit)
    budget = f"{_bar(load, _BAR)} {load:4.0%}"
    return (
        name,
        _shown(margin, "6.3f"),
        _shown(current, "6.1f", "A"),
        budget,
        _shown(heat, "3.0f", "°C"),
        acting,
    )


def _shown(value: float | None, form: str, unit: str = "") -> str:
    return "-" if value is None else f"{value:{form}} {unit}".rstrip()


def _bar(share: float, width: int) -> str:
    return f"[{'#' * round(min(share, 1) * width):.<{width}}]"
