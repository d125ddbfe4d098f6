"""What the launch files share. Only they import this, since it needs `launch` and `launch_ros`.

`ros2` runs on the system's Python, which has neither pip's packages nor what a user's plugin imports. So the
deployment is never loaded here: the Python that will run it is asked for the processes.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription
from sim2real_ros.sim.gazebo.installation import has_display

_PATHS = {
    "policy": "an ONNX file to use instead of the one that the deployment names",
    "robot": "a robot description to use instead of the one that the deployment names",
    "home": "where ledgers and logs go",
    "plugin": "a Python file with your own observation terms or driver",
}


def describe(backend: str) -> Any:
    active = os.environ.get("VIRTUAL_ENV")
    arguments = [
        DeclareLaunchArgument("deployment", description="a deployment file, or example:arm"),
        *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in _PATHS.items()),
        DeclareLaunchArgument(
            "namespace", default_value="", description="for more than one robot on a graph"
        ),
        DeclareLaunchArgument(
            "python",
            default_value=str(Path(active, "bin", "python")) if active else sys.executable,
            description="one that has onnxruntime and mcap; the active virtual environment's, if any",
        ),
    ]
    switches = {
        "hardware": {},
        "mujoco": {"lockstep": "false"},
        "gazebo": {"lockstep": "false", "gui": str(has_display()).lower()},
    }
    for name, default in switches[backend].items():
        arguments.append(DeclareLaunchArgument(name, default_value=default, choices=["true", "false"]))
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes, args=[backend, switches[backend]])])


def _nodes(context: Any, backend: str, switches: dict[str, str]) -> list[Any]:
    given = context.launch_configurations
    words = [f"--{name}={Path(given[name]).expanduser()}" for name in _PATHS if given[name]]
    words += [f"--{name}" for name in switches if given[name] == "true"]
    words += [f"--backend={backend}", f"--namespace={given['namespace']}"]
    words += ["--", str(Path(given["deployment"]).expanduser())]
    plan = _plan(str(Path(given["python"]).expanduser()), words, dict(context.environment))
    return [
        Node(
            executable=command[0],
            arguments=command[1:],
            exec_name=role,
            namespace=given["namespace"] or None,
            additional_env=plan["environment"],
            output="screen",
            sigterm_timeout=str(plan["stop_timeout"]),
            on_exit=_mourn,
        )
        for role, command in plan["processes"].items()
    ]


def _plan(python: str, words: list[str], environment: dict[str, str]) -> Any:
    """A fault in the files, or a stack that is already up, stops the launch here, once, before any process starts."""
    command = [python, "-m", "sim2real_ros", "up", "--dry-run", *words]
    try:
        result = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise RuntimeError(f"python:={python} cannot be run: {error.strerror}.") from None
    if result.returncode:
        raise RuntimeError(result.stderr.strip().removeprefix("error: "))
    return json.loads(result.stdout)


def _mourn(event: Any, context: Any) -> Any:
    """The others stay, since they are what keeps the robot in its safe state."""
    if event.returncode and not context.is_shutdown:
        return LogInfo(msg=f"{event.process_name} has died. No run can start until you restart the stack.")
    return None
