"""Interlocks on everything upstream: the e-stop, the lease, the policy and its request."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.command import EFFORT, KP, POSITION, ROWS, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode, Signals
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import RUNAWAY_FACTOR, SafetyLimits

LATE_PERIODS = 2.5  # without a request for this many policy periods, the fallback begins


def needs_heartbeat(limits: SafetyLimits, mode: int) -> bool:
    return mode >= Mode[limits.settings.heartbeat_from.upper()]


class SignalChecks:
    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self._timeouts = limits.settings.timeouts
        self._heartbeat = [needs_heartbeat(limits, mode) for mode in Mode]
        self._late = LATE_PERIODS * limits.policy_period
        self._outside_since = math.inf

    def check(self, now: float, signals: Signals, mode: int, armed_at: float | None) -> list[Finding]:
        """`armed_at` is when the current run began, or None outside one."""
        limits = self._limits
        timeouts = self._timeouts
        findings = []
        if signals.estop:
            findings.append(Finding(Fault.ESTOP))
        if self._heartbeat[mode] and not now - signals.heartbeat_time <= timeouts.estop:
            findings.append(Finding(Fault.ESTOP_SILENT, limit=timeouts.estop))
        if not now - signals.lease_time <= timeouts.lease:
            findings.append(Finding(Fault.STALE_LEASE, limit=timeouts.lease))
        if signals.competitors and mode != Mode.SHADOW:  # in shadow, another controller may have the robot
            findings.append(Finding(Fault.COMPETING_PUBLISHER, value=signals.competitors))

        ours = armed_at is not None and signals.request_run == signals.run
        age = now - (signals.policy_time if ours or armed_at is None else armed_at)
        if not age <= limits.command_timeout:
            findings.append(Finding(Fault.STALE_COMMAND, limit=limits.command_timeout))
        elif ours and age > self._late:
            findings.append(Finding(Fault.LATE_COMMAND, value=age))
        if ours and signals.no_goal:
            findings.append(Finding(Fault.NO_GOAL))

        # In shadow the loop is open and nothing can be harmed: the verdict judges the range instead.
        if ours and signals.outside >= 0 and mode != Mode.SHADOW:
            self._outside_since = min(self._outside_since, now)
            patience = limits.settings.observation_patience
            if now - self._outside_since >= patience:
                name = "".join(limits.observation_names[signals.outside :][:1])
                findings.append(Finding(Fault.OBSERVATION_RANGE, name, limit=patience))
        else:
            self._outside_since = math.inf
        return findings


def check_request(request: Array, position: Array, limits: SafetyLimits) -> list[Finding]:
    """A request that is no number, or so far out that the policy has left what it was trained on."""
    if limits.plain_requests.holds(request):
        return []
    broken = np.argwhere(~np.isfinite(request))
    if len(broken):
        row, joint = broken[0]
        return [
            Finding(
                Fault.NON_FINITE_COMMAND, f"the {ROWS[row]} of {limits.joints[joint]}", request[row, joint]
            )
        ]
    lower = np.where(limits.continuous, position - 2 * math.pi, limits.lower)
    upper = np.where(limits.continuous, position + 2 * math.pi, limits.upper)
    nearest = np.clip(request[POSITION], lower, upper)
    cases = [(POSITION, (np.abs(request[POSITION] - nearest) > limits.runaway) & (request[KP] > 0), nearest)]
    for row, limit in ((VELOCITY, limits.powered.velocity), (EFFORT, limits.powered.effort)):
        cases.append((row, np.abs(request[row]) > RUNAWAY_FACTOR * limit, limit))
    return [
        Finding(Fault.RUNAWAY, f"the {ROWS[row]} of {limits.joints[i]}", request[row, i], limit[i])
        for row, far, limit in cases
        for i in far.nonzero()[0]
    ]
