"""MuJoCo's viewer, seen from the process whose run it shows."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.gazebo.installation import has_display
from sim2real_ros.sim.graphics.drawer import Drawer, NoGraphics
from sim2real_ros.sim.viewing.moment import FRAME_RATE, VIEWING, Moment, Subject

_ALTERNATIVE = (
    "Without one, `sim2real rollout --video FILE` and `sim2real replay LOG --video FILE` write a video."
)
_MOST_LAG = 0.25  # s behind real time, beyond which it does not hurry to catch up


def require_display(flag: str) -> None:
    """Raise `InputError` if no display is set. `flag` is what asked for a window."""
    if not has_display():
        raise InputError(f"{flag} needs a display, and DISPLAY is not set. {_ALTERNATIVE}")


def check_window(subject: Subject) -> list[str]:
    """Raise `InputError` unless a window on this robot could open. Return the notes on how it is drawn."""
    with contextlib.closing(Window(subject, only_check=True)) as window:
        return window.wait_until_open()


class Window:
    """A window in a process of its own. Once it is open, nothing comes back from it."""

    def __init__(self, subject: Subject, background: bool = False, only_check: bool = False) -> None:
        """Begin to open it. In the `background`, it has a low priority, and draws on one core at most."""
        job = {"subject": vars(subject), "background": background, "only_check": only_check}
        environment = {"MUJOCO_GL": "glfw"}
        if background:
            environment["LP_NUM_THREADS"] = "0"  # with no GPU, Mesa would draw on every core
        self._drawer = Drawer(VIEWING, job, environment)
        self.is_open = True
        self._due = 0.0  # s on the steady clock, for the next moment

    def wait_until_open(self) -> list[str]:
        """Return the notes on how the robot is drawn, or raise `InputError` if the window cannot open."""
        with _explained():
            return self._drawer.wait_until_ready()

    def offer(self, moment: Moment) -> None:
        """Show a moment without ever waiting. A window that is behind misses it."""
        if self.is_open:
            self.is_open = self._drawer.channel.send(vars(moment), wait=False)

    def play(self, moment: Moment) -> None:
        """Show the next moment when it is due in real time. Once the window is closed, return at once."""
        if not self.is_open:
            return
        now = time.monotonic()
        if now > self._due + _MOST_LAG:
            self._due = now
        time.sleep(max(self._due - now, 0.0))
        self._due += 1 / FRAME_RATE
        self.offer(moment)

    def close(self) -> None:
        """Close the window."""
        self.is_open = False
        self._drawer.close()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except NoGraphics as error:
        display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        raise InputError(
            f"No window can open on the display {display} ({error}). It needs a display with OpenGL, "
            f"as from `apt install libgl1 libgl1-mesa-dri`. {_ALTERNATIVE}"
        ) from error
