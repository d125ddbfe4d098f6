"""Time `sim2real demo` beside the demo of an earlier release, which it takes from git history.

Run `python -m benchmarks.demo` from the repository's root, on an idle computer. The two demos run one after the
other, in this Python environment. It exits 1 if ours takes more than half as long, and 2 if either cannot run.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.release import (
    ROOT,
    add_release_argument,
    extract_release,
    print_failure,
    print_header,
    print_row,
    time_command,
)

TARGET = 0.5  # the most that our time may be, as a share of the release's


def main() -> int:
    """Print both times and their ratio, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.demo", description=__doc__)
    add_release_argument(parser)
    release = parser.parse_args().release
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            release_tree = extract_release(release, folder)
            demo = ["demo", "--output", str(folder / "runs")]
            print_header("Demo")
            ours = time_command(ROOT, demo)
            print_row("This checkout", ours)
            theirs = time_command(release_tree, demo)
            print_row(f"Release {release}", theirs)
    except subprocess.CalledProcessError as error:
        print_failure(error)
        return 2
    ratio = ours.wall / theirs.wall
    met = ratio <= TARGET
    print(
        f"\nThe ratio of wall times is {ratio:.2f}. The target of {TARGET} is {'met' if met else 'missed'}."
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
