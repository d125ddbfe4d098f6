"""The gate manager's services: requests in, replies out."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from rcl_interfaces.srv import SetParametersAtomically
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.keeper import Keeper, Reply, refusal
from sim2real_ros.gates.runs import RunControl
from sim2real_ros.gates.starts import StartRequest, action
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.text import printable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.fields import from_request
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.robot.quantities import Positive
from sim2real_ros.safety.authority import Mode, Phase, Posture

ModeName = Literal["shadow", "tethered", "powered"]
SUPPORT_VALIDITY = 60.0  # s from `confirm_support` to the start that uses it
RESET_TIMEOUT = 3.0  # s to wait for the supervisor's answer


@dataclass(frozen=True)
class StartFields:
    """The fields of a request to start a run."""

    mode: ModeName | None = None  # default: the clearance
    seconds: Positive | None = None
    operator: str = ""
    support_confirmed: bool = False
    signature: str = ""
    policy: str = MAIN
    stand: bool = False  # only stand up, and run no policy


@dataclass(frozen=True)
class StopFields:
    """The fields of a request to stop a run."""

    lie_down: bool = False
    support_confirmed: bool = False


@dataclass(frozen=True)
class ReviewFields:
    """The fields of a request for one policy's evidence."""

    policy: str = MAIN


@dataclass(frozen=True)
class ApproveFields:
    """The fields of a request to approve a higher mode."""

    mode: ModeName
    operator: str = ""
    evidence: str = ""  # the id that the review gave
    signature: str = ""
    note: str = ""
    policy: str = MAIN


@dataclass(frozen=True)
class JudgeFields:
    """The fields of an operator's word on whether a run achieved its task."""

    outcome: Literal["success", "failure"]
    run: int | None = None  # default: the run in progress, or else the policy's last
    operator: str = ""
    note: str = ""
    policy: str | None = None  # default: the one that ran last, or whose run that was


@dataclass(frozen=True)
class DemoteFields:
    """The fields of a request to lower the clearance."""

    mode: ModeName | None = None
    operator: str = ""
    reason: str = ""
    policy: str = MAIN


def _mode(name: str | None) -> Mode | None:
    return None if name is None else Mode[name.upper()]


