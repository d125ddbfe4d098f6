"""How often the distance's verdict is wrong, on drawn features, and how the field of view is told from a move."""

import math
from collections import Counter

from benchmarks.visual_gap.pictures import room
from benchmarks.visual_gap.planted import UNKNOWN
from sim2real_ros.lab.visual_gap.difference import Sets
from sim2real_ros.lab.visual_gap.differences import find_differences
from sim2real_ros.lab.visual_gap.estimates import independent_rows
from sim2real_ros.lab.visual_gap.separation import separation

REPEATS = 100
FEATURES = 16
FILMS = [
    (20, 0, 0, 0),
    (40, 0.25, 0, 0),
    (200, 0.9, 0, 0),
    (200, 0.99, 0, 0),
    (200, 0.98, 2, 0),
    (20, 0, 0, 1),
    (200, 0.9, 0, 1),
]


def film(random, count, alike, noise=0.0):
    """Return standard normal features, whose correlation from one image to the next is `alike`, plus noise."""
    rows = random.normal(size=(count, FEATURES))
    for index in range(1, count):
        rows[index] = alike * rows[index - 1] + math.sqrt(1 - alike**2) * rows[index]
    return rows + noise * random.normal(size=rows.shape)


def print_verdicts(random):
    """Print the verdicts on two films of one distribution, and on two whose means differ."""
    print(f"images | correlation of neighbours | noise | shift, in deviations | verdicts in {REPEATS}")
    for count, alike, noise, shift in FILMS:
        verdicts = Counter()
        for _ in range(REPEATS):
            films = (film(random, count, alike, noise) + shift, film(random, count, alike, noise))
            verdicts[separation(*(rows[independent_rows(rows)] for rows in films)).verdict] += 1
        print(count, alike, noise, shift, dict(verdicts), sep=" | ", flush=True)


def print_lenses(random):
    """Print what the pictures alone say when MuJoCo's camera gets another lens, or moves forward."""
    usual = room(random, 8)
    for change in ({"vertical_fov": 40}, {"vertical_fov": 60}, {"forward": 0.15}, {"forward": 0.4}):
        zoom = math.tan(math.radians(25)) / math.tan(math.radians(change.get("vertical_fov", 50) / 2))
        found = find_differences(Sets(usual, room(random, 8, **change)), UNKNOWN, UNKNOWN)
        others = [
            name for name, each in found.items() if each.verdict == "differs" and name != "field_of_view"
        ]
        framing = found["field_of_view"]
        print(f"{change}, a true zoom of {zoom:.2f}: {framing.verdict}: {framing.text}. Also named: {others}")
