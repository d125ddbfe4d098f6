"""An archive's `manifest.json`: what it holds, and how its parts belong together."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE
from sim2real_ros.inputs.typed import parse

VERSION = 1
MANIFEST = "manifest.json"
MAX_BYTES = 64 * MEGABYTE
HOME = "home"  # the folder that stands for `--home`


@dataclass(frozen=True)
class PackedFile:
    """A member's size in bytes, and its hash."""

    size: int
    sha256: str


@dataclass(frozen=True)
class PackedDeployment:
    """One state of the deployment. A campaign has several if the policy or a setting changed on the way."""

    fingerprint: str
    backend: str
    files: dict[str, str]  # by the setting that names each
    plugins: tuple[str, ...]  # never loaded from here
    period: float
    history: dict[str, Any]
    observations: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class PackedRun:
    """One run's log, and what it was made with."""

    log: str
    mode: str
    backend: str
    build: dict[str, Any]  # the versions of the libraries and the simulator, and its step
    schema: int  # its place in `schemas`
    deployment: int | None  # its place in `deployments`
    no_replay: str | None  # why it cannot be replayed


@dataclass(frozen=True)
class PackedLedger:
    """One ledger, and how it ended at the time of packing."""

    file: str
    head: str  # the hash of its last entry
    clearance: str


@dataclass(frozen=True)
class PackedCheck:
    """One stored check, such as a drill or a stress test, with the seed and ranges that repeat it."""

    file: str
    name: str
    passed: bool
    summary: str
    seed: Any
    priors: Any


@dataclass(frozen=True)
class Manifest:
    """The index of an archive."""

    version: int
    name: str
    packed_by: str
    deployment_file: str
    deployments: tuple[PackedDeployment, ...]  # the first is the one at the time of packing
    ledgers: tuple[PackedLedger, ...]
    checks: tuple[PackedCheck, ...]
    runs: tuple[PackedRun, ...]
    schemas: tuple[dict[str, Any], ...]  # a log's version, and the fields of its records with their widths
    gaps: tuple[str, ...]  # evidence that was missing or unsound at the time of packing
    notes: tuple[str, ...]
    files: dict[str, PackedFile]

    def validate(self, where: Where) -> None:
        """Raise InputError if the manifest refers to a file or a deployment that it does not list."""
        named = [self.deployment_file, *(run.log for run in self.runs)]
        named += [ledger.file for ledger in self.ledgers] + [check.file for check in self.checks]
        named += [name for packed in self.deployments for name in (*packed.files.values(), *packed.plugins)]
        for name in named:
            if name not in self.files:
                raise where.error(f"refers to {name[:200]!r}, which is not among its files")
        for index, run in enumerate(self.runs):
            if run.no_replay is None and run.deployment not in range(len(self.deployments)):
                raise (where / "runs" / index / "deployment").error("is not among the deployments")

    def encode(self) -> bytes:
        """Return the bytes of `manifest.json`."""
        return json.dumps(dataclasses.asdict(self), indent=1).encode() + b"\n"


def parse_manifest(data: bytes, archive: Path) -> Manifest:
    """Parse and validate the bytes of `manifest.json`. `archive` is named in errors."""
    where = Where(f"{archive}: {MANIFEST}")
    try:
        plain = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise where.error(f"is not JSON: {error}") from error
    if isinstance(plain, dict) and plain.get("version") != VERSION:
        raise (where / "version").error(
            f"is {plain.get('version')}, and this release reads version {VERSION}"
        )
    return parse(Manifest, plain, where)
