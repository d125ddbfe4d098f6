"""Messages between two of our processes on one computer, over a Unix socket.

The subscriber connects and lists its channels. From then on the publisher writes a frame for each message.
A channel stands for a topic's full name and its type, so a remapped topic meets only what DDS would let it.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import zlib
from collections.abc import Sequence

PROTOCOL = "shortcut 1"  # part of each socket's name, so that processes of different releases keep to DDS
MOST_BACKLOG = 16_000_000  # bytes that wait for a stalled subscriber, before it is dropped
_READ_SIZE = 1 << 16  # bytes
_HEADER = struct.Struct("<IId")  # the message's length, its channel, and when it was sent
_CREDENTIALS = struct.Struct("iII")  # struct ucred: pid, uid, gid

Frame = tuple[int, float, bytes]  # the channel, when it was sent in s on the steady clock, and the message


def channel_of(full_name: str, kind: str) -> int:
    """Return the number that stands for a topic of the message type `kind`."""
    return zlib.crc32(f"{full_name} {kind}".encode())


def _is_our_user(connection: socket.socket) -> bool:
    """Return whether the other end runs as this user. Anybody may bind or reach an abstract socket."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _, user, _ = _CREDENTIALS.unpack(credentials)
    return bool(user == os.geteuid())


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)


class _Subscriber:
    """A connected process, as the publisher sees it."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.channels: list[int] = []  # one for each of its subscriptions; empty until its list has come
        self.backlog = bytearray()


class Outlet:
    """The publisher's end. It never waits for a subscriber."""

    def __init__(self, address: str) -> None:
        """Listen at `address`. Raise OSError if it is taken."""
        self.listener = _new_socket()
        self._subscribers: list[_Subscriber] = []
        try:
            self.listener.bind(address)
            self.listener.listen()
        except OSError:
            self.listener.close()
            raise

    def admit(self) -> None:
        """Accept new subscribers, and read their lists of channels."""
        with contextlib.suppress(BlockingIOError):
            while True:
                connection, _ = self.listener.accept()
                connection.setblocking(False)
                if _is_our_user(connection):
                    self._subscribers.append(_Subscriber(connection))
                else:
                    connection.close()
        for subscriber in [each for each in self._subscribers if not each.channels]:
            self._read_channels(subscriber)

    def subscriptions(self, channel: int) -> int:
        """Return how many subscriptions get a channel's messages this way."""
        return sum(subscriber.channels.count(channel) for subscriber in self._subscribers)

    def put(self, channel: int, now: float, data: bytes) -> None:
        """Queue a message for the next `flush`."""
        frame = _HEADER.pack(len(data), channel, now) + data
        for subscriber in self._subscribers:
            if channel in subscriber.channels:
                subscriber.backlog += frame

    def flush(self) -> None:
        """Send as much as each subscriber has room for. Drop one that has gone, or is too far behind."""
        for subscriber in tuple(self._subscribers):
            backlog = subscriber.backlog
            if not backlog:
                continue
            try:
                sent = subscriber.connection.send(backlog, socket.MSG_NOSIGNAL)
            except BlockingIOError:
                if len(backlog) > MOST_BACKLOG:
                    self._drop(subscriber)
            except OSError:
                self._drop(subscriber)
            else:
                del backlog[:sent]

    def close(self) -> None:
        """Stop listening, and end every connection."""
        self.listener.close()
        for subscriber in tuple(self._subscribers):
            self._drop(subscriber)

    def _read_channels(self, subscriber: _Subscriber) -> None:
        try:
            listed = subscriber.connection.recv(_READ_SIZE)
            subscriber.channels = [channel for (channel,) in struct.iter_unpack("<I", listed)]
        except BlockingIOError:  # it is yet to come
            return
        except (OSError, struct.error):
            subscriber.channels = []
        if not subscriber.channels:
            self._drop(subscriber)

    def _drop(self, subscriber: _Subscriber) -> None:
        self._subscribers.remove(subscriber)
        subscriber.connection.close()


class Inlet:
    """The subscriber's end. It never waits for the publisher."""

    def __init__(self, address: str) -> None:
        self.connection: socket.socket | None = None
        self.is_open = False  # the connection has not ended, as far as `take` has seen
        self._address = address
        self._unfinished = b""  # the start of a frame whose end is yet to come

    def connect(self, channels: Sequence[int]) -> None:
        """Connect anew and ask for `channels`, if the publisher is there."""
        self.close()
        connection = _new_socket()
        self.connection = connection
        with contextlib.suppress(OSError):
            connection.connect(self._address)
            if _is_our_user(connection):
                connection.send(struct.pack(f"<{len(channels)}I", *channels), socket.MSG_NOSIGNAL)
                self.is_open = True

    def take(self) -> list[Frame]:
        """Return the messages that have arrived since the last call, oldest first."""
        data = self._unfinished + self._receive()
        frames = []
        start = 0
        while start + _HEADER.size <= len(data):
            size, channel, sent_at = _HEADER.unpack_from(data, start)
            end = start + _HEADER.size + size
            if end > len(data):
                break
            frames.append((channel, sent_at, data[end - size : end]))
            start = end
        self._unfinished = data[start:]
        return frames

    def close(self) -> None:
        """End the connection, and forget what was left of a frame."""
        if self.connection is not None:
            self.connection.close()
        self.connection = None
        self.is_open = False
        self._unfinished = b""

    def _receive(self) -> bytes:
        """Return all that waits in the socket. At its end, note that it is no longer open."""
        received = b""
        while self.is_open:
            assert self.connection is not None
            try:
                part = self.connection.recv(_READ_SIZE)
            except BlockingIOError:
                break
            except OSError:
                part = b""
            self.is_open = bool(part)
            received += part
            if len(part) < _READ_SIZE:
                break
        return received
