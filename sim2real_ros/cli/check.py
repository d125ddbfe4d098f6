"""Validate a deployment without moving anything: files, contract, network, limits and simulator.

It says what `start` would refuse, as far as that is known without the robot, and fails on implausible units.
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
from sim2real_ros.cli.flags.samples import against_samples, untested_warning
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.inputs.files import sha256
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.checking.preflight import preflight
from sim2real_ros.lab.checking.residual_check import check_residual
from sim2real_ros.robot.state import RobotState


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser, hardware=True)
    parser.add_argument(
        "--samples", type=Path, metavar="JSONL", help="reference samples (default: policy.samples)"
    )
    add_home_argument(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    deployment = deployment_from(args)
    found = preflight(deployment, args.home)
    failures = list(found.failures)
    limits = deployment.limits
    samples = args.samples or deployment.settings.policy.samples
    diagnosis = against_samples(deployment, samples) if samples else None
    mistakes = diagnosis.mistakes if diagnosis else []
    failures += map(str, mistakes)
    policy = deployment.settings.policy
    if policy.residual is not None:
        failures += check_residual(deployment.new_runner(RobotState(len(policy.joints))), policy)
    result: dict[str, Any] = {
        "passed": not failures,
        "name": deployment.settings.name,
        "fingerprint": fingerprint(deployment).value,
        "joints": deployment.joints,
        "observation_size": deployment.builder.size,
        "period": limits.policy_period,
        "failures": failures,
        "warnings": found.warnings + (untested_warning(diagnosis) if diagnosis else []),
        "needs": [dataclasses.asdict(need) for need in found.needs],
        "samples": diagnosis.samples if diagnosis else 0,
        "mistakes": [dataclasses.asdict(mistake) for mistake in mistakes],
    }
    if samples and diagnosis:
        summary = (
            failures[0] if failures else f"{diagnosis.samples} reference samples agree with the runtime."
        )
        details = {"samples_sha256": sha256(samples), "untested": diagnosis.untested}
        evidence = Check("check", fingerprint(deployment).portable, not failures, summary, details)
        write_check(Storage.of(args.home, deployment.settings.name, deployment.backend).checks, evidence)
    if args.json:
        print_json(result)
        return 1 if failures else 0
    print(f"{result['name']} on {deployment.backend}: fingerprint {result['fingerprint']}")
    print(
        f"{deployment.builder.size} inputs at {1 / limits.policy_period:g} Hz: {deployment.builder.describe()}\n"
    )
    head = ("joint", "range", "velocity", "effort", "slew")
    pairs = [
        zip(getattr(limits.tethered, name), getattr(limits.powered, name), strict=True) for name in head[2:]
    ]
    columns = [[f"{tethered:.4g} / {powered:.4g}" for tethered, powered in pair] for pair in pairs]
    ranges = [f"{lower:.3f} to {upper:.3f}" for lower, upper in zip(limits.lower, limits.upper, strict=True)]
    print_table([head, *zip(deployment.joints, ranges, *columns, strict=True)])
    print("Limits are tethered / powered.")
    if limits.settings.safe_state.kind == "hold":
        grips = ", ".join(itertools.compress(deployment.joints, limits.grips)) or "no joint"
        print(one_line(f"A stop keeps the grip of {grips}: see safety.safe_state.grip."))
    needs = [
        (need.what, need.topic, need.first_mode, need.publisher or "a node of yours") for need in found.needs
    ]
    print()
    print_table([("a start needs", "on", "from", "published by"), *needs])
    print()
    print_table(
        [*(("warning:", text) for text in result["warnings"]), *(("FAILED:", text) for text in failures)]
    )
    if diagnosis is None:
        print("No reference samples were given, so nothing here shows that the contract is training's.")
    elif not mistakes:
        print(f"Observations, actions and targets agree with {diagnosis.samples} reference samples.")
    if policy.residual and policy.residual.samples and not failures:
        print("The residual agrees with its own reference samples.")
    print("The check failed." if failures else "The check passed.")
    return 1 if failures else 0
