"""The supervisor: the only source of motor commands, and it trusts nothing upstream."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from sim2real_ros.robot.command import POSITION, Queue, new_command
from sim2real_ros.robot.estimator import VelocityEstimator
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import JOINTS, SOURCES, RobotState
from sim2real_ros.safety.arming import ARMED, OFF, STANDING, STOPPING, Activity, Arming
from sim2real_ros.safety.authority import Estimate, Mode, Phase, Posture, Signals
from sim2real_ros.safety.camera_faults import camera_finding
from sim2real_ros.safety.collisions import CollisionGuard
from sim2real_ros.safety.faults import Fault, Finding, Response
from sim2real_ros.safety.heat import HeatMonitor
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.motion_checks import (
    FreezeWatch,
    MotionChecks,
    shows_overspeed,
    without_mild_overspeed,
)
from sim2real_ros.safety.posture_arming import PostureArming
from sim2real_ros.safety.posture_moves import PostureMoves
from sim2real_ros.safety.shaping import Shaper
from sim2real_ros.safety.signal_checks import SignalChecks, check_request
from sim2real_ros.safety.start_checks import StartChecks
from sim2real_ros.safety.state_checks import StateChecks, is_known

# The faults that put readings in doubt: all those of a source, or those of one joint.
_LOST_SOURCE = (Fault.NO_DATA, Fault.STALE_STATE, Fault.FROZEN_STATE)
_BAD_READING = (Fault.NON_FINITE_STATE, Fault.POSITION)
_NO_RESPONSE = Response.NONE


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
        self.moves: PostureMoves | None = None
        if limits.postures is not None:
            self.moves = PostureMoves(limits, limits.postures, state)
            self.arming = PostureArming(limits.settings.ramp_time, self.moves)
        self.heat = HeatMonitor(limits)
        self.shaper = shaper or Shaper(limits)
        # Its own, and not the policy's, so that a fault in that process cannot hide a bad estimate.
        self.estimator = VelocityEstimator(limits.estimator) if limits.estimator is not None else None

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
        self._unarmed_state_checks = self._armed_state_checks.copy()
        self._unarmed_state_checks[Mode.TETHERED] = StateChecks(limits, Mode.TETHERED, limits.powered)
        self._freeze_watch = FreezeWatch(limits)
        self._motion_checks = MotionChecks(limits, 0.0)
        self._collisions: CollisionGuard | None = None
        if limits.collisions is not None and limits.collisions.capsules:
            self._collisions = CollisionGuard(limits.collisions, limits.powered)
        self._too_close = False  # the collision guard found a fault at the last step
        self.start_checks = StartChecks(limits, self._armed_state_checks)
        self._shaped_for: tuple[int, int] | None = None  # the run and the activity of the last command
        self._has_followed = False  # a request of this run has been applied
        self._blend_start = -math.inf

    def step(self, now: float) -> bool:
        """Advance to steady time `now`. Return True if `applied` must go to the motors."""
        # 1. Find the faults.
        if self.estimator is not None and self.signals.estimate == Estimate.DUE:
            self.estimator.update(now, self.state)
        previous_activity = self.arming.activity
        self.findings = self._run_interlocks(now, previous_activity)
        response = _NO_RESPONSE
        readings = self.state.readings
        if self.findings:
            self._latch_stops(previous_activity)
            response = self._worst_response(previous_activity)
            readings = self._trusted_readings()

        # 2. Decide the activity.
        self.arming.advance(now, self.signals, response, bool(self.latched))

        # 3. Make the command.
        if previous_activity != OFF:
            self.shaper.observe(self.state.received.item(JOINTS), readings)
        activity = self.arming.activity
        if self._collisions is not None and previous_activity == OFF and activity != OFF:
            self._collisions.begin(self.state.position)
        is_new = self._shaped_for != (self.arming.run, activity)
        self._shaped_for = (self.arming.run, activity)
        if activity == ARMED:
            self._follow_policy(now, previous_activity, is_new)
        elif activity == STOPPING:
            self._ramp_down(now, previous_activity, readings)
        elif activity == OFF:
            self._stay_safe(now, previous_activity, response, readings)
        else:
            self._hold_posture(now, is_new)
        return self.engaged

    def must_step(self, now: float) -> bool:
        """Return whether the state, which arrived at `now`, breaks a limit, so that a step may not wait.

        Call it for every state, since it also times an overspeed. The limits are on position, speed and current.
        """
        activity = self.arming.activity
        signals = self.signals
        findings = []
        if activity != OFF:
            findings = self._state_checks(activity, self.arming.mode).check_urgent(self.state)
        if not self.limits.times_overspeed:
            return bool(without_mild_overspeed(findings))
        if not shows_overspeed(findings):
            signals.overspeed_time = math.inf
            return bool(findings)
        signals.overspeed_time = min(signals.overspeed_time, now)
        if now - signals.overspeed_time < self.limits.settings.overspeed_patience:
            findings = without_mild_overspeed(findings)
        return bool(findings)

    def obstacles(self) -> list[str]:
        """Return why the lease's mode could not arm as of the last step, in sentences."""
        present = [str(found) for found in self.findings if found.fault.response >= Response.REFUSE_TO_ARM]
        latched = [f"A stop is latched, and needs a reset: {text}" for text in self.latched.values()]
        return present + latched

    def reset(self) -> list[str]:
        """Clear the latched stops, or return why not. It goes by the last step, and never restarts motion."""
        if self.arming.activity not in (OFF, STANDING):
            return ["The run has not come to a stop yet."]
        must_be_gone = {*self.latched, Fault.ESTOP.label}
        if Fault.OVERHEAT.label in self.latched or Fault.OVERLOAD.label in self.latched:
            must_be_gone.add(Fault.COOLING.label)
        if self.moves is not None:  # a fallen robot may be reset for its recovery. Its tilt bars all else.
            must_be_gone.discard(Fault.TILT.label)
        remaining = [str(found) for found in self.findings if found.fault.label in must_be_gone]
        if not remaining:
            self.latched = {}
        return remaining

    def parts(self) -> dict[str, Any]:
        """Return the objects whose `saved_fields` outlive a run, by their keys in a log.

        Replay restores them.
        """
        parts = {
            "supervisor": self,
            "arming": self.arming,
            "heat": self.heat,
            "freeze": self._freeze_watch,
            **self.shaper.parts(),
        }
        if self.estimator is not None:
            parts["estimator"] = self.estimator
        if self._collisions is not None:
            parts["collisions"] = self._collisions
        return parts

    def _run_interlocks(self, now: float, activity: int) -> list[Finding]:
        """Return every fault that is present. `activity` is the one that this step began in."""
        off = activity == OFF
        # In the step in which a run takes over, the request and the history are still the last policy's.
        taking_over = not off and self.arming.would_arm(self.signals)
        if taking_over:
            self._motion_checks = MotionChecks(self.limits, now)
        armed = activity == ARMED and not taking_over
        has_motors = self.engaged and activity not in (OFF, STOPPING)
        mode = self.signals.mode if off else self.arming.mode
        armed_at = self.arming.since if armed else None
        # The command in force, while the policy or a posture has the motors.
        driving = self.applied if has_motors else None
        dt = now - self._stepped_at if now > self._stepped_at else 0.0
        self._stepped_at = now

        # The e-stop, the lease and the policy.
        findings = self._signal_checks.check(now, self.signals, mode, armed_at)
        if activity >= STOPPING:  # the policy has no say, so its silence is no fault
            findings = [found for found in findings if found.fault is not Fault.STALE_COMMAND]
        if self.signals.camera_fault >= 0:
            findings.append(self._camera_finding(activity))

        # The supervisor itself. After such a gap the deadman has the robot, and it is never taken back.
        if not off and self.engaged and dt > self.limits.deadman_timeout:
            findings.append(Finding(Fault.STALLED, value=dt, limit=self.limits.deadman_timeout))

        # The robot's state.
        findings += self._state_checks(activity, mode).check(now, self.state)
        if self._collisions is not None:
            findings += self._check_collisions(self._collisions, findings, in_run=not off)
        if driving is not None and self.limits.settings.overspeed_patience:
            findings = self._motion_checks.debounce_overspeed(now, findings, self.signals.overspeed_time)
        findings += self._freeze_watch.check(now, self.state, driving, mode)

        if armed and self.estimator is not None and mode in self.limits.estimate_modes:
            findings += _check_estimate(self.estimator, self.signals.estimate)
        if self.moves is not None:
            findings += self._check_posture(now, self.moves, activity)

        # The motors' heat.
        heat_evaluated = self.heat.update(self.state, dt, armed=activity not in (OFF, STANDING), at_once=off)
        if heat_evaluated:
            self.shaper.derate(self.heat.effort_scale)
        findings += self.heat.findings
        if off and self.engaged:
            findings += self.heat.hold_alarms(self.state)

        # How the robot follows, and what the policy asks next.
        if driving is not None and armed:
            findings += self._motion_checks.check(now, self.state, driving, self.shaper.flags)
        if armed and self._has_request():
            findings += check_request(self.request, self.state.position, self.limits)
        return findings

    def _state_checks(self, activity: int, mode: int) -> StateChecks:
        if activity in (OFF, STOPPING):
            return self._unarmed_state_checks[mode]
        return self._armed_state_checks[mode]

    def _camera_finding(self, activity: int) -> Finding:
        """Return the fault of a camera. A robot that stands needs none, so then it only bars the policy."""
        finding = camera_finding(self.signals.camera_fault, self.limits.camera_names)
        if activity in (Activity.STANDING_UP, STANDING, Activity.LYING_DOWN):
            return Finding(Fault.NOT_READY, note=str(finding))
        return finding

    def _check_collisions(
        self, guard: CollisionGuard, findings: list[Finding], in_run: bool
    ) -> list[Finding]:
        """Return the faults of links that come too close, unless `findings` say that the state is unknown."""
        found = guard.check(self.state, in_run) if is_known(findings) else []
        self._too_close = bool(found)
        return found

    def _check_posture(self, now: float, moves: PostureMoves, activity: int) -> list[Finding]:
        """Return the faults of a posture, and the obstacles to what the lease asks for next."""
        signals = self.signals
        is_asked = signals.phase in (Phase.PREPARE, Phase.RUN)
        if activity == OFF and is_asked and signals.posture == Posture.STANDING:
            return moves.check_before_standing_up()
        if activity <= STOPPING:
            return []
        findings = moves.check(activity)
        # While it stands, a run that is being prepared to stand is one that will start its policy.
        policy_is_next = signals.posture == (
            Posture.STANDING if signals.phase == Phase.PREPARE else Posture.NONE
        )
        if activity == STANDING and is_asked and policy_is_next:
            findings += self.start_checks.check(now, self.state, signals, signals.mode, moving=False)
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
        return max(finding.fault.response for finding in self.findings)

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

    def _follow_policy(self, now: float, previous_activity: int, just_armed: bool) -> None:
        """Make the command of ARMED: follow the policy, once it has made a request that was checked."""
        if just_armed:
            self._begin_run(now, previous_activity)
        # In the step that arms, the interlocks have not checked the request.
        if just_armed or not self._has_request():
            self.shaper.wait(now, self.state)
            return
        # Until its first chunk comes, the robot keeps the command that carries its load. The blend waits too.
        if not self._has_followed and self.signals.queue == Queue.WAITING:
            self._blend_start = now
            self.shaper.wait(now, self.state)
            return
        self._has_followed = True

        armed_for = max(now - self._blend_start, 0.0)
        blend_time = self.limits.settings.blend_time
        blend = armed_for / blend_time if armed_for < blend_time else 1.0
        late = bool(self.findings) and self._any_present(Fault.LATE_COMMAND)
        self.shaper.follow(now, self.state, self.request, blend, late)

    def _begin_run(self, now: float, previous_activity: int) -> None:
        self._has_followed = False
        self._blend_start = self.arming.since
        if previous_activity == OFF:
            self.shaper.begin(now, self.state, self.arming.mode)
        else:
            self.shaper.take_over(now, self.state, self.arming.mode)
        self._begin_driving(now)

    def _hold_posture(self, now: float, is_new: bool) -> None:
        """Make the command of a posture, or of the move to one."""
        assert self.moves is not None and self.limits.postures is not None
        arming = self.arming
        if is_new:
            self.shaper.begin_posture(now, self.state, arming.mode, self.limits.postures)
            self.moves.plan(now, arming.activity, arming.mode, self.applied[POSITION])
            self._begin_driving(now)
        self.shaper.apply(now, self.state, self.moves.command(now))

    def _begin_driving(self, now: float) -> None:
        self.shaper.derate(self.heat.effort_scale)
        self._motion_checks = MotionChecks(self.limits, now, self.arming.mode)
        self.engaged = self.arming.mode != Mode.SHADOW

    def _ramp_down(self, now: float, previous_activity: int, readings: Array) -> None:
        """Make the command of STOPPING: fade from the policy's last command to the safe state."""
        if previous_activity != STOPPING:
            self.shaper.aim_for_safety(now, readings, self._present_faults())
        share = (now - self.arming.since) / self.limits.settings.ramp_time
        self.shaper.ramp(now, self.state, share)

    def _stay_safe(self, now: float, previous_activity: int, response: Response, readings: Array) -> None:
        """Make the command of OFF: keep the safe state, until a shadow run hands the robot back."""
        if previous_activity != OFF and response == Response.EMERGENCY_STOP:
            self.shaper.aim_for_safety(now, self._backed_off(readings), self._present_faults())
        self.shaper.stay_safe(now, readings, self.heat.lowering)
        if self.signals.mode == Mode.SHADOW and self.signals.phase in (Phase.PREPARE, Phase.RUN):
            self.engaged = False

    def _backed_off(self, readings: Array) -> Array:
        """Return `readings` with the position at which to hold a robot whose links have come too close."""
        if self._collisions is None or not self._too_close:
            return readings
        move = self._collisions.back_off(self.state.position, self.limits.length_scale)
        return self.shaper.moved_back(readings, -move)


def _check_estimate(estimator: VelocityEstimator, given: int) -> list[Finding]:
    is_unsound = bool(estimator.problem) if given == Estimate.DUE else given == Estimate.UNSOUND
    return [Finding(Fault.BAD_ESTIMATE, note=estimator.problem)] if is_unsound else []
