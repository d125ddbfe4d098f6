"""What a run log says about itself: enough to judge and plot the run with no other file."""

from __future__ import annotations

import dataclasses
import math
import os
import platform
from importlib import metadata
from typing import Any

import numpy as np

from sim2real_ros import __version__
from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.files import sha256
from sim2real_ros.robot.state import SOURCE_OF, SOURCES
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.saturation import Limit

VERSION = 2  # the newest. Each earlier one is still read.
_LIBRARIES = ("numpy", "onnxruntime", "mcap", "mujoco", "rclpy", "ros-rclpy")


def describe_deployment(deployment: Deployment, mark: Fingerprint) -> dict[str, Any]:
    """The part of the header that all of a deployment's runs share."""
    settings = deployment.settings
    limits = deployment.limits
    files = {
        "deployment": deployment.path,
        "policy": settings.policy.model,
        "robot": settings.robot.description,
    }
    levels = limits.temperature
    task = settings.gates.task
    return {
        "version": VERSION,
        "name": settings.name,
        "backend": deployment.backend,
        "fingerprint": mark.value,
        "fingerprint_parts": mark.parts,
        "files": {name: str(path.resolve()) for name, path in files.items()},
        "sha256": {name: sha256(files[name]) for name in ("policy", "robot")},
        "versions": _versions(),
        "joints": list(deployment.joints),
        "floating": deployment.robot.floating,
        "observation_names": list(limits.observation_names),
        "sources": list(SOURCES),
        "sources_used": sorted({SOURCES[SOURCE_OF[field]] for field in limits.needs | limits.task_needs}),
        "sources_observed": sorted({SOURCES[SOURCE_OF[field]] for field in deployment.builder.needs}),
        "fault_names": [fault.label for fault in Fault],
        "limit_names": [str(limit.name).lower() for limit in Limit],
        "policy_period": limits.policy_period,
        "command_period": limits.command_period,
        "blend_time": settings.safety.blend_time,
        "goal": settings.policy.goal.type if settings.policy.goal else None,
        "task": dataclasses.asdict(task) if task else None,
        "task_chain": chain.saved() if (chain := deployment.task_chain()) else None,
        "has_observation_range": settings.policy.observation_range is not None,
        "lower": _plain(limits.lower),
        "upper": _plain(limits.upper),
        "peak_current": _plain(limits.motors.peak_current),
        "rated_current": _plain(limits.motors.rated_current),
        "temperature": levels
        and {name: _plain(getattr(levels, name)) for name in ("warn", "derate", "trip")},
    }


def describe_run(deployment: Deployment, run: int, mode: Mode) -> dict[str, Any]:
    envelope = deployment.limits.envelope(mode)
    return {
        "run": run,
        "mode": mode.label,
        "criteria": deployment.criteria(mode),
        "envelope": {
            name: _plain(getattr(envelope, name)) for name in ("lower", "upper", "velocity", "effort", "slew")
        },
    }


def _plain(values: Any) -> list[float | None]:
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
