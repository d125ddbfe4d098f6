"""The flag that gives the policy its goal."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.values import number_list


def add_goal_flag(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add `--goal`, and its older name `--command`, which the help leaves out."""
    parser.add_argument("--goal", type=number_list, metavar="N,…", help=help_text)
    parser.add_argument("--command", dest="goal", type=number_list, help=argparse.SUPPRESS)
