"""The drawing process's own side: its start, its end and its OpenGL."""

from __future__ import annotations

import os
import select
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.graphics.channel import Channel

_EMPTY = '<mujoco><visual><quality shadowsize="0" offsamples="0"/></visual></mujoco>'


def serve(work: Callable[[Channel, dict[str, Any]], None]) -> NoReturn:
    """Call `work` with the channel and the job, and exit. The one argument is the channel's descriptor."""
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    threading.Thread(target=_exit_with_parent, args=[channel], daemon=True).start()
    status = 1
    try:
        work(channel, channel.receive() or {})
        status = 0
    except EOFError:
        status = 0
    except InputError as error:
        channel.send({"error": str(error)})
    except Exception:
        traceback.print_exc()  # the parent quotes the last line
    finally:
        sys.stderr.flush()
        os._exit(status)  # Python's own exit ends GLFW under the viewer's thread, which can hang or crash


def open_graphics(width: int, height: int) -> Any:
    """Make an OpenGL context current, and return it. It lasts while the caller keeps it."""
    from sim2real_ros.sim.mujoco.model import mujoco  # here, since its import loads OpenGL, which may fail

    try:
        graphics = mujoco.GLContext(width, height)
        graphics.make_current()
        # GLFW only warns where it has no display.
        mujoco.MjrContext(mujoco.MjModel.from_xml_string(_EMPTY), mujoco.mjtFontScale.mjFONTSCALE_100).free()
    except Exception as error:  # each library has errors of its own
        raise InputError(" ".join(str(error).split())[:200]) from error
    return graphics


def _exit_with_parent(channel: Channel) -> None:
    """End this process when the channel closes, whatever its other threads wait for."""
    hang_up = select.poll()
    hang_up.register(channel.socket, select.POLLHUP)
    hang_up.poll()
    os._exit(0)
