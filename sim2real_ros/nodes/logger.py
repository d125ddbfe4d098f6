"""The logger's process: one MCAP per run."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from sim2real_ros.control.lease import Lease
from sim2real_ros.control.status import LoggerStatus
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import HARDWARE
from sim2real_ros.deployment.policies import cameras_of, load_policies, policies_digest
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.introspection import installed_definition
from sim2real_ros.nodes.process.member import (
    FRAME_DEPTH,
    RECORD_DEPTH,
    STATUS_DEPTH,
    STATUS_PERIOD,
    Member,
    Setting,
)
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.frame_messages import FRAME_TYPES, FRAMES, read_tag
from sim2real_ros.record.header import describe_deployment, describe_run
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.recorder import FLUSH_PERIOD, Recorder
from sim2real_ros.record.writer import RunWriter, record_run
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import GOAL_TYPES, decode_json

END_TIMEOUT = 1.0  # s to wait for the last records once the run is over
RAW_DEPTH = 500  # messages of each raw topic that can wait for the logger


@dataclass
class _Log:
    """One run's log, from its preparation until it is on the disk."""

    recorder: Recorder
    cameras: Collection[str]  # their names
    recording: bool = True  # messages still go to the recorder
    over_at: float | None = None  # since when the lease has said that the run is over
    # By source: how many records have arrived, and how many its `end` event says that it sent.
    received: dict[str, int] = field(default_factory=lambda: dict.fromkeys((POLICY, SUPERVISOR, GATES), 0))
    expected: dict[str, int] = field(default_factory=dict)
    frames_to_come: int = 0  # exact ones. It is negative until the policy has said how many it sent

    @property
    def is_whole(self) -> bool:
        """Return whether every source has ended, and all the records and frames that it counted have arrived."""
        if self.frames_to_come > 0:
            return False
        return all(count >= self.expected.get(source, math.inf) for source, count in self.received.items())


