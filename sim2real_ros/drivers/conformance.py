"""The test that every driver must pass. Run it against a stand-in for the device, never a real robot."""

from __future__ import annotations

import math
import statistics
import time
from typing import Protocol

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.port import JOINT_STATE
from sim2real_ros.robot.command import KD, KP, POSITION, ROWS, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.sensors import JointStateDecoder


class Device(Protocol):
    """The far end of the driver's link. Values are in the hardware's units, in the order of `policy.joints`."""

    def measure(self, position: Array, velocity: Array, effort: Array) -> None:
        """Send one new measurement, and return once the driver can read it."""

    def command(self) -> dict[str, Array]:
        """What it was last told, under those of position, velocity, effort, kp and kd that it takes."""


def check_driver(deployment: Deployment, device: Device, bus: MemoryBus | None = None) -> None:
    """Raises AssertionError with every rule that the deployment's driver breaks."""
    broken = _Trial(deployment, device, bus or MemoryBus()).run()
    if broken:
        raise AssertionError("The driver breaks these rules:" + "".join(f"\n- {rule}" for rule in broken))


class _Trial:
    def __init__(self, deployment: Deployment, device: Device, bus: MemoryBus) -> None:
        self._limits = deployment.limits
        self._device = device
        self._bus = bus
        self._heard: list[bytes] = []
        self._broken: list[str] = []
        self._costs: list[float] = []
        bus.subscribe_sensor(deployment.settings.topics.joint_states, JOINT_STATE, self._heard.append)
        self._bridge = Bridge(deployment, bus)
        self._calibration, self._period = self._bridge.port.calibration, self._bridge.port.settings.period
        envelope = self._limits.powered
        count = len(deployment.joints)
        # Every joint gets other values, so that no mix-up of joints, rows or signs can pass.
        shares = np.linspace(0.3, 1.0, count) * (-1) ** np.arange(count)
        low = envelope.lower.clip(-1e3)
        high = envelope.upper.clip(max=1e3)
        middle = (low + high) / 2 + 0.2 * np.minimum(high - low, 2.0) * shares
        self._state = np.array(
            [middle, 0.02 * envelope.velocity * shares[::-1], 0.1 * envelope.effort * shares]
        )
        error = np.minimum(0.2 * envelope.effort / envelope.kp.clip(1e-9), 0.05) * shares
        gains = np.array([envelope.kp, envelope.kd]) * np.abs(shares)
        self._command = np.array([middle + error, -self._state[1], -0.1 * self._state[2], *gains])

    def run(self) -> list[str]:
        try:
            self._reads()
            self._writes()
        finally:
            self._bridge.close()
        left = self._device.command()
        self._rule(
            all(not left[name].any() for name in ("velocity", "effort") if name in left),
            "After close(), no velocity or effort may stay in force.",
        )
        self._rule(
            statistics.median(self._costs) < self._period, "poll() and write() must not take a whole period."
        )
        return self._broken

    def _reads(self) -> None:
        self._tick(self._state)
        self._rule(
            self._reported(self._state), "A measurement must be reported, each value for its own joint."
        )
        self._heard.clear()
        for _ in range(3):
            self._tick(None)
        self._rule(
            not self._heard, "While the device is silent, nothing may be reported: it would hide the silence."
        )
        broken = self._state.copy()
        broken[POSITION, 0] = math.nan
        if getattr(self._device, "sends_nan", True):
            self._tick(broken)
            self._rule(
                not self._heard or self._reported(broken), "A reading that is NaN must not become a number."
            )
        self._tick(self._state)
        self._rule(
            not self._device.command(), "Nothing may be commanded before write(): shadow runs rely on it."
        )

    def _writes(self) -> None:
        self._bridge.command(1, self._command)
        self._tick(self._state)
        self._rule(
            self._obeys(self._command), "A command must reach the device, each value for its own joint."
        )
        for _ in range(math.ceil(self._limits.deadman_timeout / self._period) + 2):
            self._tick(self._state)
        safe = self._bridge.deadman.safe.wanted
        self._rule(
            self._obeys(safe), "When the supervisor falls silent, the safe state must reach the device."
        )
        self._bridge.command(2, self._command)
        self._tick(self._state)
        self._rule(self._obeys(self._command), "A later run's command must reach the device.")

    def _tick(self, state: Array | None) -> None:
        self._bus.time += self._period
        if state is not None:
            self._device.measure(*self._calibration.to_hardware(state))
        start = time.perf_counter()
        self._bridge.tick()
        self._costs.append(time.perf_counter() - start)

    def _reported(self, state: Array) -> bool:
        joints = self._limits.joints
        found = dict[str, tuple[float, ...]]()
        for data in self._heard:
            names, *rows, _ = JointStateDecoder().decode(data)
            found.update(zip(names, zip(*rows, strict=True), strict=True))
        if not found.keys() >= set(joints):
            return False
        reported = np.transpose([found[name] for name in joints])
        return _near(reported[:2], state[:2]) and (
            np.isnan(reported[2]).all() or _near(reported[2], state[2])
        )

    def _obeys(self, command: Array) -> bool:
        """A device that takes only an effort or a velocity must get what the PD law makes of the command."""
        told = self._device.command()
        command, (position, velocity, _) = map(self._calibration.to_hardware, (command, self._state))
        wanted = dict(zip(ROWS, command, strict=True))
        if ROWS[KP] not in told:
            wanted["effort"] = pd_effort(command, position, velocity)
            wanted["velocity"] = pd_effort(command, position, 0 * velocity) / command[KD].clip(1e-12)
        taken = {name: ~np.isnan(row) for name, row in told.items()}
        covered = bool(taken) and bool(np.any(list(taken.values()), axis=0).all())
        return covered and all(_near(told[name][own], wanted[name][own]) for name, own in taken.items())

    def _rule(self, holds: bool, rule: str) -> None:
        if not holds:
            self._broken.append(rule)


def _near(found: Array, wanted: Array) -> bool:
    """Within what a protocol of 12-bit numbers loses."""
    return bool(
        np.allclose(
            found, wanted, rtol=0.01, atol=0.01 * np.nanmax(np.abs(wanted), initial=0.1), equal_nan=True
        )
    )
