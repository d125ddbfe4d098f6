"""Takes the cameras' frames as they arrive, and says when a camera cannot be trusted.

A frame with a defect is withheld from the networks, as if it had been dropped. A camera has a fault once
it has given no sound frame for its timeout, and the fault is named after the last defect.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Pixels, kind_of
from sim2real_ros.camera.picture import Defect, Picture, look_at
from sim2real_ros.camera.repeats import RepeatWatch, RobotMotion
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.camera.steps import finish, plain_frame, shrink

FUTURE_TOLERANCE = 0.05  # s by which a camera's clock may be ahead of ours
OTHER_CLOCK = 10.0  # s: no camera delivers a frame so late, so an older stamp is on another clock
_STILL_COMING = 1.5  # frame periods since the last frame, within which only its age can be at fault


class CameraFault(NamedTuple):
    """Why the policy must not go on with a camera."""

    label: str  # such as `stale_camera`
    text: str
    camera: str


@dataclass(frozen=True, eq=False)
class Inspected:
    """A frame of the right size and type, after all the work on its pixels."""

    kept: Pixels
    picture: Picture | None  # None if the camera's health checks are off
    digest: int  # equal for frames that repeat one another


Inspection = dict[str, Inspected | Defect]  # by camera


def inspect_frame(settings: CameraSettings, pixels: Pixels, is_rendered: bool = False) -> Inspected | Defect:
    """Shrink a whole frame and look at it, or return why it is not of this camera."""
    kind = kind_of(pixels)
    size = pixels.shape[1::-1]
    if kind != settings.type:
        return bad_frame(f"they are {kind}, and its `type` is {settings.type}")
    if size != settings.size:
        return bad_frame(
            f"they are {size[0]}×{size[1]}, and its `size` is {settings.size[0]}×{settings.size[1]}"
        )
    kept = shrink(settings, pixels)
    if not settings.health.enabled:
        return Inspected(kept, None, 0)
    picture = look_at(pixels, settings.health, is_rendered)
    return Inspected(kept, picture, zlib.crc32(kept.data, zlib.crc32(picture.sample.data)))


def bad_frame(reason: str) -> Defect:
    """Return the defect of a frame that cannot be used, for a `reason` that is a clause."""
    return Defect("bad_frame", f"sends frames that cannot be used: {reason.rstrip('.')}.")


def stamp_defect(stamp: float, stamp_now: float) -> Defect | None:
    """Return the defect of a frame whose stamp is not on the clock that now reads `stamp_now`."""
    age = stamp_now - stamp
    if -FUTURE_TOLERANCE <= age <= OTHER_CLOCK:
        return None
    if stamp == 0:
        return Defect(
            "camera_clock", "does not stamp its frames. Have its driver stamp each with its exposure."
        )
    when = f"{-age:.2f} s in the future" if age < 0 else f"{age:.0f} s ago"
    return Defect(
        "camera_clock",
        f"is on another clock: its frames are stamped {when}. Have its driver stamp them with ROS time, "
        "and synchronize its computer's clock with this one's.",
    )


class _Camera:
    """One camera's frames on their way into its feed."""

    def __init__(self, feed: CameraFeed, motion: RobotMotion | None) -> None:
        self.feed = feed
        self._settings = feed.settings
        self._repeats = RepeatWatch(feed.settings.health, motion)
        self._defect: Defect | None = None  # of the last frame, if that was withheld
        self._heard_at = -math.inf  # s on the steady clock, of any frame
        self._clear_at = -math.inf  # the same, of one that was neither black nor covered
        self._last_stamp = math.nan  # of any frame
        self._timely_stamp = -math.inf  # the newest that was in order, whatever its picture showed

    def accept(self, frame: Inspected | Defect, stamp: float, now: float, stamp_now: float) -> None:
        """Put a frame in the feed, or note why it is withheld."""
        self._heard_at = now
        if isinstance(frame, Defect):
            self._defect = frame
            return
        self._defect = self._check_stamp(stamp, stamp_now) or self._check_picture(frame, now)
        if self._defect is None:
            self.feed.hear_kept(frame.kept, stamp, now)

    def defect(self, now: float, stamp_now: float) -> Defect | None:
        """Return what has kept sound frames from the feed for too long, or None."""
        frame = self.feed.newest
        limit = self._settings.max_age
        topic = self._settings.topic
        age = stamp_now - self._timely_stamp
        if frame is not None and now - frame.received <= limit and age <= limit:
            return None
        if self._heard_at == -math.inf:
            return Defect("stale_camera", f"is silent: no frame has arrived on {topic}. Start its driver.")
        if now - self._heard_at <= limit and self._defect is not None:
            return self._defect
        silence = now - self._heard_at
        if silence <= _STILL_COMING / self._settings.rate:
            return Defect(
                "stale_camera",
                f"is late: its frames are {age - silence:.2f} s old when they arrive, and may be used until they are "
                f"{limit:g} s old. Check its link and its clock, or raise its `timeout`.",
            )
        return Defect(
            "stale_camera",
            f"is stale: its last frame on {topic} is over {limit:g} s old. Check its cable and its driver.",
        )

    def _check_stamp(self, stamp: float, stamp_now: float) -> Defect | None:
        is_repeated = stamp == self._last_stamp and stamp != 0
        self._last_stamp = stamp
        off_clock = stamp_defect(stamp, stamp_now)
        was_on_clock = stamp == self._timely_stamp
        if is_repeated and (off_clock is None or was_on_clock):
            return Defect("frozen_camera", "is frozen: it repeats one stamp. Restart its driver.")
        if off_clock is not None:
            return off_clock
        clock_went_back = self._timely_stamp > stamp_now + FUTURE_TOLERANCE  # as a simulator's may
        if stamp <= self._timely_stamp and not clock_went_back:
            return Defect("camera_clock", "stamps its frames out of order. Check that it has one publisher.")
        self._timely_stamp = stamp
        return None

    def _check_picture(self, frame: Inspected, now: float) -> Defect | None:
        picture = frame.picture
        if picture is None:
            return None
        if picture.defect is None:
            self._clear_at = now
            return self._repeats.judge(picture, frame.digest)
        return None if now - self._clear_at < self._settings.health.patience else picture.defect


