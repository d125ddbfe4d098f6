"""The supervisor: the only source of motor commands, and it trusts nothing upstream."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from sim2real_ros.robot.command import new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import JOINTS, SOURCES, RobotState
from sim2real_ros.safety.arming import ARMED, OFF, STOPPING, Arming
from sim2real_ros.safety.authority import Mode, Phase, Signals
from sim2real_ros.safety.faults import Fault, Finding, Response
from sim2real_ros.safety.heat import HeatMonitor
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.motion_checks import FreezeWatch, MotionChecks
from sim2real_ros.safety.shaping import Shaper
from sim2real_ros.safety.signal_checks import SignalChecks, check_request
from sim2real_ros.safety.state_checks import StateChecks

_LOST_SOURCE = (Fault.NO_DATA, Fault.STALE_STATE, Fault.FROZEN_STATE)
_BAD_READING = (Fault.NON_FINITE_STATE, Fault.POSITION)


class Supervisor:
    """A host fills `state`, `signals` and `request`, calls `step`, and sends `applied` if told to."""

    carried: ClassVar = {"engaged": "engaged", "latched": "latched", "time": "_time"}

    def __init__(self, limits: SafetyLimits, state: RobotState, shaper: Shaper | None = None) -> None:
        """Only the replay of an older log brings a `shaper` of its own."""
        self.limits = limits
        self.state = state
        self.signals = Signals()
        self.request = new_command(len(limits.joints))
        self.arming = Arming(limits.settings.ramp_time)
        self.heat = HeatMonitor(limits)
        self.shaper = shaper or Shaper(limits)
        self.applied = self.shaper.applied
        self.findings: list[Finding] = []  # present at the last step
        self.latched: dict[str, str] = {}  # fault to sentence, until a reset
        self.engaged = False  # the motors have been ours since the last shadow run
        self._time = math.nan
        self._state_checks = [StateChecks(limits, mode) for mode in Mode]
        # A robot that sinks or falls after a stop is no longer bound to the reduced envelope's speed.
        self._unarmed_checks = [StateChecks(limits, mode, limits.powered) for mode in Mode]
        self._signal_checks = SignalChecks(limits)
        self._freeze = FreezeWatch(limits)
        self._motion = MotionChecks(limits, 0.0)

    def step(self, now: float) -> bool:
        """Advance to steady time `now`. True if `applied` must go to the motors."""
        before = self.arming.activity
        self.findings = self._inspect(now, before)
        self._latch(before)
        self.arming.advance(now, self.signals, self._response(before), bool(self.latched))

        readings = self._trusted_readings()
        if before != OFF:
            self.shaper.observe(self.state.received.item(JOINTS), readings)
        if self.arming.activity == ARMED:
            self._drive(now, before)
        elif self.arming.activity == STOPPING:
            self._ramp_down(now, before, readings)
        else:
            self._stay_safe(now, before, readings)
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
        own = {"supervisor": self, "arming": self.arming, "heat": self.heat, "freeze": self._freeze}
        return own | self.shaper.parts()

    def _inspect(self, now: float, activity: int) -> list[Finding]:
        """Run every interlock."""
        armed = activity == ARMED
        mode = self.signals.mode if activity == OFF else self.arming.mode
        driving = self.applied if armed and self.engaged else None
        dt = now - self._time if now > self._time else 0.0
        self._time = now

        findings = self._signal_checks.check(now, self.signals, mode, self.arming.since if armed else None)
        if activity == STOPPING:  # the policy has no more say, so its silence is no fault
            findings = [found for found in findings if found.fault is not Fault.STALE_COMMAND]
        if activity != OFF and self.engaged and dt > self.limits.deadman_timeout:
            # The deadman has the robot, and it is never taken back.
            findings.append(Finding(Fault.STALLED, "", dt, self.limits.deadman_timeout))

        checks = self._state_checks if armed else self._unarmed_checks
        findings += checks[mode].check(now, self.state)
        if driving is not None and self.limits.settings.overspeed_patience:
            findings = self._motion.debounce_overspeed(now, findings)
        findings += self._freeze.check(now, self.state, driving, mode)

        if self.heat.update(self.state, dt, activity != OFF, at_once=activity == OFF):
            self.shaper.derate(self.heat.effort_scale)
        findings += self.heat.findings
        if activity == OFF and self.engaged:
            findings += self.heat.hold_alarms(self.state)

        if driving is not None:
            findings += self._motion.check(now, self.state, driving, self.shaper.flags)
        if armed and self._has_request():
            findings += check_request(self.request, self.state.position, self.limits)
        return findings

    def _has_request(self) -> bool:
        return self.signals.request_run == self.arming.run

    def _faults(self) -> set[Fault]:
        return {finding.fault for finding in self.findings}

    def _found(self, *faults: Fault) -> bool:
        return any(finding.fault in faults for finding in self.findings)

    def _latch(self, activity: int) -> None:
        """Between runs a fault only bars arming, but a pressed e-stop always latches."""
        for finding in self.findings:
            stops_a_run = activity != OFF and finding.fault.response >= Response.CONTROLLED_STOP
            if stops_a_run or finding.fault is Fault.ESTOP:
                self.latched.setdefault(finding.fault.label, str(finding))

    def _response(self, activity: int) -> Response:
        if activity != OFF and self._found(Fault.NO_DATA):  # no ramp can be shaped without a state
            return Response.EMERGENCY_STOP
        return max((finding.fault.response for finding in self.findings), default=Response.NONE)

    def _trusted_readings(self) -> Array:
        """The joints' position, velocity and effort, with NaN for each joint that a fault puts in doubt."""
        readings = self.state.readings
        if not self._found(*_LOST_SOURCE, *_BAD_READING):
            return readings
        readings = readings.copy()
        for finding in self.findings:
            if finding.fault in _LOST_SOURCE and finding.subject == SOURCES[JOINTS]:
                readings[:] = math.nan
        readings[:, ~self.limits.plausible(self.state.position, self.state.velocity)] = math.nan
        return readings

    def _drive(self, now: float, before: int) -> None:
        """Armed: follow the policy, once it has made a request that was checked."""
        if before != ARMED:
            self._arm(now)
        if before != ARMED or not self._has_request():
            self.shaper.wait(now, self.state)
            return
        elapsed = max(now - self.arming.since, 0.0)
        blend_time = self.limits.settings.blend_time
        blend = elapsed / blend_time if elapsed < blend_time else 1.0
        self.shaper.follow(now, self.state, self.request, blend, late=self._found(Fault.LATE_COMMAND))

    def _arm(self, now: float) -> None:
        self.shaper.begin(now, self.state, self.arming.mode)
        self.shaper.derate(self.heat.effort_scale)
        self._motion = MotionChecks(self.limits, now)
        self.engaged = self.arming.mode != Mode.SHADOW

    def _ramp_down(self, now: float, before: int, readings: Array) -> None:
        """Stopping: fade from the policy's last command to the safe state."""
        if before == ARMED:
            self.shaper.aim_for_safety(now, readings, self._faults())
        self.shaper.ramp(now, self.state, (now - self.arming.since) / self.limits.settings.ramp_time)

    def _stay_safe(self, now: float, before: int, readings: Array) -> None:
        """Off: keep the safe state, until a shadow run hands the robot back."""
        if before != OFF and self._response(before) == Response.EMERGENCY_STOP:
            self.shaper.aim_for_safety(now, readings, self._faults())
        self.shaper.stay_safe(now, readings, self.heat.lowering)
        if self.signals.mode == Mode.SHADOW and self.signals.phase in (Phase.PREPARE, Phase.RUN):
            self.engaged = False
