"""Run the policy behind the supervisor in simulation, in one process.

It needs no ROS, and earns no clearance. It prints the verdict that the mode's gate would give, and what the simulated
robot did wrong. It exits 1 only if something tripped, or if the simulation does not stand for the robot, as when a
joint is jammed or a link sinks through the floor.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.values import duration, number, whole_number
from sim2real_ros.cli.flags.viewing import add_viewing_flags, audience_from, check_viewing
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulation_settings import Start
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.contract import LONGEST_INFERENCE
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.goals import unjudged_notes
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import Rollout, rollout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real rollout`."""
    add_deployment_arguments(parser)
    add = parser.add_argument
    add("--seconds", type=duration, default=10.0, help="Run the policy for this many seconds (default: 10).")
    add_goal_flag(parser, "The policy's goal (default: the deployment's initial goal).")
    add(
        "--mode",
        choices=[mode.label for mode in Mode],
        default="powered",
        help="Run in this mode (default: powered).",
    )
    add(
        "--start",
        choices=get_args(Start),
        help="Start a legged robot like this, and stand it up if it rests (default: simulation.start).",
    )
    add(
        "--no-odometry",
        action="store_true",
        help="Estimate the base's velocity from noisy onboard sensors, as on a robot with no odometry.",
    )
    add(
        "--inference-time",
        type=number(0, LONGEST_INFERENCE, "a number of seconds"),
        metavar="SECONDS",
        help="Play the models as if each inference took this long (default: policy.inference_time).",
    )
    add("--seed", type=whole_number, help="Scatter the start pose with this seed (default: no scatter).")
    add(
        "--log",
        type=Path,
        metavar="MCAP",
        help="Write the run's log, until the robot is at rest, to this new file.",
    )
    add_viewing_flags(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Make the run, and print its figures. Return 1 if something tripped, or the simulation is not the robot."""
    deployment = deployment_from(args)
    if args.no_odometry:
        deployment = deployment.without_odometry()
    if args.inference_time is not None:
        deployment = deployment.with_inference_time(args.inference_time)
    if not args.view and args.video is None:
        return _run_and_print(args, deployment)

    from sim2real_ros.sim.viewing.live import LiveMoments, live_notes  # needs MuJoCo, which Gazebo does not

    check_viewing(args, args.seconds, "Pass fewer --seconds.", input_files(args, "video", "log"), [args.log])
    with audience_from(args, deployment, live_notes(deployment)) as audience:
        try:
            status = _run_and_print(args, deployment, LiveMoments(audience.show))
        except InputError:  # such as a simulation that diverged, which is worth seeing
            audience.finish()
            raise
        audience.finish()
    return status


def _run_and_print(
    args: argparse.Namespace, deployment: Deployment, spectator: Callable[[Lockstep], None] | None = None
) -> int:
    mode = Mode[args.mode.upper()]
    result = rollout(deployment, args.seconds, args.goal, mode, args.log, args.seed, args.start, spectator)
    if args.json:
        print_json(dataclasses.asdict(result))
    else:
        notes = labelled("note", unjudged_notes(deployment, args.goal))
        print_table(_figure_rows(deployment, result) + notes + _verdict_rows(result))
    return 0 if result.faithful and not result.faults else 1


def _figure_rows(deployment: Deployment, result: Rollout) -> list[tuple[str, str]]:
    rows = [("mode", result.mode), ("seconds", _shown(result.seconds))]
    for label, texts in (
        ("faults", result.faults),
        ("warnings", result.warnings),
        ("findings", result.findings),
    ):
        rows += labelled(label, texts[:1] or ["none"]) + labelled("", texts[1:])
    slides = {deployment.robot.joints[name].kind == "prismatic" for name in deployment.joints}
    figures = {
        "mean base velocity": (result.mean_base_velocity, "m/s (forward, left, up)"),
        "estimate's error": (result.estimate_error, "m/s RMS (forward, left, up)"),
        "mean yaw rate": (result.mean_yaw_rate, "rad/s"),
        "final base position": (result.final_base_position, "m"),
        "final goal error": (result.final_goal_error, "m"),
        "saturation": (100 * result.saturation, "% of the steps, on the worst joint"),
        "peak velocity": (
            result.peak_velocity,
            " or ".join("m/s" if each else "rad/s" for each in sorted(slides)),
        ),
        "peak effort": (result.peak_effort, " or ".join("N" if each else "N·m" for each in sorted(slides))),
        "observation age": (result.observation_age or None, "s at a command, at worst"),
        "real time factor": (result.real_time_factor, "× real time"),
    }
    rows += [
        (name, f"{_shown(value)} {unit}") for name, (value, unit) in figures.items() if value is not None
    ]
    if deployment.limits.postures is not None:
        stages = [
            f"{stage.name.replace('_', ' ')}: {stage.seconds:.1f} s, up to {stage.peak_velocity:.2g} rad/s"
            for stage in result.stages
        ]
        rows += labelled("stages", stages[:1]) + labelled("", stages[1:])
    if result.log is not None:
        rows.append(("log", str(result.log)))
    return rows


def _verdict_rows(result: Rollout) -> list[tuple[str, str]]:
    assert result.verdict is not None
    outcome = "pass" if result.verdict.passed else "FAIL"
    verdict = f"would {outcome} the {result.mode} gate" if result.faithful else "FAILED"
    return [("verdict", verdict), *labelled("", result.verdict.failures)]


def _shown(value: float | list[float]) -> str:
    if isinstance(value, list):
        return " ".join(map(_shown, value))
    return f"{value:.4g}"
