"""The socket between a run's process and the one that draws. Each packet is one JSON object."""

from __future__ import annotations

import json
import socket
from typing import Any

_LARGEST_PACKET = 1 << 20  # bytes


class Channel:
    """One end of the socket."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def send(self, message: dict[str, Any], wait: bool = True) -> bool:
        """Send a message, and return False if the other end is gone. Without `wait`, one that finds no room is lost."""
        flags = socket.MSG_NOSIGNAL if wait else socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT
        try:
            self.socket.send(json.dumps(message).encode(), flags)
        except BlockingIOError:
            return True
        except OSError:
            return False
        return True

    def receive(self, wait: bool = True) -> dict[str, Any] | None:
        """Return the next message, or without `wait` None if there is none yet. Raise `EOFError` at the end."""
        try:
            packet = self.socket.recv(_LARGEST_PACKET, 0 if wait else socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        except ConnectionResetError:  # the other end left ours unread. What it sent can still be read.
            return self.receive(wait)
        if not packet:
            raise EOFError
        return dict(json.loads(packet))
