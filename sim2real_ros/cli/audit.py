"""Verify a ledger's hash chain, signatures and logs, and print its history."""

from __future__ import annotations

import argparse
from datetime import datetime, timezone
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_home_argument
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.deployment.storage import Storage, default_home
from sim2real_ros.examples import example_path
from sim2real_ros.gates.audit import Audit, audit
from sim2real_ros.gates.history import describe
from sim2real_ros.inputs import yaml_file
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import read_text
from sim2real_ros.inputs.text import one_line

_LEDGER_PATTERNS = ("ledger.jsonl", "*/ledger.jsonl", "*/*/ledger.jsonl")  # as deep as in a home folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real audit`."""
    parser.add_argument(
        "what",
        nargs="?",
        type=example_path,
        help="A ledger, a folder above some, or a deployment file (default: every ledger in the home folder).",
    )
    add_home_argument(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Audit each ledger. Return 1 if any has a problem."""
    audits = {path: audit(path) for path in _ledgers(args.what, args.home)}
    passed = not any(found.problems for found in audits.values())
    if args.json:
        print_json({"passed": passed, "ledgers": [_as_json(path, found) for path, found in audits.items()]})
    else:
        for path, found in audits.items():
            _print(path, found)
    return 0 if passed else 1


def _ledgers(what: Path | None, home: Path | None) -> list[Path]:
    """Return the ledgers that the argument `what` stands for."""
    what = what or home or default_home()
    if what.suffix in (".yaml", ".yml"):
        name = parse_settings(read_text(what, yaml_file.MAX_BYTES), what).name
        what = Storage.of(home, name, "any").folder.parent  # above those of all its back ends
    if what.is_file():
        return [what]
    found = sorted(path for pattern in _LEDGER_PATTERNS for path in what.glob(pattern))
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


def _print(path: Path, found: Audit) -> None:
    print(one_line(str(path)))
    history = []
    for entry in found.entries:
        when = datetime.fromtimestamp(entry["time"], timezone.utc)
        history.append((f"  {when:%Y-%m-%d %H:%M:%S}Z", describe(entry)))
    print_table(history)
    print_table(labelled("note:", found.notes) + labelled("FAILED:", found.problems))
    if found.entries and not found.problems:
        head = found.entries[-1]["hash"]
        print(f"Verified. The clearance is {found.standing.clearance.label}. Head: {head}")
