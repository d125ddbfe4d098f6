"""The gate rules: who may start, approve, demote and reset, and on what evidence."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.breaches import breaches, same_person
from sim2real_ros.gates.entries import Entry
from sim2real_ros.gates.ledger import Ledger
from sim2real_ros.gates.margin import ANY_STRESS
from sim2real_ros.gates.outcome import interrupted, unrecorded_logs
from sim2real_ros.gates.review import Review, check_digests, review
from sim2real_ros.gates.signing import approval_message, ed25519, is_signed
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.authority import Mode

MAX_NAME, MAX_REASON = 100, 1000  # characters
CLOCK_SLACK = 60.0  # s that the clock may stand behind the ledger while approvals can expire


@dataclass(frozen=True)
class Reply:
    ok: bool
    text: str


def refusal(action: str, reasons: list[str]) -> Reply:
    return Reply(False, f"Cannot {action}:{_bullets(reasons)}")


def passed_or_failed(failures: list[str]) -> str:
    """The end of a sentence about a run."""
    return f"failed:{_bullets(failures)}" if failures else "passed."


def _bullets(items: list[str]) -> str:
    return "".join(f"\n- {one_line(item)}" for item in items)


def name_problems(operator: str) -> list[str]:
    if not operator.strip():
        return ["No operator is named."]
    if len(operator) > MAX_NAME or not operator.isprintable():
        return [f"An operator's name is up to {MAX_NAME} printable characters."]
    return []


class Keeper:
    """Whatever lowers trust takes effect even if the ledger cannot be written, and bars all else until it is."""

    def __init__(
        self,
        settings: GateSettings,
        mark: Fingerprint,
        storage: Storage,
        clock: Callable[[], float],
        stress: str = ANY_STRESS,
    ) -> None:
        """`clock` gives the time of day, in s since 1970. `stress` is the command that a refusal suggests."""
        self._stress = stress
        self.settings = settings
        self.mark = mark
        self.storage = storage
        self._clock = clock
        if settings.approval.keys:
            ed25519()  # say now, not at the first approval, if the library is missing
        self.ledger = Ledger(storage.ledger, clock())
        self.standing = Standing()
        self._owed: list[tuple[str, dict[str, Any]]] = []
        rules = settings.approval
        terms = {
            "fingerprint": mark.value,
            "keys": rules.keys,
            "runs": settings.runs,
            "operators": rules.operators,
        }
        forged = False
        for entry in self.ledger.entries:
            if entry["kind"] == "deployment":
                forged = False
            elif rules.keys and entry["kind"] == "approval":
                forged = forged or bool(breaches(entry, self.standing, terms))
            self.standing.apply(entry)
        if self.standing.open_run is not None:
            self.owe("run_finished", **interrupted(self.standing.open_run, storage))
        if self.standing.parts != mark.parts:
            changed = ", ".join(mark.differences(self.standing.parts))
            reason = f"the fingerprint changed: {changed}" if self.standing.parts else "a new deployment"
            self.owe("deployment", **terms, parts=mark.parts, reason=reason)
        elif forged:
            self.owe("deployment", **terms, parts=mark.parts, reason="an approval in the ledger is forged")

    def record(self, kind: str, **fields: Any) -> Entry:
        entry = self.ledger.append(kind, self._clock(), **fields)
        self.standing.apply(entry)
        return entry

    def owe(self, kind: str, **fields: Any) -> None:
        """Record something that must not be lost, now or as soon as the disk allows."""
        self._owed.append((kind, fields))
        self._pay()

    def unwritable(self, error: OSError) -> str:
        return one_line(f"The ledger {self.ledger.path} cannot be written: {error.strerror}.")

    def ledger_problems(self) -> list[str]:
        """Why the ledger on the disk lacks something that has happened: it is gone, or an entry is owed."""
        return self._misplaced() or self._pay()

    def unrecorded(self, run: int) -> list[str]:
        """Why the ledger on the disk lacks the end of `run`. Empty if it has it."""
        if any(fields.get("run") == run for _, fields in self._owed):
            return self._pay()
        return self._misplaced()

    def settle(self) -> list[str]:
        """Write what is owed, and let approvals expire. Returns what bars a start or an approval."""
        while not (problems := self._pay()) and (expired := self._expired()):
            self._owed.append(expired)
        can_expire = self.settings.approval.valid_hours is not None and self.standing.clearance
        if can_expire and self._clock() < self.standing.latest - CLOCK_SLACK:
            problems.append(
                "The clock is behind the ledger, so it is unknown whether approvals have expired. "
                "Set the clock, or demote to shadow."
            )
        return problems

    def review(self) -> Review:
        problems = self.settle() or self._misplaced()
        return review(self.standing, self.settings, self.mark, self.storage, problems, self._stress)

    def clearance_problems(self, mode: Mode) -> list[str]:
        """Why no run in `mode` may begin, or go on."""
        problems = self.settle()
        standing = self.standing
        if mode > standing.clearance:
            problems.append(
                f"The clearance is {standing.clearance.label} ({standing.reason}), not {mode.label}."
            )
        return problems

    def start_problems(self, mode: Mode, support_confirmed: bool) -> list[str]:
        problems = self.clearance_problems(mode)
        standing = self.standing
        if standing.open_run is not None:
            problems.append(f"Run {standing.last_run} is not over.")
        if standing.latch:
            problems.append(f"A stop is latched, and needs a reset: {standing.latch}")
        if mode == Mode.TETHERED and not support_confirmed:
            problems.append("No one has confirmed for this run that the robot is supported.")
        return problems + unrecorded_logs(self.storage, standing.last_run)[:1]

    def approve(self, mode: Mode, operator: str, evidence: str, signature: str = "", note: str = "") -> Reply:
        found = self.review()
        problems = name_problems(operator) + found.unmet
        if found.next_mode not in (None, mode.label):
            problems.append(f"The next gate is {found.next_mode}, and none can be skipped or approved twice.")
        if evidence != found.evidence:
            problems.append(
                f"The evidence '{evidence[:40]}' is not the current one. Review again, and name its id."
            )
        if same_person(operator) in map(same_person, found.approved_by):
            problems.append(f"{operator} has already approved this evidence. It needs another operator.")
        keys = self.settings.approval.keys
        message = approval_message(self.mark.value, mode.label, evidence, operator)
        if keys and not is_signed(keys, operator, message, signature):
            problems.append(f"The approval lacks a valid signature by one of: {', '.join(keys)}.")
        if problems:
            return refusal(f"approve {mode.label}", problems)
        names = [*found.approved_by, operator]
        missing = self.settings.approval.operators - len(names)
        self.record(
            "approval",
            mode=mode.label,
            operator=operator,
            evidence=evidence,
            signature=signature if keys else "",  # or a history would call it signed
            note=one_line(note[:MAX_REASON]),
            runs=[run["run"] for run in found.runs],
            checks=check_digests(found.checks),
            promotes=missing <= 0,
            since=min([self._clock(), *found.approved_at]),
            reason=f"approved by {' and '.join(names)}",
        )
        if missing > 0:
            return Reply(True, f"Recorded. {mode.label.capitalize()} needs {missing} more operator(s).")
        return Reply(True, f"Cleared for {mode.label}, {self.standing.reason} on evidence {evidence}.")

    def demote(self, mode: Mode | None, operator: str, reason: str) -> Reply:
        """One gate down, or to `mode`. It needs no key."""
        unwritten = self._pay()
        clearance = self.standing.clearance
        mode = Mode(max(clearance - 1, 0)) if mode is None else mode
        if mode >= clearance:
            return refusal(f"demote to {mode.label}", [f"The clearance is {clearance.label}."])
        if unwritten:  # the standing is out of date, so one gate down from it might be none
            mode = Mode.SHADOW
        operator = one_line(operator[:MAX_NAME])
        reason = one_line(reason[:MAX_REASON]) or "no reason given"
        reason = f"demoted by {operator or 'an operator'}: {reason}"
        self.owe("demotion", mode=mode.label, operator=operator, reason=reason)
        warnings = [f" {problem} A restart before it is would undo this." for problem in self._pay()]
        return Reply(True, f"Demoted to {mode.label}.{''.join(warnings)}")

    def reset(self) -> Reply:
        """Once the supervisor has agreed that the cause is gone."""
        if problems := self.settle():
            return refusal("reset", problems)
        if self.standing.latch:
            self.record("reset")
        return Reply(True, "Reset. Nothing moves until the next start.")

    def _expired(self) -> tuple[str, dict[str, Any]] | None:
        """The next entry that the passing of time calls for."""
        hours = self.settings.approval.valid_hours
        standing = self.standing
        if hours is None:
            return None
        oldest = self._clock() - hours * 3600
        clearance = standing.clearance
        if clearance and standing.granted.get(clearance, -math.inf) < oldest:
            reason = f"the approval for {clearance.label} expired after {hours:g} h"
            return "demotion", {"mode": Mode(clearance - 1).label, "operator": "", "reason": reason}
        # The entry changes the evidence, so the signature that lapsed cannot be sent again.
        if standing.approvals and standing.approvals[0]["time"] < oldest:
            return "lapse", {"reason": f"an approval waited over {hours:g} h for another operator"}
        return None

    def _misplaced(self) -> list[str]:
        try:
            self.ledger.check_in_place()
        except OSError as error:
            return [self.unwritable(error)]
        return []

    def _pay(self) -> list[str]:
        while self._owed:
            try:
                self.record(self._owed[0][0], **self._owed[0][1])
            except OSError as error:
                return [self.unwritable(error)]
            del self._owed[0]
        return []
