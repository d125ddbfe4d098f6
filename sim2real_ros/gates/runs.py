"""Lead one run at a time through its phases, by lease: prepare, run, stop, close, verdict."""

from __future__ import annotations

import dataclasses
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import MAX_RUN, Lease
from sim2real_ros.gates.entries import Entry
from sim2real_ros.gates.keeper import MAX_NAME, Keeper, Reply, passed_or_failed, refusal
from sim2real_ros.gates.outcome import outcome
from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.signing import is_signed, start_message
from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.authority import Mode, Phase

SETTLE_TIME = 0.2  # s for the state to catch up with a prepared robot, and to log a stopped one
PATIENCE = 3.0  # s to wait for the others in any phase, beyond the ramp


@dataclass(frozen=True)
class StartRequest:
    mode: Mode | None = None  # default: the clearance
    seconds: float | None = None
    operator: str = ""
    support_confirmed: bool = False
    signature: str = ""


class RunControl:
    """`now` is steady time. `submit` runs a function off the lease's thread."""

    def __init__(
        self,
        keeper: Keeper,
        peers: Peers,
        journal: Journal,
        ramp_time: float,
        submit: Callable[..., Future[Any]],
        halt_time: float = 0.0,
    ) -> None:
        self.keeper = keeper
        self._peers = peers
        self._journal = journal
        self._submit = submit
        self._ramp_time = ramp_time
        self._halt_time = halt_time
        self._halt = ("", 0.0)  # why, and until when
        self._lease = Lease(fingerprint=keeper.mark.value, issuer=secrets.token_hex(8))
        self._since = 0.0  # when the phase began
        self._ready_at: float | None = None  # when its condition came true
        self._request = StartRequest()
        self._started: Entry = {}
        self._supervisor = ""  # the instance that the run began with
        self._problem = self._trip = ""
        self._verdict: Future[Any] | None = None
        self._latches: tuple[str, int] | None = None
        self._unspent: list[str] = []  # why a signed start was refused, until its run's number is used up
        self.refusal: list[str] = []  # why the last run never began
        self.result: dict[str, Any] = {}  # of the last run that did

    @property
    def phase(self) -> Phase:
        return self._lease.phase

    @property
    def mode(self) -> Mode:
        return self.keeper.standing.clearance if self.phase == Phase.IDLE else self._lease.mode

    def lease(self) -> Lease:
        """The next one to publish."""
        self._lease = dataclasses.replace(
            self._lease, run=self.keeper.standing.last_run, mode=self.mode, serial=self._lease.serial + 1
        )
        return self._lease

    def start(self, request: StartRequest, now: float) -> Reply:
        """A yes means that the run is being prepared. The supervisor may still refuse: see `refusal`."""
        keeper = self.keeper
        self._note_latch(now)
        keeper.settle()
        mode = keeper.standing.clearance if request.mode is None else request.mode
        problems = keeper.start_problems(mode, request.support_confirmed) + list(
            self._peers.problems(now).values()
        )
        run = keeper.standing.last_run + 1
        keys = keeper.settings.approval.keys
        supervisor = self._peers.status("supervisor", now).get("instance", "")
        message = start_message(keeper.mark.value, mode.label, run, supervisor, request.operator)
        signed = bool(keys) and is_signed(keys, request.operator, message, request.signature)
        if keys and mode != Mode.SHADOW and not signed:
            problems.append(
                f"Motors need a start signed by one of: {', '.join(keys)}. Pass --operator and --key."
            )
        if run > MAX_RUN:
            return refusal("start", [f"This ledger has had its {MAX_RUN} runs. Use another --home."])
        operator = request.operator[:MAX_NAME]  # the lease carries it unescaped, as it was signed
        if not problems:
            try:
                self._started = keeper.record(
                    "run_started",
                    run=run,
                    mode=mode.label,
                    operator=one_line(operator),
                    support_confirmed=request.support_confirmed,
                )
            except OSError as error:
                problems = [keeper.unwritable(error)]
        if problems:
            if signed:
                self._unspent = problems
                self._spend()
            return refusal(f"start in {mode.label}", problems)
        self._request = request
        self._supervisor = supervisor
        self._problem = ""
        self._trip = ""
        self.refusal = []
        self._lease = dataclasses.replace(
            self._lease,
            run=run,
            mode=mode,
            operator=operator,
            signature=request.signature if signed else "",
            ledger=self._started["hash"],
            halting=False,
        )
        self._enter(Phase.PREPARE, now)
        return Reply(True, f"Run {run} has started in {mode.label}.")

    def wind_down(self, reason: str, now: float) -> None:
        """An ordinary stop. A moving base first comes to rest, since a ramp in mid-stride would trip it.

        Asked again, it stops at once.
        """
        lease = self._lease
        if self._halt_time and self.phase == Phase.RUN and lease.mode != Mode.SHADOW and not lease.halting:
            self._journal.event("halt", now, text="The robot is coming to rest.")
            self._lease = dataclasses.replace(lease, halting=True)
            self._halt = reason, now + self._halt_time
        else:
            self.stop(reason, now)

    def stop(self, reason: str, now: float) -> None:
        if self.phase == Phase.PREPARE:
            self._give_up([reason], now)
        elif self.phase == Phase.RUN:
            self._journal.event("stop", now, text=reason)
            self._enter(Phase.STOP, now)

    def last_result(self) -> dict[str, Any]:
        """The last verdict, as operators are told it. A run that the ledger lacks has not passed."""
        if not self.result:
            return dict.fromkeys(("run", "passed", "failures", "log", "recorded"))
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
        """The answer to a stop, once `run` is over. None: there was no run to stop.

        It is a no if the ledger lacks something, though the robot has stopped.
        """
        result = self.last_result()
        if run is None:
            text = "No run is in progress."
        elif result["run"] != run:
            text = f"Run {run} was called off."
        else:
            text = f"Run {run} has stopped, and {passed_or_failed(result['failures'])}"
            return Reply(result["recorded"], text)
        if problems := self.keeper.ledger_problems():
            return Reply(False, f"{text} Nothing was recorded: {problems[0]}")
        return Reply(True, text)

    def note(self, kind: str, text: str, now: float) -> None:
        """Put an operator's act in the run's log."""
        self._journal.event(kind, now, text=text)

    def poll(self, now: float) -> None:
        self._note_latch(now)
        if problems := self.keeper.clearance_problems(self._lease.mode):  # an expiry or a demotion
            self.stop(" ".join(problems), now)
        if self.phase == Phase.PREPARE:
            self._prepare(now)
        elif self.phase == Phase.CLOSE:
            self._close(now)
        elif self.phase != Phase.IDLE:
            self._watch(now)
        self._spend()

    def _spend(self) -> None:
        """Use up the number of a signed start that was refused, or anyone could send it again later."""
        if self._unspent and self.phase == Phase.IDLE:
            self.keeper.owe("run_refused", run=self.keeper.standing.last_run + 1, reasons=self._unspent)
            self._unspent = []

    def _enter(self, phase: Phase, now: float) -> None:
        self._lease = dataclasses.replace(self._lease, phase=phase)
        self._since = now
        self._ready_at = None

    def _settled(self, ready: bool, now: float) -> bool:
        self._ready_at = None if not ready else now if self._ready_at is None else self._ready_at
        return self._ready_at is not None and now - self._ready_at >= SETTLE_TIME

    def _note_latch(self, now: float) -> None:
        """In the ledger, a latched stop outlives the supervisor that latched it."""
        status = self._peers.status("supervisor", now)
        if status.get("latched") and (status["instance"], status["latches"]) != self._latches:
            self._latches = status["instance"], status["latches"]
            self.keeper.owe("latch", reason=" ".join(status["latched"]))

    def _prepare(self, now: float) -> None:
        peers = self._peers
        run = self._lease.run
        waiting = peers.problems(now)
        for name in peers.expected:
            if peers.status(name, now).get("run") != run:
                waiting.setdefault(name, f"The {name} process has not prepared run {run}.")
        supervisor = peers.status("supervisor", now)
        reasons = [*waiting.values(), *supervisor.get("obstacles", [])]
        # These do not pass by waiting, even if the supervisor forgets them.
        if self.keeper.standing.latch:
            self._give_up([f"A stop is latched, and needs a reset: {self.keeper.standing.latch}"], now)
        elif supervisor.get("instance") not in (None, self._supervisor):
            self._give_up(["The supervisor was restarted."], now)
        elif self._settled(not reasons, now):
            self._journal.begin(run)
            self._journal.event(
                "start", now, text=f"Started by {self._started['operator'] or 'an operator'}."
            )
            self._enter(Phase.RUN, now)
        elif reasons and now - self._since > PATIENCE:
            self._give_up(reasons, now)

    def _give_up(self, reasons: list[str], now: float) -> None:
        self.refusal = reasons
        self._journal.begin(self._lease.run)
        self._journal.event("refused", now, text=" ".join(reasons))
        self._journal.end(now)
        self._enter(Phase.CLOSE, now)

    def _watch(self, now: float) -> None:
        supervisor = self._peers.status("supervisor", now)
        problems = self._peers.problems(now)
        self._problem = self._problem or " ".join(problems.values())
        gone = supervisor.get("instance") != self._supervisor
        if gone:
            self._trip = "The supervisor was lost during the run."
        elif supervisor["latched"]:
            self._trip = self._trip or supervisor["latched"][0]
        if self._lease.mode != Mode.SHADOW:  # whatever drives the motors has let go of them
            self._trip = self._trip or problems.get("robot") or problems.get("driver", "")
        activity = supervisor["activity"] if not gone and supervisor["attempted"] == self._lease.run else None
        if self.phase == Phase.STOP:
            if (
                self._settled(gone or activity == "off", now)
                or now - self._since > self._ramp_time + PATIENCE
            ):
                self._journal.end(now)
                self._enter(Phase.CLOSE, now)
            return
        if activity == "armed" and self._ready_at is None:
            self._ready_at = now
        seconds = self._request.seconds or self.keeper.settings.run_seconds
        if self._problem or gone:
            self.stop(self._problem or self._trip, now)
        elif activity not in ("armed", None) or (activity is None and now - self._since > PATIENCE):
            self.stop("The supervisor stopped.", now)
        elif self._lease.halting:
            if now >= self._halt[1]:
                self.stop(self._halt[0], now)
        elif seconds is not None and self._ready_at is not None and now - self._ready_at >= seconds:
            self.wind_down("The time was up.", now)

    def _close(self, now: float) -> None:
        if self._verdict is None:
            writing = self._peers.status("logger", now).get("open")
            if writing and now - self._since <= 10 * PATIENCE:
                return
            if self.refusal:
                self.keeper.owe("run_refused", run=self._lease.run, reasons=self.refusal)
                self._enter(Phase.IDLE, now)
                return
            self._verdict = self._submit(
                outcome, self._started, self.keeper.storage, self._problem, self._trip
            )
        if self._verdict.done():
            verdict = self._verdict
            self._verdict = None
            self.result = verdict.result()
            self.keeper.owe("run_finished", **self.result)
            self._enter(Phase.IDLE, now)
