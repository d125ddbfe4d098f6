"""When the policy steps, and what becomes of its request."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sim2real_ros.control.camera_stop import CameraStop, new_keeper
from sim2real_ros.control.frame_journal import FrameJournal
from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import LeaseWatch
from sim2real_ros.control.observation_clock import ObservationClock, needs_clock
from sim2real_ros.control.played_inference import PlayedInference
from sim2real_ros.control.teleop_loop import TeleopLoop
from sim2real_ros.deployment.loading import SIMULATORS, Deployment
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.policy.arrays import ArrayKeeper
from sim2real_ros.policy.chunks.worker import Worker
from sim2real_ros.policy.goal import GoalKeeper
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.record.cycles import PolicyRecord
from sim2real_ros.record.goals import GOAL_BOUNDED, GOAL_BOUNDED_END
from sim2real_ros.record.memory import save_part
from sim2real_ros.robot.estimator import VelocityEstimator
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import JOINTS, RobotState
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.wire.commands import Tag

GOAL_REFUSED = "goal_refused"  # an event whose text says why goals do not reach the policy
_LONGEST_WARM_UP = 0.001  # s. A slower network would still be running when its state arrived.
_MAX_REASONS = 20  # that one run logs: a sender may name a new frame in each message

SendCommand = Callable[[float, Tag, Array], None]  # the state's stamp, the tag, the command


class PolicyLoop:
    """Steps the policy once per policy period during a run, and sends each request to the supervisor.

    Between runs it sends only a sign of life. Nothing here reaches a motor but through the supervisor.
    """

    def __init__(
        self,
        deployment: Deployment,
        state: RobotState,
        leases: LeaseWatch,
        journal: Journal,
        send: SendCommand,
        clock: Callable[[], float],
        stamp_clock: Callable[[], float],
        name: str = MAIN,
        real_time: bool = False,
    ) -> None:
        """The caller keeps `state` and `leases` current. It follows only the leases that name the policy `name`.

        `clock` is the steady clock, and `stamp_clock` is the one that stamps messages. Both are in s.
        In `real_time`, background chunks get a thread, which `close` ends. Otherwise the clock stands still while
        a model runs, and the policy's `inference_time` is played in its place.
        """
        self._name = name
        self._state = state
        self._leases = leases
        self._journal = journal
        self._send = send
        self._clock = clock
        self._stamp_clock = stamp_clock
        self._period = deployment.limits.policy_period
        self._max_latency = deployment.limits.max_latency

        settings = deployment.settings.policy
        simulated = deployment.backend in SIMULATORS
        in_background = settings.action.chunk.background
        self.runner = (
            _threaded_runner(deployment, state)
            if in_background and real_time
            else deployment.new_runner(state)
        )
        self.ages = ObservationClock(settings, self.runner) if needs_clock(settings) else None
        self._played = None
        if settings.inference_time and not real_time and not in_background:
            self._played = PlayedInference(settings.inference_time, send)
        self.goals = GoalKeeper(settings.goal) if settings.goal else None
        self.arrays = (
            ArrayKeeper(settings.arrays, self.runner.inputs.arrays, simulated) if settings.arrays else None
        )
        self.cameras = (
            new_keeper(deployment, self.runner.inputs.cameras, state, stamp_clock)
            if settings.cameras
            else None
        )
        self._camera_stop = CameraStop(deployment, self.runner.inputs.cameras, state, journal)
        self.frames = FrameJournal(self.runner.inputs.cameras, self._period, journal)
        self.teleop = TeleopLoop(deployment, self.runner, journal) if deployment.settings.teleop else None
        model = deployment.limits.estimator
        self._estimator = VelocityEstimator(model) if model is not None else None
        self._spare_estimator = VelocityEstimator(model) if model is not None else None
        self._spare_state = deployment.new_state()
        self._quickest_step = math.inf  # s, of those that ran the network
        more = (self.teleop.handover.logged if self.teleop else {}) | (self.ages.logged if self.ages else {})
        self._record = PolicyRecord(self.runner, more)

        self.obstacle = ""  # why it sends nothing
        self.unheard_publishers: list[str] = []  # a sentence for each that sends goals of another type
        self.prepared = 0  # the run that it is ready for
        self._cycling = False  # its part of the run has begun, which waits until the robot stands
        self._due_at = -math.inf  # s: the time of the next cycle
        self._logged_goal: tuple[float, ...] | None = None  # the out-of-bounds goal that was last logged
        self._logged_reasons: set[str] = set()  # for which goals were refused in this run
        self._slow_step = ""  # a sentence about the latest run's first request that was too late to send

    def close(self) -> None:
        """Give up any chunk that is being computed, and end its thread."""
        if self.runner.queue is not None:
            self.runner.queue.close()

    @property
    def due_at(self) -> float:
        """Return when the next cycle is due, in s on the steady clock."""
        return self._due_at

    @property
    def camera_fault(self) -> str:
        """Return the sentence for a camera's fault as of the last cycle, or ''."""
        fault = self._camera_stop.fault
        return fault.text if fault else ""

    @property
    def halts_for(self) -> str:
        """Return the camera's fault for which the policy is bringing the robot to rest, or ''."""
        return self.camera_fault if self._camera_stop.halting else ""

    def warnings(self) -> list[str]:
        """Return what an operator should know, besides the `problem`."""
        texts = [] if self._is_at_rest() else [self.camera_fault]
        texts.append(self._slow_step)
        if self.goals is not None:
            texts += [self.goals.warning(), self.goals.refusal, *self.unheard_publishers]
        return [text for text in texts if text]

    def problem(self, now: float) -> str:
        """Return the fault of an array or a camera that bars a run, or ''.

        The gate manager answers a problem by letting the robot down at once. So while a robot moves or
        stands, a camera's fault is left to the supervisor.
        """
        if self.arrays is not None and (obstacle := self.arrays.obstacle(now)):
            return obstacle
        if self.cameras is not None and self._is_at_rest():
            return " ".join(fault.text for fault in self.cameras.faults(now, self._stamp_clock()))
        return ""

    def _is_at_rest(self) -> bool:
        lease = self._leases.lease
        return lease.phase not in (Phase.RUN, Phase.STOP) and lease.posture == Posture.NONE

    def poll(self, early: float) -> None:
        """Follow the lease, and run a cycle if the next one is due within `early` seconds.

        A negative `early` waits that long for a late state.
        """
        now = self._clock()
        self.follow_lease(now)
        if self._played is not None:
            self._played.release(now)
            if self._played.is_busy(now):
                return
        if now + early >= self._due_at:
            self._cycle(now)

    def warm_up(self) -> None:
        """Do a cycle's heaviest work for nothing, just before a real one, which then finds it in the caches."""
        if not self._cycling:
            return
        if self._spare_estimator is not None:
            self._spare_state.values[:] = self._state.values
            self._spare_estimator.update(self._clock(), self._spare_state)
        if self._quickest_step < _LONGEST_WARM_UP:
            self.runner.network.warm_up()

    def follow_lease(self, now: float) -> None:
        """Prepare, begin or end a run as the lease says. It runs no cycle, and sends nothing."""
        journal = self._journal
        lease = self._leases.lease
        phase = self._leases.phase(now)

        if journal.open and (phase != Phase.RUN or lease.run != journal.run):
            self.frames.end(now)
            journal.end(now)
            self._end_cycling()
        if lease.upcoming is not None and lease.upcoming.policy == self._name:
            self._prepare(lease.upcoming.run)
        if lease.policy != self._name:
            return
        is_prepared = lease.run == self.prepared
        has_begun = lease.run == journal.run
        if phase == Phase.PREPARE:
            self._prepare(lease.run)
        elif phase >= Phase.RUN and is_prepared and not has_begun:
            journal.begin(lease.run)
            if phase != Phase.RUN:  # the run is already over, and the logger waits for our end
                journal.end(now)
        if journal.open and not self._cycling and lease.posture == Posture.NONE:
            self._begin_cycling(now)

    def _prepare(self, run: int) -> None:
        if run != self.prepared and not self._cycling:
            self.runner.reset()
            self.prepared = run

    def _cycle(self, now: float) -> None:
        """Set the time of the next cycle, and send a request, or between runs a sign of life."""
        if now - self._due_at < self._period:
            self._due_at += self._period
        else:  # never make up for missed cycles in a burst
            self._due_at = now + self._period

        if not self._cycling:
            self._estimate(now)  # so that it is right from a run's first cycle on
        self._check_inputs(now)
        if self.obstacle:  # silence makes the supervisor refuse to arm, or stop the run
            return
        if self._leases.lease.policy != self._name:
            return
        camera_stop = self._camera_stop
        if self._cycling and (camera_stop.fault is None or camera_stop.halting):
            self._step(now)
        else:  # a tag with no cycle marks a sign of life, whose command the supervisor ignores
            self._send(0.0, Tag(outside=camera_stop.code), self.runner.actions.rest)

    def _estimate(self, now: float) -> None:
        if self._estimator is not None:
            self._estimator.update(now, self._state)

    def _begin_cycling(self, now: float) -> None:
        self._cycling = True
        if self._estimator is not None:  # a replay starts from here
            self._journal.event("estimator", now, memory=save_part(self._estimator))
        self._due_at = now
        self.obstacle = ""
        self._camera_stop.between_runs([])
        self._logged_goal = None
        self._logged_reasons.clear()
        self._slow_step = ""
        if self.ages is not None:
            self.ages.begin_run()
        if self.goals is not None:
            self.goals.begin_run(now, self._leases.lease.cleared_goals)

    def _end_cycling(self) -> None:
        self._cycling = False
        if self.runner.queue is not None:  # which frees a core for the next policy
            self.runner.queue.reset()
        if self._played is not None:
            self._played.clear()
        if self.goals is not None:
            self.goals.end_run()

    def _check_inputs(self, now: float) -> None:
        """Store why the policy cannot step. When it first cannot, log the cause."""
        if self.arrays is not None:
            obstacle = self.arrays.obstacle(now)
            if obstacle and not self.obstacle:
                self._journal.event("fault", now, fault="stale_array", response="warn", text=obstacle)
            self.obstacle = obstacle
        if self.cameras is None:
            return
        lease = self._leases.lease
        faults = self.cameras.faults(now, self._stamp_clock())
        if self._cycling:
            has_motors = lease.mode != Mode.SHADOW and self.runner.cycle >= 0
            self._camera_stop.in_run(faults, now, has_motors)
        elif self._leases.phase(now) == Phase.STOP:
            self._camera_stop.after_run()
        else:
            self._camera_stop.between_runs(faults)

    def _step(self, now: float) -> None:
        """Compute one request, send it unless that took too long, and record the cycle."""
        runner = self.runner
        journal = self._journal
        stamp_now = self._stamp_clock()
        halting = self._leases.lease.halting or self._camera_stop.halting
        self._estimate(now)

        goal = self.goals.current(now) if self.goals is not None else None
        if halting:
            goal = np.zeros_like(runner.inputs.goal)
        no_goal = self.goals is not None and goal is None
        if self.ages is not None:
            self.ages.before_step(now, slot=self._due_at - self._period)
        operator_drives = False
        if self.teleop is None:
            runner.step(goal)
        else:
            operator_drives = self.teleop.step(goal, now, halting)

        duration = self._clock() - now
        if duration < self._quickest_step and runner.ran_network:
            self._quickest_step = duration
        if self._played is not None and runner.ran_network:
            self._played.begin(now)
            duration += self._played.seconds
        timely = duration <= self._max_latency
        tag = Tag(journal.run, runner.cycle, runner.outside, no_goal)
        if self.ages is not None:
            tag = self.ages.after_step(tag, now, stamp_now, duration, timely)
        if operator_drives:  # the request rests on no goal and no chunk
            tag = Tag(journal.run, runner.cycle, runner.outside)
        if not timely:
            self._log_slow_step(duration, now)
        elif self._played is None:
            self._send(self._state.stamp[JOINTS], tag, runner.request)
        else:
            self._played.hold(now, self._state.stamp[JOINTS], tag, runner.request)

        if journal.wants_records:
            journal.record(self._record.encode(journal.run, now, stamp_now, duration, timely, goal))
        if self.cameras is not None:
            self.frames.update()
        if self.goals is not None:
            goal_in_use = goal is not None and not halting
            self._log_bounded_goal(self.goals, goal_in_use, now)
            for text in (self.goals.refusal, *self.unheard_publishers):
                self._log_refusal(text, now)

    def _log_slow_step(self, duration: float, now: float) -> None:
        """Log why a request was not sent, once in a run. The supervisor sees only the silence."""
        if not self._slow_step:
            self._slow_step = (
                f"A step of the policy took {duration * 1e3:.0f} ms, over the limit of "
                f"{self._max_latency * 1e3:.0f} ms, so its actions were dropped. `sim2real check` times the models."
            )
            self._journal.event("fault", now, fault="slow_step", response="warn", text=self._slow_step)

    def _log_refusal(self, text: str, now: float) -> None:
        """Log why goals do not reach the policy, once in a run for each reason."""
        if text and text not in self._logged_reasons and len(self._logged_reasons) < _MAX_REASONS:
            self._logged_reasons.add(text)
            self._journal.event(GOAL_REFUSED, now, cycle=self.runner.cycle, text=text)

    def _log_bounded_goal(self, goals: GoalKeeper, in_use: bool, now: float) -> None:
        """Log when a goal that is out of bounds begins, changes or ends.

        The records hold only the goal that the policy was given, and not the one that was asked for.
        """
        asked = goals.asked if in_use else None
        if asked == self._logged_goal:
            return
        self._logged_goal = asked
        cycle = self.runner.cycle
        if asked is None:
            self._journal.event(GOAL_BOUNDED_END, now, cycle=cycle)
        else:
            self._journal.event(GOAL_BOUNDED, now, cycle=cycle, asked=list(asked), text=goals.warning())


def _threaded_runner(deployment: Deployment, state: RobotState) -> PolicyRunner:
    """Return a runner whose chunks are computed on a worker's thread."""
    worker = Worker()
    # Opened there, so that ONNX Runtime's own threads get the worker's low priority too.
    runner = worker.submit(lambda: deployment.new_runner(state)).result()
    assert runner.queue is not None
    runner.queue.worker = worker
    return runner
