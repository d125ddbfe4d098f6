"""Time `sim2real demo` beside the demo of an earlier release, which it takes from git history.

Run `python -m benchmarks.demo` from the repository's root, on an idle computer. The two demos run one after the
other, in this Python environment. It exits 1 if ours takes more than half as long, and 2 if either cannot run.
"""

from __future__ import annotations

import argparse
import compileall
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "5c1e1dc"
TARGET = 0.5  # the most that our time may be, as a share of the release's


@dataclass(frozen=True)
class Timing:
    """How long one demo took."""

    wall: float  # s
    processor: float  # s, summed over its processes


def extract_release(commit: str, folder: Path) -> Path:
    """Write the package as it was at `commit` into a new folder inside `folder`, and return that."""
    archive = folder / "release.tar"
    tree = folder / "release"
    _run(["git", "archive", "--output", str(archive), commit, "sim2real_ros"], ROOT)
    shutil.unpack_archive(archive, tree)
    return tree


def time_demo(tree: Path, output: Path) -> Timing:
    """Run the demo of the package in `tree`, with its results in `output`, and return how long it took."""
    compileall.compile_dir(tree / "sim2real_ros", quiet=1)  # so that neither demo is timed compiling
    processor_before = _processor_seconds()
    began = time.monotonic()
    _run([sys.executable, "-m", "sim2real_ros", "demo", "--output", str(output)], tree)
    return Timing(time.monotonic() - began, _processor_seconds() - processor_before)


def _run(command: list[str], tree: Path) -> None:
    """Run a command in `tree`, whose package it and its children then import ahead of any installed one."""
    search_path = [str(tree), os.environ.get("PYTHONPATH", "")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True, check=True)


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _print_row(name: str, timing: Timing) -> None:
    print(f"| {name} | {timing.wall:.1f} | {timing.processor:.1f} |", flush=True)


def main() -> int:
    """Print both times and their ratio, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.demo", description=__doc__)
    parser.add_argument(
        "--release", default=RELEASE, help="The commit to compare with (default: %(default)s)."
    )
    release = parser.parse_args().release
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            release_tree = extract_release(release, folder)
            print("| Demo | Wall time (s) | Processor time (s) |\n|---|---|---|", flush=True)
            ours = time_demo(ROOT, folder / "runs")
            _print_row("This checkout", ours)
            theirs = time_demo(release_tree, folder / "runs")
            _print_row(f"Release {release}", theirs)
    except subprocess.CalledProcessError as error:
        print(f"error: `{' '.join(error.cmd)}` failed.\n{error.stdout}{error.stderr}", file=sys.stderr)
        return 2
    ratio = ours.wall / theirs.wall
    met = ratio <= TARGET
    print(
        f"\nThe ratio of wall times is {ratio:.2f}. The target of {TARGET} is {'met' if met else 'missed'}."
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
