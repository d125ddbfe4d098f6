"""The gate rules: who may start, approve, demote and reset, and on what evidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sim2real_ros.deployment.fingerprint import Fingerprint, digest
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.ledger import Entry, Ledger
from sim2real_ros.gates.margin import ANY_STRESS
from sim2real_ros.gates.outcome import interrupted
from sim2real_ros.gates.review import Review, review
from sim2real_ros.gates.signing import approval_message, ed25519, is_signed
from sim2real_ros.gates.standing import Standing
from sim2real_ros.safety.authority import Mode

MAX_NAME, MAX_REASON = 100, 1000  # characters
CLOCK_SLACK = 60.0  # s that the clock may stand behind the ledger while approvals can expire


@dataclass(frozen=True)
class Reply:
    ok: bool
    text: str


def refusal(action: str, reasons: list[str]) -> Reply:
    return Reply(False, f"Cannot {action}:" + "".join(f"\n- {reason}" for reason in reasons))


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
        self.settings, self.mark, self.storage, self._clock = settings, mark, storage, clock
        if settings.approval.keys:
            ed25519()  # say now, not at the first approval, if the library is missing
        self.ledger = Ledger(storage.ledger, clock())
        self.standing = Standing()
        self._owed: list[tuple[str, dict[str, Any]]] = []
        forged = False
        for entry in self.ledger.entries:
            self.standing.apply(entry)
            if entry["kind"] == "approval" and self.standing.parts == mark.parts:
                forged = forged or not self._is_signed(
                    entry["mode"], entry["evidence"], entry["operator"], entry["signature"]
                )
            forged = forged and entry["kind"] != "deployment"
        if self.standing.open_run is not None:
            self.owe("run_finished", **interrupted(self.standing.open_run, storage))
        if self.standing.parts != mark.parts or forged:
            changed = ", ".join(mark.differences(self.standing.parts))
            reason = f"the fingerprint changed: {changed}" if self.standing.parts else "a new deployment"
            reason = "an approval in the ledger has no valid signature" if forged and not changed else reason
            self.owe(
                "deployment",
                fingerprint=mark.value,
                parts=mark.parts,
                keys=settings.approval.keys,
                reason=reason,
            )

    def record(self, kind: str, **fields: Any) -> Entry:
        entry = self.ledger.append(kind, self._clock(), **fields)
        self.standing.apply(entry)
        return entry

    def owe(self, kind: str, **fields: Any) -> None:
        """Record something that must not be lost, now or as soon as the disk allows."""
        self._owed.append((kind, fields))
        self._pay()

    def settle(self) -> list[str]:
        """Write what is owed, and let approvals expire. Returns what bars a start or an approval."""
        hours, standing = self.settings.approval.valid_hours, self.standing
        problems = self._pay()
        if hours is None:
            return problems
        while (
            not problems
            and standing.clearance
            and self._clock() - standing.granted[standing.clearance] > hours * 3600
        ):
            reason = f"the approval for {standing.clearance.label} expired after {hours:g} h"
            self.owe("demotion", mode=Mode(standing.clearance - 1).label, operator="", reason=reason)
            problems = self._pay()
        if self._clock() < self.ledger.entries[-1]["time"] - CLOCK_SLACK:
            problems.append(
                "The clock is behind the ledger, so it is unknown whether approvals have expired."
            )
        return problems

    def review(self) -> Review:
        problems = self.settle()
        return review(
            self.standing, self.settings, self.mark, self.storage, problems, self._clock(), self._stress
        )

    def start_problems(self, mode: Mode, support_confirmed: bool) -> list[str]:
        problems, standing = self.settle(), self.standing
        if mode > standing.clearance:
            problems.append(
                f"The clearance is {standing.clearance.label} ({standing.reason}), not {mode.label}."
            )
        if standing.open_run is not None:
            problems.append(f"Run {standing.last_run} is not over.")
        if standing.latch:
            problems.append(f"A stop is latched, and needs a reset: {standing.latch}")
        if mode == Mode.TETHERED and not support_confirmed:
            problems.append("No one has confirmed for this run that the robot is supported.")
        return problems

    def approve(self, mode: Mode, operator: str, evidence: str, signature: str = "", note: str = "") -> Reply:
        found = self.review()
        problems = name_problems(operator) + found.unmet
        if found.next_mode not in (None, mode.label):
            problems.append(f"The next gate is {found.next_mode}, and none can be skipped or approved twice.")
        if evidence != found.evidence:
            problems.append(
                f"The evidence '{evidence[:40]}' is not the current one. Review again, and name its id."
            )
        if _same_person(operator) in map(_same_person, found.approved_by):
            problems.append(f"{operator} has already approved this evidence. It needs another operator.")
        if not self._is_signed(mode.label, evidence, operator, signature):
            problems.append(
                f"The approval lacks a valid signature by one of: {', '.join(self.settings.approval.keys)}."
            )
        if problems:
            return refusal(f"approve {mode.label}", problems)
        names = [*found.approved_by, operator]
        missing = self.settings.approval.operators - len(names)
        self.record(
            "approval",
            mode=mode.label,
            operator=operator,
            evidence=evidence,
            signature=signature,
            note=note[:MAX_REASON],
            runs=[run["run"] for run in found.runs],
            checks={check["name"]: digest(check) for check in found.checks},
            promotes=missing <= 0,
            since=min([self._clock(), *found.approved_at]),
            reason=f"approved by {' and '.join(names)}",
        )
        if missing > 0:
            return Reply(True, f"Recorded. {mode.label.capitalize()} needs {missing} more operator(s).")
        return Reply(True, f"Cleared for {mode.label}, {self.standing.reason} on evidence {evidence}.")

    def demote(self, mode: Mode | None, operator: str, reason: str) -> Reply:
        """One gate down, or to `mode`. It needs no key."""
        clearance = self.standing.clearance
        mode = Mode(max(clearance - 1, 0)) if mode is None else mode
        if mode >= clearance:
            return refusal(f"demote to {mode.label}", [f"The clearance is {clearance.label}."])
        if self._owed:  # the standing may be out of date, and a demotion must never raise it
            mode = Mode.SHADOW
        reason = (
            f"demoted by {operator[:MAX_NAME] or 'an operator'}: {reason[:MAX_REASON] or 'no reason given'}"
        )
        self.owe("demotion", mode=mode.label, operator=operator[:MAX_NAME], reason=reason)
        return Reply(True, " ".join([f"Demoted to {mode.label}.", *self._pay()]))

    def _is_signed(self, mode: str, evidence: str, operator: str, signature: str) -> bool:
        keys = self.settings.approval.keys
        return not keys or is_signed(
            keys, operator, approval_message(self.mark.value, mode, evidence, operator), signature
        )

    def _pay(self) -> list[str]:
        while self._owed:
            try:
                self.record(self._owed[0][0], **self._owed[0][1])
            except OSError as error:
                return [f"The ledger {self.ledger.path} cannot be written: {error.strerror}."]
            del self._owed[0]
        return []


def _same_person(name: str) -> str:
    return " ".join(name.casefold().split())
