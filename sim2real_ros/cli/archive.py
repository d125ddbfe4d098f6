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
    add_plugin_argument,
    deployment_from,
    use_plugins,
)
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table, progress
from sim2real_ros.inputs.files import MEGABYTE, sha256
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.archive.judging import archive_problems
from sim2real_ros.lab.archive.manifest import Manifest
from sim2real_ros.lab.archive.packing import pack
from sim2real_ros.lab.archive.replaying import ReplayedRun, replay_runs
from sim2real_ros.lab.archive.sealed_zip import Damaged
from sim2real_ros.lab.archive.unpacking import Unpacked, opened, unpack

_READING = {
    "verify": "Check every byte, and audit the ledgers against their logs.",
    "replay": "Verify, then replay every run and compare bit for bit.",
    "unpack": "Verify, then write the files to a new folder.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real archive`."""
    actions = parser.add_subparsers(dest="action", required=True)
    text = "Write a deployment's campaign to a new file."
    _add_pack_arguments(actions.add_parser("pack", help=text, description=text, allow_abbrev=False))
    for name, text in _READING.items():
        _add_reading_arguments(actions.add_parser(name, help=text, description=text, allow_abbrev=False))
    actions.choices["unpack"].add_argument("folder", type=Path, help="A new folder for the files.")
    add_plugin_argument(
        actions.choices["replay"],
        "Load observation terms from this file. Those in the archive are never loaded.",
    )


def run(args: argparse.Namespace) -> int:
    """Pack or read an archive. Return 1 if it is damaged, has gaps, or does not replay."""
    if args.action == "pack":
        manifest = pack(deployment_from(args), args.output, args.home, args.add, args.partial, progress)
        return _report(args, manifest, sha256(args.output), f"Packed into {args.output}.")
    try:
        if args.action == "unpack":
            found = unpack(args.archive, args.folder, args.sha256)
            return _report(args, found.manifest, found.sha256, f"Verified, and unpacked into {args.folder}.")
        with opened(args.archive, args.sha256) as found:
            if args.action == "replay":
                return _replay(args, found)
            return _report(args, found.manifest, found.sha256, "Verified.")
    except Damaged as damage:
        if args.json:
            print_json({"passed": False, "problems": [str(damage)]})
        else:
            print(one_line(f"FAILED: {damage}"))
        return 1


def _add_pack_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser, hardware=True)
    add_home_argument(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="ZIP", help="Write the archive to this new file.")
    add(
        "--add",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="Also pack these files or folders, such as priors, other logs, reports or earlier policies.",
    )
    add("--partial", action="store_true", help="Pack it even if evidence is missing.")
    add_json_flag(parser)


def _add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("archive", type=Path, help="The archive's file.")
    add("--sha256", type=_digest, help="Fail unless the archive has this digest, which `pack` printed.")
    add("--partial", action="store_true", help="Accept an archive that was packed as partial.")
    add_json_flag(parser)


def _replay(args: argparse.Namespace, found: Unpacked) -> int:
    use_plugins(args)
    replays = []
    for replay in replay_runs(found):
        replays.append(replay)
        progress(f"run {len(replays)} of {len(found.manifest.runs)}")
    identical = sum(replay.identical is True for replay in replays)
    verdict = f"Verified. {identical} of {len(replays)} runs replayed, each identical bit for bit."
    return _report(args, found.manifest, found.sha256, verdict, replays)


def _report(
    args: argparse.Namespace,
    manifest: Manifest,
    digest: str,
    verdict: str,
    replays: list[ReplayedRun] | None = None,
) -> int:
    """Print what the archive holds, and then `verdict` unless it has problems."""
    problems = archive_problems(manifest, replays, args.partial)
    if args.json:
        result: dict[str, Any] = {"passed": not problems, "problems": problems, "sha256": digest}
        if replays is not None:
            result["replays"] = [dataclasses.asdict(replay) for replay in replays]
        result["manifest"] = dataclasses.asdict(manifest)
        print_json(result)
    else:
        rows = _summary(manifest, digest)
        if replays is not None:
            cycles = sum(replay.cycles for replay in replays)
            steps = sum(replay.steps for replay in replays)
            rows.append(("compared", f"{cycles} policy cycles, {steps} supervisor steps"))
        print_table(rows + labelled("FAILED", problems))
        if not problems:
            print(one_line(verdict))
    return 1 if problems else 0


def _summary(manifest: Manifest, digest: str) -> list[tuple[str, str]]:
    size = sum(file.size for file in manifest.files.values()) / MEGABYTE
    contents = f"{len(manifest.runs)} runs, {len(manifest.files)} files, {size:.1f} MB"
    rows = [("campaign", f"{manifest.name}: {contents}")]
    for ledger in manifest.ledgers:
        rows.append(("ledger", f"{ledger.file}: cleared for {ledger.clearance}"))
    for check in manifest.checks:
        rows.append(("check", f"{check.name}: {'passed' if check.passed else 'failed'}, in {check.file}"))
    for packed in manifest.runs:
        if packed.no_replay and packed.deployment is not None:
            rows.append(("no replay", f"{packed.log}: {packed.no_replay}"))
    return [*rows, *labelled("note", manifest.notes), *labelled("gap", manifest.gaps), ("sha256", digest)]


def _digest(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not 64 hexadecimal digits")
    return text
