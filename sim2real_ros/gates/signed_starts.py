"""The supervisor's own check of a start, so that a lease alone cannot power the motors."""

from __future__ import annotations

from sim2real_ros.control.lease import Lease
from sim2real_ros.gates.signing import ed25519, is_signed, start_message
from sim2real_ros.safety.authority import Mode, Phase


class SignedStarts:
    """With keys, a lease that could power the motors must be signed for this supervisor and a new run."""

    def __init__(self, keys: dict[str, str], fingerprint: str, supervisor: str) -> None:
        if keys:
            ed25519()  # say now, not at the first start, if the library is missing
        self._keys = keys
        self._fingerprint = fingerprint
        self._supervisor = supervisor
        self._verified: bytes | None = None
        self._spent = 0  # the last run that is over, even if it was called off before it armed

    def trusts(self, lease: Lease) -> bool:
        if lease.fingerprint != self._fingerprint:
            return False
        if lease.phase not in (Phase.PREPARE, Phase.RUN):
            self._spent = max(self._spent, lease.run)
            return True
        if not self._keys or lease.mode == Mode.SHADOW:
            return True
        message = start_message(
            lease.fingerprint, lease.mode.label, lease.run, self._supervisor, lease.operator
        )
        proof = message + lease.signature.encode(errors="replace")
        if proof != self._verified and is_signed(self._keys, lease.operator, message, lease.signature):
            self._verified = proof
        return proof == self._verified and lease.run > self._spent
