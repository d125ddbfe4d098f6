"""Write a deployment file from a trainer's output.

SOURCE is a training run's folder, one of its YAML files, or an ONNX file alone. It reads Isaac Lab,
mjlab, BeyondMimic, holosoma, unitree_rl_lab, unitree_rl_mjlab, unitree_rl_gym, rl_sar,
legged_control2 and LeRobot's ACT. MuJoCo Playground needs --preset. Any other ONNX file gets a template to fill in.

It compares all the files, the model's metadata and the flags, and stops where they disagree. It ends with a short
simulated run in each mode, and says if the robot falls, sinks, does not move or would fail a gate.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import shlex
import sys
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_plugin_argument, use_plugins
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.values import duration, number_list, positive_number
from sim2real_ros.cli.flags.xacro import add_xacro_flag, xacro_arguments
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table, printable
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.checking.against_samples import against_samples, untested_warning
from sim2real_ros.lab.checking.diagnosis import SampleDiagnosis
from sim2real_ros.lab.importing.camera_answers import read_camera_answers
from sim2real_ros.lab.importing.deployment_file import IN_SIMULATION, Imported
from sim2real_ros.lab.importing.detection import open_source
from sim2real_ros.lab.importing.evidence import EVERY_FACT
from sim2real_ros.lab.importing.facts import FACTS
from sim2real_ros.lab.importing.reading import KINDS
from sim2real_ros.lab.importing.source import Answers
from sim2real_ros.lab.importing.trainers.playground import PRESETS
from sim2real_ros.lab.importing.writing import load_robot_with_limits, read_joint_order, write_deployment
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.goals import goal_to_give


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real import`."""
    add = parser.add_argument
    add(
        "source",
        type=Path,
        metavar="SOURCE",
        help="A training run's folder, one of its YAML files, or an ONNX file.",
    )
    add("--robot", type=Path, required=True, metavar="MODEL", help="The robot's URDF or MJCF.")
    add_xacro_flag(parser)
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="Write deployment.yaml into this folder.",
    )
    add("--force", action="store_true", help="Replace a deployment.yaml that differs.")
    add("--name", help="The deployment's name (default: the robot's).")
    add(
        "--samples",
        type=Path,
        metavar="JSONL",
        help="Check the result against these reference samples from training.",
    )
    add(
        "--trust",
        action="append",
        default=[],
        metavar="[FACT=]SOURCE",
        help="Where sources disagree, take the word of this one: a file's name, `metadata`, `preset` or `flags`. "
        "It may be repeated.",
    )
    add_json_flag(parser)
    add_plugin_argument(parser)
    add = parser.add_argument_group("what the source may lack").add_argument
    add("--policy", type=Path, metavar="ONNX", help="The policy, where the folder has none or several.")
    add("--preset", metavar="TASK", help=f"The MuJoCo Playground task, one of {', '.join(PRESETS)}.")
    add(
        "--kind",
        choices=KINDS,
        help="Say which trainer wrote the source. Every file is still read, except for a template.",
    )
    add("--period", type=duration, metavar="SECONDS", help="The seconds between the policy's steps.")
    add(
        "--joint-order",
        metavar="A,B,…",
        help="The joints in the policy's order: their names, a file of them, or `robot` for the model's order.",
    )
    add("--gait-period", type=duration, metavar="SECONDS", help="The seconds of one cycle of a gait clock.")
    add(
        "--quaternion-order", choices=("wxyz", "xyzw"), help="The order in which training showed quaternions."
    )
    add(
        "--motion",
        type=Path,
        metavar="FILE",
        help="The CSV or NPZ file of the motion that the policy tracks.",
    )
    add("--motion-fps", type=positive_number, metavar="HZ", help="The frames in each second of that motion.")
    add(
        "--kp",
        type=number_list,
        metavar="N,…",
        help="The stiffness in N·m/rad: one value, or one for each joint in the policy's order.",
    )
    add("--kd", type=number_list, metavar="N,…", help="The damping in N·m·s/rad, written like --kp.")
    add(
        "--term",
        action="append",
        default=[],
        metavar="NAME=TERM",
        help="Read the trainer's observation NAME as our TERM, or as array:SIZE. It may be repeated.",
    )
    add("--goal-min", type=number_list, metavar="N,…", help="The lowest of each of the goal's values.")
    add("--goal-max", type=number_list, metavar="N,…", help="The highest of each. Give both flags.")
    add(
        "--cameras",
        type=Path,
        metavar="YAML",
        help="A file of each camera's name, and under it any keys of an entry of policy.cameras.",
    )
    add(
        "--encoder",
        type=Path,
        metavar="ONNX",
        help="The image's encoder, where the folder has none or several.",
    )
    add("--base-link", metavar="LINK", help="The link that was the base of training's model.")
    add(
        "--reversed-joints",
        metavar="A,B,…",
        help="The joints that training's model counts the other way round, or `none`.",
    )
    add(
        "--limits",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="Take joint limits from this joint_limits.yaml or URDF. It may be repeated.",
    )
    add(
        "--max-velocity",
        type=positive_number,
        metavar="N",
        help="The limit in rad/s or m/s for joints whose description gives none.",
    )
    add(
        "--max-effort",
        type=positive_number,
        metavar="N",
        help="The limit in N·m or N for joints whose description gives none.",
    )
    add = parser.add_argument_group("what a LeRobot checkpoint lacks").add_argument
    add(
        "--dataset",
        type=Path,
        metavar="DIR",
        help="The data set of training, for its joints' names and rate.",
    )
    add(
        "--units",
        choices=("degrees", "percent", "radians"),
        help="The joints' units in that data set. With degrees or percent, a gripper is 0 to 100.",
    )
    add(
        "--calibration",
        type=Path,
        metavar="JSON",
        help="The follower arm's file from lerobot-calibrate, or `robot` to take the model's ranges instead.",
    )


