"""The process in which a second Gazebo draws the cameras' pictures. It is run as a script, as `server.py` is.

It has the simulation's world, and a model for each camera. For each picture, everything is put where the
simulation has it, and Gazebo takes one step that is too short for anything to move.
"""

from __future__ import annotations

import json
import socket
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim2real_ros.sim.gazebo.server import STEP, Server
else:
    from server import STEP, Server

_PATIENCE = 60.0  # s of real time for a picture: the first one compiles shaders
_POLL = 0.1  # s between two steps while the renderer starts


class CameraServer(Server):
    """Poses a world at each request, and answers with the pixels of each of its cameras."""

    def _session(self) -> Iterator[None]:
        self._bind()
        models = {model.name(self._ecm): model for model in [self._model, *self._others]}
        self._subscribe_to_images()
        # Gazebo tells where a link is, and moves a model. At the origin, the one gives the other.
        movable = {name: models[name] for name in self._scene["movable"]}
        for model in movable.values():
            model.set_world_pose_cmd(self._ecm, self.math.Pose3d())
        yield
        offsets = {
            name: self._first_link(model).world_pose(self._ecm).inverse() for name, model in movable.items()
        }
        yield from self._start_drawing()
        self._reply(None)
        while True:
            _, body = self._receive()
            _, request = json.loads(body)
            self._place(request["joints"], None)
            for name, model in movable.items():
                model.set_world_pose_cmd(
                    self._ecm, self.math.Pose3d(*request["models"][name]) * offsets[name]
                )
            stepped_at = self._time.total_seconds()
            yield
            self._send(STEP, b"".join(self._await_images(stepped_at)))

    def _start_drawing(self) -> Iterator[None]:
        """Step until every camera gives pictures. The renderer starts on a thread of its own."""
        end = time.monotonic() + _PATIENCE
        while len(self._images) < len(self._scene["cameras"]):
            if time.monotonic() > end:
                raise RuntimeError(f"It drew nothing in {_PATIENCE:g} s.")
            yield
            time.sleep(_POLL)

    def _subscribe_to_images(self) -> None:
        subscribe = self._join_transport("A camera")
        self._images: dict[str, Any] = {}  # the last of each topic
        self._image_came = threading.Condition()
        image = self._message("image", "Image")

        def keep(topic: str, data: bytes) -> None:
            with self._image_came:
                self._images[topic] = image.FromString(data)
                self._image_came.notify()

        for topic in self._scene["cameras"]:
            subscribe(topic, "Image", lambda data, _, topic=topic: keep(topic, data))

    def _await_images(self, stepped_at: float) -> list[bytes]:
        """Return each camera's pixels of the step at this time."""

        def have_come() -> bool:
            stamps = [image.header.stamp for image in self._images.values()]
            return all(each.sec + each.nsec * 1e-9 > stepped_at - self._scene["step"] / 2 for each in stamps)

        with self._image_came:
            if not self._image_came.wait_for(have_come, _PATIENCE):
                raise RuntimeError("Gazebo has stopped drawing.")
            return [self._images[topic].data for topic in self._scene["cameras"]]


if __name__ == "__main__":
    CameraServer(socket.socket(fileno=int(sys.argv[1])), sys.argv[2]).serve()