class CameraKeeper:
    """Keeps the newest sound frame of each camera in its feed. Each `now` is in s, on the steady clock."""

    def __init__(
        self,
        feeds: Mapping[str, CameraFeed],
        motions: Mapping[str, RobotMotion] | None = None,
        stamp_clock: Callable[[], float] | None = None,
        rendered: Collection[str] = (),
    ) -> None:
        """`motions` has what moves each camera's picture. Without `stamp_clock`, stamps are on the steady clock.

        `rendered` names the cameras whose frames a simulator draws.
        """
        self._rendered = rendered
        self._cameras = {name: _Camera(feed, (motions or {}).get(name)) for name, feed in feeds.items()}
        self._stamp_clock = stamp_clock
        for feed in feeds.values():
            warm_up(feed.settings)

    def inspect(self, topic: str, pixels: Pixels) -> Inspection:
        """Do all the work on a whole frame's pixels, for `accept`. It changes nothing, so any thread may call it."""
        return {
            name: inspect_frame(camera.feed.settings, pixels, name in self._rendered)
            for name, camera in self._of(topic).items()
        }

    def accept(self, topic: str, inspection: Inspection, stamp: float, now: float) -> None:
        """Give an inspected frame to each camera that reads `topic`. `stamp` is the time of its exposure."""
        stamp_now = self._stamp_clock() if self._stamp_clock else now
        for name, camera in self._of(topic).items():
            camera.accept(inspection[name], stamp, now, stamp_now)

    def hear(self, topic: str, pixels: Pixels, stamp: float, now: float) -> None:
        """Inspect a whole frame and accept it."""
        self.accept(topic, self.inspect(topic, pixels), stamp, now)

    def refuse(self, topic: str, reason: str, now: float) -> None:
        """Note a message on `topic` that cannot be decoded. `reason` is a clause."""
        self.accept(topic, dict.fromkeys(self._cameras, bad_frame(reason)), math.nan, now)

    def faults(self, now: float, stamp_now: float) -> list[CameraFault]:
        """Return the fault of each camera that has one."""
        return [
            CameraFault(defect.label, f"The camera {name} {defect.text}", name)
            for name, camera in self._cameras.items()
            if (defect := camera.defect(now, stamp_now))
        ]

    def _of(self, topic: str) -> dict[str, _Camera]:
        return {name: camera for name, camera in self._cameras.items() if camera.feed.settings.topic == topic}


def warm_up(settings: CameraSettings) -> None:
    """Take a blank frame through every step, so that no library is first imported during a run."""
    import cv2

    cv2.setNumThreads(1)  # its pool would spin on the cores that the supervisor needs
    finish(settings, shrink(settings, plain_frame(settings)))
