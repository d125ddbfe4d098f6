"""Time a command of this checkout, or of an earlier release, which is taken from git history."""

from __future__ import annotations

import argparse
import compileall
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "5c1e1dc"


@dataclass(frozen=True)
class Timing:
    """How long a command took."""

    wall: float  # s
    processor: float  # s, summed over its processes

    def __add__(self, other: Timing) -> Timing:
        return Timing(self.wall + other.wall, self.processor + other.processor)


def add_release_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--release`."""
    parser.add_argument(
        "--release", default=RELEASE, help="The commit to compare with (default: %(default)s)."
    )


def extract_release(commit: str, folder: Path) -> Path:
    """Write the package and `config/` as they were at `commit` into a new folder inside `folder`, and return that."""
    archive = folder / "release.tar"
    tree = folder / "release"
    _run(["git", "archive", "--output", str(archive), commit, "sim2real_ros", "config"], ROOT)
    shutil.unpack_archive(archive, tree)
    return tree


def time_command(tree: Path, words: Sequence[str]) -> Timing:
    """Run `sim2real WORDS` of the package in `tree`, from that folder, and return how long it took.

    Raise CalledProcessError unless it exits 0.
    """
    compileall.compile_dir(tree / "sim2real_ros", quiet=1)  # so that no command is timed compiling
    processor_before = _processor_seconds()
    began = time.monotonic()
    _run([sys.executable, "-m", "sim2real_ros", *words], tree)
    return Timing(time.monotonic() - began, _processor_seconds() - processor_before)


def print_header(title: str) -> None:
    """Print the head of a table of timings, whose first column has this title."""
    print(f"| {title} | Wall time (s) | Processor time (s) |\n|---|---|---|", flush=True)


def print_row(name: str, timing: Timing) -> None:
    """Print one row of that table."""
    print(f"| {name} | {timing.wall:.1f} | {timing.processor:.1f} |", flush=True)


def print_failure(error: subprocess.CalledProcessError) -> None:
    """Print a command that failed, with its output."""
    print(f"error: `{' '.join(error.cmd)}` failed.\n{error.stdout}{error.stderr}", file=sys.stderr)


def _run(command: list[str], tree: Path) -> None:
    """Run a command in `tree`, whose package it and its children then import ahead of any installed one."""
    search_path = [str(tree), os.environ.get("PYTHONPATH", "")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True, check=True)


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
