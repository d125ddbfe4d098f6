"""Write a motion for identification as a deployment, and rehearse it behind the supervisor.

The motion is a rest, gravity poses, two-way sweeps, a chirp and a multisine, within the tethered envelope.
It stops where the deployment would derate for heat, or when the voltage leaves its band. On a robot it is
started like any deployment, and so goes through the gates.
"""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.values import duration, number_list, whole_number
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.outputs import is_new_or_empty
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.excite import excitation
from sim2real_ros.lab.excite.motion import PARTS
from sim2real_ros.lab.excite.preview import rehearse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("excitation"),
        metavar="DIR",
        help="a new folder (default: excitation)",
    )
    add("--joints", type=_words, metavar="A,B,…", help="move only these; * matches anything")
    add("--parts", type=_words, metavar="A,B,…", help=f"default: {','.join(PARTS)}")
    add(
        "--amplitude", type=_positive, metavar="RAD", help="to either side of the default pose (default: 0.3)"
    )
    add("--seconds", type=duration, help="of the rest, the chirp and the multisine (default: 15)")
    add(
        "--max-frequency",
        type=_positive,
        metavar="HZ",
        help="default: 5, or a tenth of the policy's rate if less",
    )
    add("--seed", type=whole_number, help="other poses and phases, as for a validation run")
    add("--kp", type=_positive, help="default: the policy's")
    add("--kd", type=_positive, help="default: the policy's")
    add("--max-temperature", type=_positive, metavar="°C", help="stop at this temperature, if sooner")
    add("--voltage", type=number_list, metavar="MIN,MAX", help="stop outside this band, if sooner")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    source = deployment_from(args)
    folder = args.output
    if not is_new_or_empty(folder):
        raise Where(folder).error("already exists. Name a new or empty folder with -o.")
    names = [field.name for field in dataclasses.fields(excitation.ExcitationPlan)]
    plan = excitation.ExcitationPlan(**{n: getattr(args, n) for n in names if getattr(args, n) is not None})
    motion = excitation.plan_motion(source, plan)
    text = excitation.deployment_text(source, plan, motion)
    model = excitation.motion_model(motion)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "deployment.yaml"
    log = folder / "rehearsal.mcap"
    (folder / excitation.MODEL).write_bytes(model)
    try:
        deployment = load_deployment(file, backend=args.backend, text=text)
        progress(f"Rehearsing {motion.duration:.0f} s of motion in {args.backend}…")
        result = rehearse(deployment, motion, log)
    except BaseException:
        for own in (folder / excitation.MODEL, log):
            own.unlink(missing_ok=True)
        raise
    if not result.problems:  # what failed in simulation must not be there to start
        write_whole(file, text)
    warnings = result.warnings + _cautions(source, deployment)
    parts = excitation.timetable(source, motion)
    if args.json:
        print_json(
            dataclasses.asdict(result)
            | {
                "warnings": warnings,
                "parts": [{"name": name, "start": start, "end": end} for name, start, end in parts],
                "deployment": None if result.problems else file,
                "log": log,
            }
        )
        return 1 if result.problems else 0
    print_table([("part", "from, s", "to, s"), *((name, f"{a:.1f}", f"{b:.1f}") for name, a, b in parts)])
    print(
        f"\nRehearsed {result.seconds:.1f} s: peak speed {result.peak_velocity:.3g}, peak effort "
        f"{result.peak_effort:.3g}, a limit acted in {result.saturation:.1%} of the steps. Log: {log}"
    )
    for line in [
        *(f"warning: {line}" for line in warnings),
        *(f"FAILED: {line}" for line in result.problems),
    ]:
        print(one_line(line))
    if result.problems:
        print("No deployment was written. Lower --amplitude or --seconds, or move fewer --joints.")
        return 1
    print(f"Take it through the gates with: sim2real up {shlex.quote(str(file))} --backend hardware")
    return 0


def _cautions(source: Deployment, deployment: Deployment) -> list[str]:
    safety = deployment.settings.safety
    cautions = {
        "Nothing balances the robot. Fix its base on a stand, with its feet clear of the floor.": source.robot.floating,
        "Heat is not watched: the deployment sets no temperature. Give --max-temperature.": not safety.temperature,
        "Voltage is not watched: the deployment sets no band. Give --voltage.": not safety.voltage,
    }
    return [text for text, applies in cautions.items() if applies]


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _positive(text: str) -> float:
    values = number_list(text)
    if len(values) != 1 or values[0] <= 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return values[0]
