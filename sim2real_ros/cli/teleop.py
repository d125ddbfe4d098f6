"""Take the robot from the policy, jog it, hand it back, and mark how the run went.

The deployment needs a `teleop` section. A run in which an operator drove never passes its gate.
"""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer
from sim2real_ros.cli.flags.values import duration, number_list
from sim2real_ros.deployment.teleop_settings import TeleopSettings
from sim2real_ros.deployment.topics import check_name
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.nodes.clients.teleoperator import Teleoperator

_ACTS = {
    "take-over": "stop where the robot is, and follow the operator's input",
    "hand-back": "fade back to the policy",
    "recovery-begin": "mark the start of a recovery",
    "recovery-end": "mark its end",
    "success": "mark the run a success",
    "failure": "mark the run a failure",
    "jog": "take over, move joints at the given velocities, and keep the robot",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    acts = parser.add_subparsers(dest="act", required=True)
    for name, text in _ACTS.items():
        add_graph_arguments(acts.add_parser(name, help=text, allow_abbrev=False))
    parser.set_defaults(topic=TeleopSettings.topic)
    jog = acts.choices["jog"]
    jog.add_argument(
        "velocities", type=_velocity, nargs="+", metavar="JOINT=VELOCITY", help="in rad/s or m/s"
    )
    jog.add_argument("--seconds", type=duration, required=True)
    jog.add_argument("--topic", default=TeleopSettings.topic, help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    check_name(args.topic, Where(field="--topic"))
    operator = Teleoperator(args.topic, args.namespace, args.timeout)
    with operator:
        if args.act != "jog":
            return answer(operator.act(args.act.replace("-", "_")))
        status = operator.status()
        velocities = dict(args.velocities)
        for joint in velocities:
            if joint not in status["joints"]:
                raise InputError(
                    f"'{joint}' is not among the policy's joints. {suggest(joint, status['joints'])}"
                )
        if len(velocities) < len(args.velocities):
            raise InputError("A joint is given twice.")
        if status["phase"] != "run":
            return answer(Reply(False, "No run is in progress. Start one first."))
        if answer(operator.act("take_over")):
            return 1
        done = operator.jog(velocities, args.seconds)
        return answer(
            Reply(done, "It holds still until hand-back." if done else "The run ended during the jog.")
        )


def _velocity(text: str) -> tuple[str, float]:
    joint, _, value = text.rpartition("=")
    if not joint or len(number_list(value)) != 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a joint and its velocity, like elbow=0.2")
    return joint, float(value)
