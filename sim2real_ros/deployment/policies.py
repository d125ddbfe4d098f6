"""Every policy of a deployment, each loaded as a deployment of its own."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.fingerprint import digest, fingerprint
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.deployment.policy_text import policy_text

RECOVERY_TIME = 3.0  # s for which a recovery policy runs, unless its entry or its file says otherwise


@dataclass(frozen=True)
class NamedPolicy:
    """One policy, and what follows it."""

    deployment: Deployment
    seconds: float | None = None  # after which it is finished; None if it never is
    parent: str | None = None  # takes over then


def load_policies(deployment: Deployment) -> dict[str, NamedPolicy]:
    """Return the deployment's policies by name, the main one first."""
    policies = {MAIN: NamedPolicy(deployment)}
    for name, entry in deployment.settings.policies.items():
        path, text = policy_text(deployment.path, deployment.text, name)
        own = load_deployment(path, None, deployment.settings.robot.description, deployment.backend, text)
        if deployment.limits.estimator is not None:
            own = own.without_odometry()
        seconds = entry.seconds or own.settings.gates.run_seconds
        if seconds is None and entry.recovery:
            seconds = RECOVERY_TIME
        policies[name] = NamedPolicy(own, seconds, entry.parent if seconds else None)
    return policies


def policies_digest(policies: dict[str, NamedPolicy]) -> str:
    """Return a hash of the further policies, on which every process must agree. It is '' if there are none."""
    further = {
        name: [fingerprint(policy.deployment).value, policy.seconds, policy.parent]
        for name, policy in policies.items()
        if name != MAIN
    }
    return digest(further)[:16] if further else ""


def cameras_of(policies: dict[str, NamedPolicy]) -> list[CameraSettings]:
    """Return the cameras of all the policies. Several may read one topic."""
    contracts = [policy.deployment.settings.policy for policy in policies.values()]
    return [camera for contract in contracts for camera in contract.cameras.values()]
