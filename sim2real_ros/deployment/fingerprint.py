"""What a clearance is tied to. Values count, not spelling: comments, key order and folders do not."""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.collision_model import saved_shapes
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.deployment.simulated_cameras import Recording
from sim2real_ros.inputs.files import sha256
from sim2real_ros.policy.runner import external_weights
from sim2real_ros.robot.quantities import PerJoint

_OWN_TERMS = "sim2real_ros.policy."
_DIGITS = 16  # of a hash, in hex


def digest(value: Any) -> str:
    """Return the SHA-256 of plain data in hex, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@dataclass(frozen=True)
class Fingerprint:
    """The hashes of a deployment's parts, by name, so that a change can be traced to its part."""

    parts: dict[str, str]

    @property
    def value(self) -> str:
        """Return the hash of all the parts together."""
        return digest(self.parts)[:_DIGITS]

    @property
    def portable(self) -> str:
        """Return the hash without the back end, to which evidence from simulation, such as a drill, is tied."""
        return digest({name: part for name, part in self.parts.items() if name != "backend"})[:_DIGITS]

    def differences(self, other: dict[str, str]) -> list[str]:
        """Return the names of the parts that differ from `other`, or that only one of the two has."""
        return sorted(name for name in {*self.parts, *other} if self.parts.get(name) != other.get(name))


def fingerprint(deployment: Deployment) -> Fingerprint:
    """Hash everything in a deployment that can change what the robot does or what a run must show."""
    settings = deployment.settings
    robot = deployment.robot
    joints = deployment.joints
    contract = canonical(settings.policy)
    described = canonical(settings.robot)
    model = contract.pop("model")
    for name in ("description", "joint_limits", "limits", "xacro_arguments"):  # these count by their result
        described.pop(name, None)
    plugins = [
        sha256(Path(inspect.getfile(term.factory)))
        for term in deployment.builder.terms
        if not term.factory.__module__.startswith(_OWN_TERMS)
    ]
    frames = {}
    for name, frame in robot.frames.items():
        # Rounding hides the last bits, which differ between machines, and adding zero turns −0 into 0.
        placement = [round(x, 9) + 0.0 for x in (*frame.position, *frame.orientation)]
        frames[name] = [frame.parent, frame.joint, placement]
    described_joints = [canonical(robot.joints[name]) for name in joints]
    if deployment.limits.smoothing is None:  # nothing else reads a jerk limit
        for joint in described_joints:
            joint.pop("jerk", None)
    simulation = None if deployment.backend == HARDWARE else canonical(settings.simulation)
    safety = canonical(settings.safety)
    safety.pop("collisions", None)  # it counts by its result
    parts = {
        "policy": [
            model,
            canonical(settings.runtime.inference.providers),
            *canonical(external_weights(settings.policy)),
        ],
        "contract": [contract, plugins],
        "robot": [settings.name, robot.name, described.pop("serial", ""), robot.floating, frames],
        "calibration": described,
        "limits": [safety, described_joints],
        "gates": canonical(settings.gates),
        "topics": {k: v for k, v in canonical(settings.topics).items() if k != "extra"},
        "backend": [deployment.backend, simulation],
    }
    if deployment.uses_sim_time:  # so that a clearance from an outside simulator does not pass to a robot
        parts["backend"] = [deployment.backend, "use_sim_time"]
    if settings.version > 1:  # its defaults differ, and defaults are left out
        parts["version"] = [settings.version]
    collisions = deployment.limits.collisions
    if collisions is not None and collisions.capsules:
        parts["collisions"] = [
            saved_shapes(collisions),
            collisions.terms(),
            canonical(robot.mimics),
        ]
    if settings.teleop is not None:
        parts["teleop"] = [canonical(settings.teleop)]
    if settings.postures is not None:
        parts["postures"] = [canonical(settings.postures)]
    return Fingerprint({name: digest(part)[:_DIGITS] for name, part in parts.items()})


def canonical(value: Any) -> Any:
    """Return settings as plain data, with files as their hashes.

    Defaults are left out, so that a new setting voids no clearance.
    """
    if isinstance(value, PerJoint):
        # A map keeps its order, since a later pattern beats an earlier one.
        return list(value.value.items()) if isinstance(value.value, dict) else value.value
    if isinstance(value, Recording):  # it may be huge, and its runs earn no clearance
        return [value.path.name, value.camera]
    if isinstance(value, Path):
        return sha256(value)
    if dataclasses.is_dataclass(value):
        return {
            field.name: canonical(getattr(value, field.name))
            for field in dataclasses.fields(value)
            if getattr(value, field.name) != _default(field)
        }
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    return value


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
