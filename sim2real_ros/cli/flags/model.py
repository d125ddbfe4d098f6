"""The flags that say which robot a log is replayed on."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sim2real_ros.cli.flags.deployment import add_file_arguments, use_plugins
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.robot.calibration import Calibration, load_calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import NonNegativePerJoint, PerJoint


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_file_arguments(parser)
    add(
        "--deployment",
        type=example_path,
        metavar="YAML",
        help="take the robot, its gains and its calibration from here",
    )
    each = "one number, one per joint in the log's order, or NAME=VALUE pairs, split by commas"
    add("--kp", metavar="K", help=f"N·m/rad: {each} (default: the log's, or else the model's)")
    add("--kd", metavar="D", help="N·m·s/rad, likewise")
    add(
        "--commands",
        choices=("held", "ramped"),
        help="what the motors followed between logged commands (default: held, unless the response shows ramps)",
    )
    add("--calibration", type=Path, metavar="YAML", help="start from this twin instead of the bare model")


def chosen_model(args: argparse.Namespace) -> tuple[Robot | None, Drive, Calibration | None]:
    kp = _gain("--kp", args.kp)
    kd = _gain("--kd", args.kd)
    if args.deployment is not None:
        use_plugins(args)
        deployment = load_deployment(args.deployment, args.policy, args.robot)
        robot = deployment.robot
        settings = deployment.settings.simulation
        twin = (
            load_calibration(args.calibration, robot)
            if args.calibration
            else settings.twin(robot, deployment.where)
        )
        return robot, Drive(kp, kd, deployment, args.commands), twin
    if args.policy is not None:
        raise InputError("--policy needs --deployment.")
    if args.robot is None:
        if args.calibration or kp or kd:
            raise InputError("--kp, --kd and --calibration need a model: give --robot or --deployment.")
        return None, Drive(), None
    robot = load_robot(args.robot)
    return (
        robot,
        Drive(kp, kd, commands=args.commands),
        args.calibration and load_calibration(args.calibration, robot),
    )


def _gain(flag: str, text: str | None) -> PerJoint | None:
    if text is None:
        return None
    pairs = [part.strip().rpartition("=") for part in text.split(",")]
    values = [parse_yaml(value, flag) for _, _, value in pairs]
    data: Any = values[0] if len(values) == 1 else values
    if any(name for name, _, _ in pairs):
        data = {name: value for (name, _, _), value in zip(pairs, values, strict=True)}
    kind: Any = NonNegativePerJoint
    return parse(kind, data, Where(flag))
