"""Start a run, in the mode that the deployment is cleared for.

With --seconds or --goal it stays until the run ends, and exits 1 unless the run passes. Ctrl-C then
asks for an ordinary stop.
"""

from __future__ import annotations

import argparse

from sim2real_ros.cli._operator import MODES, add_graph_arguments, add_key_argument, answer, operator_from
from sim2real_ros.cli._values import duration, number_list
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes import names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mode", choices=MODES, help="the clearance or a lower mode")
    parser.add_argument("--seconds", type=duration, help="stop after this long")
    parser.add_argument(
        "--goal", "--command", type=number_list, metavar="X,Y,Z", help="publish this goal meanwhile"
    )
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
            size = status["goal"]["size"] if status["goal"] else 0
            if len(args.goal) != size:
                raise InputError(f"--goal has {len(args.goal)} values, and the policy takes {size}.")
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
        verdict = (
            "passed."
            if result["passed"]
            else "failed:" + "".join(f"\n- {text}" for text in result["failures"])
        )
        return answer(Reply(result["passed"], f"Run {result['run']} {verdict}\nLog: {result['log']}"))
