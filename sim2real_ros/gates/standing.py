"""Where a deployment stands, as a fold over its ledger. Nothing else is remembered."""

from __future__ import annotations

from dataclasses import dataclass, field

from sim2real_ros.gates.ledger import Entry
from sim2real_ros.safety.authority import Mode


@dataclass
class Standing:
    parts: dict[str, str] = field(default_factory=dict)  # of the fingerprint
    clearance: Mode = Mode.SHADOW
    epoch: str = ""  # the hash of the entry that began this clearance
    reason: str = ""  # what that entry was
    streak: list[Entry] = field(default_factory=list)  # consecutive passes at this clearance
    setback: Entry | None = None  # the failed run before the streak
    approvals: list[Entry] = field(default_factory=list)  # waiting for a second operator
    granted: dict[Mode, float] = field(
        default_factory=dict
    )  # when the oldest approval of each mode was given
    latch: str = ""  # a stop that no one has reset
    open_run: Entry | None = None
    last_run: int = 0

    def apply(self, entry: Entry) -> None:
        kind = entry["kind"]
        if kind == "deployment":
            self.parts = entry["parts"]
            self._move(Mode.SHADOW, entry)
        elif kind == "run_started":
            self.open_run, self.last_run = entry, entry["run"]
        elif kind == "run_refused":
            self.open_run = None
        elif kind == "run_finished":
            self._finish(entry)
        elif kind == "approval":
            self.approvals.append(entry)
            if entry["promotes"]:
                self._move(Mode[entry["mode"].upper()], entry)
                self.granted[self.clearance] = entry["since"]
        elif kind == "demotion":
            self._move(Mode[entry["mode"].upper()], entry)
        elif kind == "latch":
            self.latch = entry["reason"]
        elif kind == "reset":
            self.latch = ""

    def _finish(self, entry: Entry) -> None:
        self.open_run = None
        if entry["trip"]:
            self.latch = self.latch or entry["trip"]
        if entry["trip"] and entry["mode"] == self.clearance.label == Mode.POWERED.label:
            self._move(Mode.TETHERED, {**entry, "reason": f"run {entry['run']} tripped in powered"})
        if not entry["passed"]:  # in any mode: a failure in a lower one is no better news
            self.streak, self.setback = [], entry
        elif entry["mode"] == self.clearance.label:
            self.streak.append(entry)

    def _move(self, mode: Mode, entry: Entry) -> None:
        self.clearance, self.epoch, self.reason = mode, entry["hash"], entry["reason"]
        self.streak, self.setback, self.approvals = [], None, []
