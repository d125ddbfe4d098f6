"""Run one role as a process, from its start to an orderly end."""

from __future__ import annotations

import ctypes
import functools
import gc
import importlib
import os
import signal
import time
from collections.abc import Sequence
from typing import Any

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policies import cameras_of, load_policies
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.occupancy import Claim, socket_address
from sim2real_ros.nodes.bringup.processes import SHUTDOWN_GRACE, Bringup
from sim2real_ros.nodes.bringup.remapping import check_driver_topics, check_role_name
from sim2real_ros.nodes.process import lockstep_host
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.large_messages import large_messages
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.nodes.process.routes import routes_of
from sim2real_ros.nodes.process.shortcut_host import ShortcutHost

_STAGES = {"supervisor": lockstep_host.SUPERVISOR, "robot": lockstep_host.ROBOT}
_ROLES_WITH_FRAMES = ("robot", "policy", "logger")
PR_SET_PDEATHSIG = 1  # of linux/prctl.h
LINGER = 0.3  # s for last messages to leave, and for the others to see that the run is over
LEAVE_TIME = 8  # s that leaving the graph may take, once the node has closed
_SHUTDOWN_POLL_PERIOD = 0.1  # s
_SPIN_TIMEOUT = 5.0  # s


def run_role(role: str, bringup: Bringup, ros_args: Sequence[str] = ()) -> int:
    """Run this process as `role` until it is told to end, and return its exit code.

    A signal does not end the process at once: it ends the run, and the process follows.
    `ros_args` are for this process only, and come after those of `bringup`.
    """
    ros_args = [*bringup.ros_args, *ros_args]
    check_role_name(role, ros_args)
    signal_times: list[float] = []  # s, on the steady clock
    signal_when_parent_dies(signal.SIGTERM)
    with Claim(bringup.namespace, role) as claim:

        def on_signal(*_: object) -> None:
            signal_times.append(time.monotonic())
            claim.announce_leaving()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, on_signal)
        return _run(role, bringup, ros_args, signal_times)


def signal_when_parent_dies(number: int) -> None:
    """Have Linux send this process a signal when its parent ends, so that even a kill leaves no orphan."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, number)


def _run(role: str, bringup: Bringup, ros_args: Sequence[str], signal_times: list[float]) -> int:
    deployment = bringup.load()
    _set_scheduling(role, deployment)
    # Without DDS security an enclave is only a name, and a later one wins.
    ros_args = ["--ros-args", "--enclave", _enclave(role), *ros_args]
    with large_messages(_camera_topics(role, deployment), bringup.namespace, ros_args):
        graph = Graph(role, bringup.namespace, ros_args, waits=role == "gates")
    try:
        check_driver_topics(deployment, graph.remapped)
        host = _new_host(role, bringup, deployment, graph)
        storage = Storage.of(bringup.home, deployment.settings.name, deployment.backend, graph.namespace)
        node_class = _node_class(role)
        node = node_class(Setting(role, host, deployment, fingerprint(deployment), storage))
        try:
            gc.collect()
            gc.freeze()  # later collections then skip everything built so far
            grace = SHUTDOWN_GRACE + deployment.stop_time
            try:
                host.start()
                _spin_until_shutdown(graph, node, signal_times, grace)
            finally:
                host.stop()
        except Exception as error:
            if isinstance(error, InputError) or not isinstance(node, Member):
                raise
            node.fail(error)  # its last status names the cause, and its silence stops the robot
            return 1
        finally:
            node.close()
            host.leave()
    finally:
        _leave_or_die(graph)
    return 0


def _new_host(role: str, bringup: Bringup, deployment: Deployment, graph: Graph) -> Host:
    if bringup.lockstep:
        return lockstep_host.LockstepHost(graph, _STAGES.get(role, lockstep_host.EARLY))
    routes = routes_of(role, deployment, functools.partial(socket_address, bringup.namespace))
    return Host(graph) if routes is None else ShortcutHost(graph, routes)


def _camera_topics(role: str, deployment: Deployment) -> set[str]:
    """Return the topics of the cameras, if the role sends or receives frames."""
    if role not in _ROLES_WITH_FRAMES:
        return set()
    return {camera.topic for camera in cameras_of(load_policies(deployment))}


def _leave_or_die(graph: Graph) -> None:
    """Leave the graph, or have Linux end this process if that takes longer than LEAVE_TIME.

    Fast DDS can spin for ever as it destroys its participant, with Python's lock held. No thread or signal
    handler of ours runs then, so an orphan would keep a core busy and its claim would bar the next stack.
    """
    handler = signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(LEAVE_TIME)
    try:
        graph.close()
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)


def _enclave(role: str) -> str:
    """Return the role's place in config/sros2_policy.xml."""
    if role in ("driver", "backstop"):
        return "/sim2real/robot"
    return f"/sim2real/{role}"


def _node_class(role: str) -> Any:
    """Return a role's class, such as `PolicyNode` of nodes/policy.py. A process loads only its own."""
    file = "simulated_robot" if role == "robot" else role
    module = importlib.import_module(f"sim2real_ros.nodes.{file}")
    return getattr(module, f"{role.capitalize()}Node")


def _spin_until_shutdown(graph: Graph, node: Any, signal_times: list[float], grace: float) -> None:
    """Spin until a signal has come and `node` is no longer busy, or until `grace` seconds after the signal."""
    from rclpy.task import Future

    finished = Future()
    last_busy_at = 0.0

    def check_shutdown() -> None:
        nonlocal last_busy_at
        if not signal_times:
            return
        signalled_at = signal_times[0]
        now = time.monotonic()
        node.begin_shutdown()
        if node.busy():
            last_busy_at = now
        idle_for = now - max(last_busy_at, signalled_at)
        if idle_for > LINGER or now - signalled_at > grace:
            finished.set_result(None)

    graph.repeat(_SHUTDOWN_POLL_PERIOD, check_shutdown)
    while not finished.done():
        # In rclpy 7.1.6 the single-threaded executor adds a callback to the future at each spin, so it is
        # replaced often. With no timeout, the events executor spins and never runs a timer.
        finished = Future()
        graph.executor.spin_until_future_complete(finished, timeout_sec=_SPIN_TIMEOUT)


def _set_scheduling(role: str, deployment: Deployment) -> None:
    """Set the role's CPUs and priority. What was asked for and is not granted is an error.

    Call it before DDS starts, so that its threads inherit them.
    """
    wanted: Any = dict(deployment.settings.runtime.scheduling).get(role)  # type: ignore[call-overload]
    if wanted is None:
        return
    try:
        if wanted.cpus:
            os.sched_setaffinity(0, wanted.cpus)
        if wanted.priority is not None:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(wanted.priority))
    except OSError as error:
        cause = f"{error.strerror}. The CPUs must exist, and a priority needs `ulimit -r` at least as high."
        raise (deployment.where / "runtime.scheduling" / role).error(cause) from error
