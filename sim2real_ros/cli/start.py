"""Start a run, in the mode that the deployment is cleared for.

With --seconds or --goal it stays until the run ends, and exits 1 unless the run passes. Ctrl-C then
asks for an ordinary stop.
"""

from __future__ import annotations

import argparse
from typing import Any

from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.operator import (
    MODES,
    add_graph_arguments,
    add_key_argument,
    answer,
    operator_from,
)
from sim2real_ros.cli.flags.values import duration
from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.gates.keeper import Reply, passed_or_failed
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.text import one_line
from sim2real_ros.nodes.process import names
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.policy.goal import LAYOUTS, goal_problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mode", choices=MODES, help="the clearance or a lower mode")
    parser.add_argument("--seconds", type=duration, help="stop after this long")
    add_goal_flag(parser, "publish this goal during the run; it must be within policy.goal's bounds")
    parser.add_argument(
        "--support-confirmed", action="store_true", help="you have checked the tether or stand"
    )
    parser.add_argument("--operator", default="", metavar="NAME", help="who starts it")
    add_key_argument(parser)
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        status = operator.status()
        if args.goal is not None:
            _check_goal(args.goal, status["goal"])
            operator.goal = args.goal
            operator.join()
        try:
            if answer(
                operator.start(args.mode, args.seconds, args.support_confirmed, args.operator, args.key)
            ):
                return 1
            if args.seconds is None and args.goal is None:
                return 0
            result = operator.wait_for_verdict(status["run"] + 1)
        except KeyboardInterrupt:
            answer(operator.call(names.STOP))
            raise
        after = operator.latest()[0]
        for warning in after.get("warnings", []):
            progress(f"warning: {warning}")
        if after["clearance"] != status["clearance"]:
            progress(f"warning: The clearance is now {after['clearance']}: {one_line(after['reason'])}.")
        verdict = f"Run {result['run']} {passed_or_failed(result['failures'])}"
        return answer(Reply(result["passed"], f"{verdict}\nLog: {one_line(str(result['log']))}"))


def _check_goal(values: tuple[float, ...], taken: dict[str, Any] | None) -> None:
    """`taken` is the goal that the policy takes, as the gate manager's status describes it."""
    if taken is None or len(values) != taken["size"]:
        size = taken["size"] if taken else 0
        layout = f": {LAYOUTS[taken['type']]}" if taken and taken["type"] in LAYOUTS else ""
        raise InputError(f"--goal has {len(values)} values, and the policy takes {size}{layout}.")
    settings = GoalSettings(taken["type"], taken["size"], min=taken.get("min"), max=taken.get("max"))
    if problem := goal_problem(settings, values):
        raise InputError(f"--goal: {problem}")
