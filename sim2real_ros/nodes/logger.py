"""The logger's process: one MCAP per run."""

from __future__ import annotations

import functools
import time
from typing import Any

from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.introspection import installed_definition
from sim2real_ros.nodes.process.member import RECORD_DEPTH, STATUS_PERIOD, Member, Setting
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.header import describe_deployment, describe_run
from sim2real_ros.record.recorder import FLUSH_PERIOD, Recorder
from sim2real_ros.record.writer import RunWriter, record_run
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import GOAL_TYPES, decode_json

END_PATIENCE = 1.0  # s to wait for the last records once the run is over
RAW_DEPTH = 500


class LoggerNode(Member):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._header = describe_deployment(self.deployment, setting.mark)
        self._recorder: Recorder | None = None
        self._taking = False
        self._run = 0
        self._received: dict[str, int] = {}
        self._ends: dict[str, int] = {}
        self._over_at: float | None = None
        self._simulator = dict.fromkeys(("simulator", "simulator_step"))
        self._topics: list[tuple[str, str, str]] = []
        host = self.host
        for topic, kind in self._raw_topics().items():
            resolved = host.node.resolve_topic_name(topic)
            self._topics.append((resolved, kind, installed_definition(kind)))
            self._subscribe_raw(topic, kind, resolved)
        host.subscribe(names.STATUS, names.STRING, self._hear_status, reliable(50))
        host.subscribe(names.EVENTS, names.STRING, self._hear_event, reliable(RECORD_DEPTH))
        for source, topic in ((POLICY, names.POLICY_RECORDS), (SUPERVISOR, names.SUPERVISOR_RECORDS)):
            host.subscribe(
                topic, names.ARRAY, functools.partial(self._hear_record, source), reliable(RECORD_DEPTH)
            )
        host.every(STATUS_PERIOD / 2, self._finish_if_over)
        if host.lockstep:  # simulated time must not outrun the disk
            host.every(FLUSH_PERIOD, lambda: self._recorder.catch_up() if self._recorder else None)

    def status(self) -> dict[str, Any]:
        recorder = self._recorder
        opened = recorder is not None and recorder.opened.is_set()
        return {"run": self._run if opened else 0, "open": recorder is not None and recorder.writing}

    def problem(self) -> str:
        failed = self._recorder.error if self._recorder is not None and self._taking else ""
        return failed or super().problem()

    def on_lease(self, changed: bool) -> None:
        lease = self.leases.lease
        if lease.phase != Phase.PREPARE or lease.run == self._run:
            return
        self.close()
        header = {
            **self._header,
            **describe_run(self.deployment, lease.run, lease.mode),
            "clock": "lockstep" if self.host.lockstep else "steady",
            "clock_offset": self.host.stamp_now() - self.host.now(),
            "started": time.time(),
            **self._simulator,
            "ledger": lease.ledger,
        }
        path = self.setting.storage.log(lease.run, lease.mode.label)
        self._recorder = Recorder(functools.partial(RunWriter, path, header, self.deployment.text))
        for topic in self._topics:
            self._recorder.put("add_topic", *topic)
        self._run = lease.run
        self._taking = True
        self._over_at = None
        self._received = dict.fromkeys((POLICY, SUPERVISOR, GATES), 0)
        self._ends = {}
        if self.host.lockstep:
            self._recorder.catch_up()

    def busy(self) -> bool:
        return self._taking or super().busy()

    def close(self) -> None:
        if self._recorder is not None:
            self._taking = False
            self._recorder.finish()
            self._recorder.wait()

    def _raw_topics(self) -> dict[str, str]:
        topics = self.deployment.settings.topics
        goal = self.deployment.settings.policy.goal
        return {
            topics.joint_states: names.JOINT_STATE,
            topics.imu: names.IMU,
            topics.odometry: names.ODOMETRY,
            topics.currents: names.JOINT_STATE,
            topics.temperatures: names.JOINT_STATE,
            topics.battery: names.BATTERY,
            **({topics.goal: GOAL_TYPES[goal.type]} if goal else {}),
            **dict.fromkeys(topics.estops, names.BOOL),
            **topics.extra,
        }

    def _subscribe_raw(self, topic: str, kind: str, resolved: str) -> None:
        def receive(data: bytes) -> None:
            if self._taking and self._recorder is not None:
                self._recorder.put("message", resolved, data, self.host.now())

        self.host.subscribe_sensor(topic, kind, receive, RAW_DEPTH)

    @decoder
    def _hear_status(self, data: bytes) -> None:
        if b'"simulator_step"' in data:
            status = decode_json(data)
            self._simulator = {key: status[key] for key in self._simulator}

    @decoder
    def _hear_event(self, data: bytes) -> None:
        event = decode_json(data)
        if self._taking and self._recorder is not None and event["run"] == self._run:
            self._recorder.put("event", event)
            if event["kind"] == "end":
                self._ends[event["source"]] = event["records"]
            elif event["kind"] == "refused" and event["source"] == GATES:  # the others never began
                self._ends.update({POLICY: 0, SUPERVISOR: 0})

    @decoder
    def _hear_record(self, source: str, data: bytes) -> None:
        if self._taking and self._recorder is not None and record_run(data) == self._run:
            self._received[source] += 1
            self._recorder.put("record", source, data)

    def _finish_if_over(self) -> None:
        if not self._taking or self._recorder is None:
            return
        now = self.host.now()
        phase = self.leases.phase(self.host.now())
        over = phase in (Phase.CLOSE, Phase.IDLE)
        self._over_at = None if not over else now if self._over_at is None else self._over_at
        # With the gate manager gone, the supervisor's ramp is still to come.
        patience = END_PATIENCE + (self.deployment.settings.safety.ramp_time if phase == Phase.IDLE else 0)
        whole = all(count >= self._ends.get(source, float("inf")) for source, count in self._received.items())
        if self._over_at is not None and (whole or now - self._over_at > patience):
            self._taking = False
            self._recorder.finish()
            if self.host.lockstep:
                self._recorder.wait()
