"""Check on logs of the spatial arm, each with one fault of wiring, load, control or surroundings, that it is named."""

import tempfile
from collections import Counter

from benchmarks.twin.known_faults import MECHANISMS, inject
from benchmarks.twin.spatial_cases import draw_clear_case


def draw_case(seed, fault, folder):
    """Return a case with a random arm and sensor, and `fault`. Its model is written to `folder`.

    A fault that has two forms takes the first for an even seed.
    """

    def draw(setup):
        arm = setup.arm.copy()
        injected = inject(fault, seed, arm, setup, setup.random)
        readings = setup.read(arm)
        return readings, [injected], setup.effect(readings, setup.readings)

    return draw_clear_case(seed, draw, folder)


def cases(seeds):
    """Yield a case for each seed. Seeds in a row take each mechanism in turn."""
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            yield draw_case(seed, list(MECHANISMS)[seed % len(MECHANISMS)], folder)


def mechanisms(seeds=range(30_000, 30_150)):
    """Count how often the first of `causes` is the injected mechanism, at the right joint if it has one."""
    count = len(seeds)
    misses = []
    false = []
    tried = Counter()
    right = Counter()
    for case in cases(seeds):
        (fault,) = case.faults
        attribution = case.attribution()
        label = f"{fault.name}, {fault.sizes['form']}" if "form" in fault.sizes else fault.name
        tried[label] += 1
        if attribution.causes and fault.is_named_by(attribution.causes[0]):
            right[label] += 1
        else:
            misses.append(case.as_miss(attribution))
        if case.false_causes(attribution):
            false.append(case.as_miss(attribution))
    return {
        "measured": f"right cause first in {right.total()} of {count}; a false cause in {len(false)}",
        "met": right.total() >= 0.9 * count,
        "right": {label: (right[label], total) for label, total in tried.items()},
        "misses": misses,
        "false": false,
    }
