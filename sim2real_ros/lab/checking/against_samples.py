"""Compare a deployment with reference samples from training, as `check` and `import` do."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.checking.cameras.recorded_outputs import seeing_terms, use_cameras
from sim2real_ros.lab.checking.cameras.search import diagnose_cameras
from sim2real_ros.lab.checking.diagnosis import SampleDiagnosis, diagnose
from sim2real_ros.lab.checking.mismatch import UNEXPLAINED
from sim2real_ros.lab.checking.residual_check import base_alone
from sim2real_ros.lab.checking.sample_frames import with_frames
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import Samples, read_samples
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.state import RobotState

_NAMES_SHOWN = 8
_SURE_KINDS = ("permutation", "missing tanh")  # which no wrong picture imitates


def against_samples(
    deployment: Deployment, path: Path, progress: Callable[[str], None] = lambda _: None
) -> SampleDiagnosis:
    """Feed the samples in `path` through the policy without its residual, and return the mistakes found."""
    base = base_alone(deployment.settings.policy)
    setup = deployment.setup
    runner = PolicyRunner(base, setup, deployment.settings.runtime.inference, RobotState(len(setup.joints)))
    samples = with_frames(read_samples(path), base)
    if base.seen_cameras:
        diagnosis = _diagnose_with_cameras(runner, base, setup, samples, progress)
    else:
        diagnosis = diagnose(runner, base, setup, samples)
    # A stiff servo has no use for training's gains.
    stiff = set(itertools.compress(deployment.joints, deployment.limits.stiff))
    mistakes = [
        found for found in diagnosis.mistakes if found.kind != "gain" or not stiff >= set(found.entries)
    ]
    return dataclasses.replace(diagnosis, mistakes=mistakes)


def _diagnose_with_cameras(
    runner: PolicyRunner,
    settings: PolicySettings,
    setup: TermSetup,
    samples: Samples,
    progress: Callable[[str], None],
) -> SampleDiagnosis:
    """Correct the cameras first, so that their mistakes show in no later stage."""
    with np.errstate(all="ignore"):
        cameras = diagnose_cameras(runner, settings, samples, progress)
    contract = cameras.guess.contract(settings)
    use_cameras(runner, contract)
    diagnosis = diagnose(runner, contract, setup, cameras.guess.samples(samples))

    seeing = {settings.observations[index].term for index in seeing_terms(settings)}
    if seeing:
        seeing.add("observation")
    if settings.images:
        seeing.add("network")
    mistakes = list(cameras.mistakes)
    for found in diagnosis.mistakes:
        if found.term in seeing and cameras.is_input_wrong:
            continue
        if found.term in seeing and cameras.in_doubt and found.kind not in _SURE_KINDS:
            text = (
                f"I cannot tell whether the model or a step of {' or '.join(cameras.in_doubt)} differs: no usual "
                "setting of a camera makes the samples agree. Record the model's image input under `images`"
            )
            found = dataclasses.replace(found, kind=UNEXPLAINED, text=text)
        mistakes.append(found)
    return dataclasses.replace(diagnosis, mistakes=mistakes, camera_warnings=cameras.warnings)


def untested_warning(diagnosis: SampleDiagnosis) -> list[str]:
    """Return warnings about what the samples could not test: inputs that never vary, and quaternion order."""
    warnings = list(diagnosis.camera_warnings)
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
