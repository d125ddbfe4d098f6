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
    "take-over": "Stop where the robot is, and follow the operator's input.",
    "hand-back": "Fade back to the policy.",
    "recovery-begin": "Mark the start of a recovery.",
    "recovery-end": "Mark the end of a recovery.",
    "success": "Mark the run a success.",
    "failure": "Mark the run a failure.",
    "jog": "Take over, move joints at the given velocities, and keep the robot.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real teleop`."""
    acts = parser.add_subparsers(dest="act", required=True)
    for name, text in _ACTS.items():
        add_graph_arguments(acts.add_parser(name, help=text, description=text, allow_abbrev=False))
    parser.set_defaults(topic=TeleopSettings.topic)
    add = acts.choices["jog"].add_argument
    add(
        "velocities",
        type=_velocity,
        nargs="+",
        metavar="JOINT=VELOCITY",
        help="A joint, and its velocity in rad/s or m/s.",
    )
    add("--seconds", type=duration, required=True, help="Move for this many seconds.")
    add(
        "--topic",
        default=TeleopSettings.topic,
        help="Publish the velocities on this topic (default: %(default)s).",
    )


def run(args: argparse.Namespace) -> int:
    """Ask for the act. Return 1 if it is refused."""
    check_name(args.topic, Where(field="--topic"))
    operator = Teleoperator(args.topic, args.namespace, args.timeout, ros_args=args.ros_args)
    with operator:
        if args.act == "jog":
            return _jog(operator, args.velocities, args.seconds)
        return answer(operator.act(args.act.replace("-", "_")))


def _velocity(text: str) -> tuple[str, float]:
    joint, _, value = text.rpartition("=")
    if not joint or len(number_list(value)) != 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a joint and its velocity, like elbow=0.2")
    return joint, float(value)


def _jog(operator: Teleoperator, given: list[tuple[str, float]], seconds: float) -> int:
    status = operator.status()
    joints = status["joints"]
    velocities = dict(given)
    for joint in velocities:
        if joint not in joints:
            raise InputError(f"'{joint}' is not among the policy's joints. {suggest(joint, joints)}")
    if len(velocities) < len(given):
        raise InputError("A joint is given twice.")
    if status["phase"] != "run":
        return answer(Reply(False, "No run is in progress. Start one first."))
    if answer(operator.act("take_over")) != 0:
        return 1
    if not operator.jog(velocities, seconds):
        return answer(Reply(False, "The run ended during the jog."))
    return answer(Reply(True, "It holds still until hand-back."))
