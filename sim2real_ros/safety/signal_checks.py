"""Interlocks on everything upstream: the e-stop, the lease, the policy and its request."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.command import EFFORT, KP, POSITION, ROWS, VELOCITY, Queue
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode, Signals
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import RUNAWAY_FACTOR, SafetyLimits

LATE_PERIODS = 2.5  # without a request for this many policy periods, the robot is told to stand still


def needs_heartbeat(limits: SafetyLimits, mode: int) -> bool:
    """Return whether a run in `mode` needs the e-stop's heartbeat."""
    first_mode = Mode[limits.settings.heartbeat_from.upper()]
    return mode >= first_mode


class SignalChecks:
    """Finds the faults in a step's `Signals`."""

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self._timeouts = limits.settings.timeouts
        self._needs_heartbeat_by_mode = [needs_heartbeat(limits, mode) for mode in Mode]
        self._late_after = LATE_PERIODS * limits.policy_period  # s
        self._outside_since = math.inf  # when an observation left its reference range

    def check(self, now: float, signals: Signals, mode: int, armed_at: float | None) -> list[Finding]:
        """Return the faults that are present. `armed_at` is when the current run began, or None outside one."""
        timeouts = self._timeouts
        command_timeout = self._limits.command_timeout
        in_shadow = mode == Mode.SHADOW
        findings = []

        # The e-stop, the gate manager and the motor topic.
        if signals.estop:
            findings.append(Finding(Fault.ESTOP))
        if self._needs_heartbeat_by_mode[mode] and not now - signals.heartbeat_time <= timeouts.estop:
            findings.append(Finding(Fault.ESTOP_SILENT, limit=timeouts.estop))
        if not now - signals.lease_time <= timeouts.lease:
            findings.append(Finding(Fault.STALE_LEASE, limit=timeouts.lease))
        if signals.competitors and not in_shadow:  # in shadow, another controller may have the robot
            findings.append(Finding(Fault.COMPETING_PUBLISHER, value=signals.competitors))

        # The policy. Until a run's first request, its silence counts from the arming.
        run_has_request = armed_at is not None and signals.request_run == signals.run
        silent_since = signals.policy_time
        if armed_at is not None and not run_has_request:
            silent_since = armed_at
        silent_for = now - silent_since
        if not silent_for <= command_timeout:
            findings.append(Finding(Fault.STALE_COMMAND, limit=command_timeout))
        elif run_has_request and silent_for > self._late_after:
            findings.append(Finding(Fault.LATE_COMMAND, value=silent_for))
        if run_has_request and signals.no_goal:
            findings.append(Finding(Fault.NO_GOAL))
        if run_has_request and signals.queue == Queue.EMPTY:
            findings.append(Finding(Fault.EMPTY_QUEUE, limit=self._limits.chunk_cover))

        # Its observations. In shadow the loop is open and nothing can be harmed: the verdict judges the range.
        if run_has_request and signals.outside >= 0 and not in_shadow:
            findings += self._check_observation(now, signals.outside)
        else:
            self._outside_since = math.inf
        return findings

    def _check_observation(self, now: float, index: int) -> list[Finding]:
        """Time the observation that is outside its reference range, and return a finding once that has lasted."""
        self._outside_since = min(self._outside_since, now)
        patience = self._limits.settings.observation_patience
        if now - self._outside_since >= patience:
            names = self._limits.observation_names
            name = names[index] if index < len(names) else ""  # the index comes from the policy, unchecked
            return [Finding(Fault.OBSERVATION_RANGE, name, limit=patience)]
        return []


def check_request(request: Array, position: Array, limits: SafetyLimits) -> list[Finding]:
    """Return the faults of a request that is not finite, or is a runaway.

    A runaway is so far out that the policy has left what it was trained on. A lesser excess is left to `saturate`.
    `request` has shape (5, joints), and `position` is where the joints are.
    """
    if limits.plain_requests.holds(request):
        return []

    non_finite = np.argwhere(~np.isfinite(request))
    if len(non_finite):
        row, joint = non_finite[0]
        return [Finding(Fault.NON_FINITE_COMMAND, _entry_name(row, joint, limits), request[row, joint])]

    # A continuous joint's range is one turn to either side of where it is.
    lower = np.where(limits.continuous, position - math.tau, limits.lower)
    upper = np.where(limits.continuous, position + math.tau, limits.upper)
    nearest_in_range = np.clip(request[POSITION], lower, upper)
    past_range = np.abs(request[POSITION] - nearest_in_range)
    has_spring = request[KP] > 0

    velocity_limit = limits.powered.velocity
    effort_limit = limits.powered.effort
    runaways = (
        (POSITION, nearest_in_range, (past_range > limits.runaway) & has_spring),
        (VELOCITY, velocity_limit, np.abs(request[VELOCITY]) > RUNAWAY_FACTOR * velocity_limit),
        (EFFORT, effort_limit, np.abs(request[EFFORT]) > RUNAWAY_FACTOR * effort_limit),
    )
    findings = []
    for row, limit, is_runaway in runaways:
        (joints,) = is_runaway.nonzero()
        for joint in joints:
            name = _entry_name(row, joint, limits)
            findings.append(Finding(Fault.RUNAWAY, name, request[row, joint], limit[joint]))
    return findings


def _entry_name(row: int, joint: int, limits: SafetyLimits) -> str:
    return f"the {ROWS[row]} of {limits.joints[joint]}"
