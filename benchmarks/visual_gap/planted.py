"""Plant changes of random sizes, and count how many are named, missed and made up."""

import math
from collections import Counter, defaultdict

import numpy as np

from benchmarks.visual_gap.changes import as_jpeg, changed, changed_depths
from sim2real_ros.lab.visual_gap.differences import at_one_size, find_differences
from sim2real_ros.lab.visual_gap.framing import Lens

UNKNOWN = Lens(None, 4 / 3)
# For each property: the argument that plants it, the measure that should find it, and the ranges that it is drawn from.
COLOR = {
    "exposure": [("gain", "gain", 0.5, 0.8), ("gain", "gain", 1.25, 1.6)],
    "color": [("red", "red", 1.1, 1.25), ("blue", "blue", 0.75, 0.9), ("saturation", "saturation", 0.4, 0.7)],
    "blur": [("sigma", "sigma", 1, 3)],
    "noise": [("deviation", "added", 5, 15)],
    "field_of_view": [("zoom", "zoom_down", 1.1, 1.4)],
}
DEPTH = {
    "range": [("ratio", "ratio", 0.7, 0.85), ("ratio", "ratio", 1.15, 1.4)],
    "holes": [("share", "share", 0.05, 0.3)],
    "blur": [("sigma", "sigma", 1, 2)],
    "noise": [("deviation", "added", 0.008, 0.03)],
}
ADDED = ("sigma", "added", "share")  # the other measures are ratios
UNCHANGED = 6  # cases
EACH_ALONE = 3
TOGETHER = 9


def cases(kinds, random):
    """Yield the properties to change in each case: none, one, or two to four."""
    yield from [()] * UNCHANGED
    yield from [(name,) for name in kinds] * EACH_ALONE
    for _ in range(TOGETHER):
        yield tuple(random.choice(list(kinds), random.integers(2, 5), replace=False).tolist())


def two_sets(pictures, disjoint, random):
    """Return halves that share no picture, or one half twice. Half of the time both have noise of their own."""
    order = random.permutation(len(pictures))
    half = len(pictures) // 2
    sets = [[pictures[index] for index in part] for part in (order[:half], order[half * disjoint :][:half])]
    if random.random() < 0.5:
        return sets
    if pictures[0].ndim == 2:
        return [changed_depths(one, deviation=0.003, seed=seed) for seed, one in enumerate(sets, 1)]
    return [changed(one, deviation=3, seed=seed) for seed, one in enumerate(sets, 1)]


def score(pictures, disjoint, random):
    """Return the counts of outcomes, the relative errors of the sizes, and a line on each mistake."""
    is_depth = pictures[0].ndim == 2
    kinds = DEPTH if is_depth else COLOR
    counts = Counter()
    errors = defaultdict(list)
    mistakes = []
    for names in cases(kinds, random):
        drawn = {name: kinds[name][random.integers(len(kinds[name]))] for name in names}
        amounts = {argument: round(random.uniform(low, high), 3) for argument, _, low, high in drawn.values()}
        before, after = two_sets(pictures, disjoint, random)
        sets = [before, (changed_depths if is_depth else changed)(after, **amounts)]
        if not is_depth and random.random() < 0.3:
            sets = [list(map(as_jpeg, one)) for one in sets]
        sign = random.choice([1, -1])  # the change is in the real set, or in the simulated one
        found = find_differences(at_one_size(*sets[::sign]), UNKNOWN, UNKNOWN)
        for name in kinds:
            outcome = found[name].verdict
            if name not in drawn:
                outcome = "false alarm" if outcome == "differs" else "rightly quiet"
            elif outcome == "differs":
                argument, measure, _, _ = drawn[name]
                value = found[name].measures[measure].value
                right = sign * (amounts[argument] if measure in ADDED else math.log(amounts[argument]))
                outcome = (
                    "named" if (value if measure in ADDED else math.log(value)) * right > 0 else "wrong way"
                )
                size = abs(value) if measure in ADDED else value**sign
                errors[name].append(abs(size / amounts[argument] - 1))
            counts[outcome] += 1
            if outcome in ("false alarm", "wrong way", "same"):
                mistakes.append(f"{outcome}: {name} {found[name].text}, with {amounts} and the sign {sign}")
    return counts, errors, mistakes


def print_scores(sources, random, show_mistakes):
    """Print a row for each source, on the same images and on disjoint halves."""
    print("pictures | sets | planted | named | cannot tell | called the same | wrong way | false alarms")
    all_errors = defaultdict(list)
    for source, pictures in sources.items():
        for disjoint in (False, True):
            counts, errors, mistakes = score(pictures, disjoint, random)
            planted = [counts[outcome] for outcome in ("named", "cannot tell", "same", "wrong way")]
            alarms = f"{counts['false alarm']} of {counts['false alarm'] + counts['rightly quiet']}"
            pairing = "disjoint halves" if disjoint else "the same images"
            print(source, pairing, sum(planted), *planted, alarms, sep=" | ", flush=True)
            for line in mistakes if show_mistakes else ():
                print(f"    {line}")
            for name, values in errors.items():
                all_errors[name] += values
    print("Median error of the size:", ", ".join(f"{k} {np.median(v):.0%}" for k, v in all_errors.items()))
