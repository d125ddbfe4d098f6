"""Where a deployment stands, as a fold over its ledger. Nothing else is remembered."""

from __future__ import annotations

from dataclasses import dataclass, field

from sim2real_ros.deployment.fingerprint import digest
from sim2real_ros.gates.entries import Entry, tripped_in_powered
from sim2real_ros.safety.authority import Mode


def mode_of(entry: Entry) -> Mode:
    return Mode[entry["mode"].upper()]


@dataclass
class Standing:
    parts: dict[str, str] = field(default_factory=dict)  # of the fingerprint
    clearance: Mode = Mode.SHADOW
    reason: str = ""  # what began this clearance
    epoch: str = ""  # the hash of the last entry, other than an approval that waits for another
    streak: list[Entry] = field(default_factory=list)  # consecutive passes at this clearance
    setback: Entry | None = None  # the failed run before the streak
    approvals: list[Entry] = field(default_factory=list)  # waiting for a second operator
    granted: dict[Mode, float] = field(default_factory=dict)  # the time of each mode's first approval
    latest: float = 0.0  # the latest time on any entry since shadow was left
    latch: str = ""  # a stop that no one has reset
    open_run: Entry | None = None
    last_run: int = 0

    def evidence(self, checks: object) -> str:
        """An id of this moment of this ledger and of the checks' results. The chain ties it to all before."""
        return digest([self.epoch, checks])[:16]

    def approvers(self, evidence: str) -> list[Entry]:
        return [entry for entry in self.approvals if entry["evidence"] == evidence]

    def apply(self, entry: Entry) -> None:
        kind = entry["kind"]
        self.latest = max(self.latest, entry["time"]) if self.clearance else entry["time"]
        if kind == "approval" and not entry["promotes"]:
            self.approvals.append(entry)
            return
        self.epoch = entry["hash"]
        self.approvals = []
        if kind == "deployment":
            self.parts = entry["parts"]
            self._move(Mode.SHADOW, entry["reason"])
        elif kind == "run_started":
            self.open_run = entry
            self.last_run = entry["run"]
        elif kind == "run_refused":
            self.open_run = None
            self.last_run = entry["run"]
        elif kind == "run_finished":
            self._finish(entry)
        elif kind == "approval":
            self._move(mode_of(entry), entry["reason"])
            self.granted[self.clearance] = entry["since"]
        elif kind == "demotion":
            self._move(min(mode_of(entry), self.clearance), entry["reason"])
        elif kind == "latch":
            self.latch = entry["reason"]
        elif kind == "reset":
            self.latch = ""

    def _finish(self, entry: Entry) -> None:
        self.open_run = None
        self.latch = self.latch or entry["trip"]
        if tripped_in_powered(entry) and self.clearance == Mode.POWERED:
            self._move(Mode.TETHERED, f"run {entry['run']} tripped in powered")
        if not entry["passed"]:  # in any mode: a failure in a lower one is no better news
            self.streak = []
            self.setback = entry
        elif entry["mode"] == self.clearance.label:
            self.streak.append(entry)

    def _move(self, mode: Mode, reason: str) -> None:
        self.clearance = mode
        self.reason = reason
        self.streak = []
        self.setback = None
