"""The supervisor: the only source of motor commands, and it trusts nothing upstream."""

from __future__ import annotations

import math
from typing import Any

from sim2real_ros.robot.command import new_command
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.arming import ARMED, OFF, STOPPING, Arming
from sim2real_ros.safety.authority import Mode, Phase, Signals
from sim2real_ros.safety.faults import Fault, Finding, Response
from sim2real_ros.safety.heat import HeatMonitor
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.motion_checks import FreezeWatch, MotionChecks
from sim2real_ros.safety.shaping import Shaper
from sim2real_ros.safety.signal_checks import SignalChecks, check_request
from sim2real_ros.safety.state_checks import StateChecks

_UNTRUSTED = (Fault.NO_DATA, Fault.STALE_STATE, Fault.FROZEN_STATE, Fault.NON_FINITE_STATE, Fault.POSITION)
_NONE = Response.NONE


class Supervisor:
    """A host fills `state`, `signals` and `request`, calls `step`, and sends `applied` if told to."""

    carried = ("engaged", "latched", "_time")

    def __init__(self, limits: SafetyLimits, state: RobotState) -> None:
        self.limits, self.state = limits, state
        self.signals = Signals()
        self.request = new_command(len(limits.joints))
        self.arming = Arming(limits.settings.ramp_time)
        self.heat = HeatMonitor(limits)
        self.shaper = Shaper(limits)
        self.applied = self.shaper.applied
        self.findings: list[Finding] = []  # present at the last step
        self.latched: dict[str, str] = {}  # fault to sentence, until a reset
        self.engaged = False  # the motors have been ours since the last shadow run
        self._time = math.nan
        self._state_checks = [StateChecks(limits, mode) for mode in Mode]
        self._signal_checks = SignalChecks(limits)
        self._freeze = FreezeWatch(limits)
        self._motion = MotionChecks(limits, 0.0)

    def step(self, now: float) -> bool:
        """Advance to steady time `now`. True if `applied` must go to the motors."""
        arming, shaper, signals, state = self.arming, self.shaper, self.signals, self.state
        before = arming.activity
        armed = before == ARMED
        findings = self._inspect(now, before)
        requested = armed and signals.request_run == arming.run
        untouched = requested and shaper.passes_untouched(now, state, self.request)
        if requested and not untouched:
            findings += check_request(self.request, state.position, self.limits)
        self.findings = findings

        response, trusted, late = _NONE, True, False
        for finding in findings:
            fault = finding.fault
            response = max(response, fault.response)
            trusted, late = trusted and fault not in _UNTRUSTED, late or fault is Fault.LATE_COMMAND
            # Between runs a fault only bars arming, but a pressed e-stop always latches.
            if fault is Fault.ESTOP or (before != OFF and fault.response >= Response.CONTROLLED_STOP):
                self.latched.setdefault(fault.label, str(finding))
        if not trusted and before != OFF:  # no ramp can be shaped without a sound state
            response = Response.EMERGENCY_STOP
        arming.advance(now, signals, response, bool(self.latched))

        elapsed, settings = now - arming.since, self.limits.settings
        if arming.activity == ARMED:
            if not armed:
                self._arm(now)
            blend = elapsed / settings.blend_time if elapsed < settings.blend_time else 1.0
            if untouched and blend == 1 and not late:
                shaper.take(now, state, self.request)
            elif signals.request_run == arming.run and armed:
                shaper.follow(now, state, self.request, blend, late)
            else:
                shaper.wait(now, state)
            return self.engaged
        if armed or (before == STOPPING and response == Response.EMERGENCY_STOP):
            shaper.aim_for_safety(state, trusted)
        if arming.activity == STOPPING:
            shaper.ramp(now, state, elapsed / settings.ramp_time)
        else:
            shaper.stay_safe(state, trusted)
            if signals.mode == Mode.SHADOW and signals.phase in (Phase.PREPARE, Phase.RUN):
                self.engaged = False
        return self.engaged

    def obstacles(self) -> list[str]:
        """Why the lease's mode could not arm, as of the last step."""
        present = [str(found) for found in self.findings if found.fault.response >= Response.REFUSE_TO_ARM]
        return present + [f"A stop is latched, and needs a reset: {text}" for text in self.latched.values()]

    def reset(self) -> list[str]:
        """Clear the latch, or say why not. Judged on the last step. Never restarts motion."""
        if self.arming.activity != OFF:
            return ["The run has not come to a stop yet."]
        causes = {*self.latched, Fault.ESTOP.label}
        if causes & {Fault.OVERHEAT.label, Fault.OVERLOAD.label}:
            causes.add(Fault.COOLING.label)
        remaining = [str(found) for found in self.findings if found.fault.label in causes]
        if not remaining:
            self.latched = {}
        return remaining

    def parts(self) -> dict[str, Any]:
        """The objects whose `carried` attributes outlive a run. Replay restores them."""
        return {
            "supervisor": self,
            "arming": self.arming,
            "heat": self.heat,
            "shaper": self.shaper,
            "freeze": self._freeze,
        }

    def _inspect(self, now: float, activity: int) -> list[Finding]:
        arming, signals, state = self.arming, self.signals, self.state
        off, armed = activity == OFF, activity == ARMED
        mode = signals.mode if off else arming.mode
        driving = self.applied if armed and self.engaged else None
        dt, self._time = (now - self._time if now > self._time else 0.0), now
        findings = self._signal_checks.check(now, signals, mode, arming.since if armed else None)
        if activity == STOPPING:  # the policy has no more say, so its silence is no fault
            findings = [found for found in findings if found.fault is not Fault.STALE_COMMAND]
        if not off and self.engaged and dt > self.limits.deadman_timeout:  # never take the robot back from it
            findings.append(Finding(Fault.STALLED, "", dt, self.limits.deadman_timeout))
        # A robot that sinks or falls after a stop is no longer bound to the reduced envelope's speed.
        findings += self._state_checks[mode if armed else Mode.POWERED].check(now, state)
        if driving is not None and self.limits.settings.overspeed_patience:
            findings = self._motion.without_flicks(now, findings)
        findings += self._freeze.check(now, state, driving)
        if self.heat.update(state, dt, not off, at_once=off):
            self.shaper.derate(self.heat.effort_scale)
        findings += self.heat.findings
        if driving is not None:
            findings += self._motion.check(now, state, driving, self.shaper.flags)
        return findings

    def _arm(self, now: float) -> None:
        self.shaper.begin(now, self.state, self.arming.mode, holding=self.engaged)
        self.shaper.derate(self.heat.effort_scale)
        self._motion = MotionChecks(self.limits, now)
        self.engaged = self.arming.mode != Mode.SHADOW
