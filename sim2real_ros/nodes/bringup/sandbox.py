"""A simulated stack on a graph of its own, for the demo, drills, benchmarks and tests."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.stack import Stack
from sim2real_ros.nodes.clients.operator import Operator

LOOPBACK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "GZ_IP": "127.0.0.1"}
PATIENCE = 60.0  # s of real time, generous since a busy machine is no failure
_DOMAINS = [*range(20, 102), *range(215, 233)]  # whose ports are clear of Linux's ephemeral range
_SHOWN_OUTPUT = 3000  # characters from the end of the stack's output, after a crash


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Yield a ROS domain that no other sandbox has, and confine this process to loopback.

    It is never the user's own domain, where a real robot may be listening.
    """
    os.environ.update(LOOPBACK)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    for domain in secrets.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        with socket.socket(socket.AF_UNIX) as claim:  # an abstract name, which dies with its holder
            try:
                claim.bind(f"\0sim2real domain {domain}")
            except OSError:
                continue
            if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
                yield domain
                return
    raise InputError("Every private ROS domain on this machine is in use.")


@dataclass
class Sandbox:
    """A private stack, and an operator that is connected to it."""

    stack: Stack
    operator: Operator
    domain: int
    namespace: str


@contextlib.contextmanager
def private_stack(bringup: Bringup, domain: int) -> Iterator[tuple[Stack, Callable[[], None]]]:
    """Yield a stack that has not started, and a function that raises if one of its processes has crashed."""
    with tempfile.TemporaryFile("a+") as output:
        partition = f"sim2real_{secrets.token_hex(4)}"
        stack = Stack(bringup, {**LOOPBACK, "ROS_DOMAIN_ID": str(domain), "GZ_PARTITION": partition}, output)

        def notice_crashes() -> None:
            for role, code in stack.ended().items():
                if code > 0:  # a negative one is a signal's, which a drill sends on purpose
                    output.seek(0)
                    last_output = output.read()[-_SHOWN_OUTPUT:]
                    raise InputError(f"The {role} process ended with the code {code}:\n{last_output}")

        try:
            yield stack, notice_crashes
        finally:
            stack.stop()


@contextlib.contextmanager
def sandbox(
    bringup: Bringup, domain: int | None = None, start: bool = True, hands: type[Operator] = Operator
) -> Iterator[Sandbox]:
    """Yield a stack on `domain`, or on a private one, with an operator of the class `hands`.

    Every process is ready on entry, unless `start` is off, and gone on exit.
    """
    claimed = private_domain() if domain is None else contextlib.nullcontext(domain)
    with claimed as domain, private_stack(bringup, domain) as (stack, notice_crashes):
        if start:
            stack.start()
        with hands(bringup.namespace, PATIENCE, domain) as operator:
            operator.watchdog = notice_crashes
            if start:
                operator.wait_until_ready()
                operator.join()
            yield Sandbox(stack, operator, domain, bringup.namespace)
