"""The flag that `demo` and `story` share."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_tour_folder_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--output`, the folder in which a tour makes its own."""
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs"),
        metavar="DIR",
        help="Keep the results in a new folder inside this one (default: ./runs).",
    )
