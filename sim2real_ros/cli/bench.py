"""Time the control loop beside its baselines, on this machine and with your policy.

It takes about six minutes, on private graphs that reach no robot. A slow figure is no failure: the exit
code is 1 only if the policy tripped, nothing could be timed, or a soak lost records, frames or memory.
"""

from __future__ import annotations

import argparse
import dataclasses
import statistics
from collections.abc import Sequence

from sim2real_ros.cli.flags.bringup import private_bringup_from
from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.values import duration
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.bench.figure import Measurement, Spoiled
from sim2real_ros.lab.bench.suite import PARTS, bench_goal, measure_all, measure_wire
from sim2real_ros.lab.bench.wire.results import WireResults
from sim2real_ros.lab.bench.wire.tally import WireFigures
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.sim.goals import goal_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real bench`."""
    add_deployment_arguments(parser)
    add_goal_flag(
        parser, "The policy's goal (default: 0.5,0,0 for a velocity, and otherwise as for `drill`)."
    )
    add = parser.add_argument
    add(
        "--seconds",
        type=duration,
        default=20.0,
        help="Time the loop, the wire and their baselines for this many seconds each (default: 20).",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--only",
        action="append",
        choices=PARTS,
        help="Time only this part. Repeat it for more. `trip` also times the wire (default: all).",
    )
    instead.add_argument(
        "--soak",
        type=duration,
        metavar="SECONDS",
        help="Instead, make one run of this many seconds, with joint states at 500 Hz.",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Measure, and print the figures. Return 1 if the policy tripped, or a soak failed."""
    require("rclpy", "ros")
    deployment = deployment_from(args)
    goal = bench_goal(deployment, args.goal)
    for warning in goal_warnings(deployment, goal):
        progress(f"warning: {warning}")
    bringup = private_bringup_from(args)
    try:
        if args.soak is not None:
            return _soak(bringup, goal, args.soak, args.json)
        parts = args.only or PARTS
        figures = measure_all(deployment, bringup, goal, args.seconds, progress, parts)
        wire = measure_wire(deployment, bringup, goal, args.seconds, progress, parts)
    except Spoiled as cause:
        progress(f"No figures: {cause}")
        return 1
    _show(figures + wire.figures, wire, args.json)
    return 0 if figures or wire.contenders else 1


def _show(figures: list[Measurement], wire: WireResults, as_json: bool) -> None:
    trips = {
        fault: {"samples": len(times), "median": statistics.median(times), "worst": max(times)}
        for fault, times in wire.trips.items()
    }
    if as_json:
        print_json(
            {
                "ratios": {figure.name: figure.ratio for figure in figures},
                "figures": {each.name: {**dataclasses.asdict(each), "met": each.met} for each in figures},
                "wire": [dataclasses.asdict(contender) for contender in wire.contenders],
                "trips": trips,
                "unmeasured": wire.unmeasured,
            }
        )
        return
    if figures:
        print_table([("figure", "ms", "baseline", "ms", "ratio", "target"), *map(_row, figures)])
    if wire.contenders:
        heading = ("wire to wire", "median ms", "p99 ms", "commands", "missed", "% of a core", "MB")
        print()
        print_table([heading, *(row for contender in wire.contenders for row in _wire_rows(contender))])
    if trips:
        rows = [
            (fault, f"{each['median'] * 1e3:.3f}", f"{each['worst'] * 1e3:.3f}", str(each["samples"]))
            for fault, each in trips.items()
        ]
        print()
        print_table([("trip", "median ms", "worst ms", "trips"), *rows])
    for part, cause in wire.unmeasured.items():
        print(f"The {part} was not timed. {cause}")


def _wire_rows(figures: WireFigures) -> list[tuple[str, ...]]:
    """Return a contender's row, and one for each of its processes if it has several."""
    rows: list[tuple[str, ...]] = [
        (
            f"{figures.contender} at {figures.played_rate:.0f} Hz",
            f"{figures.median * 1e3:.3f}",
            f"{figures.p99 * 1e3:.3f}",
            str(figures.samples),
            str(figures.missed),
            f"{figures.cpu * 100:.1f}",
            f"{figures.memory:.0f}",
        )
    ]
    if len(figures.processes) > 1:
        for name, use in figures.processes.items():
            rows.append((f"  {name}", "", "", "", "", f"{use.cpu * 100:.1f}", f"{use.memory:.0f}"))
    return rows


def _soak(bringup: Bringup, goal: Sequence[float] | None, seconds: float, as_json: bool) -> int:
    from sim2real_ros.lab.bench.soak import MAX_GROWTH, soak  # needs ROS

    found = soak(bringup, goal, seconds, progress)
    if as_json:
        print_json({"passed": found.met, **dataclasses.asdict(found)})
    else:
        print(f"{found.joints} joints for {seconds:g} s, with {found.state_rate:.0f} states a second logged.")
        print(f"{found.records} records, {found.lost_records} lost. The log is {found.damage or 'whole'}.")
        for name, tally in found.frames.items():
            print(
                f"The camera {name} sent {tally.sent} frames. The policy was given {tally.heard}, and the log has "
                f"{tally.exact} exactly and {tally.previews} as previews."
            )
        print(f"The log takes {found.log_size:.1f} MB. {found.late_cycles} cycles were late.")
        print(f"Memory growth after the warm-up, which must stay under {MAX_GROWTH:g} MB:")
        print_table(
            (
                f"  {role}",
                f"{growth:.2f} MB",
                f"{found.memory_slope[role]:+.3f} MB a minute in the second half",
            )
            for role, growth in found.memory_growth.items()
        )
    return 0 if found.met else 1


def _row(figure: Measurement) -> tuple[str, ...]:
    return (
        figure.what,
        f"{figure.seconds * 1e3:.3f}",
        figure.baseline,
        f"{figure.baseline_seconds * 1e3:.3f}",
        f"{figure.ratio:.2f}",
        f"{figure.target:g}" if figure.met else f"{figure.target:g}, MISSED",
    )
