"""Reproduce the table in docs/identification-figures.md. Exits 1 if a target is missed."""

import argparse
import json
import sys
import time
from pathlib import Path

from benchmarks.twin import planted, real, scale, sysid, xl330

# Name, test, target, and a function of the data folder.
ROWS = (
    (
        "attribution",
        "Planted causes",
        "right cause first in ≥ 90%; a cause on ≤ 5% of clean logs",
        lambda data: planted.attribution(),
    ),
    (
        "parameters",
        "Planted parameters",
        "delay within 1 ms, others within 10%; intervals cover ≥ 88%",
        lambda data: planted.parameters(),
    ),
    ("go2", "Real Go2, second half", "≤ 20 mrad", real.go2),
    ("so101", "Real SO-101, other motions", "at least 50% below the stock model", real.so101),
    ("xl330", "Real XL330, one gain held out", "no worse than BAM's Coulomb-viscous fit", xl330.xl330),
    ("tx40", "Real TX40, joint 1 friction", "within 15% of the published values", real.tx40),
    (
        "sysid",
        "Beside `mujoco.sysid`",
        "held-out error no worse, in at most half the time",
        sysid.beside_sysid,
    ),
    ("scale", "One hour, 12 joints, 500 Hz", "`gap` under 2 GB; time linear in length", scale.long_log),
)
_SYNTHETIC = ("attribution", "parameters")


def main():
    names = [row[0] for row in ROWS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.twin", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(names)} (default: all)")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    parser.add_argument("--details", type=Path, metavar="JSON", help="write every miss and fitted value here")
    args = parser.parse_args()
    chosen = args.rows or names
    if unknown := set(chosen) - set(names):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    if not args.data.is_dir() and set(chosen) - set(_SYNTHETIC):
        parser.error(f"{args.data} is absent. Give --data, or choose only: {' '.join(_SYNTHETIC)}")
    print("| Test | Target | Measured | |\n|---|---|---|---|")
    results = {}
    for name, test, target, measure in ROWS:
        if name in chosen:
            began = time.process_time()
            results[name] = result = measure(args.data)
            result["cpu_seconds"] = time.process_time() - began
            print(
                f"| {test} | {target} | {result['measured']} | {'met' if result['met'] else '**missed**'} |",
                flush=True,
            )
            if args.details:
                args.details.write_text(json.dumps(results, indent=1, default=lambda value: value.item()))
    return 0 if all(result["met"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
