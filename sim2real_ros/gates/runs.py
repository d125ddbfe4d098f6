"""Lead one run at a time through its phases, by lease: prepare, run, stop, close, verdict."""

from __future__ import annotations

import dataclasses
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import MAX_RUN, Lease
from sim2real_ros.control.status import LastResult
from sim2real_ros.gates.entries import Latch, Outcome, RunFinished, RunRefused, RunStarted
from sim2real_ros.gates.keeper import MAX_NAME, Keeper
from sim2real_ros.gates.outcome import outcome
from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.replies import Reply, passed_or_failed, refusal
from sim2real_ros.gates.signing import is_signed, start_message
from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.authority import Mode, Phase

SETTLE_TIME = 0.2  # s for the state to catch up with a prepared robot, and to log a stopped one
PATIENCE = 3.0  # s to wait for the other processes in any phase, beyond the ramp
_LOGGER_PATIENCE = 10 * PATIENCE  # s to wait for the logger to close its file


@dataclass(frozen=True)
class StartRequest:
    """An operator's request for a run."""

    mode: Mode | None = None  # default: the clearance
    seconds: float | None = None  # default: `gates.run_seconds`
    operator: str = ""
    support_confirmed: bool = False
    signature: str = ""


class _Halt(NamedTuple):
    """A stop that waits for a moving base to come to rest."""

    reason: str
    until: float


@dataclass
class _Run:
    """What the gate manager knows of the run in progress."""

    started: RunStarted
    supervisor: str  # the instance that the run began with
    seconds: float | None  # after arming, at which it ends by itself
    armed_at: float | None = None
    halt: _Halt | None = None
    problem: str = ""  # the first trouble with another process; it fails the run
    trip: str = ""  # what took the motors from the policy; it also latches
    verdict: Future[Outcome] | None = None


