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
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, ROWS, VELOCITY, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.wire.sensors import JointStateDecoder


class Device(Protocol):
    """The far end of the driver's link. Values are in the hardware's units, in the order of `policy.joints`."""

    def measure(self, position: Array, velocity: Array, effort: Array) -> None:
        """Send one new measurement, and return once the driver can read it."""

    def command(self) -> dict[str, Array]:
        """Return what it was last told, under those of position, velocity, effort, kp and kd that it takes."""


def check_driver(deployment: Deployment, device: Device, bus: MemoryBus | None = None) -> None:
    """Test the deployment's driver against `device`, and raise AssertionError with every rule that it breaks."""
    broken = _Trial(deployment, device, bus or MemoryBus()).run()
    if broken:
        raise AssertionError("The driver breaks these rules:" + "".join(f"\n- {rule}" for rule in broken))


class _Trial:
    def __init__(self, deployment: Deployment, device: Device, bus: MemoryBus) -> None:
        self._limits = deployment.limits
        self._device = device
        self._bus = bus
        self._reports: list[bytes] = []
        self._broken: list[str] = []
        self._tick_times: list[float] = []  # s
        bus.subscribe_sensor(deployment.settings.topics.joint_states, JOINT_STATE, self._reports.append)
        self._bridge = Bridge(deployment, bus)
        self._conversion = self._bridge.port.calibration
        self._period = self._bridge.port.settings.period
        self._state, self._command = _distinct_values(self._limits.powered)
        self._command[VELOCITY, self._limits.smoothed] = 0.0  # such a joint gets its target's own

    def run(self) -> list[str]:
        try:
            self._check_reading()
            self._check_writing()
        finally:
            self._bridge.close()
        left = self._device.command()
        still_driven = any(left[name].any() for name in ("velocity", "effort") if name in left)
        self._require(not still_driven, "After close(), no velocity or effort may stay in force.")
        quick = statistics.median(self._tick_times) < self._period
        self._require(quick, "poll() and write() must not take a whole period.")
        return self._broken

    def _check_reading(self) -> None:
        self._tick(self._state)
        reported = self._reported(self._state)
        self._require(reported, "A measurement must be reported, each value for its own joint.")

        self._reports.clear()
        for _ in range(3):
            self._tick(None)
        silent = not self._reports
        self._require(
            silent, "While the device is silent, nothing may be reported: it would hide the silence."
        )

        if getattr(self._device, "sends_nan", True):
            with_nan = self._state.copy()
            with_nan[POSITION, 0] = math.nan
            self._tick(with_nan)
            kept_or_dropped = not self._reports or self._reported(with_nan)
            self._require(kept_or_dropped, "A reading that is NaN must not become a number.")

        self._tick(self._state)
        untouched = not self._device.command()
        self._require(untouched, "Nothing may be commanded before write(): shadow runs rely on it.")

    def _check_writing(self) -> None:
        self._deliver(1)
        obeyed = self._obeys(self._command)
        self._require(obeyed, "A command must reach the device, each value for its own joint.")

        for _ in range(math.ceil(self._limits.deadman_timeout / self._period) + 2):
            self._tick(self._state)
        while self._bridge.under_way:
            self._tick(self._state)
        is_safe = self._obeys(self._bridge.deadman.safe.wanted)
        self._require(is_safe, "When the supervisor falls silent, the safe state must reach the device.")

        self._deliver(2)
        self._require(self._obeys(self._command), "A later run's command must reach the device.")

    def _deliver(self, run: int) -> None:
        """Send the command, and go on sending it until smoothed targets have reached it."""
        self._bridge.command(run, self._command)
        self._tick(self._state)
        while self._bridge.under_way:
            self._bridge.command(run, self._command)
            self._tick(self._state)

    def _tick(self, state: Array | None) -> None:
        """Pass one period, in which the device measures `state`, or is silent."""
        self._bus.time += self._period
        if state is not None:
            self._device.measure(*self._conversion.to_hardware(state))
        start = time.perf_counter()
        self._bridge.tick()
        self._tick_times.append(time.perf_counter() - start)

    def _reported(self, state: Array) -> bool:
        """Return whether the latest report of every joint is `state`. The effort may be left out."""
        joints = self._limits.joints
        latest: dict[str, tuple[float, ...]] = {}
        for data in self._reports:
            names, position, velocity, effort, _ = JointStateDecoder().decode(data)
            readings = zip(position, velocity, effort, strict=True)
            latest.update(zip(names, readings, strict=True))
        if not latest.keys() >= set(joints):
            return False
        reported = np.transpose([latest[name] for name in joints])
        motion_agrees = _near(reported[:EFFORT], state[:EFFORT])
        effort_agrees = np.isnan(reported[EFFORT]).all() or _near(reported[EFFORT], state[EFFORT])
        return motion_agrees and bool(effort_agrees)

    def _obeys(self, command: Array) -> bool:
        """Return whether the device was told `command`, and something for every joint.

        A device that takes only an effort or a velocity must get what the PD law makes of the command.
        """
        told = self._device.command()
        command = self._conversion.to_hardware(command)
        position, velocity, _ = self._conversion.to_hardware(self._state)
        wanted = dict(zip(ROWS, command, strict=True))
        if ROWS[KP] not in told:
            wanted["effort"] = pd_effort(command, position, velocity)
            wanted["velocity"] = pd_effort(command, position, np.zeros_like(velocity)) / command[KD].clip(
                1e-12
            )

        commanded = np.zeros(len(position), dtype=bool)
        for name, row in told.items():
            taken = ~np.isnan(row)
            if not _near(row[taken], wanted[name][taken]):
                return False
            commanded |= taken
        return bool(commanded.all())

    def _require(self, holds: bool, rule: str) -> None:
        if not holds:
            self._broken.append(rule)


def _distinct_values(envelope: Envelope) -> tuple[Array, Array]:
    """Return readings and a command inside the envelope, in which no mix-up of joints, rows or signs can pass."""
    count = len(envelope.lower)
    shares = np.linspace(0.3, 1.0, count) * (-1) ** np.arange(count)
    low = envelope.lower.clip(-1e3)
    high = envelope.upper.clip(max=1e3)
    position = (low + high) / 2 + 0.2 * np.minimum(high - low, 2.0) * shares
    velocity = 0.02 * envelope.velocity * shares[::-1]
    effort = 0.1 * envelope.effort * shares
    error = np.minimum(0.2 * envelope.effort / envelope.kp.clip(1e-9), 0.05) * shares
    kp = envelope.kp * np.abs(shares)
    kd = envelope.kd * np.abs(shares)
    readings = np.array([position, velocity, effort])
    command = np.array([position + error, -velocity, -0.1 * effort, kp, kd])
    return readings, command


def _near(found: Array, wanted: Array) -> bool:
    """Return whether they agree within what a protocol of 12-bit numbers loses."""
    tolerance = 0.01 * np.nanmax(np.abs(wanted), initial=0.1)
    return bool(np.allclose(found, wanted, rtol=0.01, atol=tolerance, equal_nan=True))
