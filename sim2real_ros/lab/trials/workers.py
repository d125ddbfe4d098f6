"""Run cases here, on local processes or on a Ray cluster. Each gives the same results."""

from __future__ import annotations

import functools
import multiprocessing
import multiprocessing.connection
import os
import platform
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from sim2real_ros import __version__
from sim2real_ros.deployment.fingerprint import canonical, digest, fingerprint
from sim2real_ros.deployment.loading import resolve
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.trials.cases import Case, CaseResult, CaseRunner, Study
from sim2real_ros.policy.terms import PLUGINS_VARIABLE

LOSSES = 3  # of workers in a row, with no case finished in between, before giving up
KNOCK_TIME = 10.0  # s
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def identity(study: Study) -> str:
    """Everything that a result depends on, but its case."""
    deployment = study.deployment
    libraries = [metadata.version(name) for name in ("numpy", "mujoco")]
    return digest(
        [
            fingerprint(deployment).value,
            canonical(deployment.settings.robot.description),
            canonical(study.randomization),
            [study.seconds, study.goal, int(study.mode)],
            [__version__, platform.machine(), libraries],
        ]
    )[:16]


@dataclass(frozen=True, eq=False)
class Order:
    """A study as it travels to a worker, which reads the same files at the same paths."""

    identity: str
    settings: DeploymentSettings
    file: tuple[Path, str, str]  # the deployment's path, text and back end
    randomization: Randomization
    rest: tuple[Any, ...]
    folder: Path
    plugins: str

    @classmethod
    def of(cls, study: Study) -> Order:
        d = study.deployment
        rest = (study.seconds, study.goal, study.mode)
        file = (d.path, d.text, d.backend)
        plugins = os.environ.get(PLUGINS_VARIABLE, "")
        return cls(identity(study), d.settings, file, study.randomization, rest, Path.cwd(), plugins)

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Order) and other.identity == self.identity


@functools.lru_cache(maxsize=1)
def _rig(order: Order) -> CaseRunner:
    os.environ[PLUGINS_VARIABLE] = order.plugins
    if order.folder.is_dir():
        os.chdir(order.folder)
    study = Study(resolve(order.settings, *order.file), order.randomization, *order.rest)
    if identity(study) != order.identity:
        raise InputError(
            f"The files or library versions on {platform.node()} differ from those at the start."
        )
    return CaseRunner(study)


def _work(order: Order, case: Case) -> CaseResult:
    return _rig(order).run(case)


class Workers(Protocol):
    def run(self, cases: dict[str, Case]) -> Iterator[tuple[str, CaseResult]]:
        """Each case's key and result, as they finish."""

    def close(self) -> None: ...


class ThisProcess:
    def __init__(self, rig: CaseRunner) -> None:
        self._rig = rig

    def run(self, cases: dict[str, Case]) -> Iterator[tuple[str, CaseResult]]:
        return ((key, self._rig.run(case)) for key, case in cases.items())

    def close(self) -> None:
        self._rig.close()


class LocalProcesses:
    """A worker that dies is replaced, and its cases run again."""

    def __init__(self, study: Study, count: int) -> None:
        self._order = Order.of(study)
        self._count = count
        self._pool: ProcessPoolExecutor | None = None
        for name, value in _ONE_THREAD.items():
            os.environ.setdefault(name, value)

    def run(self, cases: dict[str, Case]) -> Iterator[tuple[str, CaseResult]]:
        left = dict(cases)
        losses = 0
        while left:
            context = multiprocessing.get_context("spawn")  # a fork would copy ONNX Runtime's locks
            self._pool = self._pool or ProcessPoolExecutor(self._count, context, _serve_parent)
            try:
                futures = {self._pool.submit(_work, self._order, case): key for key, case in left.items()}
                for future in as_completed(futures):
                    yield futures[future], future.result()
                    del left[futures[future]]
                    losses = 0
            except BrokenProcessPool as error:
                self.close()
                losses += 1
                if losses >= LOSSES:
                    raise InputError(
                        f"Workers died {LOSSES} times in a row. Is memory short? Try fewer --workers."
                    ) from error

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _serve_parent() -> None:
    """Ctrl-C is the parent's to handle, and a worker never outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()

    def follow() -> None:
        assert parent is not None
        multiprocessing.connection.wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


class RayCluster:
    """Ray runs the cases of a lost node again on the others."""

    def __init__(self, study: Study, address: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._ray = ray = require("ray", "ray")
        _knock(address)
        try:
            ray.init(address=address, logging_level="ERROR", log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
            raise InputError(f"No Ray cluster answers at {address}: {error}") from error
        self._order = ray.put(Order.of(study))
        self._task = ray.remote(num_cpus=1, max_retries=LOSSES, scheduling_strategy="SPREAD")(_work)

    def run(self, cases: dict[str, Case]) -> Iterator[tuple[str, CaseResult]]:
        ray = self._ray
        left = {self._task.remote(self._order, case): key for key, case in cases.items()}
        while left:
            for ready in ray.wait(list(left), timeout=1.0)[0]:
                try:
                    yield left.pop(ready), ray.get(ready)
                except ray.exceptions.RayError as error:
                    cause = getattr(error, "cause", None) or error
                    raise InputError(
                        f"A Ray worker failed: {cause}\n"
                        "Each node needs this release, and the deployment's files at the same paths."
                    ) from error

    def close(self) -> None:
        self._ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would retry a dead address for minutes, and take an empty one as a wish for a new cluster."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host = parts.hostname
        port = parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"--ray: '{address}' is not HOST:PORT, ray://HOST:PORT or auto.")
    try:
        socket.create_connection((host, port), KNOCK_TIME).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}") from error


def make_workers(rig: CaseRunner, count: int | None = None, ray: str | None = None) -> Workers:
    if ray is not None:
        return RayCluster(rig.study, ray)
    count = count or local_cores()
    return ThisProcess(rig) if count == 1 else LocalProcesses(rig.study, count)
