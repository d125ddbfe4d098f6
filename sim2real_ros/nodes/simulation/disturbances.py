"""Services that push the simulated robot and load it. Each goes in the run's log."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from rcl_interfaces.srv import SetParametersAtomically

from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.text import one_line
from sim2real_ros.inputs.typed import Range
from sim2real_ros.nodes.process.fields import from_request

if TYPE_CHECKING:
    from sim2real_ros.nodes.robot import RobotNode

PUSH = "robot/push"
PAYLOAD = "robot/payload"
Force = Annotated[float, Range(-1e4, 1e4)]  # N


@dataclass(frozen=True)
class Push:
    x: Force = 0.0
    y: Force = 0.0
    z: Force = 0.0
    frame: str | None = None
    seconds: Annotated[float, Range(0, 3600, above=True)] = 0.2


@dataclass(frozen=True)
class Payload:
    mass: Annotated[float, Range(0, 1e3)] = 0.0  # kg
    frame: str | None = None


class Disturbances:
    def __init__(self, node: RobotNode) -> None:
        self._node = node
        self._robot = node.robot
        self._pushes: dict[str, tuple[float, str]] = {}  # by frame: its end, and what is to be said of it
        self._loads: dict[str, str] = {}  # what is to be said of each frame's payload
        self._offer(PUSH, Push, self._push)
        self._offer(PAYLOAD, Payload, self._load)

    def end_pushes(self, due_by: float = math.inf) -> None:
        for frame in [frame for frame, (end, _) in self._pushes.items() if end <= due_by + 1e-9]:
            del self._pushes[frame]
            self._robot.push(frame, np.zeros(3))

    def declare(self) -> None:
        """Tell a new run's log of what is already in force."""
        for _, text in self._pushes.values():
            self._node.note("push", text)
        for text in self._loads.values():
            self._node.note("payload", text)

    def _offer(self, name: str, kind: type, act: Callable[[Any, str], str]) -> None:
        def serve(request: Any, response: Any) -> Any:
            try:
                asked: Any = from_request(kind, request)
                response.result.reason = act(asked, self._frame(asked.frame))
                response.result.successful = True
            except InputError as error:
                response.result.reason = one_line(str(error))
            return response

        self._node.host.node.create_service(SetParametersAtomically, name, serve)

    def _frame(self, name: str | None) -> str:
        robot = self._node.deployment.robot
        known = [frame for frame in robot.frames if "#" not in frame]
        if name is None and not robot.floating:
            raise InputError(f"The base is fixed, so name a frame. {suggest('', known)}")
        if name is not None and name not in known:
            raise InputError(f"The robot has no frame '{name}'. {suggest(name, known)}")
        return name or robot.base

    def _push(self, push: Push, frame: str) -> str:
        self._robot.push(frame, np.array([push.x, push.y, push.z]))
        text = f"Pushing {frame} with ({push.x:g}, {push.y:g}, {push.z:g}) N for {push.seconds:g} s."
        self._pushes[frame] = self._robot.time + push.seconds, text
        self._node.note("push", text)
        return text

    def _load(self, payload: Payload, frame: str) -> str:
        if self._node.deployment.backend == "gazebo" and self._node.busy():
            raise InputError("Gazebo can take a payload only between runs.")
        self._robot.physics.set_payload(frame, payload.mass)
        self._node.restart_if_needed()
        self._loads[frame] = text = f"{frame} carries {payload.mass:g} kg."
        self._node.note("payload", text)
        return text
