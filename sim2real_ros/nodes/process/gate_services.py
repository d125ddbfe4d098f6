"""The gate manager's services: requests in, replies out."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from rcl_interfaces.srv import SetParametersAtomically
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from sim2real_ros.gates.keeper import Reply, refusal
from sim2real_ros.gates.runs import StartRequest
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.text import printable
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.fields import from_request
from sim2real_ros.robot.quantities import Positive
from sim2real_ros.safety.authority import Mode, Phase

if TYPE_CHECKING:
    from sim2real_ros.nodes.gates import GatesNode

ModeName = Literal["shadow", "tethered", "powered"]
SUPPORT_VALIDITY = 60.0  # s from `confirm_support` to the start that uses it
RESET_PATIENCE = 3.0  # s


@dataclass(frozen=True)
class StartFields:
    mode: ModeName | None = None
    seconds: Positive | None = None
    operator: str = ""
    support_confirmed: bool = False
    signature: str = ""


@dataclass(frozen=True)
class ApproveFields:
    mode: ModeName
    operator: str = ""
    evidence: str = ""
    signature: str = ""
    note: str = ""


@dataclass(frozen=True)
class DemoteFields:
    mode: ModeName | None = None
    operator: str = ""
    reason: str = ""


def _mode(name: str | None) -> Mode | None:
    return None if name is None else Mode[name.upper()]


class GateServices:
    def __init__(self, gates: GatesNode) -> None:
        self._gates = gates
        self._runs = gates.runs
        self._keeper = gates.keeper
        self._now = gates.host.now
        self._group = ReentrantCallbackGroup()  # a stop must get in while a start waits
        self._support_at: float | None = None
        self._supervisor = gates.host.node.create_client(
            Trigger, names.SUPERVISOR_RESET, callback_group=self._group
        )
        self._serve(names.START, lambda: self._start(StartFields()))
        self._serve(names.START_WITH, self._start, StartFields)
        self._serve(names.CONFIRM_SUPPORT, self._confirm_support)
        self._serve(names.STOP, self._stop)
        self._serve(names.REVIEW, lambda: self._review(str))
        self._serve(
            names.REVIEW_JSON, lambda: self._review(lambda found: json.dumps(dataclasses.asdict(found)))
        )
        self._serve(names.APPROVE, self._approve, ApproveFields)
        self._serve(names.DEMOTE, self._demote, DemoteFields)
        self._serve(names.RESET, self._reset)

    def _serve(self, name: str, handle: Callable[..., Awaitable[Reply]], fields: type | None = None) -> None:
        async def callback(request: Any, response: Any) -> Any:
            try:
                reply = await (handle(from_request(fields, request)) if fields else handle())
            except InputError as error:
                reply = Reply(False, str(error))
            except OSError as error:
                reply = Reply(False, f"The ledger cannot be written: {error.strerror}. Nothing was granted.")
            if fields:
                response.result.successful = reply.ok
                response.result.reason = printable(reply.text)
            else:
                response.success = reply.ok
                response.message = printable(reply.text)
            return response

        kind = SetParametersAtomically if fields else Trigger
        self._gates.host.node.create_service(kind, name, callback, callback_group=self._group)

    async def _start(self, fields: StartFields) -> Reply:
        runs = self._runs
        now = self._now()
        if self._gates.leaving:
            return refusal("start", ["The gate manager is shutting down."])
        confirmed = fields.support_confirmed or (
            self._support_at is not None and now - self._support_at <= SUPPORT_VALIDITY
        )
        reply = runs.start(
            StartRequest(_mode(fields.mode), fields.seconds, fields.operator, confirmed, fields.signature),
            now,
        )
        if not reply.ok:
            return reply
        self._support_at = None
        mode = runs.mode
        self._gates.renew()
        await self._gates.until(
            lambda: runs.phase == Phase.IDLE or (runs.phase != Phase.PREPARE and not runs.refusal)
        )
        return refusal(f"start in {mode.label}", runs.refusal) if runs.refusal else reply

    async def _confirm_support(self) -> Reply:
        self._support_at = self._now()
        return Reply(True, f"Support is confirmed for one run that starts within {SUPPORT_VALIDITY:g} s.")

    async def _stop(self, reason: str = "") -> Reply:
        """With a `reason`, the run has lost its clearance, and gets no time to come to rest."""
        runs = self._runs
        run = self._keeper.standing.last_run
        if runs.phase == Phase.IDLE:
            return runs.stop_reply(None)
        if reason:
            runs.stop(reason, self._now())
        else:
            runs.wind_down("An operator asked for a stop.", self._now())
        self._gates.renew()
        await self._gates.until(lambda: runs.phase == Phase.IDLE)
        return runs.stop_reply(run)

    async def _review(self, show: Callable[[Any], str]) -> Reply:
        found = self._keeper.review()
        return Reply(not found.unmet, show(found))

    async def _approve(self, fields: ApproveFields) -> Reply:
        return self._keeper.approve(
            Mode[fields.mode.upper()], fields.operator, fields.evidence, fields.signature, fields.note
        )

    async def _demote(self, fields: DemoteFields) -> Reply:
        reply = self._keeper.demote(_mode(fields.mode), fields.operator, fields.reason)
        if reply.ok:
            await self._stop(reply.text)
        return reply

    async def _reset(self) -> Reply:
        if self._runs.phase != Phase.IDLE:
            self._runs.note("operator", "An operator asked for a reset, which was refused.", self._now())
            return refusal("reset", [f"Run {self._keeper.standing.last_run} is not over."])
        answer = self._supervisor.call_async(Trigger.Request())
        deadline = self._now() + RESET_PATIENCE
        await self._gates.until(lambda: answer.done() or self._now() > deadline)
        if not answer.done():
            self._supervisor.remove_pending_request(answer)
            return refusal("reset", ["The supervisor does not answer."])
        if not answer.result().success:
            return refusal("reset", answer.result().message.splitlines())
        return self._keeper.reset()
