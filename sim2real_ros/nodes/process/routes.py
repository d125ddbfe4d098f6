"""Which topics take a shortcut, and between which processes."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass

from sim2real_ros.deployment.driver_settings import UNITREE
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.shortcut import PROTOCOL

_HEAR_SENSORS = ("policy", "supervisor", "logger")
# By role, the other roles that it hears.
_SOURCES = {
    "driver": ("supervisor",),
    "backstop": (),
    "policy": (),
    "supervisor": ("policy",),
    "logger": ("policy", "supervisor"),
}


@dataclass(frozen=True)
class Routes:
    """One process's shortcuts. Addresses are those of Unix sockets, and topics are named as in the deployment."""

    address: str  # at which it publishes
    sensors: str | None  # at which it gets the driver's readings
    sources: tuple[str, ...]  # at which it gets other messages
    topics: frozenset[str]
    waiting_topics: frozenset[str] = frozenset()  # whose messages go out with the next of any other topic
    wakes: bool = True  # a message is delivered at once, and does not wait for the process's next callback
    hears_alarms: bool = False  # the driver wakes it for a reading that breaks a limit


def routes_of(role: str, deployment: Deployment, address: Callable[[str], str]) -> Routes | None:
    """Return the role's shortcuts in real time, or None if it keeps to the graph. `address` names a socket.

    Under SROS 2 there are none, since they would pass by its access control. Of the drivers only Unitree's has
    any: the others get their readings on the graph, or run users' callbacks that take no lock.
    """
    settings = deployment.settings
    driver = settings.robot.driver
    is_secured = os.environ.get("ROS_SECURITY_ENABLE") == "true"
    if role not in _SOURCES or is_secured or deployment.uses_sim_time or not settings.runtime.shortcuts:
        return None
    has_unitree = deployment.backend == HARDWARE and driver is not None and driver.type in UNITREE
    if role in ("driver", "backstop") and not has_unitree:
        return None

    topics = settings.topics
    routed = {names.REQUEST, names.POLICY_RECORDS, names.SUPERVISOR_RECORDS}
    waiting: set[str] = set()
    if has_unitree:  # the joint state comes last in each of its reports
        waiting = {topics.imu, topics.foot_forces, topics.temperatures, topics.battery}
        routed |= {topics.commands, topics.joint_states, *waiting}
    return Routes(
        address(f"{role} {PROTOCOL}"),
        address(f"driver {PROTOCOL}") if has_unitree and role in _HEAR_SENSORS else None,
        tuple(address(f"{source} {PROTOCOL}") for source in _SOURCES[role]),
        frozenset(routed),
        frozenset(waiting),
        wakes=role != "logger",
        hears_alarms=role == "supervisor",
    )
