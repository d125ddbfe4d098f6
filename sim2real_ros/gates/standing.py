"""Where a deployment stands. It is worked out from the ledger's entries, and from nothing else."""

from __future__ import annotations

from dataclasses import dataclass, field

from sim2real_ros.deployment.fingerprint import digest
from sim2real_ros.gates.entries import Approval, Entry, RunFinished, RunStarted, mode_of, tripped_in_powered
from sim2real_ros.safety.authority import Mode


@dataclass
class Standing:
    """A deployment's clearance, its progress toward the next gate, and what blocks a start."""

    parts: dict[str, str] = field(default_factory=dict)  # of the fingerprint
    clearance: Mode = Mode.SHADOW
    reason: str = ""  # what began this clearance
    last_hash: str = ""  # of the last entry, other than an approval that waits for another
    passes: list[RunFinished] = field(default_factory=list)  # consecutive, at this clearance
    last_failure: RunFinished | None = None  # the failed run before those passes
    approvals: list[Approval] = field(default_factory=list)  # waiting for a second operator
    granted: dict[Mode, float] = field(default_factory=dict)  # the time of each mode's first approval
    latest: float = 0.0  # the latest time on any entry since shadow was left
    latch: str = ""  # a stop that no one has reset
    open_run: RunStarted | None = None
    last_run: int = 0
    remaps: dict[str, str] = field(default_factory=dict)  # of topics, under which the clearance was earned

    def evidence(self, checks: object) -> str:
        """Return an id of this moment of this ledger, and of the checks' results.

        The hash chain ties it to every entry before.
        """
        return digest([self.last_hash, checks])[:16]

    def approvers(self, evidence: str) -> list[Approval]:
        """Return the approvals of `evidence` that wait for another operator."""
        return [entry for entry in self.approvals if entry["evidence"] == evidence]

    def apply(self, entry: Entry) -> None:
        """Take in the ledger's next entry."""
        if self.clearance == Mode.SHADOW:
            self.latest = entry["time"]
        else:
            self.latest = max(self.latest, entry["time"])
        if entry["kind"] == "approval" and not entry["promotes"]:
            self.approvals.append(entry)
            return
        self.last_hash = entry["hash"]
        self.approvals = []
        if entry["kind"] == "deployment":
            self.parts = entry["parts"]
            self.remaps = entry.get("remaps", {})
            self._set_clearance(Mode.SHADOW, entry["reason"])
        elif entry["kind"] == "run_started":
            self.open_run = entry
            self.last_run = entry["run"]
        elif entry["kind"] == "run_refused":
            self.open_run = None
            self.last_run = entry["run"]
        elif entry["kind"] == "run_finished":
            self._finish_run(entry)
        elif entry["kind"] == "approval":
            self._set_clearance(mode_of(entry), entry["reason"])
            self.granted[self.clearance] = entry["since"]
        elif entry["kind"] == "demotion":
            self._set_clearance(min(mode_of(entry), self.clearance), entry["reason"])
        elif entry["kind"] == "latch":
            self.latch = entry["reason"]
        elif entry["kind"] == "reset":
            self.latch = ""

    def _finish_run(self, entry: RunFinished) -> None:
        ran_no_policy = self.open_run is not None and "posture" in self.open_run
        self.open_run = None
        if not self.latch:
            self.latch = entry["trip"]
        if tripped_in_powered(entry) and self.clearance == Mode.POWERED:
            self._set_clearance(Mode.TETHERED, f"run {entry['run']} tripped in powered")
        if not entry["passed"]:  # in any mode: a failure in a lower one is no better news
            self.passes = []
            self.last_failure = entry
        elif entry["mode"] == self.clearance.label and not ran_no_policy:
            self.passes.append(entry)

    def _set_clearance(self, mode: Mode, reason: str) -> None:
        self.clearance = mode
        self.reason = reason
        self.passes = []
        self.last_failure = None
