"""Find where the policy breaks: a boundary on each axis, and its success over randomized robots.

A run fails if the supervisor stops it, the robot falls, or it misses the task in `gates.task`. The sweep of
the observation delay is the evidence for the gates' latency margin. After an interrupt, the same command
goes on where it was. Exits 1 if the nominal robot fails, or the margin or --min-success is not met.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import shlex
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.study import (
    add_range_arguments,
    add_worker_arguments,
    chosen_ranges,
    count,
    new_batches,
    new_rig,
    number,
)
from sim2real_ros.cli.flags.values import duration, whole_number
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, printable, progress
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import write_check
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.randomize.parameters import parameter
from sim2real_ros.lab.stress.axes import DELAY, StressAxis, stress_axes
from sim2real_ros.lab.stress.boundaries import axis_case, stress
from sim2real_ros.lab.stress.report import LEAST_PACE, LEAST_SECONDS, LEAST_TRIALS, StressReport
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study
from sim2real_ros.safety.authority import Mode

DRAWS = 60
SHOWN = 5  # failures of drawn robots that are printed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser)
    add = parser.add_argument
    add("--seconds", type=duration, default=10.0, help="of each run (default: %(default)s)")
    add_goal_flag(parser, "the policy's goal in every run (default: each run draws its own)")
    add("--mode", choices=[mode.label for mode in Mode], default="powered", help="default: powered")
    add("--seed", type=whole_number, default=0, help="of the first run (default: 0)")
    add(
        "--axis", action="append", metavar="NAME", help="sweep only this axis; may be repeated; none: no axis"
    )
    add(
        "--trials",
        type=count(1, 1000),
        default=LEAST_TRIALS,
        help="runs at each value (default: %(default)s)",
    )
    add("--draws", type=count(0, 1_000_000), help=f"randomized robots (default: {DRAWS}, or 0 with --axis)")
    add("--min-success", type=number(0, 1, "a share"), metavar="SHARE", help="of the drawn robots")
    add("--html", type=Path, metavar="FILE", help="write a page with plots here")
    add("--replay", type=whole_number, metavar="SEED", help="only run this one case again")
    add("--value", type=number(-1e6, 1e6, "a number"), help="with --replay: its place on the --axis")
    add("--log", type=Path, metavar="MCAP", help="with --replay: write the run's log to this new file")
    add_range_arguments(parser)
    add_worker_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    deployment = deployment_from(args)
    ranges = chosen_ranges(args, deployment)
    gates = deployment.settings.gates
    inputs = itertools.chain(input_files(args, "html", "log", "home"), [ranges.calibration])
    refuse_to_overwrite([args.html, args.log], inputs)
    rig = new_rig(args, Study(deployment, ranges, args.seconds, args.goal, Mode[args.mode.upper()]))
    known = stress_axes(rig, args.latency, gates.latency_margin or 0.0)
    names = [name for name in dict.fromkeys(args.axis or known) if name != "none"]
    for name in names:
        if name not in known:
            raise InputError(f"--axis: '{name}' is not an axis of this robot. {suggest(name, known)}")
    axes = [known[name] for name in names]
    if args.replay is not None:
        return _replay(args, rig, axes if args.axis else [])
    if args.value is not None or args.log is not None:
        raise InputError("--value and --log belong to one run: name it with --replay SEED.")
    draws = args.draws if args.draws is not None else 0 if args.axis and axes else DRAWS
    if not draws and (args.min_success is not None or not axes):
        raise InputError("--min-success and --axis none need --draws above 0.")
    with new_batches(args, rig) as batches:
        found = stress(batches, axes, args.trials, draws, args.seed)
    report = StressReport(rig.study, found, _command(args), args.latency or None, args.min_success)
    if args.json:
        print_json(report.as_json())
    else:
        _print(report)
    if check := report.evidence():
        storage = Storage.of(args.home, deployment.settings.name, deployment.backend)
        progress(f"wrote {write_check(storage.checks, check)}")
    elif DELAY in names:
        progress(
            f"This is no evidence for the gates, which need {LEAST_TRIALS} powered trials of {LEAST_SECONDS:g} s, "
            f"with any velocity goal drawn, or at {LEAST_PACE:.0%} of its bound or more."
        )
    if args.html:
        report.page().save(args.html)
    return 1 if report.problems else 0


def _replay(args: argparse.Namespace, rig: CaseRunner, axes: list[StressAxis]) -> int:
    if len(axes) != (args.value is not None):
        raise InputError("--replay takes one --axis with its --value, or neither for a drawn robot.")
    case = axis_case(axes[0], args.value, args.replay) if axes else Case(args.replay)
    for key, value in case.fixed.items():
        if not parameter(key).least <= value <= parameter(key).most:
            raise Where("--value").error(f"would make {key} {value:g}, which no robot has")
    try:
        result = rig.run(case, args.log)
    finally:
        rig.close()
    if args.json:
        print_json({**dataclasses.asdict(result), "values": rig.values(case)[0], "log": args.log})
    else:
        print(
            one_line(f"Failed after {result.seconds:g} s. {result.failure}" if result.failure else "Passed.")
        )
    return 0 if result.passed else 1


def _command(args: argparse.Namespace) -> str:
    """With everything that a result depends on."""
    words = ["sim2real", "stress", str(args.deployment)]
    defaults = {"backend": "mujoco", "seconds": 10.0, "mode": "powered"}
    for name in ("policy", "robot", *defaults, "ranges", "calibration", "latency", "payload", "frame"):
        if getattr(args, name) != defaults.get(name):
            words += [f"--{name}", str(getattr(args, name))]
    words += [f"--goal={','.join(map(repr, args.goal))}"] if args.goal else []
    return shlex.join([*words, *(word for file in args.plugin for word in ("--plugin", str(file)))])


def _print(report: StressReport) -> None:
    if report.found.sweeps:
        print_table(report.rows())
        print()
    failures = report.failures(every=False)
    drawn = [failure for failure in failures if failure["axis"] is None]
    shown = [failure for failure in failures if failure["axis"] is not None] + drawn[:SHOWN]
    if shown:
        print(one_line(f"To replay a failure, add its flags to: {report.command}"))
        print_table(
            ("", f["replay"].removeprefix(report.command), f["failure"] * (not f["axis"])) for f in shown
        )
        print(f"   and {len(drawn) - SHOWN} more, which --json and --html list.\n" * (len(drawn) > SHOWN))
    print(printable("\n".join(report.summary) or "The nominal robot passes."))
