"""The backstop's process: it puts the robot in its safe state if the driver dies or hangs."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.control.status import BackstopStatus
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.nodes.process.robot_link import RobotLink
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

BEAT = "driver/beat"  # the topic of the driver's heartbeat, and of the backstop's while it has the motors
_BEATS_PER_TIMEOUT = 5
_LONGEST_BEAT_PERIOD = 0.02  # s


def beat_period(deployment: Deployment) -> float:
    """Return the time between the heartbeats of the driver and of the backstop, in s."""
    return min(deployment.limits.deadman_timeout / _BEATS_PER_TIMEOUT, _LONGEST_BEAT_PERIOD)


class BackstopNode(Member):
    """A second driver that only listens, until the first falls silent while it commands the motors.

    It then holds the safe state, until a driver's heartbeat says that it commands them again.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        self._timeout = self.deployment.limits.deadman_timeout
        link = RobotLink(host, self.deployment, beat_period(self.deployment))  # it needs no fast readings
        self._bridge = Bridge(self.deployment, link.bus, publishes=False)
        self._driver_engaged = False  # the motors were left with a driver's command
        self._driver_beat_at = -math.inf
        self._ticked_at = -math.inf
        self._load = np.zeros(len(self.deployment.joints))  # N·m or N that each carried at the last heartbeat

        self._publish_beat, _ = host.publisher(BEAT, names.STRING)
        host.subscribe_sensor(BEAT, names.STRING, self._on_beat)
        host.every(self._bridge.port.settings.period, self._tick)
        host.every(beat_period(self.deployment), self._send_beat)

    def status(self) -> BackstopStatus:
        """Return whether the backstop has the motors."""
        return {**self.common_status(self.leases.lease.run), "engaged": self._bridge.engaged}

    def problem(self) -> str:
        """Return why the backstop cannot guard a run, or ''. It must have had a heartbeat from the driver."""
        if self._driver_beat_at == -math.inf:
            return "It has not heard the driver."
        return super().problem()

    def close(self) -> None:
        """Close the connection to the hardware."""
        self._bridge.close()

    @decoder
    def _on_beat(self, data: bytes) -> None:
        beat = decode_json(data)
        sender = beat["node"]
        fingerprint = beat["fingerprint"]
        if sender != "driver" or fingerprint != self.setting.fingerprint.value:
            return
        now = self.host.now()
        engaged = beat["engaged"]
        # After a silence this may be a restarted driver, which commands nothing yet.
        # What the old one left on the motors is then still ours to end.
        follows_last_beat = now - self._driver_beat_at < self._timeout
        if engaged or follows_last_beat:
            self._driver_engaged = engaged
        self._driver_beat_at = now
        if engaged:
            self._load = np.array(beat["load"], dtype=float)
            self._bridge.release()

    def _tick(self) -> None:
        now = self.host.now()
        half_timeout = self._timeout / 2
        on_time = now - self._ticked_at < half_timeout
        self._ticked_at = now
        if not on_time and self._driver_beat_at > -math.inf:
            # This process was stalled, so heartbeats may be queued behind this timer. Give them time to arrive.
            self._driver_beat_at = max(self._driver_beat_at, now - half_timeout)
        driver_is_silent = now - self._driver_beat_at > self._timeout
        if self._driver_engaged and driver_is_silent and not self._bridge.engaged:
            self._bridge.take_over(self._load)
        if self._bridge.engaged:
            self._bridge.tick()

    def _send_beat(self) -> None:
        if self._bridge.engaged:
            beat = {"node": "backstop", "fingerprint": self.setting.fingerprint.value}
            self._publish_beat(encode_json(beat))
