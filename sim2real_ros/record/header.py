"""Fill in the header of a run's log from its deployment."""

from __future__ import annotations

import dataclasses
import math
import os
import platform
from collections.abc import Iterable
from importlib import metadata
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros import __version__
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.collision_model import saved_shapes
from sim2real_ros.deployment.fingerprint import Fingerprint, canonical
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.files import sha256
from sim2real_ros.record.header_fields import (
    CameraFields,
    CriteriaFields,
    DeploymentFields,
    ModeFields,
    PerJoint,
    TaskFields,
)
from sim2real_ros.robot.state import SOURCE_OF, SOURCES
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.saturation import Limit

VERSION = 2  # the newest. Each earlier one is still read.
_LIBRARIES = ("numpy", "onnxruntime", "mcap", "mujoco", "rclpy", "ros-rclpy")


def describe_deployment(deployment: Deployment, fingerprint: Fingerprint) -> DeploymentFields:
    """Return the part of the header that all of a deployment's runs share."""
    settings = deployment.settings
    limits = deployment.limits
    files = {
        "deployment": deployment.path,
        "policy": settings.policy.model,
        "robot": settings.robot.description,
    }
    task = settings.gates.task
    chain = deployment.task_chain()
    temperature = None
    if limits.temperature is not None:
        temperature = _per_joint_fields(limits.temperature, "warn", "derate", "trip")
    fields = DeploymentFields(
        version=VERSION,
        name=settings.name,
        backend=deployment.backend,
        fingerprint=fingerprint.value,
        fingerprint_parts=fingerprint.parts,
        files={name: str(path.resolve()) for name, path in files.items()},
        sha256={name: sha256(files[name]) for name in ("policy", "robot")},
        versions=_versions(),
        joints=list(deployment.joints),
        floating=deployment.robot.floating,
        observation_names=list(limits.observation_names),
        sources=list(SOURCES),
        sources_used=_sources_of(limits.needs | limits.task_needs),
        sources_observed=_sources_of(limits.measured(deployment.builder.needs)),
        fault_names=[fault.label for fault in Fault],
        limit_names=[str(limit.name).lower() for limit in Limit],
        policy_period=limits.policy_period,
        command_period=limits.command_period,
        blend_time=settings.safety.blend_time,
        goal=settings.policy.goal.type if settings.policy.goal else None,
        task=cast(TaskFields, dataclasses.asdict(task)) if task else None,
        task_chain=chain.saved() if chain else None,
        has_observation_range=settings.policy.observation_range is not None,
        velocity_source="odometry" if limits.estimator is None else "estimate",
        lower=_per_joint(limits.lower),
        upper=_per_joint(limits.upper),
        peak_current=_per_joint(limits.motors.peak_current),
        rated_current=_per_joint(limits.motors.rated_current),
        temperature=temperature,
        link_shapes=saved_shapes(limits.collisions),
        replayed_cameras=deployment.replayed_cameras,
    )
    if settings.policy.cameras:
        fields["cameras"] = {name: describe_camera(each) for name, each in settings.policy.cameras.items()}
    return fields


def describe_camera(camera: CameraSettings) -> CameraFields:
    """Return what the header says of a camera."""
    return CameraFields(
        topic=camera.topic,
        type=camera.type,
        rate=camera.rate,
        vertical_fov=camera.vertical_fov,
        size=list(camera.kept_size),
        kept_by={
            "size": list(camera.size),
            "missing": camera.missing,
            "steps": canonical(camera.shrinking_steps),
        },
    )


def describe_run(deployment: Deployment, run: int, mode: Mode) -> ModeFields:
    """Return the part of the header that follows from a run's number and mode."""
    envelope = deployment.limits.envelope(mode)
    smoothing = deployment.limits.smoothing
    if smoothing is not None:
        speed = np.minimum(smoothing.velocity, deployment.limits.target_speed(mode))
        smoothing = dataclasses.replace(smoothing, velocity=speed)
    return ModeFields(
        run=run,
        mode=mode.label,
        criteria=cast(CriteriaFields, deployment.criteria(mode)),
        envelope=_per_joint_fields(envelope, "lower", "upper", "velocity", "effort", "slew"),
        smoothing=None if smoothing is None else smoothing.saved(),
    )


def _sources_of(state_fields: Iterable[str]) -> list[str]:
    return sorted({SOURCES[SOURCE_OF[field]] for field in state_fields})


def _per_joint_fields(owner: object, *names: str) -> dict[str, PerJoint]:
    return {name: _per_joint(getattr(owner, name)) for name in names}


def _per_joint(values: ArrayLike) -> PerJoint:
    """Return an array as JSON can hold it, which has no infinity and no NaN."""
    return [value if math.isfinite(value) else None for value in np.asarray(values).tolist()]


def _versions() -> dict[str, str]:
    versions = {
        "sim2real_ros": __version__,
        "python": platform.python_version(),
        "machine": platform.machine(),
    }
    if "ROS_DISTRO" in os.environ:
        versions["ros"] = os.environ["ROS_DISTRO"]
    for library in _LIBRARIES:
        try:
            versions[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            continue
    return versions
