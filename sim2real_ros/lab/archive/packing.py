"""Gather a deployment's campaign, and write it as one file."""

from __future__ import annotations

import dataclasses
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sim2real_ros import __version__
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.audit import Audit, audit
from sim2real_ros.gates.checks import read_check
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.folders import files_under
from sim2real_ros.inputs.outputs import require_new
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.archive.contents import Contents, place_of
from sim2real_ros.lab.archive.lineage import Lineage
from sim2real_ros.lab.archive.manifest import (
    MANIFEST,
    VERSION,
    Manifest,
    PackedCheck,
    PackedDeployment,
    PackedLedger,
    PackedRun,
)
from sim2real_ros.lab.archive.named_files import DESCRIPTION, NamedFiles, named_files
from sim2real_ros.lab.archive.sealed_zip import NEVER_REPLACED, write_sealed
from sim2real_ros.record.reader import RunLog, read_run

_BUILD = ("versions", "simulator", "simulator_step", "clock", "seed")  # of a log's header


def audit_within(ledger: Path, home: Path) -> Audit:
    """Audit a ledger, and word its problems so that they read the same wherever the home folder is."""
    found = audit(ledger)
    prefix = one_line(f"{ledger}: ")
    home_prefix = one_line(f"{home}/")
    problems = []
    for text in found.problems:
        with_ledger = prefix + one_line(text).removeprefix(prefix)
        problems.append(with_ledger.replace(home_prefix, ""))
    return dataclasses.replace(found, problems=problems)


def ledger_head(found: Audit) -> str:
    """Return the hash of an audited ledger's last entry, or '' if it has none."""
    return str(found.entries[-1]["hash"]) if found.entries else ""


def pack(
    deployment: Deployment,
    output: Path,
    home: Path | None = None,
    added: Sequence[Path] = (),
    partial: bool = False,
    progress: Callable[[str], object] = lambda _: None,
) -> Manifest:
    """Write the deployment's campaign and the `added` files to a new archive, and return its manifest.

    Only a `partial` archive may lack evidence, and it says what it lacks.
    """
    require_new(output, NEVER_REPLACED)
    storage = Storage.of(home, deployment.settings.name, deployment.backend)
    campaign = _Campaign(deployment, storage, [file for path in added for file in files_under(path)])
    for number, path in enumerate(campaign.logs, 1):
        progress(f"reading log {number} of {len(campaign.logs)}")
        campaign.add_log(path)
    if not campaign.runs:
        raise Where(storage.folder.parent).error("holds no run log. Give its --home, or --add logs.")
    manifest = campaign.manifest()
    if manifest.gaps and not partial:
        raise InputError(
            "The campaign is not whole:\n"
            + "".join(f"- {gap}\n" for gap in manifest.gaps[:20])
            + "Give an earlier policy or description with --add, or pack what there is with --partial."
        )
    with write_sealed(output) as writer:
        manifest = dataclasses.replace(manifest, files=campaign.contents.write(writer))
        writer.add(MANIFEST, io.BytesIO(manifest.encode()))
    return manifest


