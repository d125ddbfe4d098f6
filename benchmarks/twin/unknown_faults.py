"""How a fault that the twin cannot describe is drawn, and how `gap` is scored on a set of them.

A cause is true only if its mechanism is physically there, at that joint, and differs from the model's for the whole
log. That it imitates the fault well does not make it true. Each kind lists its true causes.
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.twin.spatial_arm import JOINTS
from benchmarks.twin.spatial_cases import Fault, draw_clear_case

WHOLE_ARM = ()
TOOL_LOAD = ("mass", "center_of_mass", "inertia")  # of the last link, which a load at the tool changes


@dataclass(frozen=True)
class Kind:
    """One kind of fault. It acts at each step of the simulation, or else it changes the arm beforehand."""

    name: str
    sizes: dict  # the range of each of up to three sizes, in the order that `act` takes them
    act: Callable | None = None  # compiled, of the state, the joint and three sizes
    change: Callable | None = None  # of the arm, the joint and the sizes
    joints: tuple[int, ...] = (0, 1, 2)  # one of them is drawn
    truly_there: tuple[str, ...] = ()


def draw_case(seed, kind, folder):
    """Return a case with a random arm and sensor, and a fault of this kind. Its model is written to `folder`."""

    def draw(setup):
        sizes = {name: setup.random.uniform(*bounds) for name, bounds in kind.sizes.items()}
        joint = int(setup.random.choice(kind.joints or (0,)))
        if kind.change:
            arm = setup.arm.copy()
            kind.change(arm, joint, *sizes.values())
            readings = setup.read(arm)
        else:
            readings = setup.read(setup.arm, kind.act, joint, (*sizes.values(), 0.0, 0.0)[:3])
        fault = Fault(kind.name, (JOINTS[joint],) if kind.joints else (), sizes, kind.truly_there)
        return readings, [fault], setup.effect(readings, setup.readings)

    return draw_clear_case(seed, draw, folder)


def cases(kinds, seeds):
    """Yield a case for each seed. Seeds in a row take each kind in turn."""
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            yield draw_case(seed, kinds[seed % len(kinds)], folder)


def false_causes(kinds, seeds):
    """Count the logs in which `causes` holds one that is not truly there, and each diagnosis."""
    misses = []
    diagnoses = Counter()
    for case in cases(kinds, seeds):
        attribution = case.attribution()
        diagnoses[attribution.diagnosis] += 1
        if false := case.false_causes(attribution):
            misses.append(
                {**case.as_miss(attribution), "false": [(each.mechanism, each.joint) for each in false]}
            )
    told = ", ".join(f"{diagnoses[name]} {name}" for name in ("explained", "partly", "unexplained"))
    return {
        "measured": f"a false cause in {len(misses)} of {len(seeds)}; {told}",
        "met": len(misses) <= 0.05 * len(seeds),
        "misses": misses,
    }
