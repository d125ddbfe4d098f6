"""The lease: the gate manager's word, renewed many times a second, on what may happen now."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from sim2real_ros.safety.authority import Mode, Phase

MAX_RUN = 999_999  # commands carry it in six digits


@dataclass(frozen=True)
class Lease:
    run: int = 0
    mode: Mode = Mode.SHADOW
    phase: Phase = Phase.IDLE
    fingerprint: str = ""
    issuer: str = ""  # new at each start of the gate manager
    serial: int = 0
    operator: str = ""  # who signed the start, where keys are in use
    signature: str = ""
    ledger: str = ""  # the hash of the run's first ledger entry
    halting: bool = False  # the run is about to stop, so a velocity goal is zero

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "mode": self.mode.label, "phase": self.phase.name.lower()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Lease:
        try:
            lease = cls(**{**data, "mode": Mode[data["mode"].upper()], "phase": Phase[data["phase"].upper()]})
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"not a lease: {error!r}") from error
        if any(type(value) is not type(getattr(cls, name)) for name, value in vars(lease).items()):
            raise ValueError("a field of the lease has the wrong type")
        if not 0 <= lease.run <= MAX_RUN:
            raise ValueError("the lease's run is out of range")
        return lease


class LeaseWatch:
    """The newest lease for our own deployment. A repeated or overtaken one renews nothing."""

    def __init__(self, fingerprint: str, timeout: float) -> None:
        self._fingerprint = fingerprint
        self._timeout = timeout
        self.lease = Lease()
        self.time = -math.inf

    def hear(self, lease: Lease, now: float) -> bool:
        old = lease.issuer == self.lease.issuer and lease.serial <= self.lease.serial
        if old or lease.fingerprint != self._fingerprint:
            return False
        self.lease = lease
        self.time = now
        return True

    def phase(self, now: float) -> Phase:
        return self.lease.phase if now - self.time <= self._timeout else Phase.IDLE