def run(args: argparse.Namespace) -> int:
    """Write the deployment, and print its contract. Return 1 if it disagrees with reference samples."""
    use_plugins(args)
    robot, limits = load_robot_with_limits(
        args.robot, args.limits, args.max_velocity, args.max_effort, xacro_arguments(args)
    )
    source = open_source(args.source, args.policy, robot, _answers(args, robot))
    path = args.output / "deployment.yaml"
    source_files = [source.model.path, *(Path(section.where.file) for section in source.files.values())]
    refuse_to_overwrite([path], itertools.chain(input_files(args, "output", "source"), source_files))
    imported = write_deployment(source, path, limits, args.name, args.samples, args.force)
    diagnosis = None
    if imported.deployment and imported.deployment.settings.policy.samples:
        diagnosis = against_samples(imported.deployment, imported.deployment.settings.policy.samples)
    _report(args, path, imported)
    if diagnosis is None:
        return 0
    _report_samples(diagnosis)
    return 1 if diagnosis.mistakes else 0


def _answers(args: argparse.Namespace, robot: Robot) -> Answers:
    terms = {}
    for pair in args.term:
        name, _, term = pair.partition("=")
        if not name or not term:
            raise InputError(f"--term {pair}: write NAME=TERM, as in --term gyro=base_ang_vel.")
        terms[name] = term
    if (args.goal_min is None) != (args.goal_max is None):
        raise InputError("--goal-min and --goal-max: give both.")
    order = None if args.joint_order is None else read_joint_order(args.joint_order, robot)
    return Answers(
        kind=args.kind,
        preset=args.preset,
        period=args.period,
        joint_order=order,
        gait_period=args.gait_period,
        kp=args.kp,
        kd=args.kd,
        terms=terms,
        trust=_trusted_sources(args.trust),
        quaternion_order=args.quaternion_order,
        motion=args.motion,
        motion_fps=args.motion_fps,
        cameras={} if args.cameras is None else read_camera_answers(args.cameras),
        goal_range=(args.goal_min, args.goal_max) if args.goal_min else None,
        encoder=args.encoder,
        base_link=args.base_link,
        reversed_joints=_reversed_joints(args.reversed_joints),
        dataset=args.dataset,
        units=args.units,
        calibration=args.calibration,
    )


def _reversed_joints(text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    return () if text == "none" else tuple(name.strip() for name in text.split(","))


def _trusted_sources(choices: list[str]) -> dict[str, str]:
    trust: dict[str, str] = {}
    for choice in choices:
        fact, _, source = choice.rpartition("=")
        if fact and fact not in FACTS:
            raise InputError(f"--trust {choice}: '{fact}' is not a fact. {suggest(fact, FACTS)}")
        if not source:
            raise InputError(f"--trust {choice}: name a source, as in --trust kp=env.yaml.")
        if trust.setdefault(fact or EVERY_FACT, source) != source:
            raise InputError(
                f"--trust {choice}: another --trust has chosen {trust[fact or EVERY_FACT]} already."
            )
    return trust


def _report(args: argparse.Namespace, path: Path, imported: Imported) -> None:
    draft = imported.draft
    contract = imported.contract
    deployment = imported.deployment
    trial = imported.trial
    for warning in draft.warnings:
        if args.json or not warning.startswith(IN_SIMULATION):  # the table has those
            print(printable(f"note: {warning}"), file=sys.stderr)
    if args.json:
        print_json(
            {
                **contract,
                "kind": draft.kind,
                "file": path,
                "notes": draft.warnings,
                "to_fill_in": draft.holes,
                "not_used": draft.not_used,
                "trial": trial and dataclasses.asdict(trial),
            }
        )
        return
    if deployment is None:
        print(printable(f"Wrote {path} as a template, for {contract['observation_size']} observations."))
        print(f"It does not load until you fill in: {', '.join(draft.holes)}.")
        if "policy.observations" in draft.holes:
            print(
                "If the policy takes a goal, also add policy.goal, and gates.task to measure whether it is met."
            )
        print("docs/reference/policy-contract.md describes the fields.")
        if draft.kind == "template":
            print("For a whole contract, import the training run's folder, or pass --preset.")
        return
    assert trial is not None
    length = f"--seconds {draft.motion_seconds:g}" if draft.motion_seconds else ""
    next_command = " ".join(
        filter(None, ("sim2real rollout", shlex.quote(str(path)), goal_to_give(deployment), length))
    )
    print_table(
        [
            ("wrote", path),
            ("read as", draft.kind),
            ("period", f"{contract['period']:g} s"),
            ("joints", ", ".join(contract["joints"])),
            ("observation", f"{contract['observation_size']} values: {deployment.builder.describe()}"),
            ("trial", trial.summary),
            *labelled("", trial.problems),
            ("next", next_command),
        ]
    )


def _report_samples(diagnosis: SampleDiagnosis) -> None:
    lines = [f"note: {text}" for text in untested_warning(diagnosis)]
    lines += [f"FAILED: {mistake}" for mistake in diagnosis.mistakes]
    if not diagnosis.mistakes:
        lines.append("The reference samples agree.")
    print(printable("\n".join(lines)), file=sys.stderr)
