"""Replay one run's log, with the deployment that it embeds or with another."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.record.reader import RunLog
from sim2real_ros.record.replay import Replay, logged_deployment, replay


def replay_run(
    log: RunLog, deployment_file: Path | None, policy: Path | None, robot: Path | None
) -> tuple[Replay, list[str]]:
    """Return the comparison with the log, and notes on why the two may differ.

    Each file that is given replaces the one that the run used.
    """
    return replay_with(log, deployment_for(log, deployment_file, policy, robot))


def deployment_for(
    log: RunLog, deployment_file: Path | None, policy: Path | None, robot: Path | None
) -> Deployment:
    """Return the deployment with which to replay a log, or raise if the log cannot be replayed with it."""
    if not log.has_work:
        raise Where(log.path).error(f"holds no cycles to replay: {log.why_empty()}")
    if deployment_file is None:
        deployment = logged_deployment(log, policy, robot)
    else:
        deployment = load_deployment(deployment_file, policy, robot, log.header["backend"])
    if list(deployment.joints) != log.header["joints"]:
        raise Where(log.path).error(f"has other joints than {deployment.path}")
    return deployment


def replay_with(log: RunLog, deployment: Deployment) -> tuple[Replay, list[str]]:
    """Return what `replay_run` does, for a deployment from `deployment_for`."""
    result = replay(log, deployment)
    notes = []
    changed = fingerprint(deployment).differences(log.header["fingerprint_parts"])
    if changed:
        notes.append(f"These differ from the logged run's: {', '.join(changed)}.")
    if result.frames.different:
        notes.append(
            f"At cycle {result.frames.first}, a network first reads a frame that the log does not hold exactly. "
            "It is given that frame's preview, or else an earlier frame."
        )
    for what, count in log.losses.items():
        notes.append(f"The log lost {count} {what}, so what follows a gap may differ.")
    if not log.complete:
        notes.append(f"The log is incomplete: {log.damage}.")
    return result, notes
