"""The logger's process: one MCAP per run."""

from __future__ import annotations

import functools
import math
import time

from sim2real_ros.control.lease import Lease
from sim2real_ros.control.status import LoggerStatus
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.introspection import installed_definition
from sim2real_ros.nodes.process.member import RECORD_DEPTH, STATUS_DEPTH, STATUS_PERIOD, Member, Setting
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.header import describe_deployment, describe_run
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.recorder import FLUSH_PERIOD, Recorder
from sim2real_ros.record.writer import RunWriter, record_run
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import GOAL_TYPES, decode_json

END_TIMEOUT = 1.0  # s to wait for the last records once the run is over
RAW_DEPTH = 500  # messages of each raw topic that can wait for the logger


class LoggerNode(Member):
    """Writes each run's events, records and raw topics to a file, from its preparation to its last record.

    A `Recorder` does the writing on a thread of its own, so a slow disk delays no callback.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        self._deployment_header = describe_deployment(self.deployment, setting.fingerprint)
        self._simulator: str | None = None  # from the simulated robot's status
        self._simulator_step: float | None = None  # s
        self._run = 0
        self._recorder: Recorder | None = None  # of that run; it may still be writing once the run is over
        self._recording = False  # messages still go to the recorder
        self._received: dict[str, int] = {}  # by source, how many records have arrived
        self._expected: dict[str, int] = {}  # by source, how many its `end` event says that it sent
        self._over_at: float | None = None  # since when the lease has said that the run is over

        self._topics: list[tuple[str, str, str]] = []  # each raw topic's full name, type and definition
        for topic, kind in self._raw_topics().items():
            full_name = host.node.resolve_topic_name(topic)
            self._topics.append((full_name, kind, installed_definition(kind)))
            host.subscribe_sensor(topic, kind, functools.partial(self._on_raw_message, full_name), RAW_DEPTH)
        host.subscribe(names.STATUS, names.STRING, self._on_status, reliable(STATUS_DEPTH))
        host.subscribe(names.EVENTS, names.STRING, self._on_event, reliable(RECORD_DEPTH))
        for source, topic in ((POLICY, names.POLICY_RECORDS), (SUPERVISOR, names.SUPERVISOR_RECORDS)):
            on_record = functools.partial(self._on_record, source)
            host.subscribe(topic, names.ARRAY, on_record, reliable(RECORD_DEPTH))

        host.every(STATUS_PERIOD / 2, self._finish_if_over)
        if host.lockstep:  # simulated time must not outrun the disk
            host.every(FLUSH_PERIOD, self._wait_for_disk)

    def status(self) -> LoggerStatus:
        """Return the run whose file has been opened, and whether that is still being written."""
        recorder = self._recorder
        has_opened = recorder is not None and recorder.opened.is_set()
        is_writing = recorder is not None and recorder.writing
        return {**self.common_status(self._run if has_opened else 0), "open": is_writing}

    def problem(self) -> str:
        """Return why the run cannot be logged, such as a full disk, or ''."""
        if self._recording and self._recorder is not None and self._recorder.error:
            return self._recorder.error
        return super().problem()

    def on_lease(self, changed: bool) -> None:
        """Start a new log when a new run is being prepared."""
        lease = self.leases.lease
        if lease.phase != Phase.PREPARE or lease.run == self._run:
            return
        self.close()
        path = self.setting.storage.log(lease.run, lease.mode.label)
        open_writer = functools.partial(RunWriter, path, self._header(lease), self.deployment.text)
        self._recorder = Recorder(open_writer)
        for topic in self._topics:
            self._recorder.put("add_topic", *topic)
        self._run = lease.run
        self._recording = True
        self._over_at = None
        self._received = dict.fromkeys((POLICY, SUPERVISOR, GATES), 0)
        self._expected = {}
        if self.host.lockstep:
            self._wait_for_disk()

    def busy(self) -> bool:
        """Return whether a run is in progress, or its last records are still to come."""
        return self._recording or super().busy()

    def close(self) -> None:
        """Finish the current log, and wait until it is on the disk."""
        if self._recorder is not None:
            self._recording = False
            self._recorder.finish()
            self._recorder.wait()

    def _header(self, lease: Lease) -> RunHeader:
        return {
            **self._deployment_header,
            **describe_run(self.deployment, lease.run, lease.mode),
            "clock": "lockstep" if self.host.lockstep else "steady",
            "clock_offset": self.host.stamp_now() - self.host.now(),
            "started": time.time(),
            "simulator": self._simulator,
            "simulator_step": self._simulator_step,
            "ledger": lease.ledger,
        }

    def _raw_topics(self) -> dict[str, str]:
        """Return the message type of each topic that is logged as it arrives."""
        topics = self.deployment.settings.topics
        goal = self.deployment.settings.policy.goal
        kinds = {
            topics.joint_states: names.JOINT_STATE,
            topics.imu: names.IMU,
            topics.odometry: names.ODOMETRY,
            topics.currents: names.JOINT_STATE,
            topics.temperatures: names.JOINT_STATE,
            topics.battery: names.BATTERY,
        }
        if goal is not None:
            kinds[topics.goal] = GOAL_TYPES[goal.type]
        for topic in topics.estops:
            kinds[topic] = names.BOOL
        kinds.update(topics.extra)
        return kinds

    def _on_raw_message(self, topic: str, data: bytes) -> None:
        if self._recording and self._recorder is not None:
            self._recorder.put("message", topic, data, self.host.now())

    @decoder
    def _on_status(self, data: bytes) -> None:
        if b'"simulator_step"' in data:  # only the simulated robot's status is worth decoding
            status = decode_json(data)
            self._simulator = status["simulator"]
            self._simulator_step = status["simulator_step"]

    @decoder
    def _on_event(self, data: bytes) -> None:
        event = decode_json(data)
        if not self._recording or self._recorder is None or event["run"] != self._run:
            return
        self._recorder.put("event", event)
        if event["kind"] == "end":
            self._expected[event["source"]] = event["records"]
        elif event["kind"] == "refused" and event["source"] == GATES:  # the others never began
            self._expected[POLICY] = 0
            self._expected[SUPERVISOR] = 0

    @decoder
    def _on_record(self, source: str, data: bytes) -> None:
        if self._recording and self._recorder is not None and record_run(data) == self._run:
            self._received[source] += 1
            self._recorder.put("record", source, data)

    def _wait_for_disk(self) -> None:
        if self._recorder is not None:
            self._recorder.catch_up()

    def _finish_if_over(self) -> None:
        """Finish the log once the run is over, and every record has arrived or the wait has timed out."""
        if not self._recording or self._recorder is None:
            return
        now = self.host.now()
        phase = self.leases.phase(now)
        if phase not in (Phase.CLOSE, Phase.IDLE):
            self._over_at = None
            return
        if self._over_at is None:
            self._over_at = now

        timeout = END_TIMEOUT
        if phase == Phase.IDLE:  # with the gate manager gone, the supervisor's ramp is still to come
            timeout += self.deployment.settings.safety.ramp_time
        if self._has_every_record() or now - self._over_at > timeout:
            self._recording = False
            self._recorder.finish()
            if self.host.lockstep:
                self._recorder.wait()

    def _has_every_record(self) -> bool:
        """Return whether every source has ended, and all the records that it counted have arrived."""
        return all(count >= self._expected.get(source, math.inf) for source, count in self._received.items())
