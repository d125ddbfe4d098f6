"""Lead one run at a time through its phases, by lease: prepare, run, stop, close, verdict."""

from __future__ import annotations

import dataclasses
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease
from sim2real_ros.control.status import LastResult
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.closing import Closing
from sim2real_ros.gates.entries import Latch, Outcome
from sim2real_ros.gates.keeper import MAX_NAME, MAX_REASON, Keeper
from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.replies import Reply, refusal, verdict_words
from sim2real_ros.gates.run_watch import note_failures, supervisor_activity, supervisor_is_lost
from sim2real_ros.gates.stance import MOVING, SUPPORT_REQUEST, Stance
from sim2real_ros.gates.starts import GatedPolicy, Run, StartRequest, Starts
from sim2real_ros.gates.switching import RETURN_PATIENCE, SWITCH_PATIENCE, Switch, takeover_problems
from sim2real_ros.inputs.text import one_line
from sim2real_ros.record.interventions import INTERVENTION
from sim2real_ros.safety.authority import Mode, Phase, Posture

SETTLE_TIME = 0.2  # s for the state to catch up with a prepared robot, and to log a stopped one
PATIENCE = 3.0  # s to wait for the other processes in any phase, beyond the ramp


class _Halt(NamedTuple):
    """An ordinary stop that waits for a moving base to come to rest, or to be supported."""

    reason: str
    until: float
    end: Posture


