"""Which processes a deployment needs. The launch files and `sim2real up` both ask here."""

from __future__ import annotations

import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.driver_settings import UNITREE
from sim2real_ros.deployment.loading import HARDWARE, SIMULATORS, Deployment, load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.deployment.topics import check_name
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.policy.terms import PLUGINS_VARIABLE
from sim2real_ros.sim.gazebo.installation import find_gazebo

_CORE = ("supervisor", "policy", "logger", "gates")
ROLES = ("robot", "driver", "backstop", *_CORE)
# One thread each: a BLAS pool spins, and would take cores from the control loop.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
SHUTDOWN_GRACE = 8.0  # s, beyond the stop itself, that a process may take to see a run to its end


@dataclass(frozen=True)
class Bringup:
    """What a stack is started with: its deployment file, its back end, and the options of `sim2real up`."""

    deployment: Path
    backend: str = SIMULATORS[0]
    policy: Path | None = None  # in place of the one that the deployment names
    robot: Path | None = None  # in place of the description that the deployment names
    home: Path | None = None  # where ledgers and logs go
    namespace: str = ""
    lockstep: bool = False
    plugins: tuple[Path, ...] = ()
    ros_args: tuple[str, ...] = ()  # for every process, from `--ros-args` on

    def load(self) -> Deployment:
        """Load the deployment with its plugins. This finds what is wrong with the files before any process starts."""
        if self.lockstep and self.backend == HARDWARE:
            raise InputError("Hardware cannot run in lockstep.")
        if self.namespace.strip("/"):
            check_name(self.namespace, Where("the namespace"))
        _add_plugins_to_environment(self.plugins)
        deployment = load_deployment(self.deployment, self.policy, self.robot, self.backend)
        load_policies(deployment)  # only for its errors
        driver = deployment.settings.robot.driver
        if self.backend == HARDWARE and driver is not None and driver.type in UNITREE:
            plan_motors(deployment)  # only for its errors
        return deployment


def _add_plugins_to_environment(plugins: tuple[Path, ...]) -> None:
    files = os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep)
    files += [str(plugin) for plugin in plugins]
    each_once = dict.fromkeys(file for file in files if file)
    os.environ[PLUGINS_VARIABLE] = os.pathsep.join(each_once)


def check_installation(backend: str) -> None:
    """Raise `InputError` if this Python lacks what a stack on `backend` needs.

    Otherwise one process would fail, among others that carry on.
    """
    needed = ["rclpy", "onnxruntime", "mcap"]
    if backend == "mujoco":
        needed.append("mujoco")
    missing = [name for name in needed if importlib.util.find_spec(name) is None]
    if missing:
        raise InputError(
            f"{sys.executable} lacks {', '.join(missing)}. Source ROS and activate the environment that "
            "docs/how-to/install.md describes. A launch file also takes its Python as python:=PATH."
        )
    if backend == "gazebo":
        find_gazebo()


def roles(deployment: Deployment) -> tuple[str, ...]:
    """Return the role of each process that the deployment needs."""
    driver = deployment.settings.robot.driver
    if deployment.backend != HARDWARE:
        return ("robot", *_CORE)
    if driver is None:
        return _CORE
    if driver.needs_backstop:
        return ("driver", "backstop", *_CORE)
    return ("driver", *_CORE)


def processes(bringup: Bringup, deployment: Deployment) -> dict[str, list[str]]:
    """Return each role's command line."""
    paths = [("policy", bringup.policy), ("robot", bringup.robot), ("home", bringup.home)]
    paths += [("plugin", plugin) for plugin in bringup.plugins]
    options = [f"--{flag}={path.resolve()}" for flag, path in paths if path is not None]
    options += [f"--backend={bringup.backend}", f"--namespace={bringup.namespace}"]
    if bringup.lockstep:
        options.append("--lockstep")
    options += bringup.ros_args
    start = [sys.executable, "-m", "sim2real_ros", "node"]
    return {role: [*start, role, str(bringup.deployment.resolve()), *options] for role in roles(deployment)}
