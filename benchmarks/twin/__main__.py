"""Reproduce the table in docs/reference/benchmarks.md. Exits 1 if a target is missed, or a row cannot be measured.

Each row is kept as soon as it is measured. A later run measures only what is missing, unless the code has changed.
"""

import argparse
import functools
import sys
from pathlib import Path

from benchmarks.twin import planted, real, scale, sysid, xl330
from benchmarks.twin.results import ROOT, Results

# Name, test, target, and a function of the data folder.
ROWS = (
    (
        "attribution",
        "Injected faults, named",
        "right cause first in ≥ 90%; a cause on ≤ 5% of clean logs",
        lambda data: planted.attribution(),
    ),
    (
        "parameters",
        "Injected faults, measured",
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


def main(arguments=None):
    """Print the table, measuring the rows that are not kept, and return the exit code."""
    names = [row[0] for row in ROWS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.twin", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(names)} (default: all)")
    add("--data", type=Path, default=ROOT.parent / "shared/data", help="the folder of real logs and robots")
    add("--results", type=Path, default=ROOT / "build/figures", help="where each row is kept, as ROW.json")
    add("--again", action="store_true", help="measure even the rows that are kept")
    args = parser.parse_args(arguments)
    if unknown := set(args.rows) - set(names):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    results = Results(args.results)
    all_met = True
    print("| Test | Target | Measured | |\n|---|---|---|---|", flush=True)
    for name, test, target, measure in ROWS:
        if name not in (args.rows or names):
            continue
        result = None if args.again else results.kept(name)
        if result is None and (name in _SYNTHETIC or args.data.is_dir()):
            result = results.measure(name, functools.partial(measure, args.data))
        if result is None:
            cells = f"needs the real logs, and {args.data} is absent | **not measured**"
        else:
            cells = f"{result['measured']} | {'met' if result['met'] else '**missed**'}"
        print(f"| {test} | {target} | {cells} |", flush=True)
        if result is None or not result["met"]:
            all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