class GateServices:
    """Serves the operator's requests. The rules are in `gates`; this only asks them, and waits.

    Each handler is a coroutine on the thread that spins the node, so leases go out while it waits.
    """

    def __init__(
        self,
        host: Host,
        runs: RunControl,
        renew: Callable[[], None],
        read_statuses: Callable[[], None] = lambda: None,
    ) -> None:
        """`renew` publishes the next lease at once. Call `resume_waiting` after each lease.

        `read_statuses` is called before each request is judged.
        """
        self.shutting_down = False  # set it to refuse every later start
        self._host = host
        self._now = host.now
        self._runs = runs
        self._renew = renew
        self._read_statuses = read_statuses
        self._support_confirmed_at: float | None = None
        self._waiting: list[tuple[Callable[[], bool], Future]] = []  # each with the condition that ends it
        self._group = ReentrantCallbackGroup()  # a stop must get in while a start waits
        self._supervisor_reset = host.node.create_client(
            Trigger, names.SUPERVISOR_RESET, callback_group=self._group
        )
        self._serve_trigger(names.START, lambda: self._start(StartFields()))
        self._serve_fields(names.START_WITH, StartFields, self._start)
        self._serve_trigger(names.CONFIRM_SUPPORT, self._confirm_support)
        self._serve_trigger(names.STOP, lambda: self._stop(StopFields()))
        self._serve_fields(names.STOP_WITH, StopFields, self._stop)
        self._serve_fields(names.SWITCH, StartFields, self._switch)
        self._serve_trigger(names.REVIEW, self._review_as_text)
        self._serve_trigger(names.REVIEW_JSON, lambda: self._review_as_json(ReviewFields()))
        self._serve_fields(names.REVIEW_OF, ReviewFields, self._review_as_json)
        self._serve_fields(names.APPROVE, ApproveFields, self._approve)
        self._serve_fields(names.JUDGE, JudgeFields, self._judge)
        self._serve_fields(names.DEMOTE, DemoteFields, self._demote)
        self._serve_trigger(names.RESET, self._reset)

    def resume_waiting(self) -> None:
        """Resume each request whose condition has come true."""
        ready = [(condition, future) for condition, future in self._waiting if condition()]
        for condition, future in ready:
            self._waiting.remove((condition, future))
            future.set_result(None)

    def _until(self, condition: Callable[[], bool]) -> Future:
        """Return a future that is done after the first lease at which `condition` holds."""
        future = Future(executor=self._host.graph.executor)
        self._waiting.append((condition, future))
        return future

    def _serve_trigger(self, name: str, handle: Callable[[], Awaitable[Reply]]) -> None:
        async def callback(request: Any, response: Any) -> Any:
            self._read_statuses()
            reply = await _reply_or_refusal(handle)
            response.success = reply.ok
            response.message = printable(reply.text)
            return response

        self._host.node.create_service(Trigger, name, callback, callback_group=self._group)

    def _serve_fields(self, name: str, fields: type, handle: Callable[[Any], Awaitable[Reply]]) -> None:
        """Offer a service whose request is parsed into the dataclass `fields`."""

        async def callback(request: Any, response: Any) -> Any:
            self._read_statuses()
            reply = await _reply_or_refusal(lambda: handle(from_request(fields, request)))
            response.result.successful = reply.ok
            response.result.reason = printable(reply.text)
            return response

        self._host.node.create_service(SetParametersAtomically, name, callback, callback_group=self._group)

    async def _start(self, fields: StartFields) -> Reply:
        """Start a run, and answer once it has begun or has been refused."""
        runs = self._runs
        if self.shutting_down:
            return refusal("start", ["The gate manager is shutting down."])
        request = self._start_request(fields)
        reply = runs.start(request, self._now())
        if not reply.ok:
            return reply
        self._support_confirmed_at = None  # it counts for one run
        mode = runs.mode
        self._renew()

        def is_decided() -> bool:
            has_begun = runs.phase != Phase.PREPARE and not runs.refusal
            return has_begun or runs.phase == Phase.IDLE  # a refused run is closed before the answer

        await self._until(is_decided)
        return refusal(action(request, mode), runs.refusal) if runs.refusal else reply

    async def _switch(self, fields: StartFields) -> Reply:
        """Have another policy take over, and answer once it has or has been refused."""
        runs = self._runs
        if fields.stand:
            raise InputError("stand: a switch is to a policy. An ordinary stop ends standing.")
        reply = runs.switch(self._start_request(fields), self._now())
        if not reply.ok:
            return reply
        self._support_confirmed_at = None
        self._renew()
        await self._until(lambda: not runs.switching)
        return refusal(f"switch to {fields.policy}", runs.refusal) if runs.refusal else reply

    def _start_request(self, fields: StartFields) -> StartRequest:
        return StartRequest(
            mode=_mode(fields.mode),
            seconds=fields.seconds,
            operator=fields.operator,
            support_confirmed=fields.support_confirmed or self._support_was_confirmed(),
            signature=fields.signature,
            policy=fields.policy,
            posture=Posture.STANDING if fields.stand else Posture.NONE,
        )

    def _support_was_confirmed(self) -> bool:
        confirmed_at = self._support_confirmed_at
        return confirmed_at is not None and self._now() - confirmed_at <= SUPPORT_VALIDITY

    async def _confirm_support(self) -> Reply:
        """Take the operator's word, for the stop that asks for it or else for the next start."""
        if self._runs.asks:
            self._runs.supported(self._now())
            return Reply(True, "Support is confirmed. The policy lets go.")
        self._support_confirmed_at = self._now()
        return Reply(True, f"Support is confirmed for one run that starts within {SUPPORT_VALIDITY:g} s.")

    async def _stop(self, fields: StopFields) -> Reply:
        """Make an ordinary stop, and answer with the run's verdict, or with what the run first asks for."""
        runs = self._runs
        run = None
        if runs.phase != Phase.IDLE:
            run = runs.run
            end = Posture.LYING if fields.lie_down else Posture.STANDING
            runs.wind_down("An operator asked for a stop.", self._now(), end)
            if runs.asks and fields.support_confirmed:
                runs.supported(self._now())
            if runs.asks:
                return Reply(False, f"Run {run} has not stopped yet. {runs.asks}")
        elif fields.lie_down and runs.holds_posture:
            run = runs.lie_down(self._now())
        else:
            return runs.stop_reply(None)
        self._renew()
        await self._until(lambda: runs.phase == Phase.IDLE and not (fields.lie_down and runs.holds_posture))
        return runs.stop_reply(run)

    def _keeper(self, policy: str) -> Keeper:
        return self._runs.starts.named(policy).keeper

    async def _review_as_text(self) -> Reply:
        review = self._keeper(MAIN).review()
        return Reply(not review.unmet, str(review))

    async def _review_as_json(self, fields: ReviewFields) -> Reply:
        review = self._keeper(fields.policy).review()
        return Reply(not review.unmet, json.dumps(dataclasses.asdict(review)))

    async def _approve(self, fields: ApproveFields) -> Reply:
        mode = Mode[fields.mode.upper()]
        keeper = self._keeper(fields.policy)
        return keeper.approve(mode, fields.operator, fields.evidence, fields.signature, fields.note)

    async def _judge(self, fields: JudgeFields) -> Reply:
        """Mark the run in progress in its log, or judge a finished one in its ledger."""
        runs = self._runs
        success = fields.outcome == "success"
        named = runs.starts.policies.values() if fields.policy is None else [runs.starts.named(fields.policy)]
        keepers = [policy.keeper for policy in named]
        is_current = fields.run in (None, runs.run) and self._keeper(runs.policy) in keepers
        if is_current and runs.phase in (Phase.PREPARE, Phase.RUN, Phase.STOP):
            return runs.mark(success, fields.operator, fields.note, self._now())
        if runs.phase == Phase.CLOSE:
            await self._until(lambda: runs.phase != Phase.CLOSE)
        owners = {run["run"]: keeper for keeper in keepers for run in keeper.standing.progress.runs}
        number = max(owners, default=0) if fields.run is None else fields.run
        if not owners:
            return refusal("judge a run", ["No policy has finished a run with this fingerprint."])
        return owners.get(number, keepers[0]).judge(number, success, fields.operator, fields.note)

    async def _demote(self, fields: DemoteFields) -> Reply:
        """Lower a policy's clearance, and stop any run of it, with no time to come to rest."""
        runs = self._runs
        reply = self._keeper(fields.policy).demote(_mode(fields.mode), fields.operator, fields.reason)
        if reply.ok and runs.policy == fields.policy:
            runs.stop(reply.text, self._now())
            self._renew()
            await self._until(lambda: runs.phase == Phase.IDLE)
        return reply

    async def _reset(self) -> Reply:
        """Clear a latched stop: in the supervisor first, and in the ledger only if the supervisor agrees."""
        if self._runs.phase != Phase.IDLE:
            self._runs.note("operator", "An operator asked for a reset, which was refused.", self._now())
            return refusal("reset", [f"Run {self._runs.run} is not over."])
        answer = self._supervisor_reset.call_async(Trigger.Request())
        deadline = self._now() + RESET_TIMEOUT
        await self._until(lambda: answer.done() or self._now() > deadline)
        if not answer.done():
            self._supervisor_reset.remove_pending_request(answer)
            return refusal("reset", ["The supervisor does not answer."])
        if not answer.result().success:
            return refusal("reset", answer.result().message.splitlines())
        replies = [policy.keeper.reset() for policy in self._runs.starts.policies.values()]
        return next((reply for reply in replies if not reply.ok), replies[0])


async def _reply_or_refusal(handle: Callable[[], Awaitable[Reply]]) -> Reply:
    """Return the handler's reply, or a refusal if the request is bad or the ledger cannot be written."""
    try:
        return await handle()
    except InputError as error:
        return Reply(False, str(error))
    except OSError as error:
        return Reply(False, f"The ledger cannot be written: {error.strerror}. Nothing was granted.")
