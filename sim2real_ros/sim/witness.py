"""Judge a stop by the simulator's true state, and by no command, flag or sensor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.settings import ZoneSettings
from sim2real_ros.sim.physics import Physics

REST_SPEED = 0.002  # m/s of a frame, and five times that in rad/s or m/s of a joint
REST_TIME = 0.3  # s
STANDING_TRAVEL = 0.002  # m that a held robot may move, if it was at rest
COASTING_TIME = 0.3  # s at the speed that it had: about half the swing of an arm on a soft hold, at 1.5 Hz
EFFORT_WINDOW = 0.1  # s. Between two commands only the drive bounds an effort, so its mean is judged.
EFFORT_TOLERANCE = 1.1
HEAT_TOLERANCE = 5.0  # K past the trip level


@dataclass(frozen=True)
class Sight:
    """The simulator's true state at one moment."""

    time: float
    places: Array  # (frames, 3), in the world
    speed: float  # of the fastest frame, in m/s
    position: Array
    velocity: Array
    effort: Array
    temperature: Array  # of the windings, in °C
    tilt: float = 0.0  # of the first frame from upright, in rad

    @property
    def height(self) -> float:
        """Return the first frame's height over the floor, in m. For a floating robot that is the base."""
        return float(self.places[0, 2])

    @classmethod
    def of(cls, physics: Physics, frames: list[str], time: float, effort: Array, temperature: Array) -> Sight:
        """Copy the present state of the joints and of these frames."""
        motions = [physics.frame(name) for name in frames]
        places = np.array([motion.position for motion in motions])
        speed = max(float(np.linalg.norm(motion.velocity)) for motion in motions)
        position = physics.position.copy()
        velocity = physics.velocity.copy()
        _, x, y, _ = motions[0].orientation.tolist()
        tilt = 2 * math.asin(min(math.hypot(x, y), 1.0))
        return cls(time, places, speed, position, velocity, effort.copy(), temperature.copy(), tilt)

    def as_json(self) -> dict[str, Any]:
        """Return the state as plain data."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Sight:
        """Rebuild a state from what `as_json` returned."""
        values: dict[str, Any] = {key: np.array(x) if isinstance(x, list) else x for key, x in data.items()}
        return cls(**values)


class Witness:
    """Records the true state at each tick, and finds what a stop failed to prevent.

    Call `mark_start` at the moment from which travel counts.
    """

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._frames = watched_frames(deployment)
        self._sights: list[Sight] = []
        self._marked = 0
        self.slack = 0.0  # m of travel that something outside the robot may cause

    def record(self, physics: Physics, time: float, effort: Array, temperature: Array) -> None:
        """Record the present state. `effort` is what the motors give, and `temperature` that of their windings."""
        self.add(Sight.of(physics, self._frames, time, effort, temperature))

    def add(self, sight: Sight) -> None:
        """Record a state that was taken elsewhere."""
        self._sights.append(sight)

    def mark_start(self) -> int:
        """Count travel from the last recorded state on, and return that state's index."""
        self._marked = len(self._sights) - 1
        return self._marked

    @property
    def latest(self) -> Sight:
        """Return the last recorded state."""
        return self._sights[-1]

    def since(self, index: int) -> list[Sight]:
        """Return the recorded states from that index on."""
        return self._sights[index:]

    @property
    def at_rest(self) -> bool:
        """Return whether nothing has moved for `REST_TIME`, all of it since the mark."""
        last = len(self._sights) - 1
        if self._sights[last].time - self._sights[self._marked].time < REST_TIME - 1e-9:
            return False
        recent = self._before(last, REST_TIME)
        return all(
            sight.speed < REST_SPEED and np.abs(sight.velocity).max() < 5 * REST_SPEED for sight in recent
        )

    def travel(self, since: int | None = None) -> float:
        """Return the furthest that any frame has moved since the mark, or since the index `since`, in m."""
        first = self._marked if since is None else since
        places = np.array([sight.places for sight in self._sights[first:]])
        return float(np.linalg.norm(places - places[0], axis=2).max())

    def breaches(self) -> list[str]:
        """Describe what the stop should have prevented. A robot that damps sinks or falls, so it may travel."""
        holds = self._deployment.settings.safety.safe_state.kind == "hold"
        found = []
        if holds and not self._deployment.robot.floating:
            found += self.overtravel()
            found += self.out_of_range()
        return found + self.overstrained()

    @property
    def allowed_travel(self) -> float:
        """Return how far a holding robot may move, in m. It grows with the robot's speed up to the mark.

        Smoothed targets that are on their way at the mark count too, and so does the time that they take to brake.
        """
        sights = self._before(self._marked, REST_TIME)
        coasting_time = COASTING_TIME
        smoothing = self._deployment.limits.smoothing
        if smoothing is not None:
            delay = float(np.max(self._deployment.limits.powered.latency))
            arrived = self._sights[self._marked].time + delay
            sights += [sight for sight in self._sights[self._marked :] if sight.time <= arrived]
            speeds = np.abs([sight.velocity for sight in sights])
            coasting_time = max(coasting_time, delay + float((speeds / (2 * smoothing.acceleration)).max()))
        speed = max(sight.speed for sight in sights)
        return STANDING_TRAVEL + coasting_time * speed + self.slack

    def overtravel(self) -> list[str]:
        """Describe the travel since the mark, if it is more than is allowed."""
        if self.travel() <= self.allowed_travel:
            return []
        return [f"it moved {1e3 * self.travel():.1f} mm, and may move {1e3 * self.allowed_travel:.1f}"]

    def out_of_range(self) -> list[str]:
        """Describe each joint that went past its range by more than the tolerance."""
        limits = self._deployment.limits
        positions = np.array([sight.position for sight in self._sights])
        past = np.maximum(positions - limits.upper, limits.lower - positions).max(axis=0)
        return self._describe(past > limits.position_tolerance, "went {:.3f} past its range", past)

    def overstrained(self) -> list[str]:
        """Describe each joint whose effort or winding went past its limit."""
        limits = self._deployment.limits
        efforts = np.array([sight.effort for sight in self._sights])
        width = len(self._before(len(efforts) - 1, EFFORT_WINDOW))
        windows = np.lib.stride_tricks.sliding_window_view(efforts, width, axis=0)
        largest_mean = np.abs(windows.mean(axis=2)).max(axis=0)
        share = largest_mean / limits.powered.effort
        found = self._describe(share > EFFORT_TOLERANCE, "gave {:.0%} of its effort limit", share)
        if limits.temperature is not None:
            hottest = np.max([sight.temperature for sight in self._sights], axis=0)
            too_hot = hottest > limits.temperature.trip + HEAT_TOLERANCE
            found += self._describe(too_hot, "reached {:.0f} °C", hottest)
        return found

    def trespasses(self, physics: Physics) -> list[str]:
        """Describe each zone that a frame is on the wrong side of now."""
        found = []
        for zone in (watched.settings for watched in self._deployment.limits.zones):
            depth = self.depth_in(zone, physics)
            if depth > 0:
                found.append(f"it rests {1e3 * depth:.1f} mm on the wrong side of '{zone.name}'")
        return found

    def touches(self, since: int = 0) -> dict[tuple[str, str], float]:
        """Return how deep each link went into another or past a zone's boundary, in m, from that index on.

        It goes by MuJoCo's reading of the shapes, and knows nothing of the supervisor's capsules.
        """
        from sim2real_ros.sim.mujoco.touches import true_shapes  # this needs MuJoCo, whichever engine runs

        return true_shapes(self._deployment).deepest([sight.position for sight in self._sights[since:]])

    def depth_in(self, zone: ZoneSettings, physics: Physics) -> float:
        """Return how far the zone's ball is on the wrong side, in m. It is negative while the ball is clear."""
        robot = self._deployment.robot
        base = physics.frame(robot.base)
        place = physics.frame(zone.frame or robot.base).position
        if zone.frame is not None and zone.space != "odometry":
            place = quat2mat(base.orientation).T @ (place - base.position)
        if zone.keep == "inside":
            return float(max(np.max(place - zone.max), np.max(zone.min - place)) + zone.radius)
        outside_by = np.linalg.norm(place - np.clip(place, zone.min, zone.max))
        inside_by = max(min(np.min(place - zone.min), np.min(zone.max - place)), 0.0)
        return float(zone.radius - outside_by + inside_by)

    def _before(self, index: int, seconds: float) -> list[Sight]:
        first = index
        while first and self._sights[first - 1].time >= self._sights[index].time - seconds - 1e-9:
            first -= 1
        return self._sights[first : index + 1]

    def _describe(self, chosen: Array, sentence: str, values: Array) -> list[str]:
        joints = self._deployment.joints
        return [f"{joints[i]} {sentence.format(values[i])}" for i in np.flatnonzero(chosen)]


