"""Check on logs of the spatial arm, each with three different faults at once, how many of them are named."""

import dataclasses
import tempfile

import numpy as np

from benchmarks.twin.known_faults import ACTUATOR_FAULTS, MECHANISMS, inject
from benchmarks.twin.spatial_cases import CLEAR, draw_clear_case


def draw_case(seed, folder, names=None):
    """Return a case with the three faults in `names`, or with three random ones. Its model is written to `folder`.

    Each fault is clearly above the noise both alone and beside the other two.
    """
    choices = np.random.default_rng([seed, 3])
    names = names or choices.choice([*ACTUATOR_FAULTS, *MECHANISMS], 3, replace=False).tolist()
    forms = dict(zip(names, choices.integers(2, size=3).tolist(), strict=True))

    def arm_with(setup, draws):
        arm = setup.arm.copy()
        faults = [inject(name, forms[name], arm, setup, np.random.default_rng(draw)) for name, draw in draws]
        return arm, faults

    def clear_alone(setup, name):
        for draw in setup.random.integers(2**32, size=6):
            if setup.effect(setup.read(arm_with(setup, [(name, draw)])[0]), setup.readings) >= CLEAR:
                return name, draw
        return None

    def draw(setup):
        draws = [clear_alone(setup, name) for name in names]
        if None in draws:
            return None, [], 0.0
        arm, faults = arm_with(setup, draws)
        readings = setup.read(arm)
        others = [setup.read(arm_with(setup, draws[:k] + draws[k + 1 :])[0]) for k in range(3)]
        return readings, _either_name(faults), min(setup.effect(readings, each) for each in others)

    return draw_clear_case(seed, draw, folder)


def _either_name(faults):
    """Let a fault at one of two swapped joints go by either joint's name, as the log and the robot disagree."""
    swapped = next((fault.joints for fault in faults if fault.name == "swap"), ())
    return [
        dataclasses.replace(each, joints=swapped) if set(each.joints) & set(swapped) else each
        for each in faults
    ]


def cases(seeds):
    """Yield a case for each seed."""
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            yield draw_case(seed, folder)


def three(seeds=range(60_000, 60_050)):
    """Count the injected faults that `causes` names, in any order, and the causes that are not there."""
    count = len(seeds)
    named = 0
    false_causes = 0
    false_logs = 0
    misses = []
    for case in cases(seeds):
        attribution = case.attribution()
        unnamed = [fault.name for fault in case.faults if not any(map(fault.is_named_by, attribution.causes))]
        false = [(cause.mechanism, cause.joint) for cause in case.false_causes(attribution)]
        named += 3 - len(unnamed)
        false_causes += len(false)
        false_logs += bool(false)
        if unnamed or false:
            misses.append({**case.as_miss(attribution), "unnamed": unnamed, "false": false})
    return {
        "measured": f"{named} of {3 * count} named; {false_causes} false causes, in {false_logs} of {count} logs",
        "met": named >= 0.9 * 3 * count,
        "named": named,
        "false_causes": false_causes,
        "misses": misses,
    }
