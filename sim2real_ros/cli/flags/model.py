"""The flags that say which robot a log is replayed on."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sim2real_ros.cli.flags.deployment import add_file_arguments, use_plugins
from sim2real_ros.cli.flags.values import per_joint_data
from sim2real_ros.cli.flags.xacro import add_xacro_flag, xacro_arguments
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.robot.calibration import Calibration, load_calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import NonNegativePerJoint, PerJoint


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that give the robot's model, its gains and its calibration."""
    add = parser.add_argument
    add_file_arguments(parser)
    add_xacro_flag(parser)
    add(
        "--deployment",
        type=example_path,
        metavar="YAML",
        help="Take the robot, its gains and its calibration from this deployment.",
    )
    add(
        "--kp",
        metavar="K",
        help="The stiffness in N·m/rad: one number, one for each joint in the log's order, or NAME=VALUE pairs, "
        "with commas between (default: the log's, or else the model's).",
    )
    add(
        "--kd",
        metavar="D",
        help="The damping in N·m·s/rad, written like --kp (default: the log's, or else the model's).",
    )
    add(
        "--commands",
        choices=("held", "ramped"),
        help="What the motors followed between logged commands (default: held, unless the response shows ramps).",
    )
    add(
        "--calibration",
        type=Path,
        metavar="YAML",
        help="Start from this twin (default: the deployment's, or else the bare model).",
    )


def chosen_model(args: argparse.Namespace) -> tuple[Robot | None, Drive, Calibration | None]:
    """Return the robot that the flags name, if any, how it was driven, and the twin to start from."""
    kp = _gain("--kp", args.kp)
    kd = _gain("--kd", args.kd)
    if args.deployment is not None and args.xacro_arg:
        raise InputError("With --deployment, give xacro's arguments in its robot.xacro_arguments.")
    arguments = xacro_arguments(args)
    if args.deployment is not None:
        use_plugins(args)
        deployment = load_deployment(args.deployment, args.policy, args.robot)
        robot = deployment.robot
        twin: Calibration | None
        if args.calibration:
            twin = load_calibration(args.calibration, robot)
        else:
            twin = deployment.settings.simulation.twin(robot, deployment.where)
        return robot, Drive(kp, kd, deployment, args.commands), twin
    if args.policy is not None:
        raise InputError("--policy needs --deployment.")
    if args.robot is None:
        if args.calibration or kp or kd:
            raise InputError("--kp, --kd and --calibration need a model: give --robot or --deployment.")
        return None, Drive(), None
    robot = load_robot(args.robot, xacro_arguments=arguments)
    twin = load_calibration(args.calibration, robot) if args.calibration else None
    return robot, Drive(kp, kd, commands=args.commands), twin


def _gain(flag: str, text: str | None) -> PerJoint | None:
    """Parse one number, a list of them, or NAME=VALUE pairs."""
    if text is None:
        return None
    kind: Any = NonNegativePerJoint
    return parse(kind, per_joint_data(flag, text), Where(flag))