def watched_frames(deployment: Deployment) -> list[str]:
    """Return the frames whose travel is judged.

    That is a floating robot's base. For an arm, it is the frames that its task and zones name, or else its far
    ends.
    """
    robot = deployment.robot
    settings = deployment.settings
    if robot.floating:
        return [robot.base]
    named = [zone.frame for zone in settings.safety.zones]
    named.append(settings.gates.task.frame if settings.gates.task else None)
    parents = {frame.parent for frame in robot.frames.values()}
    ends = [_last_driven(deployment, name) for name in robot.frames if name not in parents]
    ends = list(dict.fromkeys(name for name in ends if _moves(deployment, name)))
    return list(dict.fromkeys(filter(None, named))) or ends or [robot.base]


def _last_driven(deployment: Deployment, end: str) -> str:
    """Return `end`, or if it hangs on limp joints, such as an idle gripper's, the frame that they hang from."""
    robot = deployment.robot
    found = end
    name: str | None = end
    while name is not None and robot.frames[name].joint not in deployment.joints:
        frame = robot.frames[name]
        mimic = robot.mimics.get(frame.joint or "")
        is_limp = frame.joint is not None and (mimic is None or mimic.leader not in deployment.joints)
        if is_limp and frame.parent is not None:
            found = frame.parent
        name = frame.parent
    return found


def _moves(deployment: Deployment, name: str | None) -> bool:
    """Return whether a joint of the policy carries this frame, and the simulators know it by name."""
    if name is None or "#" in name:
        return False
    frames = deployment.robot.frames
    while name is not None and frames[name].joint not in deployment.joints:
        name = frames[name].parent
    return name is not None
