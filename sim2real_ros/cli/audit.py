"""Verify a ledger's hash chain, signatures and logs, and print its history."""

from __future__ import annotations

import argparse
from datetime import datetime, timezone
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_home_argument
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.deployment.storage import Storage, default_home
from sim2real_ros.examples import example_path
from sim2real_ros.gates.audit import Audit, audit
from sim2real_ros.gates.history import describe
from sim2real_ros.inputs import yaml_file
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import read_text
from sim2real_ros.inputs.text import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "a ledger, a folder above some, or a deployment file (default: every ledger in the home folder)"
    parser.add_argument("what", nargs="?", type=example_path, help=text)
    add_home_argument(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    audits = {path: audit(path) for path in _ledgers(args.what, args.home)}
    passed = not any(found.problems for found in audits.values())
    if args.json:
        print_json({"passed": passed, "ledgers": [_as_json(path, found) for path, found in audits.items()]})
        return 0 if passed else 1
    for path, found in audits.items():
        print(one_line(str(path)))
        print_table(
            (f"  {datetime.fromtimestamp(e['time'], timezone.utc):%Y-%m-%d %H:%M:%S}Z", describe(e))
            for e in found.entries
        )
        print_table(
            [*(("note:", text) for text in found.notes), *(("FAILED:", text) for text in found.problems)]
        )
        if not found.problems and found.entries:
            print(
                f"Verified. The clearance is {found.standing.clearance.label}. Head: {found.entries[-1]['hash']}"
            )
    return 0 if passed else 1


def _ledgers(what: Path | None, home: Path | None) -> list[Path]:
    what = what or home or default_home()
    if what.suffix in (".yaml", ".yml"):
        what = Storage.of(
            home, parse_settings(read_text(what, yaml_file.MAX_BYTES), what).name, "any"
        ).folder.parent
    found = (
        [what]
        if what.is_file()
        else sorted(path for depth in range(3) for path in what.glob("*/" * depth + "ledger.jsonl"))
    )
    if not found:
        raise Where(what).error("holds no ledger")
    return found


def _as_json(path: Path, found: Audit) -> dict[str, object]:
    return {
        "path": path,
        "clearance": None if found.problems else found.standing.clearance.label,
        "problems": found.problems,
        "notes": found.notes,
        "entries": found.entries,
    }
