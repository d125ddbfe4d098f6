"""Our end of the Gazebo process."""

from __future__ import annotations

import json
import os
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.gazebo.installation import SERVER, environment_for, find_gazebo
from sim2real_ros.sim.gazebo.server import CALL, HEADER, STEP

PATIENCE = 300  # s to wait for one answer: a world may have models to download
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


class Connection:
    """A Gazebo process, and the socket through which it is called."""

    def __init__(self, resources: list[Path], script: Path = SERVER) -> None:
        """Start the process. `resources` are folders in which Gazebo also looks for `model://` names."""
        python = find_gazebo()
        environment = environment_for(python)
        # Unless told otherwise, Gazebo stays off the network, and apart from any other on this machine.
        environment.setdefault("GZ_IP", "127.0.0.1")
        environment.setdefault("GZ_PARTITION", f"sim2real-{uuid.uuid4().hex}")
        folders = [*map(str, resources), environment.get("GZ_SIM_RESOURCE_PATH", "")]
        environment["GZ_SIM_RESOURCE_PATH"] = os.pathsep.join(filter(None, folders))
        self.folder = Path(tempfile.mkdtemp(prefix="sim2real-gazebo-"))
        self._log = self.folder / "gazebo.log"
        self._channel, theirs = socket.socketpair()
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", PATIENCE, 0))
        with theirs, self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [str(python), str(script), str(theirs.fileno()), str(self.folder)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is ours to handle: the robot must reach its safe state first
            )
        self._answers = self._channel.makefile("rb")

    def call(self, name: str, **arguments: Any) -> Any:
        """Call the server's method of this name, and return its result. Both ways go as JSON."""
        return json.loads(self.call_for_bytes(name, **arguments))

    def call_for_bytes(self, name: str, **arguments: Any) -> bytes:
        """Call the server's method of this name, and return its answer as it comes."""
        return self._ask(CALL, json.dumps([name, arguments]).encode())

    def step(self, effort: Array) -> Array:
        """Apply the efforts for one step, and return the rows of position and velocity."""
        return np.frombuffer(self._ask(STEP, effort.tobytes())).reshape(2, -1)

    def complaints(self) -> str:
        """Return the last errors in Gazebo's log, or ''."""
        if not self._log.exists():
            return ""
        text = _COLOUR_CODE.sub("", self._log.read_text(errors="replace"))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if lines and lines[-1].startswith("Error: "):  # printed by our server as it exits
            return lines[-1].removeprefix("Error: ")
        errors = [line for line in lines if re.search(r"\[Err\]|\[error\]|Error", line)]
        return " ".join((errors or lines)[-3:])[:1000]

    def close(self) -> None:
        """End the process, and remove its temporary folder."""
        self._answers.close()
        self._channel.close()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _ask(self, kind: bytes, body: bytes) -> bytes:
        try:
            self._channel.sendall(HEADER.pack(kind, len(body)) + body)
            _, size = HEADER.unpack(self._answers.read(HEADER.size) or b"")
            return self._answers.read(size)
        except (OSError, struct.error) as error:
            errors = self.complaints()
            self.close()
            raise InputError(f"Gazebo stopped answering. {errors}".strip()) from error
