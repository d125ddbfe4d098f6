"""The backstop's process: it puts the robot in its safe state if the driver dies or hangs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

BEAT = "driver/beat"


def beat_period(deployment: Deployment) -> float:
    return min(deployment.limits.deadman_timeout / 5, 0.05)


class BackstopNode(Member):
    """A second driver that only listens, until the first falls silent with the motors in its hands."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        self._timeout = self.deployment.limits.deadman_timeout
        self._bridge = Bridge(self.deployment, host, publishes=False)
        self._driving = False
        self._heard_at = -math.inf
        self._ticked_at = -math.inf
        self._load = np.zeros(
            len(self.deployment.joints)
        )  # what the joints carried at the driver's last beat
        self._send_beat, _ = host.publisher(BEAT, names.STRING)
        host.subscribe_sensor(BEAT, names.STRING, self._hear_beat)
        host.every(self._bridge.port.settings.period, self._tick)
        host.every(beat_period(self.deployment), self._beat)

    def status(self) -> dict[str, Any]:
        return {"run": self.leases.lease.run, "engaged": self._bridge.engaged}

    def problem(self) -> str:
        return "It has not heard the driver." if self._heard_at == -math.inf else super().problem()

    def close(self) -> None:
        self._bridge.close()

    @decoder
    def _hear_beat(self, data: bytes) -> None:
        beat = decode_json(data)
        if (beat["node"], beat["fingerprint"]) == ("driver", self.setting.mark.value):
            # A driver that has started anew commands nothing yet, so what the old one left is still ours to end.
            if beat["engaged"] or self.host.now() - self._heard_at < self._timeout:
                self._driving = beat["engaged"]
            self._heard_at = self.host.now()
            if beat["engaged"]:
                self._load = np.array(beat["load"], dtype=float)
                self._bridge.release()

    def _tick(self) -> None:
        now = self.host.now()
        awake = now - self._ticked_at < self._timeout / 2
        self._ticked_at = now
        if not awake and self._heard_at > -math.inf:  # beats may be waiting behind this timer
            self._heard_at = max(self._heard_at, now - self._timeout / 2)
        if self._driving and now - self._heard_at > self._timeout and not self._bridge.engaged:
            self._bridge.take_over(self._load)
        self._bridge.tick()

    def _beat(self) -> None:
        if self._bridge.engaged:
            self._send_beat(encode_json({"node": "backstop", "fingerprint": self.setting.mark.value}))
