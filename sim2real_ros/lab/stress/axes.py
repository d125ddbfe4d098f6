"""The axes of a stress test. Each moves one thing one way from the nominal robot, on all its joints or links."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.randomize.camera_values import pixel_scale
from sim2real_ros.lab.randomize.parameters import ONLY_IN_MUJOCO, Values, of_kind, parameter
from sim2real_ros.lab.randomize.priors import UNMEASURED_DELAY
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.lab.trials.cases import CaseRunner
from sim2real_ros.sim.physics import state_period

DELAY = "observation_delay"
LONGEST_DELAY = 1.0  # s
_QUANTA = 40  # from start to end, on an axis with no natural step


class _CameraAxis(NamedTuple):
    name: str
    parameter: str
    unit: str
    meaning: str
    start: float
    end: float


_CAMERA_AXES = (
    _CameraAxis("camera_latency", "camera_latency", "s", "added to each frame", 0, 0.2),
    _CameraAxis("camera_noise", "camera_noise", "", "added, as a share of the depth or of white", 0, 0.2),
    _CameraAxis("camera_holes", "camera_holes", "", "added share of the depths lost", 0, 0.8),
    _CameraAxis("camera_blur", "camera_blur", "pixels", "of the network's, added", 0, 4),
    _CameraAxis("camera_underexposure", "camera_exposure", "stops", "added", 0, -4),
    _CameraAxis("camera_overexposure", "camera_exposure", "stops", "added", 0, 4),
    _CameraAxis("camera_mount_down", "camera_pitch", "rad", "of pitch", 0, 0.2),
    _CameraAxis("camera_mount_up", "camera_pitch", "rad", "of pitch", 0, -0.2),
    _CameraAxis("camera_mount_yaw", "camera_yaw", "rad", "to the left", 0, 0.2),
    _CameraAxis("camera_mount_shift", "camera_z", "m", "towards the top of the picture", 0, 0.1),
    _CameraAxis("dim_light", "light", "×", "on each light", 1, 0.2),
    _CameraAxis("textures", "surface_texture", "", "share of the shapes with a random one", 0, 1),
)
CAMERA_AXES = tuple(row.name for row in _CAMERA_AXES)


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


def stress_axes(
    rig: CaseRunner, latency: float = 0.0, margin: float = 0.0, max_delay: float | None = None
) -> dict[str, StressAxis]:
    """Return the axes that apply to this robot, by name.

    Both delays' axes end at `max_delay`: by default 40 ms, or twice what a predictor was trained for. That of the
    observation reaches at least `margin` times the measured `latency`. All are in s.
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
        if not keys or (twin.deployment.backend != "mujoco" and keys.keys() & ONLY_IN_MUJOCO):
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

    max_delay = max_delay or _default_max_delay(twin.deployment)
    longest = min(max(max_delay, margin * latency), LONGEST_DELAY)
    step = twin.step
    add(DELAY, "s", "from a reading to the policy", (0, longest), {DELAY: 1.0}, step)
    add("command_delay", "s", "added before the motors", (0, max_delay), each("delay", joints), step)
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
    for row in _CAMERA_AXES:
        gains = _camera_gains(twin, row.parameter)
        if gains:
            bounds = parameter(next(iter(gains)))
            limit = bounds.most if row.end > row.start else bounds.least
            room = min(abs(limit - nominal[key]) / gain for key, gain in gains.items())
            reach = math.copysign(min(abs(row.end - row.start), room), row.end - row.start)
            quantum = state_period(twin.deployment) if row.parameter == "camera_latency" else 0
            if reach:
                add(row.name, row.unit, row.meaning, (row.start, row.start + reach), gains, quantum)
    return axes


def _default_max_delay(deployment: Deployment) -> float:
    predictor = deployment.settings.policy.predictor
    return UNMEASURED_DELAY if predictor is None else max(UNMEASURED_DELAY, 2 * predictor.delay)


def _camera_gains(twin: TwinValues, name: str) -> Values:
    """Return the gain of each key of the parameter `name` that the robot's cameras have."""
    gains = {name: 1.0}  # of the scene
    for plan in twin.cameras:
        gains[f"{name}.{plan.name}"] = pixel_scale(plan.contract) if name == "camera_blur" else 1.0
    return {key: gain for key, gain in gains.items() if key in twin.values}
