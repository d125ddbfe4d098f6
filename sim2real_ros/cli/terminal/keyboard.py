"""The operator's keys and screen, and whether a key could still be pressed there.

A hung ssh link takes megabytes of output before a write blocks. So a terminal is asked where its cursor is,
many times a second: the answer travels the way that a key does.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import select
import stat
import sys
import termios
import time
import tty
from pathlib import Path
from typing import Any

from sim2real_ros.cli.terminal.screen import NonBlockingScreen

# The number of a stream that was closed at the start may be a socket's by now.
STDIN = -1 if sys.__stdin__ is None else 0
STDOUT = -1 if sys.__stdout__ is None else 1
STDERR = -1 if sys.__stderr__ is None else 2
STALL = 1.0  # s for which the terminal may leave a question unanswered, or output unread
ASK_PERIOD = 0.1  # s between questions that are answered
ASK_AGAIN = 5.0  # s after which an answer counts as lost
_QUESTION = "\x1b[6n"
_ANSWER = re.compile(rb"\x1b\[\d+;\d+R")
_LONGEST_ANSWER = 16  # bytes


class Console:
    """Reads standard input as keys, which arrive at once. Ctrl-S cannot freeze the terminal.

    With `proves`, it keeps querying the terminal, to prove that a key would get through.
    """

    def __init__(self, proves: bool) -> None:
        self.screen = NonBlockingScreen()
        mode = 0 if STDIN < 0 else os.fstat(STDIN).st_mode
        self.is_terminal = os.isatty(STDIN)
        self._has_keys = self.is_terminal or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self.ended = not self._has_keys and not stat.S_ISREG(mode)  # a file is read, but nobody can press it
        self._proves = proves and self.is_terminal
        self._terminal = _open_terminal() if self._proves else STDIN
        self._modes_before: list[Any] | None = None
        over_ssh = "SSH_TTY" in os.environ and _is_stdin(os.environ["SSH_TTY"])
        self._must_answer = self._proves and over_ssh  # any other terminal must once it has answered
        self._asked_at = -math.inf
        self._awaits_answer = False
        self._proven_at = -math.inf  # when the last question that was answered had been asked
        self._unparsed = b""

    def __enter__(self) -> Console:
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + STALL / 2
        while self._must_answer and self._awaits_answer and not self.ended and time.monotonic() < deadline:
            self._read(ASK_PERIOD)  # or the shell would find the answer at its prompt
        self.screen.flush(STALL)
        if self._modes_before is not None and self.in_foreground():
            with contextlib.suppress(termios.error):  # it may have hung up
                termios.tcsetattr(STDIN, termios.TCSANOW, self._modes_before)

    def read(self, patience: float) -> str:
        """Return the keys that come within `patience` seconds. Call it all the time: it also sends the queries."""
        if self.is_terminal and not self.ended and self.in_foreground():
            self._take_terminal()
            self._query_terminal()
        return self._read(patience)

    def in_foreground(self) -> bool:
        """Return whether the terminal gives its keys to this process."""
        try:
            return os.tcgetpgrp(STDIN) == os.getpgrp()
        except OSError:  # not our controlling terminal, so there is no job control
            return True

    def obstacle(self) -> str:
        """Return why a key could not be pressed or its effect not be seen, or ''."""
        if not self._has_keys:
            return "there is no key, since standard input is neither a terminal nor a pipe"
        if self.ended:
            return "there is no key, since standard input has ended"
        if not self.in_foreground():
            return "this command is in the background, where it gets no keys"
        if self.screen.error is not None or self.screen.delay() > STALL:
            return "its output is not being read"
        if self._must_answer and time.monotonic() - self._proven_at > STALL:
            return "the terminal does not answer"
        return ""

    def caveat(self) -> str:
        """Return what a hung link could hide from `obstacle` on this terminal, or ''."""
        if not self._proves:
            return ""
        if "TMUX" in os.environ or "STY" in os.environ:
            return "Inside tmux or screen, a hung link or a detach does not end the heartbeat."
        if not self._must_answer and self._awaits_answer and time.monotonic() - self._asked_at > STALL:
            return "This terminal answers no queries, so a hung link shows only once output blocks."
        return ""

    def _take_terminal(self) -> None:
        """Turn off line editing, echo and Ctrl-S. Done at every pass, since a shell undoes it when it stops a job."""
        try:
            modes = termios.tcgetattr(STDIN)
            wanted = termios.tcgetattr(STDIN)
            wanted[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO)
            wanted[tty.IFLAG] &= ~termios.IXON
            wanted[tty.CC][termios.VMIN] = 1
            wanted[tty.CC][termios.VTIME] = 0
            if wanted != modes:
                self._modes_before = self._modes_before or modes
                termios.tcsetattr(STDIN, termios.TCSANOW, wanted)
                self._awaits_answer = False  # the shell may have taken it
        except termios.error:  # it has hung up
            self.ended = True

    def _query_terminal(self) -> None:
        """Query the cursor's position, one query at a time. A terminal that has never answered gets no more."""
        waited = time.monotonic() - self._asked_at
        answered = not self._awaits_answer and waited > ASK_PERIOD
        lost = self._must_answer and waited > ASK_AGAIN
        if self._proves and (answered or lost):
            self._asked_at = time.monotonic()
            self._awaits_answer = True
            self.screen.write(self._terminal, _QUESTION)

    def _read(self, patience: float) -> str:
        readable = [] if self.ended or not self.in_foreground() else [STDIN]
        ready, _, _ = select.select(readable, [], [], patience)
        if not ready or not self.in_foreground():
            return ""
        try:
            data = os.read(STDIN, 4096)
        except BlockingIOError:  # another process took them
            return ""
        except OSError:
            data = b""
        self.ended = not data
        self._note_answer(data)
        return _ANSWER.sub(b"", data).decode(errors="replace")

    def _note_answer(self, data: bytes) -> None:
        *answered, rest = _ANSWER.split(self._unparsed + data)
        self._unparsed = rest[-_LONGEST_ANSWER:]  # an answer may come in parts
        if answered and self._awaits_answer:
            self._must_answer = True
            self._awaits_answer = False
            self._proven_at = self._asked_at


def _open_terminal() -> int:
    """Open standard input's terminal for writing, since standard output may go elsewhere."""
    try:
        return os.open(os.ttyname(STDIN), os.O_WRONLY | os.O_NOCTTY)
    except OSError:  # another user's, as after `su`
        return STDIN


def _is_stdin(device: str) -> bool:
    try:
        return os.path.samestat(Path(device).stat(), os.fstat(STDIN))
    except OSError:
        return False
