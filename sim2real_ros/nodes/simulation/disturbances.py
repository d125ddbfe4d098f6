"""Services that push the simulated robot, load it, and make its cameras fail. Each goes in the run's log."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from rcl_interfaces.srv import SetParametersAtomically

from sim2real_ros.control.journal import Journal
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.text import one_line
from sim2real_ros.inputs.typed import Range
from sim2real_ros.nodes.process.fields import from_request
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.sim.cameras.faults import InjectedFault
from sim2real_ros.sim.robot import SimulatedRobot

PUSH = "robot/push"
PAYLOAD = "robot/payload"
CAMERA = "robot/camera"
Force = Annotated[float, Range(-1e4, 1e4)]  # N
_ROUNDING = 1e-9  # s


@dataclass(frozen=True)
class Push:
    """The fields of a request to push a frame with a constant force for a while."""

    x: Force = 0.0
    y: Force = 0.0
    z: Force = 0.0
    frame: str | None = None  # default: a floating base
    seconds: Annotated[float, Range(0, 3600, above=True)] = 0.2


@dataclass(frozen=True)
class Payload:
    """The fields of a request to set the extra mass that a frame carries."""

    mass: Annotated[float, Range(0, 1e3)] = 0.0  # kg
    frame: str | None = None  # default: a floating base


@dataclass(frozen=True)
class CameraFailure:
    """The fields of a request to make a camera fail, until the next request."""

    fault: InjectedFault = "none"
    camera: str | None = None  # default: every camera


class _ActivePush(NamedTuple):
    ends_at: float  # s, on the simulator's clock
    text: str  # for the log


class Disturbances:
    """Serves the requests for pushes, payloads and camera faults, and keeps track of those that are in force."""

    def __init__(
        self,
        host: Host,
        deployment: Deployment,
        robot: SimulatedRobot,
        journal: Journal,
        in_run: Callable[[], bool],
        restart_if_needed: Callable[[], None],
    ) -> None:
        """`restart_if_needed` is called after a change of payload, which Gazebo takes only with a restart."""
        self._host = host
        self._deployment = deployment
        self._robot = robot
        self._journal = journal
        self._in_run = in_run
        self._restart_if_needed = restart_if_needed
        self._pushes: dict[str, _ActivePush] = {}  # by frame
        self._payloads: dict[str, str] = {}  # by frame, the text for the log
        self._serve(PUSH, Push, self._push)
        self._serve(PAYLOAD, Payload, self._set_payload)
        if robot.cameras.by_name:
            self._serve(CAMERA, CameraFailure, self._fail_camera)

    def end_pushes(self, due_by: float = math.inf) -> None:
        """End the pushes whose time is up at `due_by`, in s on the simulator's clock. By default, end all."""
        ended = [frame for frame, push in self._pushes.items() if push.ends_at <= due_by + _ROUNDING]
        for frame in ended:
            del self._pushes[frame]
            self._robot.push(frame, np.zeros(3))

    def log_active(self) -> None:
        """Log the pushes, payloads and camera faults that are already in force when a run begins."""
        for push in self._pushes.values():
            self._log("push", push.text)
        for text in self._payloads.values():
            self._log("payload", text)
        for name, camera in self._robot.cameras.by_name.items():
            if camera.fault != "none":
                self._log("camera", f"The camera {name} is made {camera.fault}.")

    def _serve(self, name: str, kind: type, apply: Callable[[Any], str]) -> None:
        """Offer a service. `apply` takes the request's fields, and returns the answer."""

        def callback(request: Any, response: Any) -> Any:
            try:
                response.result.reason = apply(from_request(kind, request))
                response.result.successful = True
            except InputError as error:
                response.result.reason = one_line(str(error))
            return response

        self._host.node.create_service(SetParametersAtomically, name, callback)

    def _resolve_frame(self, name: str | None) -> str:
        robot = self._deployment.robot
        known = [frame for frame in robot.frames if "#" not in frame]
        if name is None and not robot.floating:
            raise InputError(f"The base is fixed, so name a frame. {suggest('', known)}")
        if name is not None and name not in known:
            raise InputError(f"The robot has no frame '{name}'. {suggest(name, known)}")
        return name or robot.base

    def _push(self, push: Push) -> str:
        frame = self._resolve_frame(push.frame)
        self._robot.push(frame, np.array([push.x, push.y, push.z]))
        text = f"Pushing {frame} with ({push.x:g}, {push.y:g}, {push.z:g}) N for {push.seconds:g} s."
        self._pushes[frame] = _ActivePush(self._robot.time + push.seconds, text)
        self._log("push", text)
        return text

    def _set_payload(self, payload: Payload) -> str:
        frame = self._resolve_frame(payload.frame)
        if self._deployment.backend == "gazebo" and self._in_run():
            raise InputError("Gazebo can take a payload only between runs.")
        self._robot.physics.set_payload(frame, payload.mass)
        self._restart_if_needed()
        text = f"{frame} carries {payload.mass:g} kg."
        self._payloads[frame] = text
        self._log("payload", text)
        return text

    def _fail_camera(self, failure: CameraFailure) -> str:
        self._robot.cameras.set_fault(failure.camera, failure.fault)
        subject = "Every camera" if failure.camera is None else f"The camera {failure.camera}"
        text = f"{subject} works." if failure.fault == "none" else f"{subject} is made {failure.fault}."
        self._log("camera", text)
        return text

    def _log(self, kind: str, text: str) -> None:
        self._journal.event(kind, self._host.now(), text=text)
