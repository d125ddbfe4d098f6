"""What the policy's process does about a camera's fault.

It names the fault to the supervisor, which makes a controlled stop or refuses to arm. A robot that walks is
first brought to rest by its own policy, on the last sound frames, since a stop in mid-stride would trip it.
One that would fall without its policy keeps it until it hangs on its gantry, unless it goes on walking.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Frame
from sim2real_ros.camera.keeper import CameraFault, CameraKeeper
from sim2real_ros.camera.repeats import RobotMotion
from sim2real_ros.control.journal import Journal
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.camera_faults import NO_CAMERA_FAULT, camera_fault_code
from sim2real_ros.safety.faults import Fault, Response

_ROUNDING = 1e-9  # s
_WALKING = 0.2  # m/s of the base
_STEPPING = 1.0  # rad/s of a joint, where the base's speed is not known


def new_keeper(
    deployment: Deployment,
    feeds: Mapping[str, CameraFeed],
    state: RobotState,
    stamp_clock: Callable[[], float],
) -> CameraKeeper:
    """Return a keeper of `feeds` that knows how the robot moves, from the `state` that the caller keeps current."""
    motions = {}
    for name, feed in feeds.items():
        columns = deployment.setup.columns(feed.settings.health.joints or deployment.joints)
        motions[name] = RobotMotion(state, columns, deployment.limits.length_scale)
    rendered = feeds.keys() - deployment.replayed_cameras if deployment.is_simulated else ()
    return CameraKeeper(feeds, motions, stamp_clock, rendered)


class CameraStop:
    """Keeps a run's first camera fault until the run is over, so that no picture can bring motion back."""

    def __init__(
        self, deployment: Deployment, feeds: Mapping[str, CameraFeed], state: RobotState, journal: Journal
    ) -> None:
        self._names = deployment.limits.camera_names
        self._period = deployment.limits.policy_period
        self._halt_time = deployment.halt_time
        self._waits_for_gantry = deployment.has_gantry and self._halt_time > 0
        self._feeds = feeds
        self._state = state
        self._journal = journal
        self.between_runs([])

    @property
    def code(self) -> int:
        """Return the fault as a sign of life carries it to the supervisor."""
        if self.fault is None:
            return NO_CAMERA_FAULT
        return camera_fault_code(Fault[self.fault.label.upper()], self._names.index(self.fault.camera))

    def between_runs(self, present: Sequence[CameraFault]) -> None:
        """Follow the `present` faults, which only bar a start."""
        self.fault = present[0] if present else None
        self.halting = False  # the policy still steps, with a goal of zero
        self._ends_run = False
        self._halts_until = -math.inf
        self._blind_time = 0.0  # s for which the robot has walked with a camera at fault, since its halt
        self._first_frames: dict[str, Frame | None] = {}  # of the run

    def in_run(self, present: Sequence[CameraFault], now: float, has_motors: bool) -> None:
        """Begin to stop at the run's first fault. `has_motors` says that the policy has been moving the robot."""
        if not self._first_frames:
            self._first_frames = {name: feed.newest for name, feed in self._feeds.items()}
        if present and not self._ends_run:
            self.fault = present[0]
            self.halting = has_motors
            self._ends_run = True
            self._halts_until = now + self._halt_time
            for fault in present:
                self._journal.event(
                    "fault", now, fault=fault.label, response=Response.WARN.label, text=fault.text
                )
        if self.halting and now >= self._halts_until - _ROUNDING:
            self.halting = self._waits_for_gantry and self._keep_standing(present)

    def after_run(self) -> None:
        """While the robot stops, report only a fault that ended its run, so that the supervisor latches it."""
        self.halting = False
        if not self._ends_run:
            self.fault = None

    def _keep_standing(self, present: Sequence[CameraFault]) -> bool:
        """Have a humanoid stand blind. Return False once it has walked for too long instead.

        A policy that is shown stairs for ever keeps stepping, and wanders off. So it is given the run's first
        frame, with which it stood.
        """
        for fault in present:
            feed = self._feeds[fault.camera]
            first = self._first_frames[fault.camera]
            last = feed.newest
            if first is not None and last is not None and last.pixels is not first.pixels:
                feed.hear_kept(first.pixels, last.stamp, last.received)
        if present and self._is_walking():
            self._blind_time += self._period
        return all(
            self._blind_time <= self._feeds[fault.camera].settings.health.blind_time for fault in present
        )

    def _is_walking(self) -> bool:
        speed = math.hypot(*self._state.linear_velocity[:2])
        if math.isfinite(speed):
            return speed > _WALKING
        return bool(np.abs(self._state.velocity).max() > _STEPPING)
