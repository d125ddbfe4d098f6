"""Write a deployment file from a trainer's output.

SOURCE is a training run's folder, one of its YAML files, or an ONNX file alone. It reads Isaac Lab,
unitree_rl_lab, unitree_rl_mjlab, unitree_rl_gym, rl_sar, and the metadata of mjlab, BeyondMimic and
legged_control2. MuJoCo Playground needs --preset. Any other ONNX file gets a template to fill in.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import re
import shlex
import sys
from pathlib import Path

from sim2real_ros.cli.flags.deployment import use_plugins
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.samples import against_samples, untested_warning
from sim2real_ros.cli.flags.values import duration, number_list
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, printable
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, read_text, write_whole
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.importing.deployment_file import Imported, import_policy
from sim2real_ros.lab.importing.detection import KINDS, open_source
from sim2real_ros.lab.importing.draft_limits import LimitAnswers
from sim2real_ros.lab.importing.healthy_runs import measure_healthy_runs
from sim2real_ros.lab.importing.source import Answers
from sim2real_ros.lab.importing.trainers.playground import PRESETS
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.goals import goal_to_give


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE")
    add("--robot", type=Path, required=True, metavar="MODEL", help="the robot's URDF or MJCF")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where deployment.yaml goes")
    add("--force", action="store_true", help="replace a deployment.yaml that differs")
    add("--name", help="the deployment's name (default: the robot's)")
    add("--samples", type=Path, metavar="JSONL", help="reference samples from training, to check against")
    add_json_flag(parser)
    add = parser.add_argument_group("what the source may lack").add_argument
    add("--policy", type=Path, metavar="ONNX", help="the model, where the folder has none or several")
    add("--preset", metavar="TASK", help=", ".join(PRESETS))
    add("--kind", choices=KINDS, help="read the source as this, where it holds several")
    add("--period", type=duration, metavar="SECONDS", help="between the policy's steps")
    add("--joint-order", metavar="A,B,…", help="names in the policy's order, a file of them, or `robot`")
    add("--gait-period", type=duration, metavar="SECONDS", help="of a gait clock")
    for gain in ("kp", "kd"):
        add(
            f"--{gain}",
            type=number_list,
            metavar="N,…",
            help="one value, or one per joint in the policy's order",
        )
    add(
        "--term",
        action="append",
        default=[],
        metavar="NAME=TERM",
        help="our term, or array:SIZE, for one of theirs",
    )
    add(
        "--plugin",
        type=Path,
        action="append",
        default=[],
        metavar="PY",
        help="load your own observation terms",
    )
    add(
        "--limits",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a joint_limits.yaml, or a URDF",
    )
    for name in ("velocity", "effort"):
        add(f"--max-{name}", type=_positive, metavar="N", help="for the joints whose description gives none")


def run(args: argparse.Namespace) -> int:
    use_plugins(args)
    files = tuple(file for file in args.limits if file.suffix.lower() in (".yaml", ".yml"))
    others = [load_robot(file) for file in args.limits if file not in files]
    if len(others) > 1:
        raise InputError("--limits takes one description, besides any number of joint_limits.yaml files.")
    robot = load_robot(args.robot, files)
    limits = LimitAnswers(files, next(iter(others), None), args.max_velocity, args.max_effort)
    source = open_source(args.source, args.policy, robot, _answers(args, robot))
    path = args.output / "deployment.yaml"
    made = not args.output.exists()
    found = [source.model.path, *(Path(section.where.file) for section in source.files.values())]
    refuse_to_overwrite([path], itertools.chain(input_files(args, "output", "source"), found))
    args.output.mkdir(parents=True, exist_ok=True)  # relative paths lead through it
    try:
        imported = import_policy(source, path, limits, args.name, args.samples, measure_healthy_runs)
        if path.exists() and not args.force and path.read_bytes() != imported.text.encode():
            raise Where(path).error("exists, and may hold your edits. Pass --force to replace it.")
    except InputError:
        if made:
            with contextlib.suppress(OSError):
                args.output.rmdir()
        raise
    write_whole(path, imported.text)
    diagnosis = (
        against_samples(imported.deployment, args.samples) if imported.deployment and args.samples else None
    )
    _report(args, path, imported)
    if diagnosis is None:
        return 0
    lines = [f"note: {text}" for text in untested_warning(diagnosis)]
    lines += [f"FAILED: {mistake}" for mistake in diagnosis.mistakes] or ["The reference samples agree."]
    print(printable("\n".join(lines)), file=sys.stderr)
    return 1 if diagnosis.mistakes else 0


def _answers(args: argparse.Namespace, robot: Robot) -> Answers:
    for pair in args.term:
        if not all(pair.partition("=")):
            raise InputError(f"--term {pair}: write NAME=TERM, as in --term gyro=base_ang_vel.")
    terms = dict(pair.split("=", 1) for pair in args.term)
    order = None if args.joint_order is None else _joint_order(args.joint_order, robot)
    return Answers(args.kind, args.preset, args.period, order, args.gait_period, args.kp, args.kd, terms)


def _joint_order(text: str, robot: Robot) -> tuple[str, ...]:
    """A Python list, pasted as it was printed, reads like names with commas or lines between."""
    if text == "robot":
        return tuple(robot.joints)
    if "," not in text and len(text) < 250 and Path(text).exists():
        text = read_text(Path(text), MEGABYTE)
    return tuple(word for word in re.split(r"""[\s,;'"\[\]]+""", re.sub(r"#.*", "", text)) if word.strip("-"))


def _positive(text: str) -> float:
    values = number_list(text)
    if len(values) != 1 or values[0] <= 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return values[0]


def _report(args: argparse.Namespace, path: Path, imported: Imported) -> None:
    draft = imported.draft
    contract = imported.contract
    for warning in draft.warnings:
        print(printable(f"note: {warning}"), file=sys.stderr)
    if args.json:
        print_json(
            {**contract, "kind": draft.kind, "file": path, "notes": draft.warnings, "to_fill_in": draft.holes}
        )
        return
    if imported.deployment is None:
        print(printable(f"Wrote {path} as a template, for {contract['observation_size']} observations."))
        print(f"It does not load until you fill in: {', '.join(draft.holes)}.")
        if draft.kind == "template":
            print("For a whole contract, import the training run's folder, or pass --preset.")
        return
    print_table(
        [
            ("wrote", path),
            ("read as", draft.kind),
            ("period", f"{contract['period']:g} s"),
            ("joints", ", ".join(contract["joints"])),
            (
                "observation",
                f"{contract['observation_size']} values: {imported.deployment.builder.describe()}",
            ),
            (
                "next",
                f"sim2real rollout {shlex.quote(str(path))} {goal_to_give(imported.deployment)}".rstrip(),
            ),
        ]
    )
