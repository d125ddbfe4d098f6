"""Tell a robot that walks from one that hangs, and pick the windows of its logs that can be fitted."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.bench import Bench, Drive
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.data_faults.repeats import without_repeats
from sim2real_ros.lab.identify.walking.balance import Balance
from sim2real_ros.lab.identify.walking.body import Body, make_body
from sim2real_ros.lab.identify.walking.imu_clock import find_imu_offset
from sim2real_ros.lab.identify.walking.onboard import WINDOW, Onboard, read_onboard
from sim2real_ros.lab.identify.walking.stance import Stance, find_stance
from sim2real_ros.lab.identify.walking.windows import Windows, joined, tabulate
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.quantities import Array

LEAST_SECONDS = 2.0  # of walking, which is a few strides
MOST_SECONDS = 60.0  # of longer logs, only this much is looked at
_PIECE = round(6.0 / WINDOW)  # windows in each piece of a long log
_MOST_AT_ONCE = 400_000  # samples
_FEWEST_SAMPLES = 24
_POSES = 50  # of each log, in which the legs are looked for


@dataclass(frozen=True, eq=False)
class Walk:
    """The windows in which a robot walks on its own legs."""

    balance: Balance
    lifted: NDArray[np.bool_]  # (windows, legs): the foot is surely in the air
    left_out: float  # s of the rest
    faults: tuple[DataFault, ...]  # of the logs' samples, which were mended
    is_borne: bool  # the torques that the legs are asked for carry the robot

    @property
    def seconds(self) -> float:
        """Return how long the robot walks."""
        return float(self.balance.windows.duration.sum())

    @property
    def obstacle(self) -> str:
        """Return why the walk cannot be fitted, as what is said of a log, or ''."""
        for log in self.balance.logs:
            if log.lacks:
                return f"is of a robot on its legs, and to fit that, {log.log.source.name} needs {log.lacks}."
        if self.seconds >= LEAST_SECONDS:
            return ""
        if not self.is_borne:
            return (
                "is of a robot that moves on its legs or is told to, but the torques that they are asked for do not "
                "carry it. It may hang or lie, kp may be wrong, or the controller may add torque of its own."
            )
        return (
            f"is of a robot on its legs, but only {self.seconds:.1f} s of it is walking, and a fit needs "
            f"{LEAST_SECONDS:g} s. Standing still, lying, falls and time on a taut tether are left out."
        )

    def only(self, kept: NDArray[np.bool_]) -> Walk:
        """Return some of the windows."""
        return dataclasses.replace(self, balance=self.balance.only(kept), lifted=self.lifted[kept])


def find_walk(bench: Bench, logs: Sequence[Recording], drive: Drive | None = None) -> Walk | None:
    """Return the walk in these logs, or None if the robot has no legs or mostly hangs while it is powered.

    The legs' torques tell the two apart: they carry the robot's weight, or they do not.
    """
    if any(len(log.series(bench.joints[0], "position").distinct()) < _FEWEST_SAMPLES for log in logs):
        return None
    body = make_body(bench, _some_poses(bench, logs), drive.deployment if drive else None)
    if body is None:
        return None
    # Reading a walk takes far more memory than the log, so a long one is first looked at in pieces.
    pieces = [piece for log in logs for piece in _in_pieces(log, bench.joints[0])]
    if len(pieces) > len(logs) and not any(find_walk(bench, [piece], drive) for piece in pieces):
        return None
    most = max(round(MOST_SECONDS / WINDOW / len(logs)), _PIECE)
    onboard, windows, stances, found = zip(
        *(_read_mended(body, log, source, most) for source, log in enumerate(logs)), strict=True
    )
    faults = tuple(fault for each in found for fault in each)
    balance = Balance(body, onboard, joined(windows))
    duration = balance.windows.duration
    walking = np.concatenate([stance.walking for stance in stances])
    borne = np.concatenate([stance.borne for stance in stances])
    hanging = np.concatenate([stance.powered for stance in stances]) & ~borne
    is_borne = duration[walking].sum() >= LEAST_SECONDS or 2 * duration[borne].sum() > duration[hanging].sum()
    if not is_borne and not any(stance.rides for stance in stances) and not any(map(_is_told_to_walk, logs)):
        return None
    lifted = np.concatenate([stance.lifted for stance in stances])
    return Walk(balance, lifted, float(duration[~walking].sum()), faults, bool(is_borne)).only(walking)


def _in_pieces(log: Recording, joint: str) -> list[Recording]:
    """Return the log in pieces of at most _MOST_AT_ONCE samples. A column with none in a piece is kept whole."""
    stamps = log.series(joint, "position").time
    if len(stamps) <= _MOST_AT_ONCE:
        return [log]
    count = math.ceil(2 * len(stamps) / _MOST_AT_ONCE)
    pieces = (log.between(each[0], each[-1]) for each in np.array_split(stamps, count))
    return [dataclasses.replace(piece, columns=log.columns | piece.columns) for piece in pieces]


def _read_mended(
    body: Body, log: Recording, source: int, most: int
) -> tuple[Onboard, Windows, Stance, list[DataFault]]:
    """Return a log's signals, at most `most` windows and their stance, and the faults that were mended first."""

    def read(imu_offset: float) -> tuple[Balance, Stance]:
        onboard = read_onboard(body, mended, imu_offset)
        windows = tabulate(body, onboard, 0, _spread(len(onboard.edges) - 1, most))
        balance = Balance(body, [onboard], windows)
        return balance, find_stance(balance)

    mended, faults = _without_repeats(log, body.bench)
    balance, stance = read(0.0)
    if not balance.logs[0].lacks and (late := find_imu_offset(balance, stance)):
        balance, stance = read(late.value)
        faults.append(late)
    windows = dataclasses.replace(balance.windows, source=balance.windows.source + source)
    return balance.logs[0], windows, stance, faults


def _without_repeats(log: Recording, bench: Bench) -> tuple[Recording, list[DataFault]]:
    """Return a log without its repeated samples, if enough is left, and the faults that were found."""
    mended, faults = without_repeats(log)
    is_whole = all(len(mended.get(name, "position") or ()) >= _FEWEST_SAMPLES for name in bench.joints)
    return (mended if is_whole else log), list(faults)


def _is_told_to_walk(log: Recording) -> bool:
    """Return whether this is the log of a powered run, which has no tether, with a goal of some speed."""
    speeds = [np.abs(series.values).max() for name, series in log.columns.items() if name.startswith("goal[")]
    is_free = log.metadata.get("mode") == "powered" and log.metadata.get("floating")
    return bool(is_free and log.metadata.get("goal") == "velocity" and max(speeds, default=0.0) > 0)


def _some_poses(bench: Bench, logs: Sequence[Recording]) -> Array:
    poses = []
    for log in logs:
        time = np.linspace(log.start, log.end, _POSES)
        poses.append(np.column_stack([log.series(name, "position").at(time) for name in bench.joints]))
    return np.vstack(poses)


def _spread(count: int, most: int) -> NDArray[np.int_]:
    """Return the indices of at most `most` of `count` windows, in evenly spread pieces."""
    if count <= most:
        return np.arange(count)
    firsts = np.linspace(0, count - _PIECE, most // _PIECE).astype(int)
    return np.ravel(firsts[:, None] + np.arange(_PIECE))
