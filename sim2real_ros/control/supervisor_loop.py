"""What reaches the supervisor, what it sends to the motors, and what it logs."""

from __future__ import annotations

import math
from collections.abc import Callable

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import LeaseWatch
from sim2real_ros.control.policy_guards import PolicyGuards
from sim2real_ros.control.policy_loop import SendCommand
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policies import NamedPolicy
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.record.memory import save_memory
from sim2real_ros.robot.command import Queue
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import JOINTS, RobotState
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Estimate, EstopSources, Phase, Posture
from sim2real_ros.safety.camera_faults import NO_CAMERA_FAULT
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.wire.commands import Tag

OLDEST_ESTIMATE = 0.006  # s for which a velocity estimate serves a step
_NO_CYCLE = -1  # in the tag of a command that answers no request of its run
_MAX_LOGGED_FAULTS = 1000  # in one run
_ROUNDING = 1e-9  # s


class SupervisorLoop:
    """Feeds the supervisor its inputs, sends what it allows to the motors, and logs each step of a run.

    The caller steps it when a `StepSchedule` says so. Every `now` is in s on the steady clock.
    """

    def __init__(
        self,
        deployment: Deployment,
        state: RobotState,
        leases: LeaseWatch,
        journal: Journal,
        send: SendCommand,
        stamp_clock: Callable[[], float],
        policies: dict[str, NamedPolicy] | None = None,
        real_time: bool = False,
    ) -> None:
        """The caller keeps `state`, `leases` and this loop's `estops` current.

        `send` passes a command to the motors, with a stamp from `stamp_clock`. `policies` are all of the
        deployment's, if it has several. States and commands here are in the main policy's order.
        In `real_time`, a step may use a velocity estimate that `update_estimate` made just before.
        """
        settings = deployment.settings
        self.guards = PolicyGuards(policies or {MAIN: NamedPolicy(deployment)}, state)
        self.estops = EstopSources(len(settings.topics.estops), settings.safety.timeouts.estop)
        self.stepped_at = -math.inf  # s: the time of the last step
        self.leaving = False  # the process is shutting down, so whatever the lease says, stop
        self._leases = leases
        self._journal = journal
        self._send = send
        self._stamp_clock = stamp_clock
        self._state = state
        self._real_time = real_time
        self._estimated_by: Supervisor | None = None
        self._estimated_at = -math.inf  # s
        self._logged_faults: set[tuple[Fault, str]] = set()  # of this run, each with its subject

    @property
    def supervisor(self) -> Supervisor:
        """Return the supervisor of the policy that has the robot, or had it last."""
        return self.guards.active.supervisor

    def hear_request(self, stamp: float, tag: Tag, command: Array, now: float) -> bool:
        """Keep the policy's request for the next step, and return whether it was kept.

        One that is for another run, repeated, overtaken or late is dropped. `stamp` is that of the joint
        state from which the request was computed, in s, or 0 if the driver does not stamp its states.
        An action of a chunk is from an observation that is `tag.age` older than that.
        """
        supervisor = self.supervisor
        signals = supervisor.signals

        is_sign_of_life = tag.cycle < 0
        if is_sign_of_life:
            signals.camera_fault = tag.outside
            # While armed, only a real request shows that the policy works.
            if supervisor.arming.activity != Activity.ARMED:
                signals.policy_time = now
            return False
        guard = self.guards.by_name.get(self._leases.lease.policy)
        if guard is None or tag.run != self._leases.lease.run:
            return False
        if tag.run == signals.request_run and tag.cycle <= signals.cycle:
            return False
        # Both stamps are the driver's, so this holds between machines, and whatever its clock reads.
        limits = guard.supervisor.limits
        state_age = self._state.stamp[JOINTS] - stamp if stamp else 0.0
        if state_age > limits.max_latency + _ROUNDING:
            return False
        is_too_old = tag.age and not state_age + tag.age <= limits.max_observation_age + _ROUNDING
        if is_too_old and tag.queue != Queue.EMPTY:  # which stops the run, and moves nothing
            return False

        guard.supervisor.request[...] = guard.order.to_own(command)
        signals.request_run = tag.run
        signals.cycle = tag.cycle
        signals.outside = tag.outside
        signals.no_goal = tag.no_goal
        signals.queue = tag.queue
        signals.camera_fault = NO_CAMERA_FAULT
        signals.policy_time = now
        return True

    def hear_state(self, arrival: float) -> bool:
        """Judge the state that arrived at that time, and return whether the supervisor must step at once."""
        guard = self.guards.active
        guard.order.refresh()
        return guard.supervisor.must_step(arrival)

    def update_estimate(self, now: float) -> None:
        """Estimate the base's velocity, which is the slowest part of a step, so that the next need not."""
        guard = self.guards.active
        supervisor = guard.supervisor
        if supervisor.estimator is None or not self._real_time:
            return
        is_recent = now - self._estimated_at <= OLDEST_ESTIMATE
        if is_recent and supervisor is self._estimated_by:
            return
        guard.order.refresh()
        supervisor.estimator.update(now, supervisor.state)
        self._state.linear_velocity[:] = supervisor.state.linear_velocity  # or a refresh would undo it
        supervisor.signals.estimate = Estimate.UNSOUND if supervisor.estimator.problem else Estimate.SOUND
        self._estimated_by = supervisor
        self._estimated_at = now

    def step(self, now: float) -> None:
        """Step the supervisor on the newest inputs, send its command if it gives one, and log the step."""
        guards = self.guards
        signals = guards.signals
        journal = self._journal
        lease = self._leases.lease

        self._read_lease(now)
        if lease.policy in guards.by_name:
            guards.follow(lease, in_run=journal.open)
        supervisor = guards.active.supervisor
        self.update_estimate(now)

        activity_before = supervisor.arming.activity
        tries_to_arm = supervisor.arming.would_arm(signals)
        if tries_to_arm:  # a replay starts from the supervisor's memory as it is before this step
            journal.end(now)  # of the run that this one takes over from, if any
            journal.begin(lease.run)
            journal.event("begin", now, memory=save_memory(supervisor))
            self._logged_faults = set()

        has_command = supervisor.step(now)
        if has_command:
            run = supervisor.arming.run
            cycle = signals.cycle if signals.request_run == run else _NO_CYCLE
            self._send(self._stamp_clock(), Tag(run, cycle), guards.active.order.to_main(supervisor.applied))
        self.stepped_at = now

        if journal.open:
            self._log_step(now, has_command, activity_before, tries_to_arm)
        guards.judge_switch(lease.upcoming, now)

    def reset(self, now: float) -> list[str]:
        """Clear the latched stops, and return [], or return why they cannot be cleared.

        It steps first, so that the decision rests on the newest inputs.
        """
        self.step(now)
        self._journal.event("reset", now, step=self._journal.records)
        return self.supervisor.reset()

    def _read_lease(self, now: float) -> None:
        """Fill in the signals from the lease and the e-stop."""
        signals = self.guards.signals
        lease = self._leases.lease
        signals.run = lease.run
        signals.mode = lease.mode
        signals.phase = lease.phase
        signals.posture = lease.posture
        signals.lease_time = self._leases.time
        if self.leaving or lease.policy not in self.guards.by_name:
            signals.posture = Posture.NONE
            if lease.phase == Phase.RUN:
                signals.phase = Phase.STOP
        self.estops.report(signals, now)

    def _log_step(self, now: float, sent: bool, activity_before: int, began: bool) -> None:
        """Log the step's record and events, and end the journal if the run is over."""
        supervisor = self.supervisor
        journal = self._journal
        record = self.guards.active.record
        activity = supervisor.arming.activity

        if journal.wants_records:
            journal.record(record.encode(journal.run, journal.records, now, self._stamp_clock(), sent))
        if supervisor.arming.refused:
            journal.event("refused", now, text=" ".join(supervisor.obstacles()))
        if activity != activity_before or (began and activity != Activity.OFF):
            journal.event("activity", now, text=Activity(activity).name.lower())
        if activity_before != Activity.OFF:
            self._log_new_faults(now)

        # The ramp of a stop is logged to its end, even if the lease has moved on.
        lease_is_running = self._leases.phase(now) in (Phase.RUN, Phase.STOP)
        run_is_over = not lease_is_running or self._leases.lease.run != journal.run
        if run_is_over and activity in (Activity.OFF, Activity.STANDING):
            journal.end(now)

    def _log_new_faults(self, now: float) -> None:
        """Log each fault once a run for each of its subjects, such as a joint."""
        for finding in self.supervisor.findings:
            fault = finding.fault
            if fault is Fault.NOT_READY:  # if it kept the run from starting, the refusal says so
                continue
            key = (fault, finding.subject)
            if key not in self._logged_faults and len(self._logged_faults) < _MAX_LOGGED_FAULTS:
                self._logged_faults.add(key)
                self._journal.event(
                    "fault", now, fault=fault.label, response=fault.response.label, text=str(finding)
                )
