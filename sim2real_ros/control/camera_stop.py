"""What the policy's process does about a camera's fault.

It names the fault to the supervisor, which makes a controlled stop or refuses to arm. A robot that walks is
first brought to rest by its own policy, on the last sound frames, since a stop in mid-stride would trip it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.keeper import CameraFault, CameraKeeper
from sim2real_ros.camera.repeats import RobotMotion
from sim2real_ros.control.journal import Journal
from sim2real_ros.deployment.loading import SIMULATORS, Deployment
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.camera_faults import NO_CAMERA_FAULT, camera_fault_code
from sim2real_ros.safety.faults import Fault, Response

_ROUNDING = 1e-9  # s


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
    rendered = feeds.keys() - deployment.replayed_cameras if deployment.backend in SIMULATORS else ()
    return CameraKeeper(feeds, motions, stamp_clock, rendered)


class CameraStop:
    """Keeps a run's first camera fault until the run is over, so that no picture can bring motion back."""

    def __init__(self, deployment: Deployment, journal: Journal) -> None:
        self._names = deployment.limits.camera_names
        self._journal = journal
        self._halt_time = deployment.halt_time
        if self._halt_time and deployment.has_gantry:  # it would fall, so it balances until it is supported
            self._halt_time = math.inf
        self.fault: CameraFault | None = None
        self.halting = False  # the policy still steps, with a goal of zero
        self._ends_run = False
        self._halts_until = -math.inf

    @property
    def code(self) -> int:
        """Return the fault as a sign of life carries it to the supervisor."""
        if self.fault is None:
            return NO_CAMERA_FAULT
        return camera_fault_code(Fault[self.fault.label.upper()], self._names.index(self.fault.camera))

    def between_runs(self, present: CameraFault | None) -> None:
        """Follow the `present` fault, which only bars a start."""
        self.fault = present
        self.halting = False
        self._ends_run = False

    def in_run(self, present: CameraFault | None, now: float, has_motors: bool) -> None:
        """Begin to stop at the run's first fault. `has_motors` says that the policy has been moving the robot."""
        if not self._ends_run:
            self.fault = present
            if present is None:
                return
            self._ends_run = True
            self._halts_until = now + (self._halt_time if has_motors else 0.0)
            self._journal.event(
                "fault", now, fault=present.label, response=Response.WARN.label, text=present.text
            )
        self.halting = now < self._halts_until - _ROUNDING

    def after_run(self) -> None:
        """While the robot stops, report only a fault that ended its run, so that the supervisor latches it."""
        self.halting = False
        if not self._ends_run:
            self.fault = None
