"""Reproduce the table in docs/reference/benchmarks.md. Exits 1 if a target is missed, or a row cannot be measured.

Each row is kept as soon as it is measured. A later run measures only what is missing, unless the code has changed.
"""

import argparse
import functools
import json
import sys
from pathlib import Path

from benchmarks.twin import (
    halves,
    lacking,
    mechanisms,
    planted,
    real,
    scale,
    sealed,
    sysid,
    three,
    walking,
    xl330,
)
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
    (
        "mechanisms",
        "Faults of wiring, load, control and surroundings",
        "right cause first in ≥ 90%",
        lambda data: mechanisms.mechanisms(),
    ),
    ("lacking", "Faults that the twin lacks", "a false cause in ≤ 5%", lambda data: lacking.lacking()),
    ("sealed", "Other such faults, not tuned on", "a false cause in ≤ 5%", lambda data: sealed.sealed()),
    ("three", "Three faults at once", "≥ 90% of them named", lambda data: three.three()),
    ("go2", "Real Go2, second half", "≤ 20 mrad", real.go2),
    ("so101", "Real SO-101, other motions", "at least 50% below the stock model", real.so101),
    ("xl330", "Real XL330, one gain held out", "no worse than BAM's Coulomb-viscous fit", xl330.xl330),
    ("tx40", "Real TX40, joint 1 friction", "within 15% of the published values", real.tx40),
    ("halves", "Real logs, fitted in two halves", "≥ 90% of the determined values agree", halves.halves),
    (
        "sysid",
        "Beside `mujoco.sysid`",
        "held-out error no worse, in at most half the time",
        sysid.beside_sysid,
    ),
    (
        "walking",
        "Go1 and G1 walking in Gazebo, with no odometry",
        "payload within 15%, gains within 10%, delay within 2 ms; a cause on ≤ 10% of clean logs",
        walking.walking,
    ),
    ("scale", "One hour, 12 joints, 500 Hz", "`gap` under 2 GB; time linear in length", scale.long_log),
)
# The rows that can be measured on any range of seeds.
_SEEDED = {
    "mechanisms": mechanisms.mechanisms,
    "lacking": lacking.lacking,
    "sealed": sealed.sealed,
    "three": three.three,
}
_SYNTHETIC = ("attribution", "parameters", *_SEEDED)


def seed_range(text):
    """Return the seeds that FIRST:END or FIRST:END:STEP stands for. END is left out."""
    seeds = range(*map(int, text.split(":")))
    if ":" not in text or not seeds:
        raise ValueError(text)
    return seeds


def _print_part(name, seeds):
    """Measure a row on these seeds, print its figure and its misses, and return whether it met its target."""
    result = _SEEDED[name](seeds)
    print(f"{name}: {result['measured']}")
    for miss in result["misses"]:
        print(json.dumps(miss, ensure_ascii=False, default=lambda numpy_scalar: numpy_scalar.item()))
    return result["met"]


def main(arguments=None):
    """Print the table, measuring the rows that are not kept, and return the exit code."""
    names = [row[0] for row in ROWS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.twin", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(names)} (default: all)")
    add("--data", type=Path, default=ROOT.parent / "shared/data", help="the folder of real logs and robots")
    add("--results", type=Path, default=ROOT / "build/figures", help="where each row is kept, as ROW.json")
    add("--again", action="store_true", help="measure even the rows that are kept")
    add(
        "--seeds",
        type=seed_range,
        metavar="FIRST:END",
        help="measure on these seeds, print the misses and keep nothing",
    )
    args = parser.parse_args(arguments)
    if unknown := set(args.rows) - set(names):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    if args.seeds:
        if not args.rows or set(args.rows) - set(_SEEDED):
            parser.error(f"--seeds needs rows from: {', '.join(_SEEDED)}")
        met = [_print_part(name, args.seeds) for name in args.rows]
        return 0 if all(met) else 1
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
