"""A deployment's policy, shown one picture at a time while the robot stands still."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.checking.residual_check import in_foreground
from sim2real_ros.lab.visual_gap.changes import resized
from sim2real_ros.policy.goal import plain_goal
from sim2real_ros.policy.residual import new_runner
from sim2real_ros.robot.command import ROWS
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.sim.goals import check_goal

_UNITS = {"position": ("rad", "m"), "velocity": ("rad/s", "m/s"), "effort": ("N·m", "N")}  # turning, sliding
_RECURRENT_STEPS = 10  # in which a network's carried state takes the picture in
_GRAVITY = 9.81  # m/s²
_ROOM_TEMPERATURE = 25.0  # °C
_BLANK_LEVEL = 128
_BLANK_DEPTH = 1.0  # m


class StillPolicy:
    """Runs the real camera steps, networks and action mapping, with the robot at rest in its default pose."""

    def __init__(self, deployment: Deployment, camera: str, goal: Sequence[float] | None) -> None:
        """`camera` is the one that is shown pictures. Any other sees a blank."""
        check_goal(deployment, goal)
        policy = in_foreground(deployment.settings.policy)
        self.camera = camera
        self.settings = policy.cameras[camera]
        self.others = [name for name in policy.cameras if name != camera]
        self._where = deployment.where
        self._goal = None if policy.goal is None else np.array(goal or plain_goal(policy.goal), float)
        inference = deployment.settings.runtime.inference
        self._runner = new_runner(policy, deployment.setup, inference, _at_rest(deployment))
        for name in self.others:
            self._runner.inputs.cameras[name].hear(_blank(policy.cameras[name]), 0, 0)

        self._played = policy.action.chunk.interval
        waited = max(self.settings.history.lags) if self.settings.history.fill == "zero" else 0
        if policy.recurrent or any(stage.recurrent or stage.feedback for stage in policy.stages.values()):
            waited = max(waited, _RECURRENT_STEPS)
        self._waited = (
            round(policy.start_delay / policy.period) + math.ceil(waited / self._played) * self._played
        )

        joints = deployment.joints
        places = self._runner.actions.places.tolist()
        if policy.residual is not None:
            first = ROWS.index(policy.residual.type) * len(joints)
            places += range(first, first + len(joints))
        self._places = list(dict.fromkeys(places))
        self.units: dict[str, str] = {}  # of each target, by its joint
        for place in self._places:
            row, column = divmod(place, len(joints))
            joint = joints[column]
            slides = deployment.robot.joints[joint].kind == "prismatic"
            self.units[f"{joint}.{ROWS[row]}" if joint in self.units else joint] = _UNITS[ROWS[row]][slides]

    def targets(self, pixels: Pixels, is_kept: bool) -> Array:
        """Return (steps, targets): what it requests over one chunk. A kept frame skips the shrinking steps."""
        runner = self._runner
        feed = runner.inputs.cameras[self.camera]
        if not is_kept:
            feed.hear(resized(pixels, self.settings.size), 0, 0)
        else:
            kept = resized(pixels, self.settings.kept_size)
            if kept.ndim == 2:
                kept = np.where(measured(kept), kept, np.float32(self.settings.missing))
            feed.hear_kept(kept.copy(), 0, 0)
        runner.reset()
        requests = []
        for _ in range(self._waited + self._played):
            runner.step(self._goal)
            requests.append(runner.request.take(self._places))
        targets = np.array(requests[self._waited :])
        if not np.isfinite(targets).all():
            raise self._where.error("its policy gives an action that is not finite, for one of the images")
        return targets


def _at_rest(deployment: Deployment) -> RobotState:
    state = deployment.new_state()
    state.values[:] = 0
    state.position[:] = deployment.setup.default_pose
    state.temperature[:] = _ROOM_TEMPERATURE
    state.orientation[0] = 1
    state.base_orientation[0] = 1
    state.linear_acceleration[2] = _GRAVITY
    return state


def _blank(settings: CameraSettings) -> Pixels:
    width, height = settings.size
    if settings.type == "depth":
        return np.full((height, width), _BLANK_DEPTH, np.float32)
    return np.full((height, width, 3), _BLANK_LEVEL, np.uint8)
