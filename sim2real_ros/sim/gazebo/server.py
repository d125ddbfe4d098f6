"""The process that holds Gazebo. It is run as a script by Gazebo's Python, so it imports nothing of ours.

Requests come over a socket, each a kind, a length and a body. Gazebo's own loop runs without end, and
waits inside its pre-update hook until a request lets it take a step. When the socket closes, we end.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

HEADER = struct.Struct("<cI")
STEP = b"S"  # its body is doubles
CALL = b"C"  # its body is JSON
CLOCK_PATIENCE = 20.0  # s of real time
# Up to Ionic, the modules carry their versions. Only contacts need the last two.
_NAMES = ("gz.math", "sdformat", "gz.sim", "gz.transport", "gz.msgs")
_RELEASES = (("", "", "", "", ""), ("8", "15", "9", "14", "11"), ("7", "14", "8", "13", "10"))


def module_names() -> list[str]:
    """Return the names of the newest installed Gazebo's Python modules, in the order of `_NAMES`."""
    for versions in _RELEASES:
        names = [name + version for name, version in zip(_NAMES, versions, strict=True)]
        found = [importlib.util.find_spec(name) for name in names[:3]]
        if all(spec is not None and spec.origin for spec in found):  # a bare folder would pass for a package
            return names
    raise ImportError("no Gazebo release has all of its Python modules here")


def _version() -> str:
    """Return Gazebo's version. The Python modules lack it, and the name of the library that they loaded has it."""
    maps = Path("/proc/self/maps")
    found = re.search(r"libgz-sim\d*\.so\.([\d.]+)", maps.read_text() if maps.exists() else "")
    return found[1] if found else "unknown"


