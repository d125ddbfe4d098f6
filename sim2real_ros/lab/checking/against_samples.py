"""Compare a deployment with reference samples from training, as `check` and `import` do."""

from __future__ import annotations

import dataclasses
import itertools
from pathlib import Path

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.checking.diagnosis import SampleDiagnosis, diagnose
from sim2real_ros.lab.checking.residual_check import base_alone
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import read_samples
from sim2real_ros.robot.state import RobotState

_NAMES_SHOWN = 8


def against_samples(deployment: Deployment, path: Path) -> SampleDiagnosis:
    """Feed the samples in `path` through the policy without its residual, and return the mistakes found."""
    base = base_alone(deployment.settings.policy)
    setup = deployment.setup
    runner = PolicyRunner(base, setup, deployment.settings.runtime.inference, RobotState(len(setup.joints)))
    diagnosis = diagnose(runner, base, setup, read_samples(path))
    # A stiff servo has no use for training's gains.
    stiff = set(itertools.compress(deployment.joints, deployment.limits.stiff))
    mistakes = [
        found for found in diagnosis.mistakes if found.kind != "gain" or not stiff >= set(found.entries)
    ]
    return dataclasses.replace(diagnosis, mistakes=mistakes)


def untested_warning(diagnosis: SampleDiagnosis) -> list[str]:
    """Return warnings about what the samples could not test: inputs that never vary, and quaternion order."""
    warnings = []
    names = diagnosis.untested
    if names:
        listed = ", ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            listed += f" and {len(names) - _NAMES_SHOWN} more"
        warnings.append(f"The samples never vary {listed}, so a mistake there could pass.")
    if diagnosis.unknown_order:
        warnings.append(
            f"The samples do not say the order of their quaternions, so a wrong order in "
            f'{" and ".join(diagnosis.unknown_order)} could pass. Put "quaternion": "xyzw" (Isaac Lab 3) or "wxyz" '
            "in their first line."
        )
    return warnings
