"""One stack to a ROS domain and namespace. A second one would trip the first one's run.

DDS lists a killed process for some 20 s, so the graph's list of nodes proves nothing. On this computer each
process holds a name that dies with it. A process on another computer is known by its statuses.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import socket
import sys
import time
from collections.abc import Sequence

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.processes import ROLES, SHUTDOWN_GRACE
from sim2real_ros.nodes.process import names
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.plain import decode_json

LISTEN = 4.0  # s. Fast DDS can take one of its 3 s periods to find a publisher.
LEAVING_TIMEOUT = 2 * SHUTDOWN_GRACE  # s to wait for processes that have been told to end
STARTER = "up"  # holds a claim until its processes hold theirs
_POLL_PERIOD = 0.05  # s
_DIGEST_LENGTH = 32  # characters: a socket's name has a bounded length, and a namespace does not


class Occupied(InputError):
    """Another stack has the domain and namespace."""

    def __init__(self, namespace: str, evidence: str) -> None:
        super().__init__(
            f"A stack is already up on ROS domain {_domain()}, in the namespace '/{namespace.strip('/')}': "
            f"{evidence}. Nothing was started. End it first, or use another --namespace or ROS_DOMAIN_ID."
        )


class Claim:
    """A role's place on this computer, as an abstract socket's name. Raises `Occupied` if it is taken."""

    def __init__(self, namespace: str, role: str) -> None:
        self._namespace = namespace
        self._role = role
        self._sockets: list[socket.socket] = []
        _check_this_computer(namespace, [role])
        if not self._bind(role):
            raise Occupied(namespace, _running_here([role]))

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def announce_leaving(self) -> None:
        """Mark the role as about to end. From now on a newcomer waits for the place, and is not refused."""
        already_announced = len(self._sockets) != 1
        if not already_announced:
            self._bind(f"{self._role} leaving")

    def close(self) -> None:
        """Give the place up."""
        for held in self._sockets:
            held.close()

    def _bind(self, name: str) -> bool:
        held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            held.bind(socket_address(self._namespace, name))
        except OSError:
            held.close()
            return False
        self._sockets.append(held)
        return True


def check_vacant(namespace: str) -> None:
    """Raise `Occupied` if any process of a stack is there. It only listens."""
    _check_this_computer(namespace, ROLES)
    if not _reaches_other_computers():
        return
    if role := _listen(namespace):
        raise Occupied(namespace, f"its {role} process is on the graph")


def is_on_this_computer(namespace: str) -> bool:
    """Return whether this computer runs any process of a stack there, or is starting one."""
    return any(_is_held(namespace, role) for role in (STARTER, *ROLES))


def _check_this_computer(namespace: str, roles: Sequence[str]) -> None:
    """Raise `Occupied` if a process here holds one of `roles`. Wait for one that is about to end."""
    deadline = time.monotonic() + LEAVING_TIMEOUT
    while running := [role for role in roles if _is_held(namespace, role)]:
        # One that ended between the two checks holds neither name.
        staying = [
            role
            for role in running
            if not _is_held(namespace, f"{role} leaving") and _is_held(namespace, role)
        ]
        if staying or time.monotonic() > deadline:
            raise Occupied(namespace, _running_here(running))
        time.sleep(_POLL_PERIOD)


def _running_here(roles: Sequence[str]) -> str:
    noun = "processes" if len(roles) > 1 else "process"
    return f"this computer runs its {', '.join(roles)} {noun}"


def _is_held(namespace: str, name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(socket_address(namespace, name)) == 0


def socket_address(namespace: str, name: str) -> str:
    """Return the abstract Unix socket's address for `name`, in the stack of this ROS domain and `namespace`."""
    place = f"{_domain()} {namespace.strip('/')}"
    digest = hashlib.sha256(place.encode()).hexdigest()[:_DIGEST_LENGTH]
    return f"\0sim2real stack {digest} {name}"


def _domain() -> str:
    return os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or "0"


def _reaches_other_computers() -> bool:
    if os.environ.get("ROS_STATIC_PEERS") or os.environ.get("ROS_DISCOVERY_SERVER"):
        return True
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        return False
    confined = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    return not confined or os.environ.get("ROS_DISTRO") == "humble"  # which ignores that variable


def _listen(namespace: str) -> str:
    """Return the role of the first process whose status arrives, or '' if none does in time."""
    from sim2real_ros.nodes.process.graph import Graph, best_effort  # only here is ROS needed

    found: list[str] = []

    def on_status(data: bytes) -> None:
        with contextlib.suppress(Malformed):
            role = decode_json(data).get("node")
            if role in ROLES:
                found.append(role)

    try:
        enclave = ["--ros-args", "--enclave", "/sim2real/observer"]
        graph = Graph(f"lookout_{secrets.token_hex(4)}", namespace, enclave, waits=True)
    except InputError as error:  # under SROS 2, on a computer without that enclave
        print(f"warning: not looking for a stack on other computers. {error}", file=sys.stderr)
        return ""
    with contextlib.closing(graph):
        # Best effort, so that no process of that stack ever waits for us.
        graph.subscribe(names.STATUS, names.STRING, on_status, best_effort())
        graph.subscribe(names.GATE_STATUS, names.STRING, lambda _: found.append("gates"), best_effort())
        deadline = time.monotonic() + LISTEN
        while not found and time.monotonic() < deadline:
            graph.executor.spin_once(_POLL_PERIOD)
    return found[0] if found else ""
