"""Reference samples, as `check` and `import` use them."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.checking.diagnosis import SampleDiagnosis, diagnose
from sim2real_ros.lab.checking.residual_check import base_alone
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import read_samples
from sim2real_ros.robot.state import RobotState


def against_samples(deployment: Deployment, path: Path) -> SampleDiagnosis:
    base = base_alone(deployment.settings.policy)
    setup = deployment.setup
    runner = PolicyRunner(base, setup, deployment.settings.runtime.inference, RobotState(len(setup.joints)))
    return diagnose(runner, base, setup, read_samples(path))


def untested_warning(diagnosis: SampleDiagnosis) -> list[str]:
    names = diagnosis.untested
    listed = ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
    return [f"The samples never vary {listed}, so a mistake there could pass."] if names else []
