"""Watch the mode, the gates, faults and each joint, live. Space or E is the e-stop.

S asks for an ordinary stop, and Q leaves. The key does not replace a hardware e-stop.
"""

from __future__ import annotations

import argparse
import contextlib

from sim2real_ros.cli.flags.operator import add_graph_arguments, operator_from
from sim2real_ros.cli.terminal.live_view import watch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real watch`."""
    parser.add_argument(
        "--heartbeat", action="store_true", help="Also send the e-stop's heartbeat, while its key works."
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Show the dashboard until Q or Ctrl-C."""
    with operator_from(args) as operator, contextlib.suppress(KeyboardInterrupt):
        watch(operator, args.heartbeat)
    return 0
