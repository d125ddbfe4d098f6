"""One process's contribution to a run's log, numbered so that any loss can be counted."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Event = dict[str, Any]


class Journal:
    def __init__(
        self,
        source: str,
        send_event: Callable[[Event], None],
        send_record: Callable[[bytes], None] | None = None,
    ) -> None:
        """With no `send_record`, nobody reads records, and `wants_records` says not to build them."""
        self._source = source
        self._send_event = send_event
        self._send_record = send_record
        self.run = 0
        self.open = False
        self.records = self._events = 0

    @property
    def wants_records(self) -> bool:
        return self.open and self._send_record is not None

    def begin(self, run: int) -> None:
        self.run = run
        self.open = True
        self.records = 0
        self._events = 0

    def record(self, data: bytes) -> None:
        assert self._send_record is not None
        self.records += 1
        self._send_record(data)

    def event(self, kind: str, now: float, **details: Any) -> None:
        if self.open:
            self._events += 1
            own = {
                "source": self._source,
                "run": self.run,
                "number": self._events - 1,
                "time": now,
                "kind": kind,
            }
            self._send_event({**own, **details})

    def end(self, now: float) -> None:
        self.event("end", now, records=self.records)
        self.open = False
