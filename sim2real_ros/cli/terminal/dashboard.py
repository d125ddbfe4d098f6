"""One frame of `sim2real watch`, as lines of text."""

from __future__ import annotations

from sim2real_ros.cli.terminal.output import printable, table_lines
from sim2real_ros.cli.terminal.status import summary
from sim2real_ros.control.status import GateStatus, JointFigures
from sim2real_ros.gates.peers import SILENCE
from sim2real_ros.safety.saturation import Limit

_JOINT_HEAD = ("joint", "margin", "current", "I²t used", "heat", "limited by")

_BAR = 10  # characters


def frame(status: GateStatus, age: float) -> list[str]:
    """Return the dashboard's lines for a status that is `age` seconds old. An old one is never shown as live."""
    if age > SILENCE:
        return [f"SILENT: nothing from the gate manager for {age:.0f} s. The robot's state is unknown."]
    supervisor = status["supervisor"]
    latency = supervisor.get("latency")
    rows = []
    for label, text in summary(status):
        if label == "passes":
            needed = status["needed_runs"]
            text = f"{_bar(status['passes'] / needed, min(needed, _BAR))} {text}"
        if label != "folder":
            rows.append((label, text))
        if label == "motors" and latency is not None and supervisor["activity"] == "armed":
            rows.append(("latency", f"{latency * 1e3:.1f} ms from state to command"))
            observation_age = supervisor.get("observation_age") or 0.0
            if observation_age > latency:
                rows.append(("observation", f"{observation_age * 1e3:.1f} ms old at the last command"))
    rows += [("e-stop", text) for text in supervisor.get("estop_holders", [])]
    lines = table_lines(rows)
    if supervisor:
        figures = supervisor["joints"]
        names = status["joints"][
            : len(figures["margin"])
        ]  # a supervisor of another deployment may have fewer
        joint_rows = [_joint_row(name, figures, index) for index, name in enumerate(names)]
        lines += ["", *table_lines([_JOINT_HEAD, *joint_rows])]
    return [printable(line).replace("\n", " ") for line in lines]


def _joint_row(name: str, figures: JointFigures, index: int) -> tuple[str, ...]:
    flags = int(figures["limits"][index] or 0)
    load = figures["load"][index]
    acting = ", ".join(str(limit.name).lower() for limit in Limit if flags & limit)
    budget = "-" if load is None else f"{_bar(load, _BAR)} {load:4.0%}"
    return (
        name,
        _shown(figures["margin"][index], "6.3f"),
        _shown(figures["current"][index], "6.1f", "A"),
        budget,
        _shown(figures["temperature"][index], "3.0f", "°C"),
        acting,
    )


def _shown(value: float | None, form: str, unit: str = "") -> str:
    return "-" if value is None else f"{value:{form}} {unit}".rstrip()


def _bar(share: float, width: int) -> str:
    filled = round(min(share, 1) * width)
    return "[" + ("#" * filled).ljust(width, ".") + "]"
