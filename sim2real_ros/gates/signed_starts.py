"""The supervisor's own check of a start, so that a lease alone cannot power the motors."""

from __future__ import annotations

from sim2real_ros.control.lease import Lease
from sim2real_ros.gates.signing import ed25519, is_signed, start_message
from sim2real_ros.safety.authority import Mode, Phase


class SignedStarts:
    """Decides which leases the supervisor may follow.

    With keys, a lease that could power the motors must be signed for this supervisor and for a new run.
    """

    def __init__(self, keys: dict[str, str], fingerprint: str, supervisor: str) -> None:
        """`keys` are the operators' public keys, and `supervisor` is this process's instance."""
        if keys:
            ed25519()  # say now, not at the first start, if the library is missing
        self._keys = keys
        self._fingerprint = fingerprint
        self._supervisor = supervisor
        self._verified: bytes | None = None  # the last valid message and signature, to check each once
        self._last_ended_run = 0  # even if it was called off before it armed

    def trusts(self, lease: Lease) -> bool:
        """Return whether the supervisor may follow `lease`."""
        if lease.fingerprint != self._fingerprint:
            return False
        if lease.phase not in (Phase.PREPARE, Phase.RUN):
            self._last_ended_run = max(self._last_ended_run, lease.run)
            return True
        if not self._keys or lease.mode == Mode.SHADOW:
            return True
        return self._is_signed(lease) and lease.run > self._last_ended_run

    def _is_signed(self, lease: Lease) -> bool:
        message = start_message(
            lease.fingerprint, lease.mode.label, lease.run, self._supervisor, lease.operator
        )
        proof = message + lease.signature.encode(errors="replace")
        if proof != self._verified and is_signed(self._keys, lease.operator, message, lease.signature):
            self._verified = proof
        return proof == self._verified
