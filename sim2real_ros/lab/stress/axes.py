"""The axes of a stress test. Each moves one thing one way from the nominal robot, on all its joints or links."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sim2real_ros.lab.randomize.parameters import Values, of_kind
from sim2real_ros.lab.randomize.priors import UNMEASURED_DELAY
from sim2real_ros.lab.trials.cases import CaseRunner

DELAY = "observation_delay"
_QUANTA = 40  # from start to end, on an axis with no natural step


@dataclass(frozen=True)
class StressAxis:
    """One direction away from the nominal robot. At the value x, each key is `base + gain × (x − start)`."""

    name: str
    unit: str
    meaning: str
    start: float
    end: float
    quantum: float  # values are multiples of this away from the start
    keys: dict[str, tuple[float, float]]  # base and gain
    measured: float | None  # where the robot is known to be
    edge: float  # how far the randomization's ranges reach

    def values(self, x: float) -> Values:
        """Return each key's value at `x` on this axis."""
        return {key: base + gain * (x - self.start) for key, (base, gain) in self.keys.items()}

    @property
    def count(self) -> int:
        """The number of quanta from start to end."""
        return math.ceil(abs(self.end - self.start) / self.quantum - 1e-6)

    def at(self, quanta: int) -> float:
        """Return the value that lies this many quanta from the start."""
        return round(self.start + math.copysign(quanta * self.quantum, self.end - self.start), 9)


def stress_axes(rig: CaseRunner, latency: float = 0.0, margin: float = 0.0) -> dict[str, StressAxis]:
    """Return the axes that apply to this robot, by name.

    The delay's axis reaches at least `margin` times the measured `latency`, which is in s.
    """
    twin = rig.twin
    ranges = rig.study.randomization.ranges
    nominal = twin.values | rig.study.randomization.nominal
    joints = twin.deployment.joints
    carriers = list(of_kind(rig.study.randomization.nominal, "payload"))
    floating = twin.deployment.robot.floating
    frame = carriers[0] if carriers else twin.carrier
    axes = {}

    def add(
        name: str, unit: str, meaning: str, ends: tuple[float, float], gains: Values, quantum: float = 0
    ) -> None:
        start, end = ends
        keys = {key: (nominal.get(key, 0.0), gain) for key, gain in gains.items() if 0 < abs(gain) < math.inf}
        if name == DELAY:  # from none at all, so that the sweep covers any smaller latency
            keys = {DELAY: (0.0, 1.0)}
        if not keys or (name == "friction_swap" and twin.deployment.backend != "mujoco"):
            return
        reached = [
            start + (edge - base) / gain
            for key, (base, gain) in keys.items()
            if key in ranges
            for edge in (ranges[key].low, ranges[key].high)
        ]
        furthest = max if end > start else min
        edge = furthest([start, *reached])
        end = furthest(end, edge)
        known = [ranges[key] for key in keys if key in ranges and ranges[key].source == "measured"]
        measured = None
        if name == DELAY and latency:
            measured = latency
        elif name == DELAY and known:
            measured = known[0].centre
        elif known:
            measured = start
        quantum = quantum or abs(end - start) / _QUANTA
        axes[name] = StressAxis(name, unit, meaning, start, end, quantum, keys, measured, edge)

    def each(name: str, owners: tuple[str, ...] | list[str], of: str | None = None) -> Values:
        """Return the gain of `name` on each owner: 1, or the owner's nominal value of the parameter `of`."""
        if of is None:
            return {f"{name}.{owner}": 1.0 for owner in owners}
        return {f"{name}.{owner}": nominal.get(f"{of}.{owner}", 0.0) for owner in owners}

    longest = min(max(UNMEASURED_DELAY, margin * latency), 1.0)
    step = twin.step
    add(DELAY, "s", "from a reading to the policy", (0, longest), {DELAY: 1.0}, step)
    add("command_delay", "s", "added before the motors", (0, 0.04), each("delay", joints), step)
    add("action_hold", "commands", "lost in a row, now and then", (0, 4), {"action_hold": 1.0}, 1)
    add("dropout", "", "share of readings lost", (0, 0.5), {"dropout": 1.0})
    add("weak_motors", "×", "on each gain", (1, 0.4), each("gain", joints, "gain"))
    add("strong_motors", "×", "on each gain", (1, 2), each("gain", joints, "gain"))
    add("effort_limit", "×", "on each effort limit", (1, 0.2), each("effort_limit", joints, "effort_limit"))
    friction = each("coulomb_friction", joints, "effort_limit")
    add("joint_friction", "", "added, as a share of the effort limit", (0, 0.1), friction)
    add("backlash", "rad", "added to each joint", (0, 0.1), each("backlash", joints))
    add("mass", "×", "on each link", (1, 2), each("mass", twin.links, "mass"))
    add("center_of_mass", "m", "each link's, along its x", (0, 0.1), each("center_x", twin.links))
    if floating:
        floor = nominal["friction"]
        add("friction", "", "of the floor", (floor, floor / 20), {"friction": 1.0})
    swap = (1, 0.05) if floating else (1, 5)
    if floating or any(each("coulomb_friction", joints, "coulomb_friction").values()):
        add("friction_swap", "×", "on floor and joint friction, at half time", swap, {"friction_swap": 1.0})
    if frame is not None:
        share = 1.0 if floating else 0.5
        most = float(f"{twin.mass * share:.2g}")  # kg, to two figures
        add("payload", "kg", f"added at {frame}", (0, most), each("payload", [frame]))
        add("payload_swap", "kg", f"added at {frame} at half time", (0, most), each("payload_swap", [frame]))
        add("push", "N", f"on {frame}, for 0.1 s in every 2", (0, 20 * most), each("push", [frame]))
    return axes
