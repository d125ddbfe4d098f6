"""Time what `sim2real qualify` does for the Go1 with no stack up, beside `drill` and `stress` of an earlier release.

Run `python -m benchmarks.desk` from the repository's root, on an idle computer. The commands run one after the other,
in this Python environment, each with an empty home folder. It exits 1 if `qualify` takes more than half as long as
the release's `drill` and `stress`, and 2 if a command cannot run or does not pass.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.release import (
    ROOT,
    Timing,
    add_release_argument,
    extract_release,
    print_failure,
    print_header,
    print_row,
    time_command,
)
from benchmarks.transfer.go1 import POLICY, ROBOT
from sim2real_ros.nodes.bringup.sandbox import private_domain

TARGET = 0.5  # the most that our time may be, as a share of the release's
DEPLOYMENT = "config/go1.yaml"  # of each tree: the release cannot read today's version
QUALIFY = ("qualify", "--no-runs")  # which runs `check`, `drill` and the same sweep as DELAY_SWEEP
DRILL = ("drill",)
STRESS = ("stress",)
DELAY_SWEEP = ("stress", "--goal=0.55,0,0", "--axis", "observation_delay")


def time_go1(tree: Path, name: str, command: tuple[str, ...], data: Path) -> Timing:
    """Time one command of the package in `tree` on the Go1, and print its row, which begins with `name`."""
    subcommand, *flags = command
    with tempfile.TemporaryDirectory() as home:
        files = ["--policy", str(data / POLICY), "--robot", str(data / ROBOT), "--home", home]
        timing = time_command(tree, [subcommand, DEPLOYMENT, *files, *flags])
    print_row(f"{name}: `{' '.join(command)}`", timing)
    return timing


def print_ratio(what: str, ours: Timing, theirs: Timing) -> None:
    """Print a row with the ratios of two timings."""
    print(f"| {what} | {ours.wall / theirs.wall:.2f} | {ours.processor / theirs.processor:.2f} |")


def compare(release: str, release_tree: Path, data: Path) -> float:
    """Print each command's times and the ratios. Return the ratio of wall times that has the target."""
    print(f"Each command is given {DEPLOYMENT} --policy {data / POLICY} --robot {data / ROBOT}\n")
    print_header("Command")
    qualify = time_go1(ROOT, "This checkout", QUALIFY, data)
    their_drill = time_go1(release_tree, f"Release {release}", DRILL, data)
    their_sweep = time_go1(release_tree, f"Release {release}", DELAY_SWEEP, data)
    our_stress = time_go1(ROOT, "This checkout", STRESS, data)
    their_stress = time_go1(release_tree, f"Release {release}", STRESS, data)

    print("\n| Ratio | Wall time | Processor time |\n|---|---|---|")
    print_ratio("`qualify` to the release's `drill` and `stress`", qualify, their_drill + their_stress)
    print_ratio(
        "`qualify` to its `drill` and its sweep of the delay alone", qualify, their_drill + their_sweep
    )
    print_ratio("`stress` to its `stress`", our_stress, their_stress)
    return qualify.wall / (their_drill + their_stress).wall


def main() -> int:
    """Print the times and their ratios, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.desk", description=__doc__)
    add_release_argument(parser)
    parser.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared/data", help="The folder that holds the Go1."
    )
    args = parser.parse_args()
    if not (args.data / POLICY).is_file():
        parser.error(f"{args.data / POLICY} is absent. Give --data.")
    try:
        with tempfile.TemporaryDirectory() as folder, private_domain() as domain:
            os.environ["ROS_DOMAIN_ID"] = str(domain)  # so that `qualify` finds no stack of yours
            ratio = compare(args.release, extract_release(args.release, Path(folder)), args.data.resolve())
    except subprocess.CalledProcessError as error:
        print_failure(error)
        return 2
    met = ratio <= TARGET
    print(
        f"\nThe first ratio of wall times is {ratio:.2f}. The target of {TARGET} is {'met' if met else 'missed'}."
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
