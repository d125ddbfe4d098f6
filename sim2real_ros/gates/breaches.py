"""Entries that the gate rules would never have written. Anyone can mend a hash chain, but not these."""

from __future__ import annotations

import unicodedata

from sim2real_ros.gates.entries import Entry
from sim2real_ros.gates.signing import approval_message, is_signed
from sim2real_ros.gates.standing import Standing, mode_of


def same_person(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def breaches(entry: Entry, before: Standing, terms: Entry) -> list[str]:
    """`terms` are the `fingerprint`, `keys`, `runs` and `operators` of the deployment in force."""
    kind = entry["kind"]
    if kind == "approval":
        broken = _approval(entry, before, terms) if terms else {"The approval is for no deployment.": True}
    elif kind == "run_started":
        broken = {
            "The run started above the clearance.": mode_of(entry) > before.clearance,
            "The run started while a stop was latched.": bool(before.latch),
        }
    elif kind == "run_finished":
        started = before.open_run or {}
        broken = {
            "The verdict is for a run that was not in progress.": (entry["run"], entry["mode"])
            != (started.get("run"), started.get("mode"))
        }
    else:
        broken = {}
    return [rule for rule, applies in broken.items() if applies]


def _approval(entry: Entry, before: Standing, terms: Entry) -> dict[str, bool]:
    passes = [run["run"] for run in before.streak[-terms["runs"] :]]
    names = {same_person(given["operator"]) for given in [*before.approvers(entry["evidence"]), entry]}
    message = approval_message(terms["fingerprint"], entry["mode"], entry["evidence"], entry["operator"])
    return {
        "The approval is not for the next gate.": mode_of(entry) != before.clearance + 1,
        "The approval does not rest on enough consecutive passes.": entry["runs"] != passes
        or len(passes) < terms["runs"],
        "The approval names evidence from another moment.": entry["evidence"]
        != before.evidence(entry.get("checks")),
        "The approval promotes with too few operators.": entry["promotes"]
        and len(names) < terms["operators"],
        "The approval's signature is not valid.": bool(terms["keys"])
        and not is_signed(terms["keys"], entry["operator"], message, entry["signature"]),
    }
