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

# The faults that put readings in doubt: all those of a source, or those of one joint.
_LOST_SOURCE = (Fault.NO_DATA, Fault.STALE_STATE, Fault.FROZEN_STATE)
_BAD_READING = (Fault.NON_FINITE_STATE, Fault.POSITION)


class Supervisor:
    """Turns the policy's request into the motors' command, or into a stop.

    A host fills `state`, `signals` and `request`, calls `step`, and sends `applied` if that returns True.
    `request` and `applied` are commands, with shape (5, joints). Times are in s, on the steady clock.
    """

    # What outlives a run, and so goes in the next one's log: the attributes, by their keys there.
    saved_fields: ClassVar = {"engaged": "engaged", "latched": "latched", "time": "_stepped_at"}

    def __init__(self, limits: SafetyLimits, state: RobotState, shaper: Shaper | None = None) -> None:
        """Guard the robot whose `state` the host keeps current. Only an older log's replay passes a `shaper`."""
        self.limits = limits
        self.arming = Arming(limits.settings.ramp_time)
        self.heat = HeatMonitor(limits)
        self.shaper = shaper or Shaper(limits)

        # The inputs of a step.
        self.state = state
        self.signals = Signals()
        self.request = new_command(len(limits.joints))

        # Its outputs.
        self.applied = self.shaper.applied
        self.findings: list[Finding] = []  # present at the last step
        self.latched: dict[str, str] = {}  # each stop's sentence by its fault's label, until a reset
        self.engaged = False  # the motors have been ours since the last shadow run

        self._stepped_at = math.nan
        self._signal_checks = SignalChecks(limits)
        self._armed_state_checks = [StateChecks(limits, mode) for mode in Mode]
        # A robot that sinks or falls after a stop is no longer bound to the reduced envelope's speed.
        self._unarmed_state_checks = [StateChecks(limits, mode, limits.powered) for mode in Mode]
        self._freeze_watch = FreezeWatch(limits)
        self._motion_checks = MotionChecks(limits, 0.0)

    def step(self, now: float) -> bool:
        """Advance to steady time `now`. Return True if `applied` must go to the motors."""
        # 1. Find the faults.
        previous_activity = self.arming.activity
        self.findings = self._run_interlocks(now, previous_activity)
        self._latch_stops(previous_activity)

        # 2. Decide the activity.
        response = self._worst_response(previous_activity)
        self.arming.advance(now, self.signals, response, bool(self.latched))

        # 3. Make the command.
        readings = self._trusted_readings()
        if previous_activity != OFF:
            self.shaper.observe(self.state.received.item(JOINTS), readings)
        if self.arming.activity == ARMED:
            self._follow_policy(now, previous_activity)
        elif self.arming.activity == STOPPING:
            self._ramp_down(now, previous_activity, readings)
        else:
            self._stay_safe(now, previous_activity, response, readings)
        return self.engaged

    def obstacles(self) -> list[str]:
        """Return why the lease's mode could not arm as of the last step, in sentences."""
        present = [str(found) for found in self.findings if found.fault.response >= Response.REFUSE_TO_ARM]
        latched = [f"A stop is latched, and needs a reset: {text}" for text in self.latched.values()]
        return present + latched

    def reset(self) -> list[str]:
        """Clear the latched stops, or return why not. It goes by the last step, and never restarts motion."""
        if self.arming.activity != OFF:
            return ["The run has not come to a stop yet."]
        must_be_gone = {*self.latched, Fault.ESTOP.label}
        if Fault.OVERHEAT.label in self.latched or Fault.OVERLOAD.label in self.latched:
            must_be_gone.add(Fault.COOLING.label)
        remaining = [str(found) for found in self.findings if found.fault.label in must_be_gone]
        if not remaining:
            self.latched = {}
        return remaining

    def parts(self) -> dict[str, Any]:
        """Return the objects whose `saved_fields` outlive a run, by their keys in a log.

        Replay restores them.
        """
        return {
            "supervisor": self,
            "arming": self.arming,
            "heat": self.heat,
            "freeze": self._freeze_watch,
            **self.shaper.parts(),
        }

    def _run_interlocks(self, now: float, activity: int) -> list[Finding]:
        """Return every fault that is present. `activity` is the one that this step began in."""
        off = activity == OFF
        armed = activity == ARMED
        mode = self.signals.mode if off else self.arming.mode
        armed_at = self.arming.since if armed else None
        # The command in force, while the policy has the motors.
        driving = self.applied if armed and self.engaged else None
        dt = now - self._stepped_at if now > self._stepped_at else 0.0
        self._stepped_at = now

        # The e-stop, the lease and the policy.
        findings = self._signal_checks.check(now, self.signals, mode, armed_at)
        if activity == STOPPING:  # the policy has no more say, so its silence is no fault
            findings = [found for found in findings if found.fault is not Fault.STALE_COMMAND]

        # The supervisor itself. After such a gap the deadman has the robot, and it is never taken back.
        if not off and self.engaged and dt > self.limits.deadman_timeout:
            findings.append(Finding(Fault.STALLED, value=dt, limit=self.limits.deadman_timeout))

        # The robot's state.
        state_checks = self._armed_state_checks if armed else self._unarmed_state_checks
        findings += state_checks[mode].check(now, self.state)
        if driving is not None and self.limits.settings.overspeed_patience:
            findings = self._motion_checks.debounce_overspeed(now, findings)
        findings += self._freeze_watch.check(now, self.state, driving, mode)

        # The motors' heat.
        heat_evaluated = self.heat.update(self.state, dt, armed=not off, at_once=off)
        if heat_evaluated:
            self.shaper.derate(self.heat.effort_scale)
        findings += self.heat.findings
        if off and self.engaged:
            findings += self.heat.hold_alarms(self.state)

        # How the robot follows, and what the policy asks next.
        if driving is not None:
            findings += self._motion_checks.check(now, self.state, driving, self.shaper.flags)
        if armed and self._has_request():
            findings += check_request(self.request, self.state.position, self.limits)
        return findings

    def _has_request(self) -> bool:
        """Return whether `request` was made for the run that is armed."""
        return self.signals.request_run == self.arming.run

    def _present_faults(self) -> set[Fault]:
        return {finding.fault for finding in self.findings}

    def _any_present(self, *faults: Fault) -> bool:
        return any(finding.fault in faults for finding in self.findings)

    def _latch_stops(self, activity: int) -> None:
        """Latch each fault that stops a run. Between runs a fault only bars arming, but an e-stop always latches."""
        for finding in self.findings:
            stops_a_run = activity != OFF and finding.fault.response >= Response.CONTROLLED_STOP
            if stops_a_run or finding.fault is Fault.ESTOP:
                self.latched.setdefault(finding.fault.label, str(finding))

    def _worst_response(self, activity: int) -> Response:
        if activity != OFF and self._any_present(Fault.NO_DATA):  # no ramp can be shaped without a state
            return Response.EMERGENCY_STOP
        return max((finding.fault.response for finding in self.findings), default=Response.NONE)

    def _trusted_readings(self) -> Array:
        """Return the joints' position, velocity and effort, with NaN for each joint that a fault puts in doubt."""
        if not self._any_present(*_LOST_SOURCE, *_BAD_READING):
            return self.state.readings
        readings = self.state.readings.copy()
        for finding in self.findings:
            if finding.fault in _LOST_SOURCE and finding.subject == SOURCES[JOINTS]:
                readings[:] = math.nan
        plausible = self.limits.plausible(self.state.position, self.state.velocity)
        readings[:, ~plausible] = math.nan
        return readings

    def _follow_policy(self, now: float, previous_activity: int) -> None:
        """Make the command of ARMED: follow the policy, once it has made a request that was checked."""
        just_armed = previous_activity != ARMED
        if just_armed:
            self._begin_run(now)
        # In the step that arms, the interlocks have not checked the request.
        if just_armed or not self._has_request():
            self.shaper.wait(now, self.state)
            return

        armed_for = max(now - self.arming.since, 0.0)
        blend_time = self.limits.settings.blend_time
        blend = armed_for / blend_time if armed_for < blend_time else 1.0
        late = self._any_present(Fault.LATE_COMMAND)
        self.shaper.follow(now, self.state, self.request, blend, late)

    def _begin_run(self, now: float) -> None:
        self.shaper.begin(now, self.state, self.arming.mode)
        self.shaper.derate(self.heat.effort_scale)
        self._motion_checks = MotionChecks(self.limits, now)
        self.engaged = self.arming.mode != Mode.SHADOW

    def _ramp_down(self, now: float, previous_activity: int, readings: Array) -> None:
        """Make the command of STOPPING: fade from the policy's last command to the safe state."""
        if previous_activity == ARMED:
            self.shaper.aim_for_safety(now, readings, self._present_faults())
        share = (now - self.arming.since) / self.limits.settings.ramp_time
        self.shaper.ramp(now, self.state, share)

    def _stay_safe(self, now: float, previous_activity: int, response: Response, readings: Array) -> None:
        """Make the command of OFF: keep the safe state, until a shadow run hands the robot back."""
        if previous_activity != OFF and response == Response.EMERGENCY_STOP:
            self.shaper.aim_for_safety(now, readings, self._present_faults())
        self.shaper.stay_safe(now, readings, self.heat.lowering)
        if self.signals.mode == Mode.SHADOW and self.signals.phase in (Phase.PREPARE, Phase.RUN):
            self.engaged = False
