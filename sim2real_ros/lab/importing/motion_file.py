"""Read a reference motion from Unitree's CSV, or from the NPZ that BeyondMimic and mjlab train on."""

from __future__ import annotations

import dataclasses
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.logs.csv_text import read_rows
from sim2real_ros.robot.quantities import Array

MAX_BYTES = 256 * MEGABYTE
MAX_FRAMES = 200_000
_ROOT_COLUMNS = 7  # x, y, z, then the quaternion x, y, z, w
_NPZ_ARRAYS = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w")


@dataclass(frozen=True)
class Motion:
    """A motion, frame by frame."""

    root_position: Array  # (frames, 3), in m
    root_orientation: Array  # (frames, 4), as w, x, y, z
    position: Array  # (frames, joints)
    velocity: Array | None = None  # None until it is resampled
    fps: float | None = None
    joint_names: tuple[str, ...] = ()

    def with_joints(self, columns: list[int]) -> Motion:
        """Return the motion of these columns, in this order."""
        velocity = None if self.velocity is None else self.velocity[:, columns]
        return dataclasses.replace(self, position=self.position[:, columns], velocity=velocity)


def read_csv_motion(path: Path) -> Motion:
    """Read rows of the root's position, its quaternion x, y, z, w, and the joints' positions. It has no heading."""
    check_file(path, MAX_BYTES)
    left_out: list[str] = []
    header, rows = read_rows(path, left_out)
    if header.line is not None:
        raise Where(path, f"line {header.line + 1}").error(
            "is not all numbers, and a motion has no heading row"
        )
    if left_out:  # a lost frame would shift all that follow
        raise Where(path).error(f"must hold only whole rows of numbers: {left_out[0]}")
    _check_length(len(rows), path)
    table = np.column_stack([rows.column(index) for index in range(rows.width)])
    if table.shape[1] <= _ROOT_COLUMNS:
        raise Where(path).error("needs the root's position and quaternion, then the joints, in each row")
    return _checked(Motion(table[:, :3], table[:, [6, 3, 4, 5]], table[:, _ROOT_COLUMNS:]), path)


def read_npz_motion(path: Path) -> Motion:
    """Read the arrays of training's motion file. Its first body is the root. Nothing is unpickled."""
    check_file(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise Where(path).error(f"unpacks to over the limit of {MAX_BYTES // MEGABYTE} MB")
        with np.load(path, allow_pickle=False) as file:
            for name in _NPZ_ARRAYS:
                if name not in file:
                    raise Where(path, name).error(f"is required. The file has: {', '.join(file)}.")
            position, velocity, places, turns = (np.asarray(file[name], float) for name in _NPZ_ARRAYS)
            fps = float(file["fps"].item()) if "fps" in file else None
            names = tuple(map(str, file["joint_names"])) if "joint_names" in file else ()
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise Where(path).error(f"is not a whole NPZ file of plain arrays: {error}") from error
    leading = places.shape[:2]  # frames and bodies
    joints_fit = position.ndim == 2 and velocity.shape == position.shape
    bodies_fit = places.shape[2:] == (3,) and turns.shape == (*leading, 4) and 0 not in leading
    if not (joints_fit and bodies_fit and len(places) == len(position)):
        raise Where(path).error(
            "needs joint_pos and joint_vel as (frames, joints), body_pos_w as (frames, bodies, 3), and body_quat_w as "
            "(frames, bodies, 4)"
        )
    _check_length(len(position), path)
    if fps is not None and not 0 < fps < math.inf:
        raise Where(path, "fps").error(f"must be above 0, not {fps:g}")
    return _checked(Motion(places[:, 0], turns[:, 0], position, velocity, fps, names), path)


def _check_length(frames: int, path: Path) -> None:
    if not 2 <= frames <= MAX_FRAMES:
        raise Where(path).error(f"has {frames} frames, and needs from 2 to {MAX_FRAMES}")


def _checked(motion: Motion, path: Path) -> Motion:
    arrays = [motion.root_position, motion.root_orientation, motion.position]
    if motion.velocity is not None:
        arrays.append(motion.velocity)
    finite = np.isfinite(np.hstack(arrays)).all(axis=1)
    if not finite.all():
        raise Where(path, f"frame {finite.argmin() + 1}").error("holds a value that is not finite")
    unit = np.abs(np.linalg.norm(motion.root_orientation, axis=1) - 1) < 0.01
    if not unit.all():
        raise Where(path, f"frame {unit.argmin() + 1}").error(
            "the root's quaternion does not have a length of 1"
        )
    return motion


def resampled(motion: Motion, fps: float, period: float, where: Where) -> Motion:
    """Return the motion at the policy's steps, as training's converter makes it.

    Frames are interpolated, and velocities are central differences of the result.
    """
    duration = (len(motion.position) - 1) / fps
    if not 2 * period <= duration <= MAX_FRAMES * period:
        raise where.error(
            f"lasts {duration:g} s at {fps:g} Hz, and needs from 2 to {MAX_FRAMES} of the policy's steps"
        )
    places = np.arange(0, duration, period) * fps
    before = np.minimum(places.astype(int), len(motion.position) - 2)
    share = (places - before)[:, None]

    def between(values: Array) -> Array:
        return (1 - share) * values[before] + share * values[before + 1]

    position = between(motion.position)
    turns = _slerp(motion.root_orientation[before], motion.root_orientation[before + 1], share)
    return Motion(
        between(motion.root_position), turns, position, np.gradient(position, period, axis=0), 1 / period
    )


def _slerp(first: Array, second: Array, share: Array) -> Array:
    cosine = np.sum(first * second, axis=1, keepdims=True)
    second = np.where(cosine < 0, -second, second)
    angle = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    # sinc keeps the weights finite where the two are equal.
    mixed = (1 - share) * np.sinc((1 - share) * angle) * first + share * np.sinc(share * angle) * second
    return mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
