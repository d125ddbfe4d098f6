"""Widen each parameter's ranges until the policy just begins to fail in them."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.randomize.parameters import CAMERA_SHIFT, CAMERA_TURN, CENTRE, STRETCH, parameter_name
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import Case

FACTORS = (1.0, 1.5, 2.0, 3.0, 4.0)


@dataclass(frozen=True)
class Widening:
    """How far one parameter's ranges were widened."""

    factor: float
    failures: int  # at that factor; 0 if the widest still showed none


def widen(batches: Batches, trials: int, seed: int = 0) -> tuple[Randomization, dict[str, Widening]]:
    """Return the widened ranges, and how far each parameter was widened.

    Each parameter is drawn alone, and stops at the first factor with a failure. None is narrowed.
    """
    ranges = batches.rig.study.randomization
    seeds = range(seed, seed + trials)
    nominal = batches.run([Case(each, ()) for each in seeds], "nominal")
    for each, result in zip(seeds, nominal, strict=True):
        if not result.passed:
            raise InputError(
                f"Nothing can be widened: the nominal robot fails with seed {each}. {result.failure}"
            )
    names = dict.fromkeys(parameter_name(key) for key in ranges.ranges)
    # The three axes of a centre of mass, of a stretch or of a camera's mount are widened as one.
    together = {name: group for group in (CENTRE, STRETCH, CAMERA_SHIFT, CAMERA_TURN) for name in group}
    growing = list(dict.fromkeys(together.get(name, (name,)) for name in names))
    found: dict[str, Widening] = {}
    for factor in FACTORS:
        cases = [Case(each, group, width=factor) for group in growing for each in seeds]
        results = iter(batches.run(cases, f"×{factor:g}"))
        for group in list(growing):
            outcomes = [next(results) for _ in seeds]
            failures = sum(not result.passed for result in outcomes)
            found |= {name: Widening(factor, failures) for name in group if name in names}
            if failures:
                growing.remove(group)
    for name, widening in found.items():
        ranges = ranges.widened(widening.factor, name)
    return ranges, found
