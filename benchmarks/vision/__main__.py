"""Compare ways to close the visual gap, by their error on photographs that no step of training has seen.

Each model is one `sim2real train vision` command with its defaults. Finished models are kept, so a run resumes.
"""

from __future__ import annotations

import argparse
import json
import resource
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.vision.domrand import IMAGES, OUT_OF_VIEW, TASK, prepare

# By name: the row's title, the model that it goes on from, and its flags.
ROWS = {
    "plain": ("No randomization", None, ["--no-randomization"]),
    "randomized": ("Randomization", None, []),
    "longer": (
        "… and the same further steps, unaligned",
        "randomized",
        ["--real", "development", "--align-weight", "0"],
    ),
    "dann": ("… and DANN", "randomized", ["--real", "development", "--align", "dann"]),
    "mmd": ("… and MMD", "randomized", ["--real", "development", "--align", "mmd"]),
    "tuned": ("… and fine-tuning", "randomized", ["--labels", "development.csv"]),
}


def measure(folder: Path, row: str, seed: int) -> dict[str, Any]:
    """Return the command's JSON for one model, with the CPU-seconds of it and of the model that it goes on from."""
    kept = folder / f"{row}-{seed}.json"
    if kept.exists():
        return json.loads(kept.read_text(encoding="utf-8"))
    _, base, flags = ROWS[row]
    source = ["scene/lbr4_reflex.xml", *TASK] if base is None else [f"{base}-{seed}"]
    seconds = 0.0 if base is None else measure(folder, base, seed)["seconds"]
    command = [sys.executable, "-m", "sim2real_ros", "train", "vision", *source, *flags]
    command += ["--score", "scoring.csv", "--seed", str(seed), "-o", f"{row}-{seed}", "--json"]
    print(f"{row}, seed {seed}", file=sys.stderr, flush=True)
    start = _children_seconds()
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout) | {"seconds": seconds + _children_seconds() - start}
    kept.write_text(json.dumps(result, indent=1), encoding="utf-8")
    return result


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _table_row(title: str, results: list[dict[str, Any]]) -> str:
    every = [[100 * each["error"] for each in result["predictions"]] for result in results]
    in_view = [
        [100 * each["error"] for each in result["predictions"] if Path(each["image"]).name != OUT_OF_VIEW]
        for result in results
    ]
    unsure = sum(result["on_real"]["unsure"] for result in results)
    cells = [
        title,
        _over_seeds(every),
        _over_seeds(in_view),
        f"{max(map(max, in_view)):.1f}",
        f"{unsure} of {sum(map(len, every))}",
        f"{100 * statistics.mean(result['on_renders']['mean'] for result in results):.1f}",
        f"{statistics.mean(result['seconds'] for result in results) / 60:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def _over_seeds(errors: list[list[float]]) -> str:
    means = [statistics.mean(each) for each in errors]
    return f"{statistics.mean(means):.1f} ({', '.join(f'{mean:.1f}' for mean in means)})"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.vision", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="the rows to measure (default: all)")
    add("--seeds", type=int, default=3, help="how many (default: 3)")
    add("--images", type=Path, default=IMAGES, help="the folder that holds real/ and scene/")
    add("--results", type=Path, default=Path("build/vision"), help="where the models are kept")
    args = parser.parse_args()
    if not (args.images / "scene").is_dir():
        parser.error(f"{args.images} holds no scene/")
    prepare(args.images, args.results)
    print("| Method | All photographs | Cube in view | Worst in view | Unsure | Own renders | CPU-minutes |")
    print("|---|---|---|---|---|---|---|")
    for row in args.rows:
        results = [measure(args.results, row, seed) for seed in range(args.seeds)]
        print(_table_row(ROWS[row][0], results), flush=True)


if __name__ == "__main__":
    main()
