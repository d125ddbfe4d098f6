"""Start, hear and end the process that draws."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.gazebo.installation import has_display
from sim2real_ros.sim.graphics.channel import Channel

ANSWER_TIMEOUT = 120.0  # s to read the meshes and open OpenGL, or to finish a video
_EXIT_TIME = 2.0  # s, after which it is killed


class NoGraphics(InputError):
    """The drawing process could not open OpenGL."""


class Drawer:
    """The drawing process, as a child of this one. It ends when its channel closes, so it outlives no parent."""

    def __init__(
        self, module: str, job: dict[str, Any], environment: Mapping[str, str], files: Sequence[int] = ()
    ) -> None:
        """Run `module` on `job`. `environment` adds to this process's own, and it inherits the descriptors `files`."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.channel = Channel(ours)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        inherited = {name: value for name, value in os.environ.items() if name != "PYOPENGL_PLATFORM"}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", module, str(theirs.fileno())],
                env={**inherited, **environment},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno(), *files],
                start_new_session=True,  # Ctrl-C is ours to act on, and its share of the processor is its own
            )
        self.channel.send(job)

    def wait_until_ready(self) -> list[str]:
        """Wait until it has opened OpenGL, and then the robot. Return the notes on how the robot is drawn."""
        try:
            self.answer()
        except InputError as error:  # a missing or broken library may well end the process
            raise NoGraphics(str(error)) from error
        return self.answer()

    def answer(self) -> list[str]:
        """Wait for its next answer, and return the notes in it. Raise `InputError` if it failed."""
        if not select.select([self.channel.socket], [], [], ANSWER_TIMEOUT)[0]:
            raise InputError(f"The drawing process did not answer within {ANSWER_TIMEOUT:g} s.")
        try:
            answer = self.channel.receive() or {}
        except EOFError:
            raise InputError(f"the drawing process died: {self._last_words()}") from None
        if "error" in answer:
            raise InputError(answer["error"])
        return list(answer["notes"])

    def close(self) -> None:
        """End the process, and whatever it started."""
        self.channel.socket.close()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIME)
        finally:
            if self._process.poll() is None:
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
            self._output.close()

    def _last_words(self) -> str:
        self._output.seek(0)
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:300] if lines else "it gave no reason"


def start_offscreen(
    module: str, job: dict[str, Any], files: Sequence[int], user: str
) -> tuple[Drawer, list[str]]:
    """Return a drawing process on the first OpenGL that works, and its notes.

    MUJOCO_GL names the only one to try. `user` is what needs OpenGL, for the error.
    """
    chosen = os.environ.get("MUJOCO_GL")
    libraries = ["osmesa", "egl", "glfw"] if has_display() else ["osmesa", "egl"]
    failures = []
    for library in [chosen] if chosen else libraries:
        drawer = Drawer(module, job, {"MUJOCO_GL": library}, files)
        try:
            return drawer, drawer.wait_until_ready()
        except NoGraphics as error:
            drawer.close()
            failures.append(f"{library}: {error}")
        except BaseException:
            drawer.close()
            raise
    unset = f", and unset MUJOCO_GL, which is {chosen}" if chosen and chosen != "osmesa" else ""
    raise InputError(
        f"{user} needs OpenGL, and none works here. Install it with `apt install libosmesa6`{unset}. "
        f"({'; '.join(failures)})"
    )
