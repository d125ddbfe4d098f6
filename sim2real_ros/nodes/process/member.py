"""What each process of a deployment shares: its fingerprint, the lease, its status and its journal."""

from __future__ import annotations

import secrets
import sys
import sysconfig
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease, LeaseWatch
from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

STATUS_PERIOD = 0.1  # s
RECORD_DEPTH = 2000  # messages that a slow logger may fall behind before any is lost
_MAX_ERROR_LENGTH = 300  # characters
_NOT_THE_USERS = (str(Path(__file__).parents[2]), *sysconfig.get_paths().values())


def describe_error(error: BaseException) -> str:
    """One line: the error, and the innermost place outside this package and its libraries, if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    text = " ".join(f"{type(error).__name__}: {error}".split())[:_MAX_ERROR_LENGTH]
    for frame in (foreign or frames)[-1:]:
        text += f" ({frame.filename}, line {frame.lineno})"
    return text


@dataclass(frozen=True)
class Setting:
    """What a process is started with."""

    role: str
    host: Host
    deployment: Deployment
    mark: Fingerprint
    storage: Storage


class Member:
    """A subclass makes its other subscriptions after this one, so in lockstep the lease comes first."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.host = setting.host
        self.deployment = setting.deployment
        self.instance = secrets.token_hex(8)
        self.leases = LeaseWatch(setting.mark.value, self.deployment.settings.safety.timeouts.lease)
        self.failure = ""  # the first error in its code, which bars every later run
        self._printed_errors: set[object] = set()
        self._links: list[Any] = []
        self._send_status, _ = self.host.publisher(names.STATUS, names.STRING, reliable(50))
        self.host.subscribe(names.LEASE, names.STRING, self._hear_lease)
        self.host.every(STATUS_PERIOD, self.report)

    def status(self) -> dict[str, Any]:
        """Must hold `run`: the run that the process has prepared."""
        raise NotImplementedError

    def on_lease(self, changed: bool) -> None:
        """`changed`: it has another run, mode or phase than the last."""

    def trusts(self, lease: Lease) -> bool:
        return True

    def begin_shutdown(self) -> None:
        """The process was told to end. It does once it is no longer `busy`."""

    def busy(self) -> bool:
        return self.leases.phase(self.host.now()) != Phase.IDLE

    def close(self) -> None:
        """Release what outlives the process."""

    def problem(self) -> str:
        unheard = [link.topic_name for link in self._links if not link.get_subscription_count()]
        return self.host.problem() or (f"No one listens on {', '.join(unheard)}." if unheard else "")

    def fail(self, error: Exception) -> None:
        """Tell the gate manager, which stops the run with this cause, and print the traceback.

        An error that comes again from the same line is not printed again.
        """
        if not self.failure:
            self.failure = f"It failed with {describe_error(error)}. Mend that, and restart the stack."
            self.report()
        lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        origin = (type(error), *lines[-1:])
        if origin not in self._printed_errors:
            self._printed_errors.add(origin)
            print(f"error: the {self.setting.role} process failed:", file=sys.stderr)
            traceback.print_exception(error)

    def report(self) -> None:
        own = {"node": self.setting.role, "instance": self.instance, "fingerprint": self.setting.mark.value}
        self._send_status(encode_json({**own, "problem": self.failure or self.problem(), **self.status()}))

    def link(self, topic: str, kind: str, depth: int = 10) -> Callable[[bytes], None]:
        """A publisher that must have a subscriber before a run can start."""
        publish, publisher = self.host.publisher(topic, kind, reliable(depth))
        self._links.append(publisher)
        return publish

    def journal(self, records_topic: str) -> Journal:
        send = self.link(names.EVENTS, names.STRING, RECORD_DEPTH)
        records = self.link(records_topic, names.ARRAY, RECORD_DEPTH)
        return Journal(self.setting.role, lambda event: send(encode_json(event)), records)

    @decoder
    def _trusted_lease(self, data: bytes) -> Lease | None:
        lease = Lease.from_json(decode_json(data))
        return lease if self.trusts(lease) else None

    def _hear_lease(self, data: bytes) -> None:
        lease = self._trusted_lease(data)
        last = self.leases.lease
        if lease is not None and self.leases.hear(lease, self.host.now()):
            changed = (lease.run, lease.mode, lease.phase) != (last.run, last.mode, last.phase)
            self.on_lease(changed)
            if changed:
                self.report()
