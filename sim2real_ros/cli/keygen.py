"""Make an operator's key, for signed approvals and starts.

If $SIM2REAL_KEY_PASSPHRASE is set, the key is locked with it, and needs it again to sign.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.gates.signing import make_key


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real keygen`."""
    parser.add_argument("file", type=Path, help="A new file for the private key.")


def run(args: argparse.Namespace) -> int:
    """Write the private key, and print the public one."""
    public = make_key(args.file)
    progress(f"Keep {args.file} to yourself. Put this public key, in quotes, under gates.approval.keys:")
    print(public)
    return 0
