"""`sim2real estop --heartbeat`: the keyboard as an e-stop button."""

from __future__ import annotations

import contextlib

from sim2real_ros.cli.terminal.button import BEATING, PASS_PERIOD, Button
from sim2real_ros.cli.terminal.keyboard import STDERR, STDOUT, Console
from sim2real_ros.cli.terminal.output import printable
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names

_PRESSING_KEYS = {"\n", "\r", " "}
_CTRL_D = "\x04"


def be_the_button(operator: Operator) -> int:
    """Send the heartbeat and pass on presses. Return 1 if the input ends before any press, or else 0."""
    operator.join()
    with Console(proves=True) as console:
        button = Button(operator, console)
        interrupted = True
        with button, contextlib.suppress(KeyboardInterrupt):
            _read_keys(console, button)
            interrupted = False
        _show_answers(console, button)
        if button.unanswered is not None:
            raise button.unanswered
        if interrupted or button.was_pressed:
            return 0
        reason = console.obstacle() if console.ended else "Ctrl-D ended the input"
        console.screen.write(STDERR, f"NO HEARTBEAT: {reason}.\n")
        return 1


def _read_keys(console: Console, button: Button) -> None:
    """Serve the keys until the input ends. Beside a simulator, a script that has pressed nothing goes on."""
    shown = ""
    while True:
        keys = console.read(PASS_PERIOD)
        presses = _PRESSING_KEYS & set(keys) if console.is_terminal else set(keys)  # on a pipe, any byte
        if presses:
            button.ask(names.ESTOP)
        if console.is_terminal and _CTRL_D in keys:
            return
        if console.ended and (button.was_pressed or not button.needs_no_key()):
            return
        state = button.renew()
        if state == BEATING:
            state = f"{state} Enter presses the e-stop. Ctrl-C ends the heartbeat. {console.caveat()}".strip()
        if state != shown:
            console.screen.write(STDERR, f"{state}\n")
            shown = state
        _show_answers(console, button)


def _show_answers(console: Console, button: Button) -> None:
    while not button.answers.empty():
        _, text = button.answers.get()
        console.screen.write(STDOUT, f"{printable(text)}\n")
