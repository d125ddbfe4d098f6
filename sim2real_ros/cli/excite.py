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
from typing import Any

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.values import duration, number_list, positive_number, whole_number, word_list
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.excite.excitation import ExcitationPlan
from sim2real_ros.lab.excite.motion import PARTS
from sim2real_ros.lab.excite.writing import WrittenExcitation, write_excitation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real excite`."""
    add_deployment_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("excitation"),
        metavar="DIR",
        help="Write to this new folder (default: excitation).",
    )
    add(
        "--joints",
        type=word_list,
        metavar="A,B,…",
        help="Move only these joints, where * matches anything (default: all).",
    )
    add(
        "--parts",
        type=word_list,
        metavar="A,B,…",
        help=f"Make the motion of these parts (default: {','.join(PARTS)}).",
    )
    add(
        "--amplitude",
        type=positive_number,
        metavar="RAD",
        help="Move this many rad to either side of the default pose (default: 0.3).",
    )
    add(
        "--seconds",
        type=duration,
        help="The rest, the chirp and the multisine each last this many seconds (default: 15).",
    )
    add(
        "--max-frequency",
        type=positive_number,
        metavar="HZ",
        help="The highest frequency in Hz (default: 5, or a tenth of the policy's rate if that is less).",
    )
    add(
        "--seed",
        type=whole_number,
        help="Draw the poses and phases from this seed. Use another for a validation run (default: 0).",
    )
    add("--kp", type=positive_number, help="The stiffness in N·m/rad (default: the policy's).")
    add("--kd", type=positive_number, help="The damping in N·m·s/rad (default: the policy's).")
    add(
        "--max-temperature",
        type=positive_number,
        metavar="°C",
        help="Stop at this temperature in °C, if that is sooner (default: where the deployment derates).",
    )
    add(
        "--voltage",
        type=number_list,
        metavar="MIN,MAX",
        help="Stop outside this band in V, if that is sooner (default: the deployment's band).",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Write and rehearse the motion. Return 1 if the rehearsal fails."""
    written = write_excitation(deployment_from(args), _plan(args), args.output, progress)
    if args.json:
        print_json(_as_json(written))
    else:
        _print(written)
    return 1 if written.preview.problems else 0


def _plan(args: argparse.Namespace) -> ExcitationPlan:
    """Return the plan. Each of its fields has a flag of the same name, and keeps its default without it."""
    flags = {field.name: getattr(args, field.name) for field in dataclasses.fields(ExcitationPlan)}
    return ExcitationPlan(**{name: value for name, value in flags.items() if value is not None})


def _as_json(written: WrittenExcitation) -> dict[str, Any]:
    return {
        **dataclasses.asdict(written.preview),
        "warnings": written.warnings,
        "parts": [{"name": name, "start": start, "end": end} for name, start, end in written.parts],
        "deployment": written.deployment,
        "log": written.log,
    }


def _print(written: WrittenExcitation) -> None:
    preview = written.preview
    rows = [(name, f"{start:.1f}", f"{end:.1f}") for name, start, end in written.parts]
    print_table([("part", "from, s", "to, s"), *rows])
    print(
        f"\nRehearsed {preview.seconds:.1f} s: peak speed {preview.peak_velocity:.3g}, peak effort "
        f"{preview.peak_effort:.3g}, a limit acted in {preview.saturation:.1%} of the steps. Log: {written.log}"
    )
    for warning in written.warnings:
        print(one_line(f"warning: {warning}"))
    for problem in preview.problems:
        print(one_line(f"FAILED: {problem}"))
    if written.deployment is None:
        print("No deployment was written. Lower --amplitude or --seconds, or move fewer --joints.")
    else:
        file = shlex.quote(str(written.deployment))
        print(f"Take it through the gates with: sim2real up {file} --backend hardware")
