"""The whole of `sim2real check`: the preflight, the inference time, the reference samples and the residual."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.doctor.needs import Need
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.checking.against_samples import against_samples, untested_warning
from sim2real_ros.lab.checking.diagnosis import SampleDiagnosis
from sim2real_ros.lab.checking.frame_cost import frame_cost_warnings
from sim2real_ros.lab.checking.inference_time import InferenceTime, inference_problems, measure_inference
from sim2real_ros.lab.checking.predictor_check import check_predictor
from sim2real_ros.lab.checking.preflight import preflight
from sim2real_ros.lab.checking.residual_check import check_residual
from sim2real_ros.robot.state import RobotState


@dataclass(frozen=True)
class DeploymentCheck:
    """What checking a deployment found. It passed if there are no failures."""

    failures: list[str]
    warnings: list[str]
    needs: list[Need]  # what must be published before a start
    diagnosis: SampleDiagnosis | None  # None without reference samples
    inference: InferenceTime


def check_deployment(
    deployment: Deployment,
    samples: Path | None,
    home: Path | None,
    progress: Callable[[str], None] = lambda _: None,
) -> DeploymentCheck:
    """Check all that can be known without the robot. `samples` defaults to the deployment's own.

    With reference samples, the result is also kept under `home` for the gates, as the check `check`.
    """
    policy = deployment.settings.policy
    found = preflight(deployment, home)
    inference = measure_inference(deployment)
    timing_failures, timing_warnings = inference_problems(deployment, inference)
    failures = found.failures + timing_failures
    warnings = found.warnings + timing_warnings + frame_cost_warnings(deployment)
    samples = samples or policy.samples
    diagnosis = None
    if samples:
        diagnosis = against_samples(deployment, samples, progress)
        failures += [str(mistake) for mistake in diagnosis.mistakes]
        warnings += untested_warning(diagnosis)
    if policy.residual is not None:
        unpredicted = deployment.without_predictor()  # as the residual's samples were made
        failures += check_residual(unpredicted.new_runner(RobotState(len(policy.joints))), policy)
    delay_failures, delay_warnings = check_predictor(deployment, home)
    failures += delay_failures
    warnings += delay_warnings
    if samples and diagnosis:
        summary = (
            failures[0] if failures else f"{diagnosis.samples} reference samples agree with the runtime."
        )
        details = {"samples_sha256": sha256(samples), "untested": diagnosis.untested}
        evidence = Check("check", fingerprint(deployment).portable, not failures, summary, details)
        write_check(Storage.of(home, deployment.settings.name, deployment.backend).checks, evidence)
    return DeploymentCheck(failures, warnings, found.needs, diagnosis, inference)
