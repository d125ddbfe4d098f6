"""Measure how well `sim2real distance` judges images.

    python -m benchmarks.visual_gap DOMRAND [planted] [verdicts] [lenses] [--mistakes] [--seed N]

DOMRAND is a folder that holds `real`, the photographs of matwilso/domrand, and `rendered`, its renders.
It needs the `vision` and `train` extras and OSMesa, and takes about five minutes.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.visual_gap import pictures, planted, verdicts

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("domrand", type=Path)
parser.add_argument("parts", nargs="*", default=["planted", "verdicts", "lenses"])
parser.add_argument("--mistakes", action="store_true", help="List each wrong verdict.")
parser.add_argument("--seed", type=int, default=2)
args = parser.parse_args()
if "planted" in args.parts:
    random = np.random.default_rng(args.seed)
    sources = {
        "photographs": pictures.folder(args.domrand / "real"),
        "randomized renders": pictures.folder(args.domrand / "rendered"),
        "scikit-learn's crops": pictures.sample_crops(random),
        "MuJoCo room": pictures.room(random),
        "MuJoCo room, depth": pictures.room(random, depth=True),
        "Matplotlib's crops": pictures.portrait_crops(random),
        "MuJoCo room, moving camera": pictures.room(random, shake=0.3),
        "MuJoCo room, moving camera, depth": pictures.room(random, depth=True, shake=0.3),
    }
    planted.print_scores(sources, random, args.mistakes)
if "verdicts" in args.parts:
    verdicts.print_verdicts(np.random.default_rng(args.seed))
if "lenses" in args.parts:
    verdicts.print_lenses(np.random.default_rng(args.seed))