class _Campaign:
    def __init__(self, present: Deployment, storage: Storage, added: list[Path]) -> None:
        self._present = present
        self._folder = storage.folder.parent
        self._checks = storage.checks
        self._stored = files_under(self._folder) if self._folder.is_dir() else []
        self.contents = Contents(self._folder.parent, self._stored)
        self._lineage = Lineage(present, added)
        self.contents.add([present.path])
        self.contents.add(added, referred_to=False)
        self.logs = sorted({place_of(path) for path in (*self._stored, *added) if path.suffix == ".mcap"})
        self.runs: dict[Path, PackedRun] = {}
        self._deployments: dict[str, tuple[Deployment, NamedFiles]] = {}
        self._schemas: list[dict[str, Any]] = []
        self._gaps: dict[str, list[Path]] = {}  # each sentence, and the logs that it is about
        self._notes: dict[str, list[Path]] = {}
        self._index(present)

    def add_log(self, path: Path) -> None:
        try:
            log = read_run(path)
        except InputError as error:  # someone else's bag, or a log that died before its header
            self._notes.setdefault(str(error).removeprefix(one_line(f"{path}: ")), []).append(path)
            return
        origin = self._lineage.origin(log)
        why = _why_no_replay(log)
        if origin.remark:
            remarks = self._gaps if origin.deployment is None else self._notes
            remarks.setdefault(origin.remark, []).append(path)
        if why is None and not log.complete:
            self._notes.setdefault(f"the log is incomplete: {log.damage}", []).append(path)
        schema = {
            "version": log.header["version"],
            "policy": dict(log.policy.layout.sizes),
            "supervisor": dict(log.supervisor.layout.sizes),
        }
        if schema not in self._schemas:
            self._schemas.append(schema)
        self.runs[path] = PackedRun(
            log="",
            mode=log.header["mode"],
            backend=log.header["backend"],
            build={key: value for key in _BUILD if (value := log.header.get(key)) is not None},
            schema=self._schemas.index(schema),
            deployment=None if origin.deployment is None else self._index(origin.deployment),
            no_replay=origin.remark if origin.deployment is None else why,
        )

    def manifest(self) -> Manifest:
        name = self.contents.name
        home = self._folder.parent
        audits = {path: audit_within(path, home) for path in self._stored if path.name == "ledger.jsonl"}
        gaps = [problem for found in audits.values() for problem in found.problems]
        gaps += [
            f"{name(path)}: run {found.standing.last_run} is not over"
            for path, found in audits.items()
            if found.standing.open_run is not None
        ]
        absent = sorted({asset for _, named in self._deployments.values() for asset in named.absent})
        notes = []
        if absent:
            notes.append(f"{len(absent)} meshes or other assets were not found, such as {absent[0]}")
        if further := ", ".join(self._present.settings.policies):
            notes.append(f"the runs of its further policies ({further}) are not here. Pack each as FILE:NAME")
        checks = [path for path in self._stored if path.parent == self._checks and path.suffix == ".json"]
        return Manifest(
            version=VERSION,
            name=self._present.settings.name,
            packed_by=f"sim2real_ros {__version__}",
            deployment_file=self.contents.name_beside(self._present.path),
            deployments=tuple(self._packed(*pair) for pair in self._deployments.values()),
            ledgers=tuple(
                PackedLedger(name(path), ledger_head(found), found.standing.clearance.label)
                for path, found in audits.items()
            ),
            checks=tuple(map(self._check, checks)),
            runs=tuple(dataclasses.replace(run, log=name(path)) for path, run in self.runs.items()),
            schemas=tuple(self._schemas),
            gaps=(*gaps, *self._sentences(self._gaps)),
            notes=(*notes, *self._sentences(self._notes)),
            files={},
        )

    def _index(self, deployment: Deployment) -> int:
        """Return a deployment's place in the manifest, and add it with its files if it is new."""
        settings = deployment.settings
        files = [
            place_of(path) for path in (deployment.path, settings.policy.model, settings.robot.description)
        ]
        key = repr([deployment.text, deployment.backend, files])
        if key not in self._deployments:
            named = named_files(deployment)
            self.contents.add([*named.settings.values(), *named.plugins, *named.others])
            self._deployments[key] = deployment, named
        return list(self._deployments).index(key)

    def _packed(self, deployment: Deployment, named: NamedFiles) -> PackedDeployment:
        policy = deployment.settings.policy
        files = {setting: self.contents.name_beside(path) for setting, path in named.settings.items()}
        if named.flat is not None:
            files[DESCRIPTION] = self.contents.add_flat(named.settings[DESCRIPTION], named.flat)
        return PackedDeployment(
            fingerprint=fingerprint(deployment).value,
            backend=deployment.backend,
            files=files,
            plugins=tuple(map(self.contents.name_beside, named.plugins)),
            period=policy.period,
            history=dataclasses.asdict(policy.history),
            observations=tuple(
                {"term": term.term, "history": term.history or policy.history.length}
                for term in policy.observations
            ),
        )

    def _check(self, path: Path) -> PackedCheck:
        name, _, portable_fingerprint = path.stem.rpartition("-")
        check = read_check(self._checks, name, portable_fingerprint)
        seed = check.details.get("seed")
        priors = check.details.get("priors")
        return PackedCheck(self.contents.name(path), name, check.passed, check.summary, seed, priors)

    def _sentences(self, remarks: dict[str, list[Path]]) -> list[str]:
        sentences = []
        for remark, logs in remarks.items():
            subject = self.contents.name(logs[0])
            if len(logs) > 1:
                subject += f" and {len(logs) - 1} more"
            sentences.append(f"{subject}: {remark}")
        return sentences


def _why_no_replay(log: RunLog) -> str | None:
    """Return why a log cannot be replayed, or None.

    Such a run has failed its gate already, so it is history and not a gap.
    """
    if not log.has_work:
        return log.why_empty()
    lost = [
        f"{count} {what}"
        for what, count in log.losses.items()
        if what.endswith(("records", "events", "frames"))
    ]
    return f"its log lost {', '.join(lost)}" if lost else None
