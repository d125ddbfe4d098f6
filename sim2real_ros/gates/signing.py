"""Operators' Ed25519 keys, and the two things that they sign."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where, require
from sim2real_ros.inputs.files import read_bytes

PASSPHRASE_VARIABLE = "SIM2REAL_KEY_PASSPHRASE"


def approval_message(fingerprint: str, mode: str, evidence: str, operator: str) -> bytes:
    """Evidence names one moment of one ledger, so a signed approval is good there and nowhere else."""
    return json.dumps(["sim2real approve", fingerprint, mode, evidence, operator]).encode()


def start_message(fingerprint: str, mode: str, run: int, supervisor: str, operator: str) -> bytes:
    """A supervisor's id is new at each start, and it arms each run once, so a signed start works once."""
    return json.dumps(["sim2real start", fingerprint, mode, run, supervisor, operator]).encode()


def ed25519() -> Any:
    return require("cryptography.hazmat.primitives.asymmetric.ed25519", "keys")


def _formats() -> Any:
    return require("cryptography.hazmat.primitives.serialization", "keys")


def is_signed(keys: dict[str, str], operator: str, message: bytes, signature: str) -> bool:
    invalid = require("cryptography.exceptions", "keys").InvalidSignature
    try:
        key = ed25519().Ed25519PublicKey.from_public_bytes(bytes.fromhex(keys[operator]))
        key.verify(bytes.fromhex(signature), message)
    except (KeyError, ValueError, invalid):
        return False
    return True


def make_key(path: Path) -> str:
    """Write a new private key that only its owner can read. Returns the public key, in hex."""
    formats = _formats()
    key = ed25519().Ed25519PrivateKey.generate()
    lock = formats.BestAvailableEncryption(_passphrase()) if _passphrase() else formats.NoEncryption()
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
        stream.write(key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.PKCS8, lock))
    return str(key.public_key().public_bytes(formats.Encoding.Raw, formats.PublicFormat.Raw).hex())


def sign(path: Path, message: bytes) -> str:
    data = read_bytes(path, 65_536)
    try:
        key = _formats().load_pem_private_key(data, _passphrase() if b"ENCRYPTED" in data else None)
    except (ValueError, TypeError) as error:
        raise Where(path).error(f"is no private key, or ${PASSPHRASE_VARIABLE} does not open it") from error
    if not isinstance(key, ed25519().Ed25519PrivateKey):
        raise Where(path).error("is not an Ed25519 key. Make one with `sim2real keygen`.")
    return str(key.sign(message).hex())


def _passphrase() -> bytes | None:
    return os.environ.get(PASSPHRASE_VARIABLE, "").encode() or None
