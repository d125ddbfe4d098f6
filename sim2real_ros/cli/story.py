"""Close a reality gap from end to end, with a perturbed arm that stands in for hardware.

It measures, attributes, identifies, randomizes, trains, passes the gates, and measures again. Each tool runs
as the command that is printed, and sees only logs. It exits 1 unless the model's error falls by 80% and the
task's by half.
"""

from __future__ import annotations

import argparse
import time

from sim2real_ros.cli.flags.tour import add_tour_folder_flag
from sim2real_ros.cli.flags.values import whole_number
from sim2real_ros.cli.terminal.output import say
from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.tours.climbing import TourFailed
from sim2real_ros.lab.tours.story import FULL, QUICK, ErrorDrop, tell_story
from sim2real_ros.lab.tours.workspace import new_tour_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real story`."""
    add_tour_folder_flag(parser)
    parser.add_argument(
        "--seed", type=whole_number, default=0, help="Draw the hidden robot from this seed (default: 0)."
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="Use shorter motions, less training, one run at each gate, and no drill on the graph.",
    )


def run(args: argparse.Namespace) -> int:
    """Run the story. Return 1 if it ends early, or an error does not fall far enough."""
    for module, extra in (("rclpy", "ros"), ("sklearn", "train"), ("onnx", "train")):
        require(module, extra)  # now, not ten minutes in
    began = time.monotonic()
    folder = new_tour_folder(args.output, "story")
    try:
        outcome = tell_story(folder, args.seed, QUICK if args.quick else FULL, say)
    except TourFailed as failure:
        say(f"The story ends early: {failure}\nIts files are in {folder}")
        return 1
    say(f"\nDone in {(time.monotonic() - began) / 60:.1f} minutes, in simulation only.")
    say(_describe("model", outcome.model, "mrad"))
    say(_describe("task", outcome.task, "mm"))
    say(f"Files and pages: {folder}\nWhat was hidden: {outcome.truth}")
    return 0 if outcome.passed else 1


def _describe(name: str, drop: ErrorDrop, milli_unit: str) -> str:
    return (
        f"The {name}'s error went from {1e3 * drop.before:.3g} to {1e3 * drop.after:.3g} {milli_unit}: "
        f"{drop.share:.0%} less, against a target of {drop.target:.0%}."
    )