class RunControl:
    """Starts, watches and ends runs. The other processes follow its lease. Every `now` is steady time, in s."""

    _run: _Run  # from the first start on

    def __init__(
        self,
        keeper: Keeper,
        peers: Peers,
        journal: Journal,
        ramp_time: float,
        submit: Callable[..., Future[Any]],
        halt_time: float = 0.0,
    ) -> None:
        """`submit` runs a function off the lease's thread. A moving base has `halt_time` s to come to rest."""
        self.keeper = keeper
        self._peers = peers
        self._journal = journal
        self._submit = submit
        self._ramp_time = ramp_time
        self._halt_time = halt_time
        self._lease = Lease(fingerprint=keeper.fingerprint.value, issuer=secrets.token_hex(8))
        self._phase_began = 0.0
        self._ready_since: float | None = None  # when the condition for the next phase came true
        self._recorded_latch: tuple[str, int] | None = (
            None  # a supervisor's instance, and its count of latches
        )
        self._signed_refusal: list[str] = []  # why a signed start was refused, until its number is used up
        self.refusal: list[str] = []  # why the last run never began
        self.result: Outcome | None = None  # of the last run that did

    @property
    def phase(self) -> Phase:
        """The phase of the run, or idle."""
        return self._lease.phase

    @property
    def mode(self) -> Mode:
        """The mode of the run. Between runs it is the clearance."""
        if self.phase == Phase.IDLE:
            return self.keeper.standing.clearance
        return self._lease.mode

    def lease(self) -> Lease:
        """Return the next lease to publish."""
        self._lease = dataclasses.replace(
            self._lease, run=self.keeper.standing.last_run, mode=self.mode, serial=self._lease.serial + 1
        )
        return self._lease

    def start(self, request: StartRequest, now: float) -> Reply:
        """Begin to prepare a run, if the gate rules allow it. The supervisor may still refuse: see `refusal`."""
        keeper = self.keeper
        self._record_latch(now)
        keeper.update_ledger()
        mode = keeper.standing.clearance if request.mode is None else request.mode
        problems = keeper.start_problems(mode, request.support_confirmed)
        problems += self._peers.problems(now).values()

        run = keeper.standing.last_run + 1
        if run > MAX_RUN:
            return refusal("start", [f"This ledger has had its {MAX_RUN} runs. Use another --home."])

        keys = keeper.settings.approval.keys
        supervisor = self._peers.status("supervisor", now).get("instance", "")
        message = start_message(keeper.fingerprint.value, mode.label, run, supervisor, request.operator)
        signed = bool(keys) and is_signed(keys, request.operator, message, request.signature)
        if keys and mode != Mode.SHADOW and not signed:
            problems.append(
                f"Motors need a start signed by one of: {', '.join(keys)}. Pass --operator and --key."
            )
        if problems:
            return self._refuse_start(mode, problems, signed)

        operator = request.operator[:MAX_NAME]
        started = RunStarted(
            kind="run_started",
            run=run,
            mode=mode.label,
            operator=one_line(operator),
            support_confirmed=request.support_confirmed,
        )
        try:
            started["hash"] = keeper.record(started)["hash"]
        except OSError as error:
            return self._refuse_start(mode, [keeper.unwritable(error)], signed)

        self._run = _Run(started, supervisor, request.seconds or keeper.settings.run_seconds)
        self.refusal = []
        self._lease = dataclasses.replace(
            self._lease,
            run=run,
            mode=mode,
            operator=operator,  # unescaped, as it was signed
            signature=request.signature if signed else "",
            ledger=started["hash"],
            halting=False,
        )
        self._enter(Phase.PREPARE, now)
        return Reply(True, f"Run {run} has started in {mode.label}.")

    def wind_down(self, reason: str, now: float) -> None:
        """Make an ordinary stop. Asked a second time, stop at once.

        A moving base first comes to rest, since a ramp in mid-stride would trip it.
        """
        drives_motors = self.phase == Phase.RUN and self._lease.mode != Mode.SHADOW
        if not self._halt_time or not drives_motors or self._lease.halting:
            self.stop(reason, now)
            return
        self._journal.event("halt", now, text="The robot is coming to rest.")
        self._lease = dataclasses.replace(self._lease, halting=True)
        self._run.halt = _Halt(reason, until=now + self._halt_time)

    def stop(self, reason: str, now: float) -> None:
        """Ramp the run down now, or call off one that has not begun."""
        if self.phase == Phase.PREPARE:
            self._call_off([reason], now)
        elif self.phase == Phase.RUN:
            self._journal.event("stop", now, text=reason)
            self._enter(Phase.STOP, now)

    def last_result(self) -> LastResult:
        """Return the last verdict, as operators are told it. A run that the ledger lacks has not passed."""
        if self.result is None:
            return {"run": None, "passed": None, "failures": None, "log": None, "recorded": None}
        unrecorded = [f"nothing was recorded: {text}" for text in self.keeper.unrecorded(self.result["run"])]
        failures = unrecorded + self.result["failures"]
        return {
            "run": self.result["run"],
            "passed": not failures,
            "failures": failures,
            "log": self.result["log"],
            "recorded": not unrecorded,
        }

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
            failures = cast(list[str], result["failures"])  # it is None only before the first verdict
            return Reply(bool(result["recorded"]), f"Run {run} has stopped, and {passed_or_failed(failures)}")
        problems = self.keeper.ledger_problems()
        if problems:
            return Reply(False, f"{text} Nothing was recorded: {problems[0]}")
        return Reply(True, text)

    def note(self, kind: str, text: str, now: float) -> None:
        """Put an operator's act in the run's log."""
        self._journal.event(kind, now, text=text)

    def poll(self, now: float) -> None:
        """Move the run on, by what the other processes last reported. Call it before each lease."""
        self._record_latch(now)
        lost_clearance = self.keeper.clearance_problems(self._lease.mode)  # by an expiry or a demotion
        if lost_clearance:
            self.stop(" ".join(lost_clearance), now)
        if self.phase == Phase.PREPARE:
            self._poll_prepare(now)
        elif self.phase == Phase.RUN:
            self._poll_run(now)
        elif self.phase == Phase.STOP:
            self._poll_stop(now)
        elif self.phase == Phase.CLOSE:
            self._poll_close(now)
        self._record_signed_refusal()

    def _poll_prepare(self, now: float) -> None:
        """Wait until every process has prepared this run, and the supervisor sees no obstacle."""
        run = self._lease.run
        unready = self._peers.problems(now)
        for name in self._peers.expected:
            if self._peers.status(name, now).get("run") != run:
                unready.setdefault(name, f"The {name} process has not prepared run {run}.")
        supervisor = self._peers.status("supervisor", now)
        obstacles = [*unready.values(), *supervisor.get("obstacles", [])]
        latch = self.keeper.standing.latch
        # The first two do not pass by waiting, even if the supervisor forgets them.
        if latch:
            self._call_off([f"A stop is latched, and needs a reset: {latch}"], now)
        elif supervisor.get("instance") not in (None, self._run.supervisor):
            self._call_off(["The supervisor was restarted."], now)
        elif self._has_settled(not obstacles, now):
            operator = self._run.started["operator"] or "an operator"
            self._journal.begin(run)
            self._journal.event("start", now, text=f"Started by {operator}.")
            self._enter(Phase.RUN, now)
        elif obstacles and now - self._phase_began > PATIENCE:
            self._call_off(obstacles, now)

    def _poll_run(self, now: float) -> None:
        """Stop the run if a process fails, if the supervisor lets go, or when its time is up."""
        run = self._run
        self._note_failures(now)
        activity = self._supervisor_activity(now)
        if activity == "armed" and run.armed_at is None:
            run.armed_at = now
        has_let_go = activity not in ("armed", None)
        never_armed = activity is None and now - self._phase_began > PATIENCE
        if run.problem or self._supervisor_is_lost(now):
            self.stop(run.problem or run.trip, now)
        elif has_let_go or never_armed:
            self.stop("The supervisor stopped.", now)
        elif run.halt is not None:
            if now >= run.halt.until:
                self.stop(run.halt.reason, now)
        elif run.seconds is not None and run.armed_at is not None and now - run.armed_at >= run.seconds:
            self.wind_down("The time was up.", now)

    def _poll_stop(self, now: float) -> None:
        """Wait for the supervisor to reach the safe state."""
        self._note_failures(now)
        is_off = self._supervisor_is_lost(now) or self._supervisor_activity(now) == "off"
        overdue = now - self._phase_began > self._ramp_time + PATIENCE
        if self._has_settled(is_off, now) or overdue:
            self._journal.end(now)
            self._enter(Phase.CLOSE, now)

    def _poll_close(self, now: float) -> None:
        """Wait for the logger, have the log judged, and record the verdict."""
        run = self._run
        if run.verdict is None:
            log_is_open = self._peers.status("logger", now).get("open")
            if log_is_open and now - self._phase_began <= _LOGGER_PATIENCE:
                return
            if self.refusal:
                self._record_refusal(self._lease.run, self.refusal)
                self._enter(Phase.IDLE, now)
                return
            run.verdict = self._submit(outcome, run.started, self.keeper.storage, run.problem, run.trip)
        if run.verdict.done():
            verdict = run.verdict
            run.verdict = None  # so that a judge that raised is asked again
            self.result = verdict.result()
            self.keeper.record_or_queue(RunFinished(kind="run_finished", **self.result))
            self._enter(Phase.IDLE, now)

    def _note_failures(self, now: float) -> None:
        """Keep the first problem and the first trip. The log may lack them, if a process died."""
        run = self._run
        problems = self._peers.problems(now)
        if not run.problem:
            run.problem = " ".join(problems.values())
        if self._supervisor_is_lost(now):
            run.trip = "The supervisor was lost during the run."
        if run.trip:
            return
        latched = self._peers.status("supervisor", now)["latched"]
        if latched:
            run.trip = latched[0]
        elif self._lease.mode != Mode.SHADOW:  # whatever drives the motors has let go of them
            run.trip = problems.get("robot") or problems.get("driver", "")

    def _supervisor_is_lost(self, now: float) -> bool:
        return self._peers.status("supervisor", now).get("instance") != self._run.supervisor

    def _supervisor_activity(self, now: float) -> str | None:
        """Return what this run's supervisor is doing, or None if it is lost or has not yet tried to arm."""
        supervisor = self._peers.status("supervisor", now)
        if self._supervisor_is_lost(now) or supervisor["attempted"] != self._lease.run:
            return None
        return str(supervisor["activity"])

    def _enter(self, phase: Phase, now: float) -> None:
        self._lease = dataclasses.replace(self._lease, phase=phase)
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
        self.refusal = reasons
        self._journal.begin(self._lease.run)
        self._journal.event("refused", now, text=" ".join(reasons))
        self._journal.end(now)
        self._enter(Phase.CLOSE, now)

    def _refuse_start(self, mode: Mode, problems: list[str], signed: bool) -> Reply:
        if signed:
            self._signed_refusal = problems
            self._record_signed_refusal()
        return refusal(f"start in {mode.label}", problems)

    def _record_signed_refusal(self) -> None:
        """Use up the number of a signed start that was refused, or anyone could send it again later."""
        if self._signed_refusal and self.phase == Phase.IDLE:
            self._record_refusal(self.keeper.standing.last_run + 1, self._signed_refusal)
            self._signed_refusal = []

    def _record_refusal(self, run: int, reasons: list[str]) -> None:
        self.keeper.record_or_queue(RunRefused(kind="run_refused", run=run, reasons=reasons))

    def _record_latch(self, now: float) -> None:
        """Put a newly latched stop in the ledger, where it outlives the supervisor that latched it."""
        status = self._peers.status("supervisor", now)
        if not status.get("latched"):
            return
        latch = (status["instance"], status["latches"])
        if latch != self._recorded_latch:
            self._recorded_latch = latch
            self.keeper.record_or_queue(Latch(kind="latch", reason=" ".join(status["latched"])))
