"""Check that the delays which are known before a run lie within what a predictor was trained for."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.lab.randomize.latency import measured_latency


def check_predictor(deployment: Deployment, home: Path | None) -> tuple[list[str], list[str]]:
    """Return the failures and the warnings.

    The gates' latency is only a warning, since it may be of an earlier deployment, and each run is judged anew.
    """
    policy = deployment.settings.policy
    if policy.predictor is None:
        return [], []
    advice = (
        f"and the predictor was trained for up to {1e3 * policy.predictor.delay:.3g} ms. "
        "Train one with a longer --delay."
    )
    failures = []
    warnings = []
    own = policy.inference_time + _slowest_motor(deployment)
    if own > policy.predictor.delay:
        failures.append(f"The twin's motors and policy.inference_time take {1e3 * own:.3g} ms, {advice}")
    measured = measured_latency(deployment, home) or 0.0
    if measured > policy.predictor.delay:
        warnings.append(f"The gates measured a latency of {1e3 * measured:.3g} ms, {advice}")
    return failures, warnings


def _slowest_motor(deployment: Deployment) -> float:
    """Return the longest delay of the twin's joints, in s. A robot's computer need not have the twin's file."""
    simulation = deployment.settings.simulation
    is_absent = isinstance(simulation.calibration, Path) and not simulation.calibration.exists()
    if is_absent and deployment.backend == HARDWARE:
        return 0.0
    twin = simulation.twin(deployment.robot, deployment.where)
    return max((joint.delay for joint in twin.joints.values()), default=0.0) if twin else 0.0
