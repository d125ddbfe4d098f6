"""Pass the other processes' statuses to the gate manager, without waking it for each."""

from __future__ import annotations

from typing import cast

from sim2real_ros.control.status import AnyStatus
from sim2real_ros.gates.peers import Peers
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.mailbox import Mailbox
from sim2real_ros.nodes.process.member import STATUS_DEPTH, STATUS_PERIOD
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json


class StatusInbox:
    """Keeps `peers` current. Call `read` before each decision that rests on them, and once in each STATUS_PERIOD.

    In real time the statuses wait in DDS until then. On a simulator's clock, which may stand still between two
    reads, the host delivers each.
    """

    def __init__(self, host: Host, peers: Peers) -> None:
        self._now = host.now
        self._peers = peers
        self._read_at = host.now()
        self._mailbox: Mailbox | None = None
        if host.lockstep or host.sim_clock is not None:
            host.subscribe(names.STATUS, names.STRING, self._hear_now, reliable(STATUS_DEPTH))
        else:
            self._mailbox = Mailbox(host.graph, names.STATUS, names.STRING, reliable(STATUS_DEPTH))
        self._hear_waiting = host.guarded(names.STATUS, self._hear_since_last_read)

    def read(self) -> None:
        """Take in the statuses that have arrived."""
        if self._mailbox is None:
            return
        now = self._now()
        self._read_at = max(self._read_at, now - STATUS_PERIOD)  # our own stall is no silence of theirs
        for data in self._mailbox.take():
            self._hear_waiting(data)
        self._read_at = now

    @decoder
    def _hear_now(self, data: bytes) -> None:
        self._peers.hear(cast(AnyStatus, decode_json(data)), self._now())

    @decoder
    def _hear_since_last_read(self, data: bytes) -> None:
        """Date a status as early as it can have arrived, so that its wait does not delay finding a silence."""
        self._peers.hear(cast(AnyStatus, decode_json(data)), self._read_at)
