"""Work the robot from a joystick or handset, until Ctrl-C.

It reads sensor_msgs/Joy, and needs only the deployment file. The sticks give goals, and a button gives the e-stop and
its heartbeat. With `joystick.preset`, chords also confirm support, stand, start, switch, stop, lie down and reset.
No chord approves a gate. With --operator and --key, whoever holds the handset starts runs in that name.
"""

from __future__ import annotations

import argparse
import contextlib
import queue
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from sim2real_ros.cli.flags.operator import MODES, add_key_argument, add_namespace_argument
from sim2real_ros.cli.terminal.output import printable, progress, say, table_lines
from sim2real_ros.deployment.handset_map import HandsetMap, handset_map
from sim2real_ros.deployment.handset_presets import ACTIONS, PRESETS
from sim2real_ros.deployment.hardware_rules import check_joystick_settings
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.deployment.settings import DeploymentSettings, parse_settings
from sim2real_ros.drivers.joystick import Joystick
from sim2real_ros.examples import example_path
from sim2real_ros.gates.signing import is_signed, sign
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import read_text
from sim2real_ros.inputs.yaml_file import MAX_BYTES
from sim2real_ros.nodes.clients.handset import Handset
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host

_SPIN_PERIOD = 0.1  # s
_KEY_TRIAL = b"sim2real joystick"  # signed only to try the key; it is no start and no approval

Printer = Callable[[str], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real joystick`."""
    add = parser.add_argument
    add("deployment", type=example_path, help="A deployment file with a `joystick` section.")
    add("--mode", choices=MODES, help="Have the chords start runs in this mode (default: the clearance).")
    add("--operator", default="", metavar="NAME", help="The name that the handset's runs get in the ledger.")
    add_key_argument(parser)
    add_namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Relay the joystick until Ctrl-C."""
    settings = parse_settings(read_text(args.deployment, MAX_BYTES), args.deployment)
    where = Where(args.deployment)
    if settings.joystick is None:
        raise (where / "joystick").error(
            "is required. The least is `joystick: {estop_button: 1}`, or a `preset`: " + ", ".join(PRESETS)
        )
    check_joystick_settings(settings, where)
    has_chords = settings.joystick.has_chords
    if not has_chords and (args.mode or args.operator or args.key):
        raise InputError("--mode, --operator and --key: With no `joystick.preset`, no button starts a run.")
    if has_chords:
        signing = _signing_note(settings, args.operator, args.key)
        for line in _map_lines(settings, handset_map(settings, where)):
            say(line)
        say(
            printable(
                f"Runs start in {args.mode or 'the mode that the policy is cleared for'}. {signing}"
            ).strip()
        )

    later = _BackgroundOutput()
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        graph = Graph("joystick", args.namespace, args.ros_args, waits=True)
        stack.callback(graph.close)
        handset = None
        if has_chords:
            operator = stack.enter_context(Operator(args.namespace, ros_args=args.ros_args))
            handset = Handset(operator, later.say, args.mode, args.operator, args.key)
        _relay(graph, settings, handset, later.progress)
    return 0


def _map_lines(settings: DeploymentSettings, handset: HandsetMap) -> list[str]:
    """Return a table of what each chord and stick does, with what has no chord."""
    joystick = settings.joystick
    assert joystick is not None
    chords = {
        (chord.action if not chord.policy else "", chord.policy): str(chord) for chord in handset.chords
    }
    rows = []
    if joystick.estop_button is not None:
        rows.append((f"button {joystick.estop_button}", ACTIONS["estop"]))
    for action, meaning in ACTIONS.items():
        rows.append((chords.get((action, ""), "(no chord)"), meaning))
    for name in (MAIN, *settings.policies):
        is_recovery = name != MAIN and settings.policies[name].recovery
        meaning = (
            f"start {name}, once a fall has been reset" if is_recovery else f"start {name}, or switch to it"
        )
        rows.append((chords.get(("", name), "(no chord)"), meaning))
    goal = settings.policy.goal
    for index, stick in enumerate(handset.sticks):
        assert goal is not None
        assert goal.min is not None
        assert goal.max is not None
        if stick is not None and goal.type == "velocity":
            value = ("forward, in m/s", "left, in m/s", "turn left, in rad/s")[index]
            rows.append((f"axis {stick.axis}", f"{value}: {goal.min[index]:g} to {goal.max[index]:g}"))
        elif stick is not None:
            rows.append((f"axis {stick.axis}", f"move the goal's value {index + 1}"))
    if not handset.sticks:
        rows.append(("(no sticks)", "it sends no goal"))
    elif joystick.enable_button is not None:
        rows.append((f"button {joystick.enable_button}", "hold it for the sticks to count"))
    return table_lines(rows)


def _signing_note(settings: DeploymentSettings, operator: str, key: Path | None) -> str:
    """Return a sentence on how starts are signed. Raise InputError now for a key that every start would fail on."""
    keys = settings.gates.approval.keys
    if key is None:
        return "Without --operator and --key, the handset can start only in shadow." if keys else ""
    if not keys:
        raise InputError("--key: The deployment lists no gates.approval.keys, so starts are not signed.")
    if not is_signed(keys, operator, _KEY_TRIAL, sign(key, _KEY_TRIAL)):
        raise InputError(
            f"--key: It is not the key of the --operator '{operator}'. The deployment lists: {', '.join(keys)}."
        )
    return f"Whoever holds the handset starts them as {operator}, until this command ends."


class _BackgroundOutput:
    """Prints on a thread of its own, so that a stalled terminal cannot hold up the e-stop."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Printer, str]] = queue.SimpleQueue()
        threading.Thread(target=self._print, name="output", daemon=True).start()

    def say(self, text: str) -> None:
        self._waiting.put((say, printable(text)))

    def progress(self, text: str) -> None:
        self._waiting.put((progress, text))

    def _print(self) -> NoReturn:
        while True:
            printer, text = self._waiting.get()
            with contextlib.suppress(OSError):  # the handset works on, though nobody reads
                printer(text)


def _relay(graph: Graph, settings: DeploymentSettings, handset: Handset | None, note: Printer) -> NoReturn:
    """Spin the node, and say so whenever the joystick falls silent or comes back."""
    assert settings.joystick is not None
    host = Host(graph)
    joystick = Joystick(settings, host) if handset is None else Joystick(settings, host, handset.press)
    topic = graph.node.resolve_topic_name(settings.joystick.topic)
    noted = ""
    while True:
        state = _state(joystick, settings, topic, host.now())
        if state != noted:
            note(state)
        noted = state
        if handset is not None:
            handset.report()
        graph.executor.spin_once(_SPIN_PERIOD)


def _state(joystick: Joystick, settings: DeploymentSettings, topic: str, now: float) -> str:
    assert settings.joystick is not None
    timeout = settings.safety.timeouts.estop
    if now - joystick.heard_at >= timeout:
        if now - joystick.zeros_at < timeout:
            return "The robot reports only zeros for its handset, so no heartbeat. Is it on, and in range?"
        return f"Nothing on {topic}, so no heartbeat."
    if joystick.held_from_before:
        held = ", ".join(sorted(joystick.held_from_before))
        return f"The joystick is live, but only its e-stop works until you let go of {held}."
    if settings.joystick.has_chords:
        return "The joystick is live."
    return f"The joystick is live. Button {settings.joystick.estop_button} is the e-stop."