class RunControl:
    """Starts, watches and ends runs. The other processes follow its lease. Every `now` is steady time, in s."""

    _run: Run  # from the first start on

    def __init__(
        self,
        keeper: Keeper,
        peers: Peers,
        journal: Journal,
        ramp_time: float,
        submit: Callable[..., Future[Any]],
        halt_time: float = 0.0,
        further: dict[str, GatedPolicy] | None = None,
        stance: Stance | None = None,
    ) -> None:
        """`keeper` and `halt_time` are the main policy's, as in `GatedPolicy`, and `further` has the others.

        `submit` runs a function off the lease's thread.
        """
        self.keeper = keeper
        self.starts = Starts({MAIN: GatedPolicy(keeper, halt_time), **(further or {})}, peers)
        self._peers = peers
        self._journal = journal
        self._closing = Closing(peers, submit)
        self._ramp_time = ramp_time
        self._stance = stance or Stance()
        self._lease = Lease(fingerprint=keeper.fingerprint.value, issuer=secrets.token_hex(8))
        self._phase_began = 0.0
        self._ready_since: float | None = None  # when the condition for the next phase came true
        self._first_posture = Posture.NONE  # of the run that is being prepared
        self._last_begun: Run | None = None  # which left the robot as it is
        self._halt: _Halt | None = None
        self._switch: Switch | None = None
        self._recorded_latch: tuple[str, int] | None = None  # a supervisor's instance, and its latches
        self.refusal: list[str] = []  # why the last run never began

    @property
    def phase(self) -> Phase:
        """The phase of the run, or idle."""
        return self._lease.phase

    @property
    def mode(self) -> Mode:
        """The mode of the run. Between runs it is the clearance."""
        if self.phase == Phase.IDLE:
            return self.starts.policies[self.policy].keeper.standing.clearance
        return self._lease.mode

    @property
    def policy(self) -> str:
        """The name of the run's policy. Between runs it is the main one, unless another left the robot standing."""
        if self.phase == Phase.IDLE and not self.holds_posture:
            return MAIN
        return self._lease.policy

    @property
    def run(self) -> int:
        """The number of the run. Between runs it is the last one used."""
        return self.starts.last_run if self.phase == Phase.IDLE else self._lease.run

    @property
    def holds_posture(self) -> bool:
        """Whether the robot is asked to stand, or is still on its way down."""
        return self._lease.posture != Posture.NONE

    @property
    def switching(self) -> bool:
        """Whether a run waits to take over from this one."""
        return self._switch is not None

    @property
    def asks(self) -> str:
        """What the run waits for an operator to do, or ''."""
        is_halting = self.phase == Phase.RUN and self._halt is not None
        needs_support = is_halting and self._stance.on_gantry and not self._lease.supported
        return SUPPORT_REQUEST if needs_support else ""

    @property
    def result(self) -> Outcome | None:
        """The outcome of the last run that began and was judged."""
        return self._closing.result

    def lease(self) -> Lease:
        """Return the next lease to publish."""
        upcoming = self._switch.run.lease if self._switch is not None else None
        serial = self._lease.serial + 1
        self._change(run=self.run, mode=self.mode, policy=self.policy, upcoming=upcoming, serial=serial)
        return self._lease

    def start(self, request: StartRequest, now: float) -> Reply:
        """Begin to prepare a run, if the gate rules allow it. The supervisor may still refuse: see `refusal`."""
        policy = self.starts.named(request.policy)
        self._record_latch(now)
        policy.keeper.update_ledger()
        mode = policy.keeper.standing.clearance if request.mode is None else request.mode
        activity = self._peers.status("supervisor", now).get("activity", "off")
        stands = activity == "standing"
        ready = stands or policy.recovery or self._robot_says("placed", now)

        problems = []
        if self.phase == Phase.IDLE:
            problems += self._stance.start_problems(request, mode, activity, ready)
        elif policy.keeper.standing.open_run is None:  # or else its ledger says so
            problems.append(
                f"Run {self.run} is not over. `sim2real switch` changes the policy of a moving robot."
            )
        run = self.starts.admit(
            request, mode, problems, now, needs_signature=request.posture != Posture.LYING
        )
        if isinstance(run, Reply):
            return run

        self._first_posture = self._stance.first_posture(request, mode, ready)
        self.refusal = []
        self._take(run, now)
        if stands and self._first_posture == Posture.NONE:
            self._change(posture=Posture.STANDING)
        else:
            self._change(posture=self._first_posture)
        if request.posture == Posture.STANDING:
            return Reply(
                True, f"Run {run.lease.run} stands the robot up in {mode.label}.{self._stance.caution}"
            )
        return Reply(True, _has_started(run))

    def switch(self, request: StartRequest, now: float) -> Reply:
        """Begin to prepare a run that takes over from this one. It may still be refused: see `refusal`.

        Its mode is by default this run's, or its own clearance if that is lower.
        """
        clearance = self.starts.named(request.policy).keeper.standing.clearance
        mode = min(self.mode, clearance) if request.mode is None else request.mode
        run = self.starts.admit(request, mode, self._switch_problems(request, mode), now)
        if isinstance(run, Reply):
            return run
        self.refusal = []
        self._switch = Switch(run, now + SWITCH_PATIENCE)
        return Reply(True, _has_started(run))

    def wind_down(self, reason: str, now: float, end: Posture = Posture.STANDING) -> None:
        """Make an ordinary stop, which leaves a robot with postures in the posture `end`.

        A moving base first comes to rest, since a ramp in mid-stride would trip it. Asked a second time, it
        does not wait for that. A robot that needs a gantry always waits until it is `supported`.
        """
        if self.phase != Phase.RUN:
            self.stop(reason, now, end)
            return
        halt_time = self._run.policy.halt_time
        if self._lease.posture != Posture.NONE:  # it is still standing up, so it goes back down
            self.stop(reason, now)
        elif self._lease.mode == Mode.SHADOW or not (halt_time or self._stance.on_gantry):
            self.stop(reason, now, end)
        elif self._halt is None:
            self._drop_switch(["The run is stopping."], now)
            self._journal.event("halt", now, text="The robot is coming to rest.")
            self._change(halting=True)
            self._halt = _Halt(reason, now + halt_time, end)
        elif self._stance.on_gantry:
            self._halt = self._halt._replace(end=end)
        else:
            self.stop(reason, now, end)

    def supported(self, now: float) -> None:
        """Take an operator's word that the robot, which `asks` for it, is supported."""
        self._journal.event("operator", now, text="An operator confirmed that the robot is supported.")
        self._change(supported=True)

    def stop(self, reason: str, now: float, end: Posture = Posture.LYING) -> None:
        """End the run now, or call off one that has not begun. A robot with postures goes to the posture `end`."""
        if self.phase == Phase.PREPARE:
            self._call_off([reason], now)
        elif self.phase == Phase.RUN:
            self._drop_switch([reason], now)
            self._journal.event("stop", now, text=reason)
            if self._stance.stands and self._lease.mode != Mode.SHADOW:
                self._change(posture=end)
            self._enter(Phase.STOP, now)
        if self.holds_posture and end == Posture.LYING:
            self._change(posture=end)

    def lie_down(self, now: float) -> int | None:
        """Lay down a robot that stands between runs. Return the number of the run that logs it.

        If no run can start, it lies down all the same, and the result is None.
        """
        last = (self._last_begun or self._run).lease
        request = StartRequest(last.mode, support_confirmed=True, policy=last.policy, posture=Posture.LYING)
        if self.start(request, now).ok:
            return self.run
        self._change(posture=Posture.LYING)
        return None

    def last_result(self) -> LastResult:
        """Return the last verdict, as operators are told it."""
        return self._closing.last_result(self.keeper.storage.folder)

    def stop_reply(self, run: int | None) -> Reply:
        """Return the answer to a stop, once `run` is over. `run` is None if there was none to stop.

        The answer is no if the ledger lacks something, though the robot has stopped.
        """
        result = self.last_result()
        if run is None:
            text = "No run is in progress."
        elif result["run"] != run:
            text = f"Run {run} was called off."
        else:
            text = f"Run {run} has stopped, and {verdict_words(result)}"
            return Reply(bool(result["recorded"]), text + self._standing_note())
        problems = self.keeper.ledger_problems()
        if problems:
            return Reply(False, f"{text} Nothing was recorded: {problems[0]}")
        return Reply(True, text + self._standing_note())

    def mark(self, success: bool, operator: str, note: str, now: float) -> Reply:
        """Put an operator's judgement of the run in progress in its log. The last one there counts."""
        run = self._run
        gates = run.policy.keeper.settings
        problems = []
        if self.phase == Phase.PREPARE or "posture" in run.started:
            problems.append("Its policy has not run.")
        needs_operator = gates.task is not None and gates.measured_task is None
        if success and not (needs_operator and run.lease.mode >= gates.first_task_mode):
            problems.append("Its log decides whether it passes. An operator can only call it a failure.")
        if problems:
            return refusal(f"judge run {self.run}", problems)
        outcome = "success" if success else "failure"
        text = one_line(
            f"{operator[:MAX_NAME] or 'An operator'} judged the run a {outcome}. {note[:MAX_REASON]}"
        )
        self._journal.event(INTERVENTION, now, action=outcome, text=text.strip())
        return Reply(True, f"Run {self.run} is marked as a {outcome}. It goes on until it is stopped.")

    def note(self, kind: str, text: str, now: float) -> None:
        """Put an operator's act in the run's log."""
        self._journal.event(kind, now, text=text)

    def poll(self, now: float) -> None:
        """Move the run on, by what the other processes last reported. Call it before each lease."""
        self._record_latch(now)
        for policy in self.starts.policies.values():
            policy.keeper.update_ledger()
        if self.phase != Phase.IDLE or self.holds_posture:
            run = self._run if self.phase != Phase.IDLE else self._last_begun or self._run
            lost_clearance = run.policy.keeper.clearance_problems(run.lease.mode)
            if lost_clearance:  # by an expiry or a demotion
                self.stop(" ".join(lost_clearance), now)
        was_closing = self.phase == Phase.CLOSE
        if self.phase == Phase.PREPARE:
            self._poll_prepare(now)
        elif self.phase == Phase.RUN:
            self._poll_run(now)
        elif self.phase == Phase.STOP:
            self._poll_stop(now)
        elif self.holds_posture:
            self._poll_between_runs(now)
        if was_closing or self.phase != Phase.CLOSE:  # the logger must first hear that a run is closed
            self._closing.poll(now)
        if was_closing and self._closing.done:
            self._enter(Phase.IDLE, now)
        self.starts.record_signed_refusal()

    def _poll_prepare(self, now: float) -> None:
        """Wait until every process has prepared this run, and the supervisor sees no obstacle."""
        run = self._lease.run
        unready = self._peers.problems(now)
        for name in self._peers.expected:
            if self._peers.status(name, now).get("run") != run:
                unready.setdefault(name, f"The {name} process has not prepared run {run}.")
        supervisor = self._peers.status("supervisor", now)
        obstacles = list(unready.values())
        if self._first_posture != Posture.LYING:  # a hot motor, say, is no reason to keep standing
            obstacles += supervisor.get("obstacles", [])
        latch = self.starts.latch
        # The first two do not pass by waiting, even if the supervisor forgets them.
        if latch:
            self._call_off([f"A stop is latched, and needs a reset: {latch}"], now)
        elif supervisor.get("instance") not in (None, self._run.supervisor):
            self._call_off(["The supervisor was restarted."], now)
        elif self._robot_says("rig_moving", now):
            self._phase_began = now
        elif self._has_settled(not obstacles, now):
            self._change(posture=self._first_posture)
            self._begin(now)
        elif obstacles and now - self._phase_began > PATIENCE:
            self._call_off(obstacles, now)

    def _poll_run(self, now: float) -> None:
        """Stop the run if a process fails or the supervisor lets go, and otherwise lead it on."""
        run = self._run
        note_failures(self._run, self._peers, now)
        activity = supervisor_activity(self._run, self._peers, now)
        if activity == "armed" and run.armed_at is None:
            run.armed_at = now
        is_awaited = activity is None or (activity == "standing" and run.armed_at is None)
        if run.problem or supervisor_is_lost(self._run, self._peers, now):
            self.stop(run.problem or run.trip, now)
        elif self.holds_posture and activity is not None:
            self._poll_posture(activity, now)
        elif activity == "armed":
            self._poll_policy(now)
        elif not is_awaited or now - self._phase_began > PATIENCE:
            self.stop("The supervisor stopped.", now)

    def _poll_posture(self, activity: str, now: float) -> None:
        """Wait for the posture that the lease asks for. Then the policy begins, or the run's job is done."""
        if self._lease.posture == Posture.LYING:
            if activity == "off":
                self.stop("The robot is down.", now)
        elif activity not in ("standing_up", "standing"):
            self.stop("The supervisor stopped.", now)
        elif activity == "standing" and self._run.request.posture == Posture.STANDING:
            self.stop("The robot stands.", now, Posture.STANDING)
        elif self._has_settled(activity == "standing", now):
            self._change(posture=Posture.NONE)
            self._enter(Phase.RUN, now)

    def _poll_policy(self, now: float) -> None:
        """End a halt, make a switch, or act on a policy whose time is up."""
        run = self._run
        assert run.armed_at is not None
        seconds = run.request.seconds or run.policy.seconds or run.policy.keeper.settings.run_seconds
        halts_for = self._peers.status("policy", now).get("halts_for")
        if halts_for and self._halt is None:
            run.trip = run.trip or halts_for
            self.wind_down(halts_for, now)
        elif self._halt is not None:
            awaits_gantry = self._stance.on_gantry and self._robot_says("unsupported", now)
            if now >= self._halt.until and not self.asks and not awaits_gantry:
                self.stop(self._halt.reason, now, self._halt.end)
        elif self._switch is not None:
            self._poll_switch(self._switch, now)
        elif seconds is not None and now - run.armed_at >= seconds:
            self._end_policy(run.armed_at + seconds, now)

    def _end_policy(self, finished_at: float, now: float) -> None:
        """Go back to a finished policy's parent, or else stop. A run with a time of its own always stops."""
        run = self._run
        parent = run.policy.parent
        mode = run.lease.mode
        deadline = finished_at + RETURN_PATIENCE
        if parent is None or run.request.seconds is not None or mode == Mode.SHADOW:
            self.wind_down("The time was up.", now)
        elif self.starts.policies[parent].keeper.standing.clearance < mode:
            self.wind_down(f"The policy is finished, and {parent} is not cleared for {mode.label}.", now)
        elif now > deadline:
            self.wind_down(f"The policy is finished, and {parent} could not take over.", now)
        else:
            # Whoever started a policy started its way back, so that needs no new signature or support.
            request = StartRequest(
                mode, None, run.request.operator, run.request.support_confirmed, policy=parent
            )
            admitted = self.starts.admit(request, mode, [], now, needs_signature=False)
            if isinstance(admitted, Run):
                self._switch = Switch(admitted, deadline)

    def _poll_switch(self, switch: Switch, now: float) -> None:
        """Let the upcoming run take over once everything is ready for it, or call it off."""
        obstacles = switch.run.policy.keeper.clearance_problems(switch.run.lease.mode)
        obstacles += switch.obstacles(self._peers, now)
        if not obstacles:
            self._journal.event("stop", now, text=f"The policy {switch.run.lease.policy} takes over.")
            self._journal.end(now)
            self._closing.add(self._run, now)
            self._switch = None
            self._take(switch.run, now)
            self._begin(now)
        elif now > switch.deadline:
            self._drop_switch(obstacles, now)

    def _switch_problems(self, request: StartRequest, mode: Mode) -> list[str]:
        has_robot = self.phase == Phase.RUN and self._run.armed_at is not None and self.mode != Mode.SHADOW
        if not has_robot:
            return ["No policy has the motors. `sim2real start --use NAME` starts one."]
        if self._halt is not None or self._switch is not None:
            return [f"Run {self.run} is already ending."]
        if request.policy == self.policy:
            return ["That policy already has the robot."]
        return takeover_problems(self.starts.policies, request.policy, mode)

    def _poll_stop(self, now: float) -> None:
        """Wait for the supervisor to reach the safe state, or to stand."""
        note_failures(self._run, self._peers, now)
        activity = supervisor_activity(self._run, self._peers, now)
        if activity in MOVING:
            self._phase_began = now
        stands = activity == "standing" and self._lease.posture == Posture.STANDING
        has_ended = supervisor_is_lost(self._run, self._peers, now) or activity == "off" or stands
        overdue = now - self._phase_began > self._ramp_time + PATIENCE
        if self._has_settled(has_ended, now) or overdue:
            self._journal.end(now)
            self._closing.add(self._run, now)
            self._enter(Phase.CLOSE, now)

    def _poll_between_runs(self, now: float) -> None:
        """Let the robot stand only while every process is well, and ask nothing more once it is down."""
        if self._peers.status("supervisor", now).get("activity", "off") == "off":
            self._change(posture=Posture.NONE)
        elif self._peers.problems(now):
            self._change(posture=Posture.LYING)

    def _standing_note(self) -> str:
        if self._lease.posture != Posture.STANDING:
            return ""
        return f"\nThe robot stands.{self._stance.caution} `sim2real stop --lie-down` lets it rest."

    def _robot_says(self, flag: str, now: float) -> bool:
        """Return a flag of the simulated robot's status. On hardware it is false."""
        return bool(self._peers.status("robot", now).get(flag))

    def _take(self, run: Run, now: float) -> None:
        """Make `run` the one that the lease is for."""
        self._run = run
        self._halt = None
        self._lease = dataclasses.replace(run.lease, issuer=self._lease.issuer, serial=self._lease.serial)
        self._enter(Phase.PREPARE, now)

    def _begin(self, now: float) -> None:
        self._last_begun = self._run
        started = self._run.started
        text = f"Started by {started['operator'] or 'an operator'}."
        self._journal.begin(self._lease.run)
        if "posture" in started:
            self._journal.event("start", now, text=text, posture=started["posture"])
        else:
            self._journal.event("start", now, text=text)
        self._enter(Phase.RUN, now)

    def _change(self, **fields: Any) -> None:
        self._lease = dataclasses.replace(self._lease, **fields)

    def _enter(self, phase: Phase, now: float) -> None:
        self._change(phase=phase)
        self._phase_began = now
        self._ready_since = None

    def _has_settled(self, ready: bool, now: float) -> bool:
        """Return whether `ready` has been true at every poll for SETTLE_TIME."""
        if not ready:
            self._ready_since = None
            return False
        if self._ready_since is None:
            self._ready_since = now
        return now - self._ready_since >= SETTLE_TIME

    def _call_off(self, reasons: list[str], now: float) -> None:
        self._refuse(self._run, reasons, now)
        self._enter(Phase.CLOSE, now)

    def _drop_switch(self, reasons: list[str], now: float) -> None:
        if self._switch is not None:
            self._refuse(self._switch.run, reasons, now)
            self._journal.event("operator", now, text=f"A switch was refused: {' '.join(reasons)}")
            self._switch = None

    def _refuse(self, run: Run, reasons: list[str], now: float) -> None:
        """End a run that was prepared and never began."""
        self.refusal = reasons
        journal = self._journal.another()
        journal.begin(run.lease.run)
        journal.event("refused", now, text=" ".join(reasons))
        journal.end(now)
        self._closing.add(run, now, reasons)

    def _record_latch(self, now: float) -> None:
        """Put a newly latched stop in the ledger, where it outlives the supervisor that latched it."""
        status = self._peers.status("supervisor", now)
        if not status.get("latched"):
            return
        latch = (status["instance"], status["latches"])
        if latch != self._recorded_latch:
            self._recorded_latch = latch
            self.keeper.record_or_queue(Latch(kind="latch", reason=" ".join(status["latched"])))


def _has_started(run: Run) -> str:
    which = "" if run.lease.policy == MAIN else f" of {run.lease.policy}"
    return f"Run {run.lease.run}{which} has started in {run.lease.mode.label}."
