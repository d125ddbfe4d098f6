"""Check a residual and its encoders against the reference samples that their trainer wrote."""

from __future__ import annotations

import dataclasses

import numpy as np

from sim2real_ros.lab.checking.sample_frames import show_frames, with_frames
from sim2real_ros.lab.checking.sample_playback import BY_JOINT
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.residual import ComposedRunner
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import read_samples
from sim2real_ros.robot.quantities import Array

TOLERANCE = 0.01  # of each value's range over the samples


def in_foreground(settings: PolicySettings) -> PolicySettings:
    """Return the contract with each chunk computed in the step that first needs it."""
    chunk = dataclasses.replace(settings.action.chunk, background=False)
    return dataclasses.replace(settings, action=dataclasses.replace(settings.action, chunk=chunk))


def base_alone(settings: PolicySettings) -> PolicySettings:
    """Return the contract that the base's own samples are about.

    It lacks the residual, and the last stages that only the residual reads. Its chunks are played as a
    trainer plays them, one after another.
    """
    settings = in_foreground(settings)
    if settings.residual is None:
        return settings
    read = {term.params.get("stage") for term in settings.observations}
    kept = {}
    for name, stage in reversed(settings.stages.items()):
        if name in read or stage.bound is None:
            kept[name] = stage
            read |= {term.params.get("stage") for term in stage.observations}
    return dataclasses.replace(settings, residual=None, stages=dict(reversed(kept.items())))


def check_residual(runner: PolicyRunner, settings: PolicySettings) -> list[str]:
    """Return a sentence on the first value that differs from the residual's samples, or an empty list.

    Only the first is named, since all later ones follow from it.
    """
    if settings.residual is None or settings.residual.samples is None:
        return []
    assert isinstance(runner, ComposedRunner) and runner.residual and runner.builder.residual
    samples = with_frames(read_samples(settings.residual.samples), settings)
    inputs = runner.inputs
    joints = settings.joints
    order = samples.order(joints)
    listed = len(samples.header.joints)
    given = [
        (values, samples.column(f"arrays.{topic}", values.size)) for topic, values in inputs.arrays.items()
    ]
    for name, part in inputs.state.layout.split(inputs.state.values).items():
        if name in runner.builder.needs | {"position", "velocity"}:
            if name in BY_JOINT:
                given.append((part, samples.column(name, listed)[:, order]))
            else:
                given.append((part, samples.column(name, part.size)))
    goals = samples.column("goal", inputs.goal.size) if inputs.goal.size else None
    ours: list[Array] = []
    for row, reset in enumerate(samples.resets):
        for target, values in given:
            target[:] = values[row]
        show_frames(samples, row, inputs.cameras)
        if reset:
            runner.reset()
        runner.step(None if goals is None else goals[row])
        observation = runner.residual.observation
        if not runner.inferred:  # the trainer writes zeros for such a step
            observation = 0.0 * observation
        ours.append(np.concatenate([observation, runner.wanted, runner.request[runner.bounds.row]]))
    names = [
        *(f"input {name}" for name in runner.builder.residual.names),
        *(f"{part} of {joint}" for part in ("output", "bounded request") for joint in joints),
    ]
    theirs = np.hstack(
        [
            samples.column("observation", runner.residual.observation.size),
            *(samples.column(name, listed)[:, order] for name in ("action", "target")),
        ]
    )
    error = np.abs(np.array(ours) - theirs)
    allowed = TOLERANCE * np.ptp(theirs, axis=0) + 1e-5
    wrong = np.argwhere(~(error <= allowed))  # written so that NaN is wrong
    if not len(wrong):
        return []
    row, column = wrong[0]
    return [
        f"The residual's {names[column]} is {ours[row][column]:.4g}, and sample {row + 1} of "
        f"{samples.path.name} has {theirs[row, column]:.4g}."
    ]
