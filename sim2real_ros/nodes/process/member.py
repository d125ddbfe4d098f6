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
from sim2real_ros.control.status import ProcessStatus
from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.record.frame_messages import FrameToLog
from sim2real_ros.safety.authority import Phase, Posture
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

STATUS_PERIOD = 0.1  # s
STATUS_DEPTH = 50  # messages: every process publishes its status on the same topic
RECORD_DEPTH = 2000  # messages that a slow logger may fall behind before any is lost
FRAME_DEPTH = 200  # the same, of frames
_MAX_ERROR_LENGTH = 300  # characters
_PACKAGE_FOLDER = str(Path(__file__).parents[2])
_LIBRARY_FOLDERS = (_PACKAGE_FOLDER, *sysconfig.get_paths().values())


def describe_error(error: BaseException) -> str:
    """Return one line with the error and the place where it was raised.

    That is the innermost place outside this package and its libraries, if there is one, such as a plugin.
    """
    text = " ".join(f"{type(error).__name__}: {error}".split())[:_MAX_ERROR_LENGTH]
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return text
    user_frames = [frame for frame in frames if not frame.filename.startswith(_LIBRARY_FOLDERS)]
    innermost = user_frames[-1] if user_frames else frames[-1]
    return f"{text} ({innermost.filename}, line {innermost.lineno})"


@dataclass(frozen=True)
class Setting:
    """What a process is started with."""

    role: str  # also the name of its node, and of its file in `nodes`
    host: Host
    deployment: Deployment
    fingerprint: Fingerprint  # of the deployment
    storage: Storage

    def __post_init__(self) -> None:
        self.host.keep_time_for(self.deployment)


class Member:
    """The base of every process but the gate manager: it follows the lease, and publishes a status.

    A subclass makes its own subscriptions after this class's, so in lockstep the lease comes first.
    Every method runs on the thread that spins the node.
    """

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.host = setting.host
        self.deployment = setting.deployment
        self.instance = secrets.token_hex(8)  # tells a restarted process from the last one
        self.leases = LeaseWatch(setting.fingerprint.value, self.deployment.settings.safety.timeouts.lease)
        self.failure = ""  # the first error in its code, which bars every later run
        self._printed_errors: set[object] = set()
        self._required_publishers: list[Any] = []
        self._send_status, _ = self.host.publisher(names.STATUS, names.STRING, reliable(STATUS_DEPTH))
        self.host.subscribe(names.LEASE, names.STRING, self._on_lease_message)
        self.host.every(STATUS_PERIOD, self.publish_status)

    def status(self) -> ProcessStatus:
        """Return the process's status: `common_status`, and then the fields of its role."""
        raise NotImplementedError

    def on_lease(self, changed: bool) -> None:
        """Act on a new lease, which is in `leases`. It has `changed` if it asks for anything new but a halt."""

    def trusts(self, lease: Lease) -> bool:
        """Return whether a lease may be followed. One that may not is ignored."""
        return True

    def begin_shutdown(self) -> None:
        """Prepare to end, after a signal. It is called repeatedly until the process is no longer `busy`."""

    def busy(self) -> bool:
        """Return whether a run still needs this process, or a robot that has yet to lie down."""
        now = self.host.now()
        holds_posture = self.leases.is_fresh(now) and self.leases.lease.posture != Posture.NONE
        return holds_posture or self.leases.phase(now) != Phase.IDLE

    def close(self) -> None:
        """Release what outlives the process."""

    def problem(self) -> str:
        """Return why this process cannot take part in a run, or ''."""
        if host_problem := self.host.problem():
            return host_problem
        unread = [
            publisher.topic_name
            for publisher in self._required_publishers
            if not publisher.get_subscription_count()
        ]
        return f"No one listens on {', '.join(unread)}." if unread else ""

    def fail(self, error: Exception) -> None:
        """Report an error to the gate manager, which stops the run with this cause, and print the traceback.

        An error that comes again from the same line is not printed again.
        """
        if not self.failure:
            self.failure = f"It failed with {describe_error(error)}. Mend that, and restart the stack."
            self.publish_status()
        places = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        origin = (type(error), places[-1] if places else None)
        if origin not in self._printed_errors:
            self._printed_errors.add(origin)
            print(f"error: the {self.setting.role} process failed:", file=sys.stderr)
            traceback.print_exception(error)

    def common_status(self, run: int) -> ProcessStatus:
        """Return the fields that every status begins with. `run` is the run that the process has prepared."""
        return {
            "node": self.setting.role,
            "instance": self.instance,
            "fingerprint": self.setting.fingerprint.value,
            "problem": self.failure or self.problem(),
            "run": run,
        }

    def publish_status(self) -> None:
        """Publish the status now. A timer does so too, so call this only for news that should not wait."""
        self._send_status(encode_json(dict(self.status())))

    def required_publisher(self, topic: str, kind: str, depth: int = 10) -> Callable[[bytes], None]:
        """Return a function that publishes on `topic`. No run can start until the topic has a subscriber."""
        publish, publisher = self.host.publisher(topic, kind, reliable(depth))
        self._required_publishers.append(publisher)
        return publish

    def new_journal(
        self, records_topic: str, send_frame: Callable[[FrameToLog], None] | None = None
    ) -> Journal:
        """Return a journal that sends its events and records to the logger, and any frames to `send_frame`."""
        publish_event = self.required_publisher(names.EVENTS, names.STRING, RECORD_DEPTH)
        publish_record = self.required_publisher(records_topic, names.ARRAY, RECORD_DEPTH)
        return Journal(
            self.setting.role, lambda event: publish_event(encode_json(event)), publish_record, send_frame
        )

    @decoder
    def _decode_trusted_lease(self, data: bytes) -> Lease | None:
        lease = Lease.from_json(decode_json(data))
        return lease if self.trusts(lease) else None

    def _on_lease_message(self, data: bytes) -> None:
        lease = self._decode_trusted_lease(data)
        if lease is None:
            return
        last = self.leases.lease
        if not self.leases.hear(lease, self.host.now()):
            return
        changed = _demands(lease) != _demands(last)
        self.on_lease(changed)
        if changed:
            self.publish_status()


def _demands(lease: Lease) -> tuple[object, ...]:
    return lease.run, lease.mode, lease.phase, lease.posture, lease.supported, lease.upcoming