def _stay_on_this_core() -> None:
    """Pin the process to one core. Gazebo's threads take turns, and waking another core costs more than it saves."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})


def _xyz(vector: Any) -> list[float]:
    return [vector.x(), vector.y(), vector.z()]


class Server:
    """Loads a world in Gazebo, and steps it at the requests that come over a socket."""

    def __init__(self, channel: socket.socket, folder: str) -> None:
        *needed, self._transport, self._msgs = module_names()
        self.math, self.sdf, self.sim = map(importlib.import_module, needed)
        self._channel = channel
        self._requests = channel.makefile("rb")
        self._folder = folder
        self._window: subprocess.Popen[bytes] | None = None
        self._iteration = 0
        self._stepped_at = 0.0
        self._wrenches: dict[str, tuple[Any, Any]] = {}
        self._contacts: dict[str, bytes] = {}  # the last message of each topic
        self._clock = b""
        self._clock_changed = threading.Condition()

    def serve(self) -> None:
        """Answer requests to convert URDF until one opens the world. From then on, `_session` answers."""
        while True:
            _, body = self._receive()
            name, arguments = json.loads(body)
            if name == "open":
                self._open(**arguments)
            else:
                self._reply(self.convert(**arguments))

    def convert(self, urdf: str) -> dict[str, str]:
        """Return URDF text as SDF under the key `sdf`, or else the cause under `error`."""
        root = self.sdf.Root()
        try:
            root.load_sdf_string(urdf)
        except self.sdf.SDFErrorsException as error:
            return {"error": str(error)}
        return {"sdf": root.to_string()}

    def leave(self, status: int) -> NoReturn:
        """Close the window, and exit the process with this status."""
        if self._window is not None and self._window.poll() is None:
            os.killpg(self._window.pid, signal.SIGTERM)
        if not status:  # after a failure, the log in it is wanted
            shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(status)  # Gazebo's loop is still on the stack

    def _open(self, file: str, window: bool, **scene: Any) -> None:
        if window and shutil.which("gz") is None:
            print("Error: Its window needs the gz command, which is not on the PATH.", flush=True)
            self.leave(1)
        self._scene = scene
        fixture = self.sim.TestFixture(file)
        self._script = self._session()
        fixture.on_pre_update(self._hook)
        if window:
            fixture.on_post_update(self._wake)
        fixture.finalize()
        self._server = fixture.server()
        if window:
            self._window = subprocess.Popen(["gz", "sim", "-g"], start_new_session=True)
        if "cameras" not in scene:  # a software renderer uses every core
            _stay_on_this_core()
        self._server.run(True, 0, False)
        self.leave(1)

    def _hook(self, info: Any, ecm: Any) -> None:
        try:
            if info.iterations < self._iteration:
                raise RuntimeError("The world was reset from outside. Runs reset the robot themselves.")
            self._ecm = ecm
            self._time = info.sim_time
            self._iteration = info.iterations
            if not info.paused:
                next(self._script)
        except RuntimeError as error:
            print(f"Error: {error}", flush=True)
            self.leave(1)
        except Exception:
            traceback.print_exc()
            self.leave(1)

    def _request_within(self, seconds: float) -> bool:
        readable, _, _ = select.select([self._channel], [], [], seconds)
        return bool(readable)

    def _set_paused(self, paused: bool) -> None:
        self._server.run(False, 0, paused)  # on a server that is running, this does nothing else

    def _wake(self, info: Any, ecm: Any) -> None:
        """Unpause if a request is waiting. It runs after the update, so that the next one has a whole step."""
        if info.paused and self._request_within(0.02):
            self._set_paused(False)

    def _session(self) -> Iterator[None]:
        """Answer requests for ever. Each `yield` lets the physics take one step."""
        self._bind()
        if self._scene["contacts"]:
            self._subscribe_to_contacts()
        yield
        self._reply({"alone": all(other.static(self._ecm) for other in self._others), "version": _version()})
        layout = struct.Struct(f"<{len(self._driven)}d")
        while True:
            if self._window is not None and not self._request_within(0.1):
                self._set_paused(True)  # the window is updated only while Gazebo's loop runs
                yield
                continue
            kind, body = self._receive()
            if kind == STEP:
                self._stepped_at = self._time.total_seconds()
                self._act(layout.unpack(body))
                yield
                ecm = self._ecm
                state = [joint.position(ecm)[0] for joint in self._driven]
                state += [joint.velocity(ecm)[0] for joint in self._driven]
                self._send(STEP, struct.pack(f"<{len(state)}d", *state))
                continue
            name, arguments = json.loads(body)
            if name == "place":
                self._place(**arguments)
                yield
                self._reply(None)
            else:
                calls: Any = {
                    "motion": self._motion,
                    "wrench": self._wrench,
                    "contact": self._contact,
                    "snapshot": self._snapshot,
                }
                self._reply(calls[name](**arguments))

    def _bind(self) -> None:
        """Look up the robot's joints and links, and the world's other models."""
        sim = self.sim
        ecm = self._ecm
        scene = self._scene
        world = sim.World(sim.world_entity(ecm))
        model = sim.Model(world.model_by_name(ecm, scene["model"]))
        self._model = model
        if not model.valid(ecm):
            raise RuntimeError("Gazebo did not load the robot.")
        self._joints = {name: sim.Joint(model.joint_by_name(ecm, name)) for name in scene["moving"]}
        self._driven = [self._joints[name] for name in scene["driven"]]
        self._links = {name: sim.Link(model.link_by_name(ecm, name)) for name in scene["links"]}
        self._lifts = [(self._links[name], world.gravity(ecm) * -kg) for name, kg in scene["lifted"].items()]
        for joint in self._joints.values():
            joint.enable_position_check(ecm, True)
        for joint in self._driven:
            joint.enable_velocity_check(ecm, True)
        for link in self._links.values():
            link.enable_velocity_checks(ecm, True)
        self._others = [sim.Model(entity) for entity in world.models(ecm) if entity != model.entity()]

    def _act(self, efforts: tuple[float, ...]) -> None:
        ecm = self._ecm
        for joint, effort in zip(self._driven, efforts, strict=True):
            joint.set_force(ecm, [effort])
        for link, lift in self._lifts:
            link.add_world_force(ecm, lift)
        for name, wrench in self._wrenches.items():
            self._links[name].add_world_wrench(ecm, *wrench)

    def _place(self, position: dict[str, float], pose: list[float] | None) -> None:
        for name, joint in self._joints.items():
            joint.reset_position(self._ecm, [position.get(name, 0.0)])
            joint.reset_velocity(self._ecm, [0.0])
        if pose is not None:
            self._model.set_world_pose_cmd(self._ecm, self.math.Pose3d(*pose))
        self._act((0.0,) * len(self._driven))

    def _motion(self, link: str) -> list[float]:
        """Return a link's position, orientation (wxyz), velocity and angular velocity, as one list."""
        body = self._links[link]
        ecm = self._ecm
        pose = body.world_pose(ecm)
        position = pose.pos()
        orientation = pose.rot()
        velocity = body.world_linear_velocity(ecm)
        angular_velocity = body.world_angular_velocity(ecm)
        return [
            *_xyz(position),
            orientation.w(),
            *_xyz(orientation),
            *_xyz(velocity),
            *_xyz(angular_velocity),
        ]

    def _snapshot(self) -> dict[str, Any]:
        """Return the robot's joints' positions, and the pose of the first link of each model that can move."""
        ecm = self._ecm
        models = {}
        for model in [self._model, *self._others]:
            if not model.static(ecm) and model.link_count(ecm):
                pose = self._first_link(model).world_pose(ecm)
                models[model.name(ecm)] = [*_xyz(pose.pos()), pose.rot().w(), *_xyz(pose.rot())]
        return {
            "joints": {name: joint.position(ecm)[0] for name, joint in self._joints.items()},
            "models": models,
        }

    def _first_link(self, model: Any) -> Any:
        return self.sim.Link(model.canonical_link(self._ecm))

    def _wrench(self, link: str, force: list[float], torque: list[float]) -> None:
        self._wrenches[link] = self.math.Vector3d(*force), self.math.Vector3d(*torque)
        if not any(force + torque):
            del self._wrenches[link]

    def _join_transport(self, user: str) -> Callable[[str, str, Any], None]:
        """Return a function that subscribes a callback to a topic of some type. `user` is named if it cannot be."""
        try:
            transport = importlib.import_module(self._transport)
        except ImportError as error:
            raise RuntimeError(f"{user} needs the Python module {self._transport}.") from error
        self._node = transport.Node()

        def subscribe(topic: str, kind: str, callback: Any) -> None:
            self._node.subscribe_raw(topic, callback, f"gz.msgs.{kind}", transport.SubscribeOptions())

        return subscribe

    def _subscribe_to_contacts(self) -> None:
        subscribe = self._join_transport("simulation.contacts")
        for topic in self._scene["contacts"]:
            subscribe(topic, "Contacts", lambda data, _, topic=topic: self._contacts.update({topic: data}))
        subscribe(f"/world/{self._scene['world'].replace(' ', '_')}/clock", "Clock", self._on_clock)

    def _on_clock(self, data: bytes, _: object) -> None:
        with self._clock_changed:
            self._clock = data
            self._clock_changed.notify()

    def _await_contacts(self) -> None:
        """Wait for this step's contacts. They come on another thread, in one queue, ahead of this step's clock."""
        clock = self._message("clock", "Clock")

        def has_come() -> bool:
            time = clock.FromString(self._clock).sim
            return bool(time.sec + time.nsec * 1e-9 > self._time.total_seconds() - self._scene["step"] / 2)

        with self._clock_changed:
            if not self._clock_changed.wait_for(has_come, CLOCK_PATIENCE):
                raise RuntimeError("Gazebo's clock topic is silent, so its contacts cannot be trusted.")

    def _contact(self, topic: str) -> list[float]:
        """Return the last step's contact force. A sensor is silent while it touches nothing."""
        self._await_contacts()
        found = self._message("contacts", "Contacts").FromString(self._contacts.get(topic, b""))
        total = [0.0] * 3
        stamp = found.header.stamp.sec + found.header.stamp.nsec * 1e-9
        if abs(self._stepped_at - stamp) < self._scene["step"] / 2:
            for contact in found.contact:
                for wrench in contact.wrench:
                    force = wrench.body_1_wrench.force
                    total = [total[0] + force.x, total[1] + force.y, total[2] + force.z]
        return total

    def _message(self, module: str, name: str) -> Any:
        return getattr(importlib.import_module(f"{self._msgs}.{module}_pb2"), name)

    def _receive(self) -> tuple[bytes, bytes]:
        try:
            kind, size = HEADER.unpack(self._requests.read(HEADER.size))
            return kind, self._requests.read(size)
        except (OSError, struct.error):
            self.leave(0)

    def _reply(self, value: Any) -> None:
        self._send(CALL, json.dumps(value).encode())

    def _send(self, kind: bytes, body: bytes) -> None:
        try:
            self._channel.sendall(HEADER.pack(kind, len(body)) + body)
        except OSError:
            self.leave(0)


if __name__ == "__main__":
    if sys.argv[1] == "--probe":
        module_names()
    else:
        Server(socket.socket(fileno=int(sys.argv[1])), sys.argv[2]).serve()
