"""One process's contribution to a run's log, numbered so that any loss can be counted."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sim2real_ros.record.events import Event, EventDetails
from sim2real_ros.record.frame_messages import FrameToLog

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Journal:
    """Sends one process's events and records to the log of the current run.

    An event is something that happened, as JSON. A record is the numbers of one control step, as bytes.
    """

    def __init__(
        self,
        source: str,
        send_event: Callable[[Event], None],
        send_record: Callable[[bytes], None] | None = None,
        send_frame: Callable[[FrameToLog], None] | None = None,
    ) -> None:
        """`source` names the process. Leave out `send_record` and `send_frame` where nobody reads those."""
        self._source = source
        self._send_event = send_event
        self._send_record = send_record
        self._send_frame = send_frame
        self.run = 0  # the latest run that was begun
        self.open = False  # true from `begin` to `end`
        self.records = 0  # how many were sent in this run
        self._events = 0  # how many were sent in this run

    @property
    def wants_records(self) -> bool:
        """Return whether a record would be read, and so is worth building."""
        return self.open and self._send_record is not None

    @property
    def wants_frames(self) -> bool:
        """Return whether a camera's frame would be logged."""
        return self.open and self._send_frame is not None

    def another(self) -> Journal:
        """Return a journal of the same process for another run, since two overlap at a switch."""
        return Journal(self._source, self._send_event, self._send_record, self._send_frame)

    def begin(self, run: int) -> None:
        """Open the journal for `run`, and count its events and records from zero."""
        self.run = run
        self.open = True
        self.records = 0
        self._events = 0

    def record(self, data: bytes) -> None:
        """Send one encoded record. Call it only while `wants_records` is true."""
        assert self._send_record is not None
        self.records += 1
        self._send_record(data)

    def frame(self, item: FrameToLog) -> None:
        """Send a camera's frame. Call it only while `wants_frames` is true."""
        assert self._send_frame is not None
        self._send_frame(item)

    def event(self, kind: str, now: float, **details: Unpack[EventDetails]) -> None:
        """Send an event that happened at `now`, in s. While the journal is closed, do nothing."""
        if not self.open:
            return
        number = self._events
        self._events += 1
        self._send_event(
            {"source": self._source, "run": self.run, "number": number, "time": now, "kind": kind, **details}
        )

    def end(self, now: float) -> None:
        """Close the journal with an `end` event, which tells the logger how many records to expect."""
        self.event("end", now, records=self.records)
        self.open = False
