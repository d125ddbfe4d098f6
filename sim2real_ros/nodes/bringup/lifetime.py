"""Run one role as a process, from its start to an orderly end."""

from __future__ import annotations

import ctypes
import gc
import importlib
import os
import signal
import time
from collections.abc import Sequence
from typing import Any

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.occupancy import Claim
from sim2real_ros.nodes.bringup.processes import SHUTDOWN_GRACE, Bringup
from sim2real_ros.nodes.process import lockstep_host
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.member import Member, Setting

_STAGES = {"supervisor": lockstep_host.SUPERVISOR, "robot": lockstep_host.ROBOT}
PR_SET_PDEATHSIG = 1
LINGER = 0.3  # s for last messages to leave, and for the others to see that the run is over


def run_role(role: str, bringup: Bringup, ros_args: Sequence[str]) -> int:
    """A signal does not end the process: it ends the run, and the process follows."""
    told: list[float] = []
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)  # no orphans, even if the parent is killed
    with Claim(bringup.namespace, role) as claim:

        def hear_signal(*_: object) -> None:
            told.append(time.monotonic())
            claim.announce_leaving()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, hear_signal)
        return _run(role, bringup, ros_args, told)


def _run(role: str, bringup: Bringup, ros_args: Sequence[str], told: list[float]) -> int:
    deployment = bringup.load()
    _schedule(role, deployment)
    # Its place in config/sros2_policy.xml. Without DDS security it is only a name, and a later one wins.
    enclave = ["--ros-args", "--enclave", f"/sim2real/{'robot' if role in ('driver', 'backstop') else role}"]
    graph = Graph(role, bringup.namespace, [*enclave, *ros_args], waits=role == "gates")
    try:
        stage = _STAGES.get(role, lockstep_host.EARLY)
        host = lockstep_host.LockstepHost(graph, stage) if bringup.lockstep else Host(graph)
        storage = Storage.of(bringup.home, deployment.settings.name, deployment.backend, graph.namespace)
        kind = getattr(importlib.import_module(f"sim2real_ros.nodes.{role}"), f"{role.capitalize()}Node")
        node = kind(Setting(role, host, deployment, fingerprint(deployment), storage))
        try:
            gc.collect()
            gc.freeze()  # later collections then skip everything built so far
            _spin(graph, node, told, SHUTDOWN_GRACE + deployment.settings.safety.ramp_time)
        except Exception as error:
            if isinstance(error, InputError) or not isinstance(node, Member):
                raise
            node.fail(error)  # its last status names the cause, and its silence stops the robot
            return 1
        finally:
            node.close()
            host.leave()
    finally:
        graph.close()
    return 0


def _spin(graph: Graph, node: Any, told: list[float], grace: float) -> None:
    from rclpy.task import Future

    finished = Future()
    busy_at = [0.0]

    def watch() -> None:
        if told:
            now = time.monotonic()
            node.begin_shutdown()
            if node.busy():
                busy_at[0] = now
            if now - max(busy_at[0], told[0]) > LINGER or now - told[0] > grace:
                finished.set_result(None)

    graph.repeat(0.05, watch)
    while not finished.done():
        # In rclpy 7.1.6 the single-threaded executor adds a callback to the future at each spin, so it is
        # replaced often. With no timeout, the events executor spins and never runs a timer.
        finished = Future()
        graph.executor.spin_until_future_complete(finished, timeout_sec=5.0)


def _schedule(role: str, deployment: Deployment) -> None:
    """Before DDS starts, so that its threads inherit it. What was asked for and is not granted is an error."""
    wanted: Any = dict(deployment.settings.runtime.scheduling).get(role)  # type: ignore[call-overload]
    try:
        if wanted is not None and wanted.cpus:
            os.sched_setaffinity(0, wanted.cpus)
        if wanted is not None and wanted.priority is not None:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(wanted.priority))
    except OSError as error:
        cause = f"{error.strerror}. The CPUs must exist, and a priority needs `ulimit -r` at least as high."
        raise (deployment.where / "runtime.scheduling" / role).error(cause) from error
