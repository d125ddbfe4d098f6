"""Check a residual and its encoders against the reference samples that their trainer wrote."""

from __future__ import annotations

import dataclasses

import numpy as np

from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.residual import ComposedRunner
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import read_samples
from sim2real_ros.robot.quantities import Array

TOLERANCE = 0.01  # of each value's range over the samples
_BY_JOINT = ("position", "velocity", "effort", "current", "temperature")


def base_alone(settings: PolicySettings) -> PolicySettings:
    """Without the residual, and the last stages that only it reads: what the base's own samples are about."""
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
    """The first step of the pipeline that disagrees, since all later ones follow from it."""
    if settings.residual is None or settings.residual.samples is None:
        return []
    assert isinstance(runner, ComposedRunner) and runner.residual and runner.builder.residual
    samples = read_samples(settings.residual.samples)
    inputs = runner.inputs
    joints = settings.joints
    order = samples.order(joints)
    listed = len(samples.header.joints)
    given = [
        (values, samples.column(f"arrays.{topic}", values.size)) for topic, values in inputs.arrays.items()
    ]
    for name, part in inputs.state.layout.split(inputs.state.values).items():
        if name in runner.builder.needs | {"position", "velocity"}:
            own = (
                samples.column(name, listed)[:, order]
                if name in _BY_JOINT
                else samples.column(name, part.size)
            )
            given.append((part, own))
    goals = samples.column("goal", inputs.goal.size) if inputs.goal.size else None
    ours: list[Array] = []
    for row, reset in enumerate(samples.resets):
        for target, values in given:
            target[:] = values[row]
        if reset:
            runner.reset()
        runner.step(None if goals is None else goals[row])
        ours.append(
            np.concatenate(
                [
                    runner.residual.observation * runner.inferred,
                    runner.wanted,
                    runner.request[runner.bounds.row],
                ]
            )
        )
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
    wrong = np.argwhere(~(error <= TOLERANCE * np.ptp(theirs, axis=0) + 1e-5))
    if not len(wrong):
        return []
    row, column = wrong[0]
    return [
        f"The residual's {names[column]} is {ours[row][column]:.4g}, and sample {row + 1} of "
        f"{samples.path.name} has {theirs[row, column]:.4g}."
    ]
