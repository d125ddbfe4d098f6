"""Validate a deployment without moving anything.

It checks the files, the contract, the network, the limits and the simulator. It says what `start` would refuse,
as far as that is known without the robot, and fails on implausible units. It times the models on this computer,
and fails if they are too slow for the policy's period or its chunks.

Given reference samples from training, it also feeds them through the runtime, and names any mistake.
That result is kept for the gates, as the check `check`.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from pathlib import Path
from typing import Any

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, add_home_argument, deployment_from
from sim2real_ros.cli.terminal.output import add_json_flag, labelled, print_json, print_table, progress
from sim2real_ros.deployment.arm_profile import describe_arm_profile
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policies import NamedPolicy, load_policies
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.deployment.unitree_profile import describe_profile
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.checking.collisions import describe_collisions
from sim2real_ros.lab.checking.deployment_check import DeploymentCheck, check_deployment
from sim2real_ros.lab.checking.frame_cost import describe_frame_costs, frame_costs
from sim2real_ros.lab.checking.inference_time import describe_inference
from sim2real_ros.lab.checking.servos import describe_servos

_LIMITS = ("velocity", "effort", "slew")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real check`."""
    add_deployment_arguments(parser, hardware=True)
    parser.add_argument(
        "--samples",
        type=Path,
        metavar="JSONL",
        help="Compare with these reference samples from training (default: policy.samples).",
    )
    add_home_argument(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Check the deployment, and print what was found. Return 1 if the check fails."""
    deployment = deployment_from(args)
    policies = load_policies(deployment)
    found = check_deployment(deployment, args.samples, args.home, progress)
    if args.json:
        print_json({**_as_json(deployment, found), "policies": list(policies)})
    else:
        _print_deployment(deployment)
        _print_policies(args.deployment, policies)
        _print_findings(deployment, found)
    return 1 if found.failures else 0


def _as_json(deployment: Deployment, found: DeploymentCheck) -> dict[str, Any]:
    mistakes = found.diagnosis.mistakes if found.diagnosis else []
    return {
        "passed": not found.failures,
        "name": deployment.settings.name,
        "fingerprint": fingerprint(deployment).value,
        "joints": deployment.joints,
        "observation_size": deployment.builder.size,
        "period": deployment.limits.policy_period,
        "inference_time": found.inference.median,
        "inference_limit": found.inference.limit,
        "profile": _profile(deployment),
        "servos": describe_servos(deployment),
        "collisions": describe_collisions(deployment),
        "frame_log": {name: dataclasses.asdict(cost) for name, cost in frame_costs(deployment).items()},
        "failures": found.failures,
        "warnings": found.warnings,
        "needs": [dataclasses.asdict(need) for need in found.needs],
        "samples": found.diagnosis.samples if found.diagnosis else 0,
        "mistakes": [dataclasses.asdict(mistake) for mistake in mistakes],
    }


def _profile(deployment: Deployment) -> list[str]:
    return describe_profile(deployment.settings, deployment.robot) + describe_arm_profile(deployment.settings)


def _print_deployment(deployment: Deployment) -> None:
    limits = deployment.limits
    builder = deployment.builder
    print(f"{deployment.settings.name} on {deployment.backend}: fingerprint {fingerprint(deployment).value}")
    print(f"{builder.size} inputs at {1 / limits.policy_period:g} Hz: {builder.describe() or 'only images'}")
    for name, camera in deployment.settings.policy.cameras.items():
        size, shape = ("×".join(map(str, sizes)) for sizes in (camera.size, camera.shape))
        print(f"The camera {name}: {size} {camera.type} at {camera.rate:g} Hz, as {shape} in {camera.layout}")
    print()
    rows = [["joint", "range", *_LIMITS]]
    for index, joint in enumerate(deployment.joints):
        row = [joint, f"{limits.lower[index]:.3f} to {limits.upper[index]:.3f}"]
        for name in _LIMITS:
            tethered = getattr(limits.tethered, name)[index]
            powered = getattr(limits.powered, name)[index]
            row.append(f"{tethered:.4g} / {powered:.4g}")
        rows.append(row)
    print_table(rows)
    print("Limits are tethered / powered.")
    print_table(labelled("profile:", _profile(deployment)) + labelled("servos:", describe_servos(deployment)))
    print_table(labelled("collisions:", describe_collisions(deployment)))
    print_table(labelled("log:", describe_frame_costs(deployment)))
    if limits.settings.safe_state.kind == "hold":
        grips = ", ".join(itertools.compress(deployment.joints, limits.grips)) or "no joint"
        print(one_line(f"A stop keeps the grip of {grips}: see safety.safe_state.grip."))


def _print_policies(path: Path, policies: dict[str, NamedPolicy]) -> None:
    """List the further policies, which have loaded, and say how to check each in full."""
    for name, policy in policies.items():
        if name == MAIN:
            continue
        ending = "runs until it is stopped"
        if policy.seconds is not None:
            then = "stops" if policy.parent is None else f"goes back to {policy.parent}"
            ending = f"{then} after {policy.seconds:g} s"
        print(one_line(f"The policy {name} {ending}. Check it with `sim2real check {path}:{name}`."))


def _print_findings(deployment: Deployment, found: DeploymentCheck) -> None:
    needs = [
        (need.what, need.topic, need.first_mode, need.publisher or "a node of yours") for need in found.needs
    ]
    print(describe_inference(deployment, found.inference))
    print()
    print_table([("a start needs", "on", "from", "published by"), *needs])
    print()
    print_table(labelled("warning:", found.warnings) + labelled("FAILED:", found.failures))
    if found.diagnosis is None:
        print("No reference samples were given, so nothing here shows that the contract is training's.")
    elif not found.diagnosis.mistakes:
        print(f"Observations, actions and targets agree with {found.diagnosis.samples} reference samples.")
    residual = deployment.settings.policy.residual
    if residual and residual.samples and not found.failures:
        print("The residual agrees with its own reference samples.")
    print("The check failed." if found.failures else "The check passed.")
