"""What the launch files share. Only they import this, since it needs `launch` and `launch_ros`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription
from sim2real_ros.deployment.loading import HARDWARE
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.processes import ENVIRONMENT, SHUTDOWN_GRACE, Bringup, processes
from sim2real_ros.sim.gazebo.installation import find_gazebo
from sim2real_ros.sim.physics import GUI_VARIABLE

_OPTIONAL = {
    "policy": "an ONNX file to use instead of the one that the deployment names",
    "robot": "a robot description to use instead of the one that the deployment names",
    "home": "where ledgers and logs go",
    "namespace": "for more than one robot on a graph",
    "plugin": "a Python file with your own observation terms or driver",
}


def describe(backend: str) -> Any:
    arguments = [
        DeclareLaunchArgument("deployment", description="a deployment file, or example:arm"),
        *(
            DeclareLaunchArgument(name, default_value="", description=text)
            for name, text in _OPTIONAL.items()
        ),
        DeclareLaunchArgument(
            "python", default_value=sys.executable, description="one that has onnxruntime and mcap"
        ),
    ]
    if backend != HARDWARE:
        arguments.append(DeclareLaunchArgument("lockstep", default_value="false", choices=["true", "false"]))
    if backend == "gazebo":
        arguments.append(DeclareLaunchArgument("gui", default_value="true", choices=["true", "false"]))
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes, args=[backend])])


def _nodes(context: Any, backend: str) -> list[Any]:
    given = context.launch_configurations

    def path(name: str) -> Path | None:
        return Path(given[name]).expanduser() if given[name] else None

    bringup = Bringup(
        example_path(given["deployment"]).expanduser(),
        backend,
        path("policy"),
        path("robot"),
        path("home"),
        given["namespace"],
        given.get("lockstep") == "true",
        tuple(filter(None, [path("plugin")])),
        given["python"],
    )
    try:
        deployment = bringup.load()
        if backend == "gazebo":  # or only the robot's process would fail, among four that carry on
            find_gazebo()
    except InputError as error:
        raise RuntimeError(str(error)) from None
    grace = str(SHUTDOWN_GRACE + deployment.settings.safety.ramp_time + 2)
    return [
        Node(
            executable=command[0],
            arguments=command[1:],
            exec_name=role,
            namespace=bringup.namespace or None,
            additional_env={**ENVIRONMENT, GUI_VARIABLE: "1" if given.get("gui") == "true" else "0"},
            output="screen",
            sigterm_timeout=grace,
        )
        for role, command in processes(bringup, deployment).items()
    ]
