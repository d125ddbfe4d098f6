"""Find entries that the gate rules would never have written. Anyone can recompute a hash chain."""

from __future__ import annotations

import unicodedata

from sim2real_ros.gates.entries import Approval, Entry, RunFinished, RunStarted, Terms, mode_of
from sim2real_ros.gates.signing import approval_message, is_signed
from sim2real_ros.gates.standing import Standing


def normalized_name(name: str) -> str:
    """Return a name in a form that is the same for every way of typing it: case, spacing and width."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(folded.split())


def breaches(entry: Entry, before: Standing, terms: Terms | None) -> list[str]:
    """Return each rule that `entry` breaks.

    `before` is the standing just before the entry. `terms` are those of the deployment in force, if any.
    """
    if entry["kind"] == "run_started":
        return _start_breaches(entry, before)
    if entry["kind"] == "run_finished":
        return _finish_breaches(entry, before.open_run)
    if entry["kind"] != "approval":
        return []
    if terms is None:
        return ["The approval is for no deployment."]
    return _approval_breaches(entry, before, terms)


def _start_breaches(entry: RunStarted, before: Standing) -> list[str]:
    found = []
    if mode_of(entry) > before.clearance:
        found.append("The run started above the clearance.")
    if before.latch:
        found.append("The run started while a stop was latched.")
    return found


def _finish_breaches(entry: RunFinished, started: RunStarted | None) -> list[str]:
    if started is not None and started["run"] == entry["run"] and started["mode"] == entry["mode"]:
        return []
    return ["The verdict is for a run that was not in progress."]


def _approval_breaches(entry: Approval, before: Standing, terms: Terms) -> list[str]:
    found = []
    if mode_of(entry) != before.clearance + 1:
        found.append("The approval is not for the next gate.")

    passes = [run["run"] for run in before.passes[-terms["runs"] :]]
    if entry["runs"] != passes or len(passes) < terms["runs"]:
        found.append("The approval does not rest on enough consecutive passes.")

    if entry["evidence"] != before.evidence(entry.get("checks")):
        found.append("The approval names evidence from another moment.")

    approvals = [*before.approvers(entry["evidence"]), entry]
    operators = {normalized_name(approval["operator"]) for approval in approvals}
    if entry["promotes"] and len(operators) < terms["operators"]:
        found.append("The approval promotes with too few operators.")

    message = approval_message(terms["fingerprint"], entry["mode"], entry["evidence"], entry["operator"])
    if terms["keys"] and not is_signed(terms["keys"], entry["operator"], message, entry["signature"]):
        found.append("The approval's signature is not valid.")
    return found
