"""Operators' Ed25519 keys, and the two things that they sign."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where, require
from sim2real_ros.inputs.files import read_bytes

PASSPHRASE_VARIABLE = "SIM2REAL_KEY_PASSPHRASE"
_MAX_KEY_BYTES = 65_536


def approval_message(fingerprint: str, mode: str, evidence: str, operator: str) -> bytes:
    """Return what an operator signs to approve a gate.

    The evidence names one moment of one ledger, so the signature is good there and nowhere else.
    """
    return json.dumps(["sim2real approve", fingerprint, mode, evidence, operator]).encode()


def start_message(fingerprint: str, mode: str, run: int, supervisor: str, operator: str) -> bytes:
    """Return what an operator signs to start a run.

    Each supervisor process has a new id, and arms each run once, so the signature works once.
    """
    return json.dumps(["sim2real start", fingerprint, mode, run, supervisor, operator]).encode()


def ed25519() -> Any:
    """Return the library's Ed25519 module. Raises InputError if the `keys` extra is not installed."""
    return require("cryptography.hazmat.primitives.asymmetric.ed25519", "keys")


def _formats() -> Any:
    return require("cryptography.hazmat.primitives.serialization", "keys")


def is_signed(keys: dict[str, str], operator: str, message: bytes, signature: str) -> bool:
    """Return whether `signature` is `operator`'s on `message`. The keys and the signature are in hex."""
    invalid = require("cryptography.exceptions", "keys").InvalidSignature
    try:
        key = ed25519().Ed25519PublicKey.from_public_bytes(bytes.fromhex(keys[operator]))
        key.verify(bytes.fromhex(signature), message)
    except (KeyError, ValueError, invalid):
        return False
    return True


def make_key(path: Path) -> str:
    """Write a new private key that only its owner can read. Return the public key, in hex."""
    formats = _formats()
    key = ed25519().Ed25519PrivateKey.generate()
    passphrase = _passphrase()
    encryption = formats.BestAvailableEncryption(passphrase) if passphrase else formats.NoEncryption()
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.PKCS8, encryption))
    public = key.public_key().public_bytes(formats.Encoding.Raw, formats.PublicFormat.Raw)
    return str(public.hex())


def sign(path: Path, message: bytes) -> str:
    """Return the signature of `message`, in hex, by the private key at `path`."""
    data = read_bytes(path, _MAX_KEY_BYTES)
    passphrase = _passphrase() if b"ENCRYPTED" in data else None
    try:
        key = _formats().load_pem_private_key(data, passphrase)
    except (ValueError, TypeError) as error:
        raise Where(path).error(f"is no private key, or ${PASSPHRASE_VARIABLE} does not open it") from error
    if not isinstance(key, ed25519().Ed25519PrivateKey):
        raise Where(path).error("is not an Ed25519 key. Make one with `sim2real keygen`.")
    return str(key.sign(message).hex())


def _passphrase() -> bytes | None:
    return os.environ.get(PASSPHRASE_VARIABLE, "").encode() or None
