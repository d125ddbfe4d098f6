"""Measure the Fréchet distance and the MMD between two sets of feature vectors.

Each is a .npy array or a CSV file with a row of names, one sample to a row: observations, say, or an
encoder's features of simulated and real images.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.lab.figures.distances import frechet_distance, mmd, standardized
from sim2real_ros.lab.figures.features import read_feature_sets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real distance`."""
    parser.add_argument("features", type=Path, nargs=2, help="The two sets, each a .npy or CSV file.")
    parser.add_argument(
        "--standardize", action="store_true", help="Divide each feature by its standard deviation."
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Print the two distances."""
    first_file, second_file = args.features
    first, second = read_feature_sets(first_file, second_file, progress)
    if args.standardize:
        first, second = standardized(first, second)
    frechet = frechet_distance(first, second)
    discrepancy = mmd(first, second)
    if args.json:
        print_json({"frechet_distance": frechet, "mmd": discrepancy, "samples": [len(first), len(second)]})
    else:
        print_table([("Fréchet distance", f"{frechet:.5g}"), ("MMD²", f"{discrepancy:.5g}")])
    return 0
