"""Two aligned runs, sampled at the same instants."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.gap.alignment import find_alignment
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array

_DROPOUT = 10  # periods without a sample, across which nothing is interpolated
_BLOCK = 1 << 15
_TOOL = re.compile(
    r"(^|_)(tool0|tcp|ee|end_effector|gripperframe|gripper_frame|attachment_site|foot)($|_)", re.I
)


class RunPair:
    """Two aligned runs: the joints that both measured, over the time that both cover.

    `time` holds the instants that are compared, on the reference's clock, and `other_time` the same instants
    on the other run's clock.
    """

    def __init__(self, reference: Recording, other: Recording) -> None:
        self.reference = reference
        self.other = other
        self.joints = [joint for joint in reference.joints if self.has(f"{joint}.position")]
        if not self.joints:
            raise InputError(
                f"{reference.source} and {other.source} share no joint position. "
                f"The first has {', '.join(reference.joints) or 'none'}; "
                f"the second has {', '.join(other.joints) or 'none'}."
            )
        self.alignment = find_alignment(reference, other)
        self._instants: dict[tuple[int, int], tuple[Array, Array]] = {}
        self.time, self.other_time = self.instants(f"{self.joints[0]}.position")
        if len(self.time) < 2:
            raise InputError(f"{reference.source} and {other.source} have no stretch of time in common")

    def has(self, name: str) -> bool:
        """Return whether both runs have this column."""
        return name in self.reference.columns and name in self.other.columns

    def instants(self, name: str) -> tuple[Array, Array]:
        """Return a column's stamps in the reference where the other run has data, and the same on the other's clock."""
        ours = self.reference.columns[name]
        theirs = self.other.columns[name]
        key = id(ours.time), id(theirs.time)
        if key not in self._instants:
            time = np.unique(ours.time)
            there = self.alignment.to_other(time)
            covered = _covered(theirs, there)
            self._instants[key] = time[covered], there[covered]
        return self._instants[key]

    def values(self, names: Sequence[str], time: Array, there: Array) -> tuple[Array, Array]:
        """Return (instants, names) values of the reference at `time`, and of the other run at `there`."""
        return _sampled(self.reference, names, time), _sampled(self.other, names, there)

    def vectors(self, word: str) -> dict[str, list[str]]:
        """Return the triples of columns that both runs have, such as `force.x`, `.y` and `.z`, by their stem."""
        stems = [name[:-1] for name in self.reference.columns if re.search(f"{word}[./_]x$", name)]
        triples = {stem[:-1]: [stem + axis for axis in "xyz"] for stem in stems}
        return {stem: names for stem, names in triples.items() if all(map(self.has, names))}

    def end_effector_errors(self, robot: Robot | None, frames: Sequence[str]) -> dict[str, Array]:
        """Return each end effector's distance between the runs, in m, at `self.time`.

        Logged positions are used unless `frames` are named. Otherwise they come from kinematics in the base
        frame.
        """
        logged = {} if frames else self.vectors("end_effector")
        if logged or robot is None:
            pairs = {stem: self.values(names, self.time, self.other_time) for stem, names in logged.items()}
            return {stem: np.linalg.norm(a - b, axis=1) for stem, (a, b) in pairs.items()}
        joints = [joint for joint in self.joints if joint in robot.joints]
        where = Where(field="end effector")
        chains = {frame: Chain(robot, frame, joints, where) for frame in frames} or _tips(robot, joints)
        if not chains:
            return {}
        errors = {frame: np.empty(len(self.time)) for frame in chains}
        for start in range(0, len(self.time), _BLOCK):
            part = slice(start, start + _BLOCK)
            a, b = self.values([f"{j}.position" for j in joints], self.time[part], self.other_time[part])
            for frame, chain in chains.items():
                errors[frame][part] = np.linalg.norm(chain.point(a) - chain.point(b), axis=-1)
        return errors


def _sampled(recording: Recording, names: Sequence[str], time: Array) -> Array:
    """Return (instants, names) values. Only the needed stretch is read, so that a long log costs linear time."""
    columns = []
    for name in names:
        series = recording.columns[name]
        low, high = np.searchsorted(series.time, time[[0, -1]], side="right")
        part = slice(max(low - 1, 0), high + 1)
        columns.append(np.interp(time, series.time[part], series.values[part]))
    return np.stack(columns, axis=1)


def _covered(series: Series, time: Array) -> np.ndarray:
    """Return whether each time is at a sample, or between two samples with no dropout between them."""
    after = np.searchsorted(series.time, time).clip(1, max(len(series) - 1, 1))
    left = series.time[after - 1]
    right = series.time[np.minimum(after, len(series) - 1)]
    exact = np.minimum(np.abs(time - left), np.abs(time - right)) < 1e-6
    return exact | ((time >= left) & (time <= right) & (right - left <= _DROPOUT * series.period))


def _tips(robot: Robot, joints: list[str]) -> dict[str, Chain]:
    """Return the chains to frames named as tools or feet, or else to the outermost frame of each limb."""
    chains = {}
    reach = {}
    limbs = {}
    pose = np.random.default_rng(0).uniform(-1, 1, (4, len(joints)))
    for frame in robot.frames:
        try:
            chain = Chain(robot, frame, joints, Where())
        except InputError:
            continue  # it hangs on a joint that the logs lack
        movement = float(np.ptp(chain.point(pose), axis=0).sum()) if joints else 0.0
        if "#" not in frame and movement > 1e-9:
            chains[frame] = chain
            reach[frame] = movement
            limbs[frame] = _joints_above(robot, frame)
    named = [frame for frame in chains if _TOOL.search(frame)]
    outer = [frame for frame in chains if not any(limbs[frame] < limb for limb in limbs.values())]
    # Of the frames on one limb, the one that moves the most comes last, and so is kept.
    best = {limbs[frame]: frame for frame in sorted(named or outer, key=lambda frame: reach[frame])}
    return {frame: chain for frame, chain in chains.items() if frame in best.values()}


def _joints_above(robot: Robot, frame: str | None) -> frozenset[str | None]:
    joints = set()
    while frame is not None:
        joints.add(robot.frames[frame].joint)
        frame = robot.frames[frame].parent
    return frozenset(joints - {None})
