"""Reproduce the stress, training and delay figures in docs/reference/benchmarks.md. Exits 1 if one falls short."""

import argparse
import sys
from pathlib import Path

from benchmarks.transfer import comparison, delay, ppo, speed, swap

FIGURES = {
    "speed": lambda args: speed.per_core(args.data),
    "workers": lambda args: speed.two_workers(args.data),
    "comparison": lambda args: comparison.comparison(args.output, args.seeds),
    "delay": lambda args: delay.go1_delay(args.data, args.output),
    "delay-g1": lambda args: delay.g1_delay(args.data, args.output),
    "swap": lambda args: swap.swap(args.output, args.seeds),
    "ppo": lambda args: ppo.against_imitation(args.data, args.output, args.seeds),
}


def main():
    """Measure the figures that the command line names, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transfer", description=__doc__)
    parser.add_argument("figures", nargs="+", choices=FIGURES)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    parser.add_argument("--seeds", type=int, default=5, help="of training (default: 5)")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs/comparison"),
        help="keeps what is trained, for the next run (default: %(default)s)",
    )
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("an interval needs two --seeds or more")
    if not args.data.is_dir() and {"speed", "workers", "ppo", "delay", "delay-g1"} & set(args.figures):
        parser.error(f"{args.data} is absent, and holds the Go1. Give --data.")
    met = [FIGURES[name](args) for name in args.figures]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
