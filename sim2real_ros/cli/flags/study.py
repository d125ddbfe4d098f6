"""The arguments that `randomize`, `stress` and `train` share: the ranges, and who runs the cases."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_home_argument
from sim2real_ros.cli.flags.values import number_list, whole_number
from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.randomize.latency import measured_latency
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.randomize.randomization import Randomization, load_randomization
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import CaseRunner, Study
from sim2real_ros.sim.goals import goal_warnings


def number(low: float, high: float, what: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        values = number_list(text)
        if len(values) != 1 or not low <= values[0] <= high:
            raise argparse.ArgumentTypeError(f"'{text}' is not {what} from {low:g} to {high:g}")
        return values[0]

    return read


def count(low: int, high: int) -> Callable[[str], int]:
    return lambda text: int(number(low, high, "a count")(str(whole_number(text))))


def add_range_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the ranges").add_argument
    add("--ranges", type=Path, metavar="YAML", help="from `sim2real randomize`; default: derived as it would")
    add(
        "--calibration", type=Path, metavar="YAML", help="from `sim2real identify`; default: the deployment's"
    )
    add(
        "--latency",
        type=number(0, 0.5, "a number of seconds"),
        metavar="S",
        help="from sensor to command (default: as the latest passing runs measured it; 0: unknown)",
    )
    add(
        "--payload", type=number(0, 1e4, "a mass"), metavar="KG", help="the most (default: 10%% of the robot)"
    )
    add("--frame", help="where payloads and pushes act (default: the base, or the task's frame)")
    add_home_argument(parser)


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--workers", type=count(1, 1024), metavar="N", help="default: one for each core")
    group.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster instead")


def chosen_ranges(args: argparse.Namespace, deployment: Deployment) -> Randomization:
    """It leaves the latency that it used in `args`."""
    if args.latency is None:
        args.latency = measured_latency(deployment, args.home) or 0.0
        if args.latency:
            progress(f"The gates measured a latency of {1e3 * args.latency:.3g} ms.")
    if args.ranges is None:
        return derive_ranges(deployment, args.calibration, args.latency, args.payload, args.frame)
    for name in ("calibration", "payload", "frame"):
        if getattr(args, name) is not None:
            raise InputError(f"--ranges settles the {name} already. Give --{name} to `sim2real randomize`.")
    return load_randomization(args.ranges)


def new_rig(args: argparse.Namespace, study: Study) -> CaseRunner:
    rig = CaseRunner(study, args.ranges or "the ranges")
    for warning in goal_warnings(study.deployment, study.goal):
        progress(f"warning: {warning}")
    return rig


def new_batches(args: argparse.Namespace, rig: CaseRunner) -> Batches:
    deployment = rig.study.deployment
    folder = Storage.of(args.home, deployment.settings.name, deployment.backend).folder.parent / "stress"
    batches = Batches(rig, args.workers, args.ray, folder, show_progress=True)
    if batches.resumed:
        progress(f"Resuming: {batches.resumed} runs were finished before.")
    return batches
