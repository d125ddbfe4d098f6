"""Tell a frozen camera from a still scene.

A simulator or a JPEG encoder may repeat a still scene exactly, so a repeat alone is no fault. It is one if
the camera had been showing a sensor's noise, or if the robot has moved in a way that must change the picture.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.picture import Cause, Defect, Picture
from sim2real_ros.camera.settings import CameraHealth
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import gravity_direction
from sim2real_ros.robot.state import RobotState

_NOISY_FRAMES = 10  # in a row, after which a camera counts as noisy
# Noise turns two thirds of the pixels back at each frame, and a fifth if it is under one grey level.
_LEAST_REVERSALS = 0.1
_MOST_DRIFT = 1.3  # times the change between two frames, that noise alone makes over all those frames
_WHITE = 255
_TILT_SHARE = 0.1  # of `health.motion`: 0.01 rad moves a floor that is 1 m away by a centimetre or more


class RobotMotion:
    """Measures how far the robot has moved from an earlier pose. What its state lacks counts as no motion."""

    def __init__(self, state: RobotState, columns: Sequence[int], length_scale: Array) -> None:
        """`columns` are the joints that move the picture. `length_scale` is what counts as 1 rad of each joint."""
        self._state = state
        self._columns = np.array(columns, dtype=int)
        self._scale = length_scale[self._columns]

    def pose(self) -> Array:
        """Return the joints' positions in rad, and then the direction of gravity in the base's frame."""
        positions = self._state.position[self._columns] / self._scale
        return np.concatenate([positions, gravity_direction(*self._state.orientation)])

    def since(self, pose: Array) -> tuple[float, float]:
        """Return how far any joint, and the base's tilt, are from `pose`, in rad."""
        change = np.abs(self.pose() - pose)
        change[~np.isfinite(change)] = 0.0
        return float(change[:-3].max(initial=0.0)), math.hypot(*change[-3:])


class NoiseWatch:
    """Tells a sensor's noise from motion: it takes pixels back and forth at each frame, and gets nowhere."""

    def __init__(self) -> None:
        self.is_noisy = False  # it was seen to be, and its pixels have gone back and forth ever since
        self._sample: Pixels | None = None
        self._change: Pixels | None = None  # from the sample before that one
        self._was_reversed = False  # that change undid the one before
        self._first: Pixels | None = None  # the sample that began the present row of frames
        self._changes: list[float] = []  # in that row, each from the frame before
        self._drifts: list[float] = []  # and from the first

    def see(self, sample: Pixels) -> None:
        """Take the sample of the next frame that is no repeat."""
        change = np.zeros_like(sample) if self._sample is None else sample - self._sample
        reversals = 0 if self._change is None else int(np.count_nonzero(change * self._change < 0))
        is_reversed = reversals >= _LEAST_REVERSALS * change.size
        is_blank = sample.max() == 0 or sample.min() == _WHITE  # open space or glare, which has no noise
        flickers = (is_reversed or self._was_reversed) and not is_blank
        self._sample = sample
        self._change = change
        self._was_reversed = is_reversed

        if not flickers:
            self.is_noisy = False
            self._begin_row(sample)
        elif not self.is_noisy:
            self._changes.append(float(np.abs(change).mean()))
            self._drifts.append(float(np.abs(sample - self._first).mean()))
        if len(self._changes) == _NOISY_FRAMES:
            self.is_noisy = max(self._drifts) <= _MOST_DRIFT * max(self._changes)
            self._begin_row(sample)

    def _begin_row(self, sample: Pixels) -> None:
        self._first = sample
        self._changes = []
        self._drifts = []


class RepeatWatch:
    """Follows one camera's pictures, and says when a repeated one is frozen."""

    def __init__(self, health: CameraHealth, motion: RobotMotion | None) -> None:
        self._limit = health.motion
        self._motion = motion
        self._digest: int | None = None
        self._frozen: Defect | None = None  # stands until the picture changes
        self._first_pose = np.zeros(0)  # at which the present picture first came
        self._noise = NoiseWatch()

    def judge(self, picture: Picture, digest: int) -> Defect | None:
        """Take the next frame, whose pixels have the checksum `digest`. Return its defect if it is frozen."""
        if digest != self._digest:
            self._digest = digest
            self._frozen = None
            if self._motion is not None:
                self._first_pose = self._motion.pose()
            self._noise.see(picture.sample)
        elif self._frozen is None and (reason := self._why_it_should_differ(picture.changes_with)):
            self._frozen = Defect("frozen_camera", f"is frozen: it repeats one picture, though {reason}")
        return self._frozen

    def _why_it_should_differ(self, cause: Cause) -> str:
        if self._noise.is_noisy:
            return "its noise used to change each frame. Restart its driver."
        if self._motion is None or self._limit is None:
            return ""
        # A reading that had not yet come with the picture counts from when it does.
        self._first_pose = np.where(np.isnan(self._first_pose), self._motion.pose(), self._first_pose)
        joints, tilt = self._motion.since(self._first_pose)
        has_moved = cause == "joints" and joints > self._limit
        has_tilted = cause == "tilt" and tilt > _TILT_SHARE * self._limit
        if has_moved or has_tilted:
            return (
                "the robot has moved. Restart its driver. If that motion cannot change its picture, "
                "set its `health.joints` or `health.motion`."
            )
        return ""