class LoggerNode(Member):
    """Writes each run's events, records and raw topics to a file, from its preparation to its last record.

    A `Recorder` does the writing on a thread of its own, so a slow disk delays no callback. At a switch of
    policy, two logs are open.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        self._policies = load_policies(self.deployment)
        self._policies_digest = policies_digest(self._policies)
        self._headers = {
            name: describe_deployment(policy.deployment, fingerprint(policy.deployment))
            for name, policy in self._policies.items()
        }
        self._simulator: str | None = None  # from the simulated robot's status
        self._simulator_step: float | None = None  # s
        self._logs: dict[int, _Log] = {}  # by run

        self._topics: list[tuple[str, str, str]] = []  # each raw topic's full name, type and definition
        for topic, kind in self._raw_topics().items():
            full_name = host.node.resolve_topic_name(topic)
            self._topics.append((full_name, kind, installed_definition(kind)))
            host.subscribe_sensor(topic, kind, functools.partial(self._on_raw_message, full_name), RAW_DEPTH)
        if self.deployment.backend != HARDWARE:
            host.subscribe(names.STATUS, names.STRING, self._on_status, reliable(STATUS_DEPTH))
        host.subscribe(names.EVENTS, names.STRING, self._on_event, reliable(RECORD_DEPTH))
        for source, topic in ((POLICY, names.POLICY_RECORDS), (SUPERVISOR, names.SUPERVISOR_RECORDS)):
            on_record = functools.partial(self._on_record, source)
            host.subscribe(topic, names.ARRAY, on_record, reliable(RECORD_DEPTH))
        for kind in sorted({camera.type for camera in cameras_of(self._policies)}):
            host.subscribe(
                names.POLICY_FRAMES[kind], FRAME_TYPES[kind], self._on_frame, reliable(FRAME_DEPTH)
            )

        host.every(STATUS_PERIOD / 2, self._finish_if_over)
        if host.lockstep:  # simulated time must not outrun the disk
            host.every(FLUSH_PERIOD, self._wait_for_disk)

    def status(self) -> LoggerStatus:
        """Return the runs whose files have been opened, and those that are still being written."""
        lease = self.leases.lease
        open_runs = [run for run, log in self._logs.items() if log.recorder.writing]
        return {
            **self.common_status(self._if_opened(lease)),
            "policies": self._policies_digest,
            "next_run": self._if_opened(lease.upcoming),
            "open": bool(open_runs),
            "open_runs": open_runs,
        }

    def problem(self) -> str:
        """Return why the run cannot be logged, such as a full disk, or ''."""
        log = self._recording(self.leases.lease.run)
        if log is not None and log.recorder.error:
            return log.recorder.error
        return super().problem()

    def on_lease(self, changed: bool) -> None:
        """Start a new log when a new run is being prepared."""
        lease = self.leases.lease
        if lease.phase == Phase.PREPARE and lease.run not in self._logs:
            self.close()
            self._logs = {}
            self._open(lease)
        elif lease.upcoming is not None and lease.upcoming.run not in self._logs:
            self._logs = {
                run: log for run, log in self._logs.items() if log.recording or log.recorder.writing
            }
            self._open(lease.upcoming)

    def busy(self) -> bool:
        """Return whether a run is in progress, or its last records are still to come."""
        return any(log.recording for log in self._logs.values()) or super().busy()

    def close(self) -> None:
        """Finish the logs, and wait until they are on the disk."""
        for log in self._logs.values():
            log.recording = False
            log.recorder.finish()
            log.recorder.wait()

    def _open(self, lease: Lease) -> None:
        if lease.policy not in self._policies:  # the run is then refused, as one that is not prepared
            return
        deployment = self._policies[lease.policy].deployment
        path = self.setting.storage.beside(deployment.settings.name).log(lease.run, lease.mode.label)
        recorder = Recorder(functools.partial(RunWriter, path, self._header(lease), deployment.text))
        for topic in self._topics:
            recorder.put("add_topic", *topic)
        self._logs[lease.run] = _Log(recorder, deployment.settings.policy.cameras)
        if self.host.lockstep:
            self._wait_for_disk()

    def _if_opened(self, lease: Lease | None) -> int:
        """Return the lease's run if its file has been opened, or else 0."""
        if lease is None or lease.run not in self._logs:
            return 0
        return lease.run if self._logs[lease.run].recorder.opened.is_set() else 0

    def _recording(self, run: int) -> _Log | None:
        log = self._logs.get(run)
        return log if log is not None and log.recording else None

    def _header(self, lease: Lease) -> RunHeader:
        return {
            **self._headers[lease.policy],
            **describe_run(self._policies[lease.policy].deployment, lease.run, lease.mode),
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
        estimator = self.deployment.limits.estimator
        if estimator is not None and estimator.foot_sensors:
            kinds[topics.foot_forces] = names.JOINT_STATE
        if goal is not None:
            kinds[topics.goal] = GOAL_TYPES[topics.goal_message(goal.type)]
        for topic in topics.estops:
            kinds[topic] = names.BOOL
        kinds.update(topics.extra)
        return kinds

    def _on_raw_message(self, topic: str, data: bytes) -> None:
        for log in self._logs.values():
            if log.recording:
                log.recorder.put("message", topic, data, self.host.arrival())

    @decoder
    def _on_status(self, data: bytes) -> None:
        if b'"simulator_step"' in data:  # only the simulated robot's status is worth decoding
            status = decode_json(data)
            self._simulator = status["simulator"]
            self._simulator_step = status["simulator_step"]

    @decoder
    def _on_event(self, data: bytes) -> None:
        event = decode_json(data)
        log = self._recording(event["run"])
        if log is None:
            return
        log.recorder.put("event", event)
        if event["kind"] == "end":
            log.expected[event["source"]] = event["records"]
        elif event["kind"] == FRAMES:
            log.frames_to_come += sum(counts["exact"] for counts in event["cameras"].values())
        elif event["kind"] == "refused" and event["source"] == GATES:  # the others never began
            log.expected[POLICY] = 0
            log.expected[SUPERVISOR] = 0

    @decoder
    def _on_record(self, source: str, data: bytes) -> None:
        log = self._recording(record_run(data))
        if log is not None:
            log.received[source] += 1
            log.recorder.put("record", source, data)

    def _on_frame(self, data: bytes) -> None:
        tag = read_tag(data)
        log = self._recording(tag.run)
        if log is not None and tag.camera in log.cameras:
            log.frames_to_come -= tag.exact
            log.recorder.put("frame", data)

    def _wait_for_disk(self) -> None:
        for log in self._logs.values():
            log.recorder.catch_up()

    def _finish_if_over(self) -> None:
        """Finish each log whose run is over, once every record has arrived or the wait has timed out."""
        now = self.host.now()
        lease = self.leases.lease
        phase = self.leases.phase(now)
        going_on = []
        if phase not in (Phase.CLOSE, Phase.IDLE):
            going_on = [each.run for each in (lease, lease.upcoming) if each is not None]
        timeout = END_TIMEOUT
        if phase == Phase.IDLE:  # with the gate manager gone, the supervisor's own stop is still to come
            timeout += self.deployment.stop_time

        for run, log in self._logs.items():
            if run in going_on:
                log.over_at = None
            elif log.recording:
                if log.over_at is None:
                    log.over_at = now
                if log.is_whole or now - log.over_at > timeout:
                    self._finish(log)

    def _finish(self, log: _Log) -> None:
        log.recording = False
        log.recorder.finish()
        if self.host.lockstep:
            log.recorder.wait()
