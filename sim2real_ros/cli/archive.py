"""Pack a campaign into one file, and verify, replay or unpack it anywhere.

An archive holds the ledgers, logs and checks of a deployment, and every file that the deployment names.
"""

from __future__ import annotations

import argparse
import dataclasses
import re
from pathlib import Path
from typing import Any

from sim2real_ros.cli.flags.deployment import (
    add_deployment_arguments,
    add_home_argument,
    deployment_from,
    use_plugins,
)
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.files import MEGABYTE, sha256
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.archive.manifest import Manifest
from sim2real_ros.lab.archive.packing import pack
from sim2real_ros.lab.archive.replaying import ReplayedRun, replay_runs
from sim2real_ros.lab.archive.sealed_zip import Damaged
from sim2real_ros.lab.archive.unpacking import opened, unpack

_READING = {
    "verify": "check every byte, and audit the ledgers against their logs",
    "replay": "verify, then replay every run and compare bit for bit",
    "unpack": "verify, then write the files to a new folder",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    packing = actions.add_parser(
        "pack", help="write a deployment's campaign to a new file", allow_abbrev=False
    )
    add_deployment_arguments(packing, hardware=True)
    add_home_argument(packing)
    packing.add_argument("-o", "--output", type=Path, required=True, metavar="ZIP")
    text = "more files or folders: priors, other logs, reports, earlier policies"
    packing.add_argument(
        "--add", type=Path, nargs="+", action="extend", default=[], metavar="PATH", help=text
    )
    packing.add_argument("--partial", action="store_true", help="pack it even if evidence is missing")
    add_json_flag(packing)
    for name, text in _READING.items():
        reading = actions.add_parser(name, help=text, allow_abbrev=False)
        reading.add_argument("archive", type=Path)
        reading.add_argument("--sha256", type=_digest, help="what `pack` printed; fail on any other archive")
        reading.add_argument(
            "--partial", action="store_true", help="pass an archive that was packed as partial"
        )
        add_json_flag(reading)
    actions.choices["unpack"].add_argument("folder", type=Path)
    text = "load these observation terms; those in the archive are never loaded"
    actions.choices["replay"].add_argument(
        "--plugin", type=Path, action="append", default=[], metavar="PY", help=text
    )


def run(args: argparse.Namespace) -> int:
    if args.action == "pack":
        manifest = pack(deployment_from(args), args.output, args.home, args.add, args.partial, progress)
        return _report(args, manifest, sha256(args.output), f"Packed into {args.output}.")
    try:
        if args.action == "unpack":
            found = unpack(args.archive, args.folder, args.sha256)
            return _report(args, found.manifest, found.sha256, f"Verified, and unpacked into {args.folder}.")
        with opened(args.archive, args.sha256) as found:
            if args.action == "verify":
                return _report(args, found.manifest, found.sha256, "Verified.")
            use_plugins(args)
            runs = []
            for replayed in replay_runs(found):
                runs.append(replayed)
                progress(f"run {len(runs)} of {len(found.manifest.runs)}")
            same = sum(replayed.identical is True for replayed in runs)
            verdict = f"Verified. {same} of {len(runs)} runs replayed, each identical bit for bit."
            return _report(args, found.manifest, found.sha256, verdict, runs)
    except Damaged as damage:
        if args.json:
            print_json({"passed": False, "problems": [str(damage)]})
        else:
            print(one_line(f"FAILED: {damage}"))
        return 1


def _report(
    args: argparse.Namespace,
    manifest: Manifest,
    digest: str,
    verdict: str,
    runs: list[ReplayedRun] | None = None,
) -> int:
    problems = [
        f"{replayed.log}: {replayed.remark}" for replayed in runs or () if replayed.identical is False
    ]
    if runs is not None and all(replayed.identical is None for replayed in runs):
        problems.append("None of its runs can be replayed.")
    if manifest.gaps and not args.partial:
        problems.append("It is intact, but was packed with gaps. Accept them with --partial.")
    if args.json:
        replays: dict[str, Any] = {} if runs is None else {"replays": [dataclasses.asdict(r) for r in runs]}
        print_json(
            {
                "passed": not problems,
                "problems": problems,
                "sha256": digest,
                **replays,
                "manifest": dataclasses.asdict(manifest),
            }
        )
    else:
        rows = _summary(manifest, digest)
        if runs is not None:
            cycles = sum(r.cycles for r in runs)
            steps = sum(r.steps for r in runs)
            rows.append(("compared", f"{cycles} policy cycles, {steps} supervisor steps"))
        print_table([*rows, *(("FAILED", problem) for problem in problems)])
        if not problems:
            print(one_line(verdict))
    return 1 if problems else 0


def _summary(manifest: Manifest, digest: str) -> list[tuple[str, str]]:
    size = sum(file.size for file in manifest.files.values()) / MEGABYTE
    return [
        (
            "campaign",
            f"{manifest.name}: {len(manifest.runs)} runs, {len(manifest.files)} files, {size:.1f} MB",
        ),
        *(("ledger", f"{ledger.file}: cleared for {ledger.clearance}") for ledger in manifest.ledgers),
        *(("check", f"{check.name}: {'passed' if check.passed else 'failed'}") for check in manifest.checks),
        *(
            ("no replay", f"{run.log}: {run.no_replay}")
            for run in manifest.runs
            if run.no_replay and run.deployment is not None
        ),
        *(("note", note) for note in manifest.notes),
        *(("gap", gap) for gap in manifest.gaps),
        ("sha256", digest),
    ]


def _digest(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not 64 hexadecimal digits")
    return text
