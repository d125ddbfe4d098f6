"""Take the bundled arm through all three gates, on real ROS 2 nodes, in simulation.

It shows a drill, a refused approval, a saturated command and an e-stop, and ends by naming one page to open.
The nodes run on a private graph, where no real robot can hear them.
"""

from __future__ import annotations

import argparse
import time

from sim2real_ros.cli.flags.tour import add_tour_folder_flag
from sim2real_ros.cli.terminal.output import say
from sim2real_ros.lab.tours.climbing import TourFailed
from sim2real_ros.lab.tours.demo import run_demo
from sim2real_ros.lab.tours.workspace import new_tour_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real demo`."""
    add_tour_folder_flag(parser)
    parser.add_argument(
        "--full",
        action="store_true",
        help="Play the whole drill, and make the default five runs at each gate. This takes much longer.",
    )


def run(args: argparse.Namespace) -> int:
    """Run the demo. Return 1 if any step went otherwise than it should."""
    began = time.monotonic()
    try:
        files = run_demo(new_tour_folder(args.output, "demo"), args.full, say)
    except TourFailed as failure:
        say(f"The demo failed: {failure}")
        return 1
    say(f"\nDone in {time.monotonic() - began:.0f} s, in simulation only.")
    say(f"Ledger: {files.ledger}")
    say(f"Logs:   {files.logs}")
    say(f"\nOpen this page for the reports: {files.page}")
    return 0
