"""`sim2real watch`: the dashboard on the screen, and its keys."""

from __future__ import annotations

import math
import os
import shutil
import time

from sim2real_ros.cli.terminal.button import PASS_PERIOD, Button
from sim2real_ros.cli.terminal.dashboard import frame
from sim2real_ros.cli.terminal.keyboard import STDIN, STDOUT, Console
from sim2real_ros.cli.terminal.output import printable
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names

REFRESH = 0.1  # s
PLAIN_REFRESH = 1.0  # s, where the frames go to a file or a pipe
_SERVICES = {" ": names.ESTOP, "e": names.ESTOP, "s": names.STOP}
_ALARMS = (
    "ALARM",
    "LATCHED",
    "SILENT",
    "FAILED",
    "NO HEARTBEAT",
    "problem",
    "emergency stop",
    "controlled stop",
)
_KEYS = "[space] E-STOP   [s] stop   [q] leave"
_NO_KEYS = "There is no terminal, so no e-stop key."
_ENTER_SCREEN = "\x1b[?1049h\x1b[?25l"  # the alternate screen, with no cursor
_LEAVE_SCREEN = "\x1b[?25h\x1b[?1049l"
_CURSOR_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[K"  # from the cursor on
_CLEAR_BELOW = "\x1b[J"
_BOLD_RED = "\x1b[1;31m"
_NORMAL = "\x1b[0m"
_ANSWER_LINES = 2  # of each service's answer that are shown


def watch(operator: Operator, heartbeat: bool) -> None:
    """Show the status until the user leaves. With `heartbeat`, send the e-stop's while its key works."""
    operator.status()
    live = os.isatty(STDIN) and os.isatty(STDOUT)
    if not live and not heartbeat:
        _print_frames(operator)
    operator.client(names.STOP)  # so that the key never waits for discovery
    if heartbeat:
        operator.join()
    with Console(proves=heartbeat) as console, Button(operator, console) as button:
        view = _View(console, live)
        try:
            _serve_keys(operator, console, button, view, heartbeat)
        finally:
            view.close()


def _print_frames(operator: Operator) -> None:
    """Print frames for ever. It reads no key, since the input may be meant for another command of a script."""
    while True:
        print(*frame(*operator.latest()), f"{_NO_KEYS}\n", sep="\n", flush=True)
        time.sleep(PLAIN_REFRESH)


def _serve_keys(operator: Operator, console: Console, button: Button, view: _View, heartbeat: bool) -> None:
    answers: dict[str, str] = {}  # by service
    while True:
        keys = console.read(PASS_PERIOD).lower()
        if not console.is_terminal:  # on a pipe, any line is a press
            keys = keys.replace("\n", " ")
        for service in {_SERVICES[key] for key in keys if key in _SERVICES}:
            button.ask(service)
            answers = {service: f"Asking {service}."}
        if "q" in keys or (console.is_terminal and console.ended):
            return
        if console.screen.error is not None:
            raise console.screen.error
        heartbeat_lines = [button.renew(), console.caveat()] if heartbeat else []
        while not button.answers.empty():
            service, text = button.answers.get()
            answers[service] = text
        if view.is_due():
            head = [_NO_KEYS if console.ended else _KEYS]
            head += [line for line in heartbeat_lines if line]
            for text in answers.values():
                head += map(printable, text.splitlines()[:_ANSWER_LINES])
            view.show(head, frame(*operator.latest()))


class _View:
    """Shows frames, which fill the terminal if it is `live`, and otherwise follow each other."""

    def __init__(self, console: Console, live: bool) -> None:
        self._console = console
        self._live = live
        self._shown_at = -math.inf

    def is_due(self) -> bool:
        """Return whether to show a frame. A screen that is behind gets none, so it never shows old ones."""
        if self._console.screen.delay() > REFRESH:
            return False
        if self._live and not self._console.in_foreground():
            return False
        period = REFRESH if self._live else PLAIN_REFRESH
        return time.monotonic() - self._shown_at >= period

    def show(self, head: list[str], body: list[str]) -> None:
        if not self._live:
            text = "\n".join([*body, *head, "\n"])
        elif self._shown_at == -math.inf:
            text = _ENTER_SCREEN + _fill_terminal([*head, "", *body])
        else:
            text = _fill_terminal([*head, "", *body])
        self._console.screen.write(STDOUT, text)
        self._shown_at = time.monotonic()

    def close(self) -> None:
        if self._live and self._shown_at > -math.inf:
            self._console.screen.write(STDOUT, _LEAVE_SCREEN)


def _fill_terminal(lines: list[str]) -> str:
    """Return the text that redraws the terminal with as much of `lines` as fits, and alarms in red."""
    width, height = shutil.get_terminal_size()
    if len(lines) > height:
        kept = lines[: height - 1]
        lines = [*kept, f"{len(lines) - len(kept)} more lines need a taller terminal."]
    shown = []
    for line in lines:
        text = line[:width]
        if line.startswith(_ALARMS):
            text = f"{_BOLD_RED}{text}{_NORMAL}"
        shown.append(text + _CLEAR_LINE)
    return _CURSOR_HOME + "\n".join(shown) + _CLEAR_BELOW
