"""The driver's process: the one link between the supervisor and real motors."""

from __future__ import annotations

import math
from typing import Any

from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.guarded import GuardedDriver
from sim2real_ros.drivers.traffic import WatchedBus
from sim2real_ros.nodes.backstop import BEAT, beat_period
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.controllers import POLL_PERIOD, ControllerJoints
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.wire.commands import CommandDecoder
from sim2real_ros.wire.plain import decode_json, encode_json


class DriverNode(Member):
    """Obeys only commands that carry its own fingerprint, so a simulated stack cannot move the robot."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        settings = self.deployment.settings.robot.driver
        if settings is None:
            raise (deployment.where / "robot.driver").error("is required")
        self._bus = WatchedBus(host, settings)
        self._bridge = Bridge(deployment, self._bus)
        self._bridge.driver = GuardedDriver(self._bridge.driver, self.fail)
        self._controllers = ControllerJoints(host.node, settings)
        self._engaged_beats = 0
        self._tripped = False
        self._decode = CommandDecoder(deployment.joints, setting.mark.value).decode
        host.subscribe(deployment.settings.topics.commands, names.COMMAND, self._hear_command, reliable(1))
        host.every(settings.period, self._tick)
        host.every(POLL_PERIOD, self._controllers.poll)
        if settings.needs_backstop:
            self._send_beat, _ = host.publisher(BEAT, names.STRING)
            host.subscribe_sensor(BEAT, names.STRING, self._hear_beat)
            host.every(beat_period(deployment), self._beat)

    def status(self) -> dict[str, Any]:
        return {
            "run": self.leases.lease.run,
            "engaged": self._bridge.engaged,
            "deadman": self._bridge.deadman.tripped,
        }

    def problem(self) -> str:
        """None bars a shadow run, in which another controller may well have the robot."""
        lease = self.leases.lease
        node = self.host.node
        if latched := self._bridge.runs.problem(lease):
            return latched
        if lease.mode == Mode.SHADOW or lease.phase not in (Phase.PREPARE, Phase.RUN):
            return super().problem()
        if self._bus.contested:
            return f"Another controller sends commands on {' or '.join(self._bus.topics)}. Stop it first."
        for topic in self._bus.topics:
            listeners = node.get_subscriptions_info_by_topic(node.resolve_topic_name(topic))
            if all(info.node_name in ("driver", "logger") for info in listeners):
                return f"No controller listens on {topic}."
        return self._controllers.problem() or super().problem()

    def on_lease(self, changed: bool) -> None:
        self._bridge.runs.hear(self.leases.lease)
        if changed and self.leases.lease.phase == Phase.PREPARE:
            self._controllers.forget()  # each run rests on a fresh answer

    def close(self) -> None:
        self._bridge.close()

    def _hear_command(self, data: bytes) -> None:
        _, tag, command = self._decode(data)
        self._bridge.command(tag.run, command)

    def _tick(self) -> None:
        if self._bridge.deadman.tripped and self._bus.taken_over:
            self._bridge.release()
        if self._gate_manager_is_gone() and self._bridge.engaged and self.deployment.limits.servos.any():
            self._bridge.runs.trip()  # or the servos would get this run's hold for ever
        self._bridge.tick()
        was_tripped = self._tripped
        self._tripped = self._bridge.deadman.tripped
        if self._tripped and not was_tripped:
            self.report()

    def _gate_manager_is_gone(self) -> bool:
        """Whether the lease lapsed so long ago that the supervisor's ramp is over, with no one left to say so."""
        safety = self.deployment.settings.safety
        silence = self.host.now() - self.leases.time
        return 2 * safety.timeouts.lease + safety.ramp_time < silence < math.inf

    def _beat(self) -> None:
        self._engaged_beats = (self._engaged_beats + 1) * self._bridge.engaged
        beat = {"node": "driver", "fingerprint": self.setting.mark.value, "engaged": self._bridge.engaged}
        self._send_beat(encode_json({**beat, "load": self._bridge.deadman.load().tolist()}))

    def _hear_beat(self, data: bytes) -> None:
        if b'"backstop"' in data and decode_json(data).get("fingerprint") == self.setting.mark.value:
            self._bus.forget()  # that traffic was its
            # It lets go at our first beat. If it speaks long after that, it took us for dead, and the run is over.
            if self._engaged_beats > 5 and not self._bridge.deadman.tripped and self.busy():
                self._bridge.make_safe()
